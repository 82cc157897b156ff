"""A round by which every wrong belief is provably below ε, with probability 1 − ρ."""

import math
from dataclasses import dataclass
from typing import cast

lazy from scipy.optimize import brentq

from cbl.analysis import measuring
from cbl.analysis.arrays import as_arrays
from cbl.compress import QSGD, Operator, RandK, TopK
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate.stop import UNTIL
from cbl.validation import fraction
from theory import compression_error
from theory.certified import Chernoff
from theory.compression_error import Bound
from theory.setting import LAST_ROUND, Setting

_SLOWEST = 1e-10  # γ(1 − λ₂), below which rounding could pass the margin that is left for it
_ROUNDS = {
    "A": "in all rounds from {:,} on",
    "B": f"in all rounds from {{:,}} to {LAST_ROUND:.0e}",
    "C": f"in any one round chosen from {{:,}} to {LAST_ROUND:.0e}",
}


@dataclass(frozen=True, repr=False)
class Guarantee:
    """`statement` says what `rounds` certifies. Where there is none, `reason` says why."""

    label: str
    gamma: float
    theorem: str | None = None  # A, B or C of docs/rounds.md
    rounds: int | None = None
    statement: str | None = None
    reason: str | None = None
    largest_gamma: float | None = None  # at which the theorem applies, if this γ is too large

    def __repr__(self) -> str:
        if self.reason:
            return f"{self.label}: no certificate, as {self.reason}."
        return f"{self.label}: {self.statement}"


def certify(
    problem: BaseProblem, network: Network, rule: Rule, *, until: float = UNTIL, rho: float = 0.05
) -> Guarantee:
    """Find a round by which every belief in every wrong hypothesis is provably below `until`.

    The theorems are in docs/rounds.md, and are not peer-reviewed. It refuses what `predict` does.

    Args:
        problem, network, rule, until: As in `cbl.run`.
        rho: ρ, the probability with which the statement may fail.

    Returns:
        An object with `rounds`, and the exact `statement`. Where no theorem applies they are None,
        `reason` says why, and `largest_gamma` is the largest step at which one does, within 2%.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> found = cbl.certify(problem, network, cbl.CompressedBeliefs(cbl.TopK(2), 0.5))
        >>> rule = cbl.CompressedBeliefs(cbl.TopK(2), found.largest_gamma / 2)
        >>> found.rounds, cbl.certify(problem, network, rule).theorem
        (None, 'B')
    """
    until = fraction("until", until, include_one=False)
    rho = fraction("rho (ρ)", rho, include_one=False)
    setting = as_arrays(problem, network, rule, "certify")
    operator, gamma = rule.operator, cast(CompressedBeliefs, rule).step_size(network, setting.m)
    given = f"{network.label}, {rule.label}, γ = {gamma:.3g}", gamma
    if (theorem := _theorem(operator, setting.m)) is None:
        reason = f"{operator.label} may be random, and only rand_k and qsgd have a theorem then"
        return Guarantee(*given, reason=reason)
    if gamma * setting.eigenvalues[1] < _SLOWEST:
        reason = f"γ(1 − λ₂) is below {_SLOWEST:g}, where rounding could spoil the computation"
        return Guarantee(*given, reason=reason)

    if theorem == "A":
        rounds = Chernoff(setting, gamma).lasting(until, rho)
    elif (error := _error(setting, operator, gamma, rho / 2)).gain >= 1:
        largest = _largest_step(setting, operator, gamma)
        reason = (
            f"Theorem {theorem} needs a loop gain below 1, and this γ gives {error.gain:.3g}. "
            f"It applies up to γ = {largest:g}, and is tighter well below that"
        )
        return Guarantee(*given, reason=reason, largest_gamma=largest)
    elif theorem == "B":
        rounds = Chernoff(setting, gamma).lasting(until, rho / 2, error.size)
    else:
        rounds = Chernoff(setting, gamma).each_round(until, rho, error.size)
    if rounds is None:
        return Guarantee(*given, reason=f"no round up to {LAST_ROUND:.0e} can be certified")
    provided = f" and {operator.label} keeps to its ω" if theorem == "B" else ""
    statement = (
        f"With probability at least 1 − {rho:g}, every agent's belief in every θ ∉ Θ* is below "
        f"{until:g} {_ROUNDS[theorem].format(rounds)}, if the observations are independent draws "
        f"from the truth{provided} (Theorem {theorem}, not peer-reviewed)."
    )
    return Guarantee(*given, theorem, rounds, statement)


def _theorem(operator: Operator, m: int) -> str | None:
    if measuring.omega_for_bounds(operator, m) == 1:
        return "A"
    if operator.deterministic:
        return "B"
    return "C" if type(operator) in (RandK, QSGD) else None


def _error(setting: Setting, operator: Operator, gamma: float, rho: float) -> Bound:
    m = setting.m
    omega = measuring.omega_for_bounds(operator, m)
    if type(operator) in (RandK, QSGD):
        return compression_error.unbiased(setting, gamma, omega, *variance_constants(operator, m))
    Z = compression_error.increments(setting, gamma, rho)
    if type(operator) is TopK and operator.value_bits == 64:
        return compression_error.top_k(setting, gamma, operator.nonzeros(m), Z)
    return compression_error.deterministic(setting, gamma, omega, Z)


def variance_constants(operator: Operator, m: int) -> tuple[float, float]:
    """c₁ and c₂ of Theorem C, for rand_k or qsgd."""
    omega = operator.omega(m)
    if not isinstance(operator, QSGD):
        return omega * (1 - omega), 0.0
    p = operator.levels / math.sqrt(m)  # both pairs hold at any p; this takes the smaller sum
    return (omega**2 / (2 * p),) * 2 if p < 0.25 else (0.0, omega**2 / (4 * p**2))


def _largest_step(setting: Setting, operator: Operator, too_large: float) -> float:
    """A little below the γ at which the loop's gain is 1. The gain falls below 1 as γ → 0."""

    def excess(gamma: float) -> float:
        return min(_error(setting, operator, gamma, 0.5).gain, 10) - 1

    while excess(too_large / 4) >= 0:
        too_large /= 4
    return float(f"{0.99 * brentq(excess, too_large / 4, too_large, rtol=2e-3):.3g}")
