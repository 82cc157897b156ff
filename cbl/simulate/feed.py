"""The evidence that a rule's steps take, batched by the rule's period."""

import math
from typing import Any

import numpy as np

from cbl.kernel.jit import compiled
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.kernel.rows import add_combination
from cbl.problem import BaseProblem

_BLOCK_BYTES = 2**22


class Feed:
    """Evidence by steps, each the sum of `period` rounds: recorded, or else drawn with the keys."""

    def __init__(
        self, problem: BaseProblem, observations: Any, keys: np.ndarray, period: int
    ) -> None:
        self.recorded = observations is not None
        self.evidence = problem.recorded(observations) if self.recorded else problem.sampled(keys)
        self.period, self.agents, self.width = period, problem.agents, padded(problem.hypotheses)
        self.most_rounds = max(1, _BLOCK_BYTES // self.evidence.bytes_per_round)
        summed = max(1, _BLOCK_BYTES // (8 * self.agents * self.width))
        self.most_steps = self.most_rounds if period == 1 else summed

    def last_seen(self) -> float:
        """The last round in which anybody sees anything, or 0."""
        end, count = self.evidence.rounds or 0, 1
        while self.recorded and end > 0:
            start = max(0, end - count)
            (rows, index), _ = self.evidence.block(start, end - start)
            used = np.unique(index)
            if (seen := np.isin(index, used[rows[used].any(axis=1)]).any(axis=1)).any():
                return start + int(np.flatnonzero(seen)[-1]) + 1
            end, count = start, min(2 * count, self.most_rounds)
        return 0 if self.recorded else math.inf

    def steps(self, first: int, count: int, end: float) -> tuple[Block, float]:
        """These steps, with no evidence after round `end`, and a bound on its magnitudes."""
        n, width, peak = self.agents, self.width, 0.0
        rounds = int(min(count * self.period, end - first * self.period))
        if rounds <= 0:
            return Block(aligned_zeros(1, width), np.zeros((count, n), np.uint32)), peak
        count = -(-rounds // self.period)
        if self.period == 1:
            return self.evidence.block(first, count)
        sums = aligned_zeros(count * n, width)
        for done in range(0, rounds, self.most_rounds):
            size = min(self.most_rounds, rounds - done)
            block, bound = self.evidence.block(first * self.period + done, size)
            _accumulate(sums, block, done, self.period, np.ones(size))
            peak = max(peak, bound * self.period)
        return Block(sums, np.arange(count * n, dtype=np.uint32).reshape(count, n)), peak


@compiled
def _accumulate(sums: np.ndarray, block: Block, done: int, period: int, ones: np.ndarray) -> None:
    """In the order of the rounds, so that the digits are an `Agent`'s, wherever a block ends."""
    rounds, n = block.index.shape
    for i in range(n):
        for start in range(-(done % period), rounds, period):
            total = sums[(done + start) // period * n + i]
            seen = block.index[max(start, 0) : start + period, i]
            add_combination(total, ones, block.rows, seen, total)
