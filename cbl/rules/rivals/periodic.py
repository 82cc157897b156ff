"""Periodic float16 gossip."""

from dataclasses import dataclass

import numpy as np

from cbl.checks import whole
from cbl.network import Network
from cbl.rules.base import LONGEST_PERIOD, Step
from cbl.rules.rivals import float16
from cbl.rules.rivals.gossip import Gossip


@dataclass(frozen=True)
class PeriodicFloat16(Gossip):
    """Adapt-then-combine once a period, in float16: batching with no other idea.

        N ← N + G        h ← h + float16(N − h)        N ← N + (B − I) h

    Sending the change keeps the rounding error from growing with N.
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
