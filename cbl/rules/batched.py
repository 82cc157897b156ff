"""Batched gossip. It is not in the paper; docs/batched-gossip.md argues why it is stable."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Self

import numpy as np

from cbl.compress import Operator, RMSQuantiser
from cbl.kernel.jit import helper
from cbl.kernel.loop import Agents
from cbl.kernel.messages import Row, add_differences, add_message
from cbl.kernel.rows import mean
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules.base import LONGEST_PERIOD
from cbl.rules.row import RowRule
from cbl.validation import fraction, whole

# Slots of the state: D = L + F − h, REST = Y − D, H = h, PULL = Σ_j A_ij (h_j − h_i), F and U = u.
# OFFER holds what is being compressed.
D, REST, H, PULL, F, U, OFFER = range(7)
BETA, MOMENTUM = range(2)
UPTAKE = 0.7  # the share of each flow that the momentum takes up; the rest damps it
EAGERNESS, MEMORY = 5, 16  # of the running mean that makes the belief
_ROUNDING = 1e-9
_DENSITY_ALPHA = 1e-300  # a density has no α; any finite cap is stable, and a low one costs bits


@helper
def _growth(agents: Agents, step: int) -> float:
    """r − 1, for message k = step + 1."""
    return 1 / step if step and not agents.settling else 0.0


@helper
def _offer(agents: Agents, i: int, step: int, G: Row) -> int:
    agent, growth, centre = agents.state[i], _growth(agents, step), mean(G, agents.m)
    unsent, h, inflow, d = agent[D], agent[H], agent[F], agent[OFFER]
    for v in range(agents.m):
        d[v] = unsent[v] + (G[v] - centre) + growth * (inflow[v] - h[v])
    return OFFER


@helper
def _update(agents: Agents, i: int, step: int, G: Row, next_G: Row) -> None:
    agent, r = agents.state[i], 1 + _growth(agents, step)
    unsent, rest, h, pull = agent[D], agent[REST], agent[H], agent[PULL]
    inflow, u, d = agent[F], agent[U], agent[OFFER]
    inbox, own = agents.inbox, agents.wiring.own[i]
    gain, b = 1 / agents.constants[BETA], agents.constants[MOMENTUM]
    a = min(1.0, max(EAGERNESS / (step + 1), 1 / MEMORY))
    for v in range(agents.m):
        h[v] *= r
        pull[v] *= r
    add_message(h, 1.0, inbox, own)
    add_message(d, -1.0, inbox, own)
    add_differences(pull, agents.wiring, inbox, i, next_G)
    for v in range(agents.m):
        f, carried = gain * pull[v], r * u[v]
        Y = (1 - a) * r * (unsent[v] + rest[v]) + a * (h[v] + f + carried)
        inflow[v] = r * inflow[v] + f + carried
        unsent[v] = d[v] + f + carried
        rest[v] = Y - unsent[v]
        u[v] = b * (carried + UPTAKE * f)


@dataclass(frozen=True)
class BatchedGossip(RowRule):
    """One short message every `period` rounds. It lies outside the paper's theorems.

    An agent keeps L, its log-prior and all its log-likelihoods, centred over hypotheses; F, what
    has flowed in from neighbours; a momentum u; the public estimates h; and its log-belief Y.
    For message k, it multiplies F, u, Y and every h_j by k/(k − 1), as L is expected to grow,
    unless the run is settling. Then

        h_i ← h_i + Q(L + F − h_i)          Q is the rms quantiser, capped at period·log(1/α)
        f = Σ_j A_ij (h_j − h_i) / β
        Y ← (1 − a) Y + a (h_i + f + u)     a = 5/k, kept within [1/16, 1]
        F ← F + f + u
        u ← b (u + 0.7 f)                   b = (1 − √((1 − λ₂)/β))²

    Args:
        period: Rounds for each message. Evidence seen since the last one is not yet in the beliefs.
        beta, lambda2, alpha: By default those of the network and the problem, with α = 1e-300 for
            densities. Any larger β, any λ₂ and any α are stable too, but can cost rounds or bits.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> cbl.run(problem, network, cbl.BatchedGossip(period=20), until=1e-8).rounds % 20
        0
    """

    period: int = 20
    _: KW_ONLY
    beta: float | None = None
    lambda2: float | None = None
    alpha: float | None = None

    row_functions = _offer, _update
    slots, belief_slots = 7, (D, REST)
    needs_undirected_links = True  # its momentum relies on a real spectrum

    def __post_init__(self) -> None:
        object.__setattr__(self, "period", whole("period", self.period, most=LONGEST_PERIOD))
        if not (self.beta is None or (isinstance(self.beta, Real) and 0 < self.beta <= 2)):
            raise ValueError(f"beta (β) must lie in (0, 2], got {self.beta!r}")
        if not (self.lambda2 is None or (isinstance(self.lambda2, Real) and -1 < self.lambda2 < 1)):
            raise ValueError(f"lambda2 (λ₂) must lie in (−1, 1), got {self.lambda2!r}")
        if self.alpha is not None:
            fraction("alpha (α)", self.alpha, include_one=False)

    @property
    def label(self) -> str:
        return f"batched gossip, period {self.period}"

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        if self.beta is not None and self.beta < network.beta - _ROUNDING:
            raise ValueError(
                f"beta = {self.beta!r} is below this network's β = {network.beta!r}, "
                "and the rule is only known to be stable from there up"
            )
        alpha = self.alpha or (_DENSITY_ALPHA if problem.outside_assumptions else problem.alpha)
        return replace(
            self,
            beta=network.beta if self.beta is None else self.beta,
            lambda2=network.lambda2 if self.lambda2 is None else self.lambda2,
            alpha=alpha,
        )

    @property
    def operator(self) -> Operator:
        return RMSQuantiser(-self.period * math.log(self.alpha) if self.alpha else math.inf)

    def omega(self, m: int) -> None:
        """It has no step size."""

    def constants(self, m: int) -> np.ndarray:
        if self.beta is None or self.lambda2 is None or self.alpha is None:
            raise ValueError(
                "beta, lambda2 and alpha must be numbers here: "
                "give them, or use rule.resolved(problem, network)"
            )
        b = (1 - math.sqrt(min(1, (1 - self.lambda2) / self.beta))) ** 2
        return np.array([self.beta, b])

    def initial(self, log_prior: np.ndarray) -> np.ndarray:
        return log_prior - log_prior.mean(axis=1, keepdims=True)
