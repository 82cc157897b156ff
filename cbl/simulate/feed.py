"""The evidence that a rule's steps take: whose it is, and batched by the rule's period."""

import copy
from typing import Any

import numpy as np

from cbl.checks import unmasked
from cbl.files.names import locate, match
from cbl.kernel.jit import compiled
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.kernel.rows import add_scaled
from cbl.kernel.streams import OBSERVATIONS, agent_keys
from cbl.network import Network
from cbl.problem import BaseProblem, Evidence, Problem
from cbl.problem.base import column_places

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
    order = _order(problem, network)
    if problem.agents != network.agents:
        raise ValueError(
            f"the problem has {problem.agents} agents, but the network has {network.agents}"
        )
    if hasattr(observations, "columns"):
        observations = _from_frame(observations, problem, network)
    if observations is not None:
        observations = unmasked(observations, problem.nothing_seen)
    if order is None or (order == np.arange(problem.agents)).all():
        return problem, observations
    if observations is not None:
        problem.recorded(observations)  # so that an error points into the table as it was given
        observations = np.asarray(observations)[:, order]
    return problem.for_agents(order), observations


def _order(problem: BaseProblem, network: Network) -> np.ndarray | None:
    """Where each node is among the problem's agents."""
    agents, nodes = problem.agent_names, network.names
    if agents is None or nodes is None or agents == nodes:
        return None
    if network.ids is not None and (locate(nodes, agents) < 0).any():
        nodes = max(nodes, network.ids, key=lambda names: (locate(names, agents) >= 0).sum())
    try:
        return match(nodes, agents, ("the network", "the problem"))
    except ValueError as error:
        if (locate(network.dropped, agents) >= 0).any():
            raise ValueError(
                f"{error}. Leave them out with problem.without(network.dropped)"
            ) from None
        raise


def _from_frame(frame: Any, problem: BaseProblem, network: Network) -> np.ndarray:
    if isinstance(problem, Problem) and problem.takes_readings:
        raise ValueError(
            "a DataFrame could hold readings or their bins: "
            "pass problem.observe(frame) for readings, or an array of signals"
        )
    if list(frame.columns) == list(range(problem.agents)) and not _numbered(problem, network):
        return problem.observe(frame.to_numpy())
    if problem.agent_names is None and network.names is not None:
        frame = frame.iloc[:, column_places(frame, network.names)]
    return problem.observe(frame)


def _numbered(problem: BaseProblem, network: Network) -> bool:
    """Whether the agents are called 0 to n − 1, so that pandas' default columns name them."""
    names = problem.agent_names or network.names or ()
    return bool((locate(range(problem.agents), names) >= 0).all())


def evidence_for(problem: BaseProblem, observations: Any, seed: int) -> Evidence:
    if observations is None:
        return problem.sampled(agent_keys(seed, OBSERVATIONS, problem.agents))
    return problem.recorded(observations)


def last_seen(evidence: Evidence) -> int:
    """The last round of a recording in which anybody sees anything, or 0."""
    end, count = evidence.rounds or 0, 1
    while end > 0:
        start = max(0, end - count)
        (rows, index), _ = evidence.block(start, end - start)
        used = np.unique(index)
        if (seen := np.isin(index, used[rows[used].any(axis=1)]).any(axis=1)).any():
            return start + int(np.flatnonzero(seen)[-1]) + 1
        end, count = start, min(2 * count, max(1, _BLOCK_BYTES // evidence.bytes_per_round))
    return 0


def with_fixed_observations(problem: BaseProblem, seed: int) -> BaseProblem:
    """A run of this copy sees the observations of this seed; its own seed moves Q alone."""
    fixed, evidence = copy.copy(problem), evidence_for(problem, None, seed)
    fixed.sampled = lambda keys: evidence  # type: ignore[method-assign]
    return fixed


class Feed:
    """Evidence by steps, each the sum of `period` rounds."""

    def __init__(self, evidence: Evidence, agents: int, m: int, period: int, end: float) -> None:
        self.evidence, self.period, self.agents, self.width = evidence, period, agents, padded(m)
        self.end = end  # after this round, nobody sees anything
        self.most_rounds = max(1, _BLOCK_BYTES // evidence.bytes_per_round)
        summed = max(1, _BLOCK_BYTES // (8 * agents * padded(m)))
        self.most_steps = self.most_rounds if period == 1 else summed

    def steps(self, first: int, count: int) -> tuple[Block, float]:
        """A block of these steps, cut where evidence ends, and a bound on its magnitudes."""
        n, width, peak = self.agents, self.width, 0.0
        rounds = int(min(count * self.period, self.end - first * self.period))
        if rounds <= 0:
            return Block(aligned_zeros(1, width), np.zeros((count, n), np.uint32)), peak
        count = -(-rounds // self.period)
        if self.period == 1:
            return self.evidence.block(first, count)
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
