"""A row rule's steps on several threads, for as long as that is quicker than one.

Each agent's arithmetic is the same on any thread, so their number can change at any step.
"""

import math
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np

from cbl.kernel.jit import address, call_at, compiled, helper
from cbl.kernel.lanes import LANES, aligned_zeros, give_way, load_acquire, store_release
from cbl.kernel.loop import SEND, UPDATE, Agents, Block, Senders
from cbl.kernel.monitor import LogBeliefs, Monitor, judge_parts, part_error

# Threads share a table with a cache line for each, which has these columns.
ARRIVED, BITS, ERROR, PAUSE, LATE, FAILED = range(6)
_SPINS = 4000  # a few microseconds; after that, a waiting thread lets others have its core
# In seconds. Threads may fall behind by the slack; then they rest, for a multiple of their loss.
_TIMING, _SLACK, _REST, _LONGEST_REST = 5e-4, 2e-3, 50, 5.0


@helper
def _barrier(shared: np.ndarray, thread: int) -> bool:
    """Wait for the other threads. Returns whether they all came."""
    if len(shared) > 1:
        count = shared[thread, ARRIVED] + 1
        store_release(shared[thread], ARRIVED, count)
        for other in range(len(shared)):
            spins = 0
            while load_acquire(shared[other], ARRIVED) < count:
                if (spins := spins + 1) > _SPINS:
                    if load_acquire(shared[0], FAILED):
                        return False
                    give_way()
    return True


@compiled
def _watched_steps(
    step: int,
    agents: Agents,
    senders: Senders,
    block: Block,
    monitor: Monitor,
    beliefs: LogBeliefs,
    shared: np.ndarray,
    thread: int,
) -> None:
    """One thread's part of the block's steps. Thread 0 judges each, while the others send."""
    status, parts = monitor.status[0], agents.wiring.parts
    first = status.step
    for s in range(len(block.index)):
        call_at(step, (agents, senders, block, (s, first + s, thread, SEND)))
        if not _barrier(shared, thread) or shared[0, PAUSE]:
            return
        shared[thread, BITS] = call_at(
            step, (agents, senders, block, (s, first + s, thread, UPDATE))
        )
        shared[thread, ERROR] = part_error(monitor, beliefs, parts[thread], parts[thread + 1])
        if not _barrier(shared, thread):
            return
        if thread == 0:
            status.step += 1
            for bits in shared[:, BITS]:
                status.bits += np.int64(bits)
            if judge_parts(monitor, beliefs, shared[:, ERROR]) or load_acquire(shared[0], LATE):
                shared[0, PAUSE] = 1


def take_steps(step: Any, *arguments: Any) -> None:
    """`_watched_steps`, for a rule's `stepping`."""
    if not _watched_steps.signatures:
        with numba.core.compiler_lock.global_compiler_lock:
            if not _watched_steps.signatures:
                _watched_steps.compile(tuple(map(numba.typeof, (0, *arguments))))
                _watched_steps.disable_compile()  # so the step always gets the types that it has
    _watched_steps(_address(step), *arguments)


@cache
def _address(step: Any) -> int:
    _, agents, senders, block, *_ = _watched_steps.signatures[0]
    return address(step, agents, senders, block, numba.typeof((0, 0, 0, 0)))


def together(
    work: Callable[[np.ndarray, int], None], threads: int, lead: Callable[[], float]
) -> None:
    """Call work(shared, thread) on each thread. They pause once their `lead`, in seconds, is gone.

    The threads end with the call, so a fork or another run has nothing of theirs to trip over.
    """
    shared = aligned_zeros(threads, LANES)
    if threads == 1:
        return work(shared, 0)

    def on_own_cores(thread: int) -> None:
        if sys.platform == "linux":  # which would leave new threads on one core for milliseconds
            with suppress(OSError):
                os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[thread::threads])
        work(shared, thread)

    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(on_own_cores, thread) for thread in range(threads)]
            while (seconds := lead()) > 0 and not wait(futures, seconds, FIRST_COMPLETED).done:
                pass
            shared[0, LATE] = 1
            wait(futures, None, FIRST_EXCEPTION)
        finally:
            shared[0, FAILED] = 1
    for future in futures:
        future.result()


class ThreadChoice:
    """Threads that wait for each other are slow on a busy machine, so they must beat one thread."""

    resting_until = 0.0  # for all runs of this process

    def __init__(self, most: int) -> None:
        self.most = most
        self.alone, self.timed_at = math.inf, 0  # seconds a step on one thread, and at which step

    def run(self, take: Callable[..., None], steps: int, status: Any) -> None:
        """Take some of these steps, through take(steps, threads, lead)."""
        began, first = time.perf_counter(), int(status["step"])

        def gain() -> float:
            return (status["step"] - first) * self.alone - (time.perf_counter() - began)

        # The first steps are slow, so a timing is repeated as the run grows.
        timing = self.most > 1 and first >= 16 * self.timed_at
        if (
            self.most == 1
            or timing
            or began < ThreadChoice.resting_until
            or steps * self.alone < _SLACK
        ):
            take(min(steps, 1 + int(1.5 * _TIMING / self.alone)) if timing else steps, 1, None)
            seconds, taken = time.perf_counter() - began, int(status["step"]) - first
            if timing:  # so short a time is far out if another process took a turn
                self.alone = min(self.alone, seconds / taken)
            elif seconds > _SLACK:
                self.alone = seconds / taken
            if seconds > _TIMING:
                self.timed_at = first
        else:
            take(steps, self.most, lambda: gain() + self.alone + _SLACK)
            if (loss := -gain()) > 0:
                ThreadChoice.resting_until = time.perf_counter() + min(_REST * loss, _LONGEST_REST)
