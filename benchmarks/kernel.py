"""`cbl.run` on one core, against vectorised NumPy and against the floor."""

from statistics import geometric_mean

import numpy as np

import cbl
from benchmarks import baseline
from benchmarks.timing import fastest, heading, row
from cbl.compress import parse
from cbl.kernel.lanes import aligned_zeros

TABLE_1 = [
    "top:1",
    "top:1%",
    "top:5%",
    "top:20%",
    "top:50%",
    "rand:1%",
    "rand:5%",
    "rand:50%",
    "qsgd:2",
    "qsgd:8",
    "full",
]
OPERATORS = [*TABLE_1, "dqsgd:2", "sign", "rms"]
PAPER_SIZES = [
    ("path:100", 400),
    ("torus:100", 400),
    ("er-sqrt:100", 400),
    ("complete:100", 400),
    ("torus:25", 400),
    ("complete:200", 400),
    ("torus:100", 100),
    ("path:100", 2000),
]
# The kernel was not tuned on these.
OTHER_SIZES = [("torus:9", 30), ("path:1000", 64), ("er-log:150", 777), ("torus:400", 1000)]


def speeds(problem, network, Q, updates=8e7):
    """Seconds a round for `cbl.run`, with its sampling, stopping test and history; for NumPy and
    the floor, without them."""
    n, m = problem.agents, problem.hypotheses
    rule = cbl.CompressedBeliefs(Q).resolved(problem, network)
    rounds = int(np.clip(updates / (n * m), 300, 10_000))
    signals = np.random.default_rng(0).integers(problem.signals, size=(rounds, n))
    few = signals[: rounds // 8]
    table, D, pull = aligned_zeros(n, problem.signals, m), aligned_zeros(n, m), aligned_zeros(n, m)
    table[...], pull[...] = baseline.log_table(problem), 1

    def ours(rounds=rounds):
        result = cbl.run(problem, network, rule, rounds=rounds, until=1e-300, progress=False)
        assert result.rounds == rounds

    ours(1)
    baseline.floor_run(D, pull, table, few)
    times = fastest(
        ours,
        lambda: baseline.numpy_run(problem, network, rule, table, few),
        lambda: baseline.floor_run(D, pull, table, few),
    )
    return times[0] / rounds, times[1] / len(few), times[2] / len(few)


def main():
    heading("× NumPy", *OPERATORS, "÷ floor")
    gain = {}
    for name, m in PAPER_SIZES + OTHER_SIZES:
        network = cbl.Network.parse(name)
        problem, above = cbl.Problem.random(network.agents, m), []
        for label in OPERATORS:
            ours, numpy, floor = speeds(problem, network, parse(label))
            gain[name, m, label] = numpy / ours
            above.append(ours / floor)
        cells = [f"{gain[name, m, label]:.1f}" for label in OPERATORS]
        row(f"{name}, m = {m}", *cells, f"{min(above):.1f}–{max(above):.1f}")

    def worst(cells):
        name, m, label = cell = min(cells, key=gain.get)
        return f"{gain[cell]:.1f}× ({label}, {name}, m = {m})"

    compressing = [cell for cell in gain if cell[2] in TABLE_1 and cell[2] != "full"]
    heading("Against NumPy", "Every operator", "top_k, rand_k and qsgd")
    groups = list(gain), compressing
    row("geometric mean", *(f"{geometric_mean(map(gain.get, g)):.1f}×" for g in groups))
    row(
        "worst at the paper's sizes",
        *(worst([c for c in g if c[:2] in PAPER_SIZES]) for g in groups),
    )
    row("worst anywhere", *map(worst, groups))
