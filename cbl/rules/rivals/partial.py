"""Partial sharing of one hypothesis, the paper's reference [38]."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cbl.compress.base import FLOAT_BITS
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules.array import Step
from cbl.rules.rivals.gossip import Gossip
from cbl.validation import whole


@dataclass(frozen=True)
class PartialSharing(Gossip):
    """After its Bayes update an agent sends one number, its belief ψ in one hypothesis.

    Receivers spread 1 − ψ evenly over the other hypotheses, and take the geometric mean.

    Args:
        shared: That hypothesis. The rule was made to test one, not to find it, so by default it is
            told the answer: it shares an optimal one.
        self_aware: An agent puts its own whole belief into the mean.
        gamma: As in `AdaptThenCombine`.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> cbl.run(problem, network, cbl.rivals.PartialSharing(), rounds=10).bits_per_link
        640
    """

    shared: int | None = None
    self_aware: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shared is not None:
            object.__setattr__(self, "shared", whole("shared", self.shared, least=0))

    @property
    def label(self) -> str:
        return "partial sharing, self-aware" if self.self_aware else "partial sharing"

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        if self.shared is None and not problem.has_truth:
            raise ValueError("this problem has no truth, so say which hypothesis is shared")
        shared = problem.optimal[0] if self.shared is None else self.shared
        shared = whole("shared", shared, least=0, most=problem.hypotheses - 1)
        return replace(super().resolved(problem, network), shared=shared)

    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        N, B, m = log_prior, self.mixing(network), log_prior.shape[1]
        own = B.diagonal() * self.self_aware

        def step(G: np.ndarray) -> tuple[np.ndarray, int]:
            nonlocal N
            N += G
            sent = N[:, self.shared].copy()
            N[:, self.shared] = -np.inf
            N -= (top := N.max(axis=1))[:, None]
            # Log-odds against each other hypothesis, once 1 − ψ is spread evenly. The floor on
            # the exponent changes no sum, and avoids the slow path of exp.
            odds = sent - top - np.log(np.exp(N.clip(-700)).sum(axis=1) / (m - 1))
            N[:, self.shared] = sent - top - odds
            N *= own[:, None]
            N[:, self.shared] += B @ odds
            return N, network.links * FLOAT_BITS

        return step
