"""The uncompressed rule, Eq. 8."""

from dataclasses import dataclass

import numpy as np

from cbl.compress import Full
from cbl.network import Network
from cbl.rules.array import ArrayRule, Step
from cbl.validation import fraction


@dataclass(frozen=True)
class LogLinear(ArrayRule):
    """N ← B N + G, with N = log ν and B = (1 − γ)I + γA. At γ = 1 it is the rule of [26].

    `CompressedBeliefs(Full(), gamma)` computes the same, faster, and is checked against this.

    Args:
        gamma: γ, in (0, 1].

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> cbl.run(problem, network, cbl.LogLinear(), rounds=10).bits_per_link
        12800
    """

    gamma: float = 1.0

    def __post_init__(self) -> None:
        fraction("gamma (γ)", self.gamma)

    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        N, bits = log_prior, network.links * Full().bits(log_prior.shape[1])

        def step(G: np.ndarray) -> tuple[np.ndarray, int]:
            nonlocal N
            N = (1 - self.gamma) * N + self.gamma * (network.matrix @ N) + G
            return N, bits

        return step
