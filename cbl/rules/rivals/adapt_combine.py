"""Adapt, then combine."""

from dataclasses import dataclass

import numpy as np

from cbl.compress import Full
from cbl.network import Network
from cbl.rules.base import Step
from cbl.rules.rivals.gossip import Gossip


@dataclass(frozen=True)
class AdaptThenCombine(Gossip):
    """N ← B (N + G): Eq. 8, but with the new signal taken in before the uncompressed message."""

    label = "adapt-then-combine"

    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        N, B = log_prior, self.mixing(network)
        bits = network.links * Full().bits(log_prior.shape[1])

        def step(G: np.ndarray) -> tuple[np.ndarray, int]:
            nonlocal N
            N = B @ (N + G)
            return N, bits

        return step
