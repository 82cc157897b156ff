"""The paper's rule, Eq. 5, in the memory-efficient form of Algorithm 2."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np

import theory
from cbl.compress import Operator
from cbl.kernel.jit import helper
from cbl.kernel.links import Links
from cbl.kernel.loop import Agents
from cbl.kernel.messages import Row, add_differences, move_message
from cbl.kernel.rows import add_both, add_constant, mean, scale
from cbl.kernel.softmax import log_sum_exp
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules.base import LONGEST_PERIOD
from cbl.rules.round import Round
from cbl.rules.row import RowRule
from cbl.validation import fraction, whole

# Slots of the state. With Y = log μ and H = log μ̂: D = Y − H, and PULL = Σ_j A_ij (H_j − H_i),
# which is log c − H in Algorithm 2.
D, H, PULL = range(3)
GAMMA, CENTRE, NORMALISE, KEPT = range(4)
NAMED_STEPS = ("paper", "repaired", "dagger")  # γ*, γ** and γ†


@helper
def _offer(agents: Agents, i: int, t: int, G: Row) -> int:
    return D  # q_i = Q(Y_i − H_i)


@helper
def _update(agents: Agents, i: int, t: int, G: Row, next_G: Row) -> None:
    agent, gamma = agents.state[i], agents.constants[GAMMA]
    inbox, own = agents.inbox, agents.wiring.own[i]
    move_message(agent[D], agent[H], inbox, own)  # Eq. 5a: H_i += q_i, and Y_i stays as it is
    add_differences(agent[PULL], agents.wiring, inbox, i, next_G)
    if agents.constants.size > KEPT:  # only if it forgets, which is not in the paper
        scale(agent, agents.constants[KEPT])
    add_both(agent[D], gamma, agent[PULL], G, next_G)  # Eq. 5b: Y_i += γ PULL_i + G_i

    # Neither of these is in the paper.
    if agents.constants[NORMALISE]:
        total = log_sum_exp(agent[D], agent[H], agents.mask, agents.scratch)
        add_constant(agent[D], agents.m, -total)
    elif agents.constants[CENTRE]:
        add_constant(agent[D], agents.m, -mean(G, agents.m))


@dataclass(frozen=True)
class CompressedBeliefs(RowRule):
    """Eq. 5. With Y = log μ, H = log μ̂ and G the round's log-likelihoods:

        H ← H + Q(Y − H)        Y ← Y − γ (I − A) H + G

    The last four options depart from the paper.

    Args:
        operator: Q.
        gamma: A number in (0, 1], or "paper" (γ*), "repaired" (γ**) or "dagger" (γ†). By default it
            is min(1, 0.9 γ_crit), which is stable for every operator; `cbl.tune` finds a faster
            one.
        centre: Subtract from the prior, and from each row of G, its mean over hypotheses.
        normalise: Normalise μ in place after every round.
        period: Take one step, and send one message, for the summed evidence of this many rounds.
        forget: ε. In each round, multiply Y and H by 1 − ε before G is added, to follow a truth
            that changes. Beliefs then stop sharpening after about 1/ε rounds.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> cbl.run(problem, network, cbl.CompressedBeliefs(cbl.TopK(2)), rounds=10).bits_per_link
        1380
    """

    operator: Operator
    gamma: float | str | None = None
    _: KW_ONLY
    centre: bool = False
    normalise: bool = False
    period: int = 1
    forget: float = 0.0

    row_functions = _offer, _update
    slots, belief_slots = 3, (D, H)
    linear = takes_stubborn = True

    def __post_init__(self) -> None:
        if not isinstance(self.operator, Operator):
            raise ValueError(
                f"operator must be a cbl.Operator, such as TopK(20), got {self.operator!r}"
            )
        if isinstance(self.gamma, str):
            if self.gamma not in NAMED_STEPS:
                raise ValueError(
                    f"gamma (γ) must lie in (0, 1] or {NAMED_STEPS}, got {self.gamma!r}"
                )
        elif self.gamma is not None:
            object.__setattr__(self, "gamma", fraction("gamma (γ)", self.gamma))
        if self.centre and self.normalise:
            raise ValueError("choose centre or normalise: normalising removes any shift of a row")
        if self.forget != 0:
            fraction("forget", self.forget, include_one=False)
        object.__setattr__(self, "period", whole("period", self.period, most=LONGEST_PERIOD))

    @property
    def label(self) -> str:
        options = {"centred": self.centre, "normalised": self.normalise}
        options[f"period {self.period}"] = self.period > 1
        options[f"forget {self.forget:g}"] = self.forget > 0
        return ", ".join([self.operator.label, *filter(options.get, options)])

    def step_size(self, network: Network, m: int) -> float:
        """γ as a number."""
        if isinstance(self.gamma, float):
            return self.gamma
        if self.gamma is None:
            return min(1.0, 0.9 * self.critical_step(network, m))
        if network.directed:
            raise ValueError(f"the step {self.gamma!r} is derived for undirected networks alone")
        return self._named_step(self.gamma, network, m)

    def critical_step(self, network: Network, m: int) -> float:
        """γ_crit: every smaller step is stable."""
        return self._named_step("critical", network, m)

    def _named_step(self, name: str, network: Network, m: int) -> float:
        omega = self.operator.omega(m)
        return theory.step_size(name, delta=network.delta, beta=network.beta, omega=omega)

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        if isinstance(self.gamma, float):
            return self
        return self.at_step(self.step_size(network, problem.hypotheses))

    def proved_stable(self, network: Network, m: int) -> bool:
        below = self.step_size(network, m) < self.critical_step(network, m)
        return below and not self.normalise

    def blow_up(self, network: Network, m: int) -> float:
        """Eq. 8 stays within 1. Stable steps overshoot by up to 2, or in random bursts by 4."""
        return 8.0 if self.operator.deterministic else 16.0

    def divergence_hint(self, network: Network, m: int) -> str:
        return (
            f"γ = {self.step_size(network, m):.4g} is too large for {self.operator.label} on this "
            f"network. The stable range is 0 < γ < γ_crit = "
            f"{self.critical_step(network, m):.4g}, if the operator keeps to its ω"
        )

    def constants(self, m: int) -> np.ndarray:
        if not isinstance(self.gamma, float):
            raise ValueError("gamma must be a number here: use rule.resolved(problem, network)")
        kept = [(1 - self.forget) ** self.period] if self.forget else []
        return np.array([self.gamma, self.centre, self.normalise, *kept])

    def initial(self, log_prior: np.ndarray) -> np.ndarray:
        return log_prior - log_prior.mean(axis=1, keepdims=True) if self.centre else log_prior

    def traced(self, state: Round, slots: np.ndarray, links: Links) -> Round:
        return replace(state, H=slots[:, H].copy(), G=self.initial(state.G))
