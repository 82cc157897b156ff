"""Adapt, then combine."""

from dataclasses import dataclass

import numpy as np

from cbl.compress import Full
from cbl.network import Network
from cbl.rules.array import Step
from cbl.rules.rivals.gossip import Gossip


@dataclass(frozen=True)
class AdaptThenCombine(Gossip):
    """N ← B (N + G): Eq. 8, but with the new signal taken in before the uncompressed message.

    Args:
        gamma: It mixes with B = (1 − γ)I + γA. It is 1 unless it is given or tuned.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> cbl.run(problem, network, cbl.rivals.AdaptThenCombine(), until=1e-8).converged
        True
    """

    label = "adapt-then-combine"

    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        N, B = log_prior, self.mixing(network)
        bits = network.links * Full().bits(log_prior.shape[1])

        def step(G: np.ndarray) -> tuple[np.ndarray, int]:
            nonlocal N
            N = B @ (N + G)
            return N, bits

        return step
