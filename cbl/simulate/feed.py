"""The evidence that a rule's steps take: whose it is, and batched by the rule's period."""

from typing import Any

import numpy as np

from cbl.kernel.jit import compiled
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.kernel.rows import add_scaled
from cbl.kernel.streams import OBSERVATIONS, agent_keys
from cbl.network import Network
from cbl.problem import BaseProblem, Evidence

_BLOCK_BYTES = 2**22


def matched(
    problem: BaseProblem, network: Network, observations: Any = None
) -> tuple[BaseProblem, Any]:
    """The problem and its observations in the network's order: by name, if both have names."""
    if not isinstance(problem, BaseProblem) or not isinstance(network, Network):
        raise ValueError(
            "expected a problem and then a cbl.Network, "
            f"got {type(problem).__name__} and {type(network).__name__}"
        )
    if problem.agents != network.agents:
        raise ValueError(
            f"the problem has {problem.agents} agents, but the network has {network.agents}"
        )
    return problem, observations


def evidence_for(problem: BaseProblem, observations: Any, seed: int) -> Evidence:
    if observations is None:
        return problem.sampled(agent_keys(seed, OBSERVATIONS, problem.agents))
    return problem.recorded(observations)


class Feed:
    """Evidence by steps, each the sum of `period` rounds."""

    def __init__(self, evidence: Evidence, agents: int, m: int, period: int) -> None:
        self.evidence, self.period, self.shape = evidence, period, (agents, padded(m))
        self.most_rounds = max(1, _BLOCK_BYTES // evidence.bytes_per_round)
        summed = max(1, _BLOCK_BYTES // (8 * agents * padded(m)))
        self.most_steps = self.most_rounds if period == 1 else summed

    def steps(self, first: int, count: int) -> tuple[Block, float]:
        """A block of these steps, and a bound on its magnitudes."""
        if self.period == 1:
            return self.evidence.block(first, count)
        (n, width), rounds, peak = self.shape, count * self.period, 0.0
        sums = aligned_zeros(count * n, width)
        for done in range(0, rounds, self.most_rounds):
            size = min(self.most_rounds, rounds - done)
            block, bound = self.evidence.block(first * self.period + done, size)
            _accumulate(sums, block, done, self.period)
            peak = max(peak, bound * self.period)
        return Block(sums, np.arange(count * n, dtype=np.uint32).reshape(count, n)), peak


@compiled
def _accumulate(sums: np.ndarray, block: Block, done: int, period: int) -> None:
    rounds, n = block.index.shape
    for i in range(n):
        for t in range(rounds):
            add_scaled(sums[(done + t) // period * n + i], 1.0, block.rows[block.index[t, i]])
