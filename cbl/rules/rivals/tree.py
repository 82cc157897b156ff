"""Float16 sums over a spanning tree."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import shortest_path

from cbl.network import Network
from cbl.rules.array import ArrayRule, Step
from cbl.rules.base import LONGEST_PERIOD
from cbl.rules.rivals import float16
from cbl.validation import whole


@dataclass(frozen=True)
class SpanningTree(ArrayRule):
    """Once a period, evidence is summed up a breadth-first tree, and the root sends the sum down.

    Every agent then holds the posterior of `CentralBayes`, late and rounded. What float16 drops
    from one message goes into the next. It needs a root and routing, which gossip does not.

    A hop takes a round. Beliefs are read once a period, so a trip up and down is rounded up to
    whole periods, and its bits are counted when it ends.

    Args:
        period: Rounds for each trip.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> cbl.run(problem, network, cbl.rivals.SpanningTree(20), until=1e-8).converged
        True
    """

    period: int = 200
    sums_evidence = needs_undirected_links = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "period", whole("period", self.period, most=LONGEST_PERIOD))

    @property
    def label(self) -> str:
        return f"spanning tree, period {self.period}"

    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        n, m = log_prior.shape
        depths, parents = central_tree(network)
        (root,), *levels = (np.flatnonzero(depths == d) for d in range(depths.max() + 1))
        delay = -(-(2 * len(levels) - 1) // self.period)  # as in gossip, the first hop is at once
        unsent, total = log_prior / n, np.zeros(m)
        under_way: deque[np.ndarray] = deque()

        def step(G: np.ndarray) -> tuple[np.ndarray, int]:
            unsent[:] += G
            unsent[:] -= unsent.mean(axis=1, keepdims=True)
            for level in reversed(levels):
                messages = float16.rounded(unsent[level])
                unsent[level] -= messages
                np.add.at(unsent, parents[level], messages)
            under_way.append(float16.rounded(unsent[root]))
            unsent[root] -= under_way[-1]
            if len(under_way) <= delay:
                return log_prior, 0
            total[:] += under_way.popleft()
            return np.broadcast_to(total - total.max(), G.shape), 2 * (n - 1) * float16.bits(m)

        return step


def central_tree(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Each agent's depth and parent, from a root halfway between two agents that are far apart."""

    def tree_from(root: int) -> tuple[np.ndarray, np.ndarray]:
        depths, parents = shortest_path(
            network.matrix.copy(), "D", unweighted=True, indices=root, return_predecessors=True
        )
        return depths.astype(int), parents

    depths, parents = tree_from(int(tree_from(0)[0].argmax()))
    middle = int(depths.argmax())
    for _ in range(depths.max() // 2):
        middle = parents[middle]
    return tree_from(middle)
