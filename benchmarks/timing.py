"""Timing and printing."""

import time


def fastest(*works, repeats=3):
    """The least seconds of each. They take turns, so that a busy moment is shared among them."""
    times = [[] for _ in works]
    for _ in range(repeats):
        for work, record in zip(works, times, strict=True):
            began = time.perf_counter()
            work()
            record.append(time.perf_counter() - began)
    return [min(record) for record in times]


def heading(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)
