"""No communication."""

from dataclasses import dataclass

import numpy as np

from cbl.network import Network
from cbl.rules.array import ArrayRule, Step


@dataclass(frozen=True)
class NoCommunication(ArrayRule):
    """Each agent applies Bayes' rule to its own signals, and so learns its own best hypothesis.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> cbl.run(problem, network, cbl.rivals.NoCommunication(), rounds=500).decision is None
        True
    """

    label = "no communication"
    needs_reliable_links = False

    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        return lambda G: (np.add(log_prior, G, out=log_prior), 0)
