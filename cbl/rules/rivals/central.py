"""Centralised Bayes."""

from dataclasses import dataclass

import numpy as np

from cbl.network import Network
from cbl.rules.array import ArrayRule, Step


@dataclass(frozen=True)
class CentralBayes(ArrayRule):
    """The posterior of one observer who sees every signal, from the geometric mean of the priors.

    It sums the evidence that gossip averages, so its log-beliefs fall n times as steeply.
    It uses no link and counts no bits: it is a yardstick for rounds alone.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> len(set(cbl.run(problem, network, cbl.rivals.CentralBayes(), rounds=1).decisions))
        1
    """

    label = "centralised Bayes"
    sums_evidence = True
    needs_reliable_links = False

    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        total = log_prior.mean(axis=0)

        def step(G: np.ndarray) -> tuple[np.ndarray, int]:
            total[:] += G.sum(axis=0)
            return np.broadcast_to(total - total.max(), G.shape), 0

        return step
