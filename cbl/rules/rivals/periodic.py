"""Periodic float16 gossip."""

from dataclasses import dataclass

import numpy as np

from cbl.network import Network
from cbl.rules.array import Step
from cbl.rules.base import LONGEST_PERIOD
from cbl.rules.rivals import float16
from cbl.rules.rivals.gossip import Gossip
from cbl.validation import whole


@dataclass(frozen=True)
class PeriodicFloat16(Gossip):
    """Adapt-then-combine once a period, in float16: batching with no other idea.

        N ← N + G        h ← h + float16(N − h)        N ← N + (B − I) h

    Sending the change keeps the rounding error from growing with N.

    Args:
        period: Rounds for each message.
        gamma: As in `AdaptThenCombine`.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> cbl.run(problem, network, cbl.rivals.PeriodicFloat16(5), rounds=10).bits_per_link
        672
    """

    period: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "period", whole("period", self.period, most=LONGEST_PERIOD))

    @property
    def label(self) -> str:
        return f"float16 gossip, period {self.period}"

    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        N, h, B = log_prior, np.zeros_like(log_prior), self.mixing(network)
        bits = network.links * float16.bits(log_prior.shape[1])

        def step(G: np.ndarray) -> tuple[np.ndarray, int]:
            nonlocal N, h
            N += G
            h += float16.rounded(N - h)
            N += B @ h - h
            return N, bits

        return step
