"""One function for each bound, which sets it beside its measurement, round by round.

Each takes the `Moments` of a run, and the run's setting: n, m, delta, beta, omega, alpha and
gamma, and for the last two also c1 and rho. The caller sees to the bound's conditions on γ.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import symbolic
from .numeric import evaluate
from .trajectory import Moments

Setting = Mapping[str, Any]


@dataclass(frozen=True)
class Comparison:
    """A measurement beside its bound.

    Attributes:
        rounds, measured, bound: In each round, `measured` should not exceed `bound`.
        informative_from: Before this round, that is no news.

    Example:
        >>> found = Comparison(np.array([1, 2]), np.array([1, 3]), np.array([4, 4]), 100)
        >>> found.tightest, found.vacuous
        (1, True)
    """

    rounds: np.ndarray
    measured: np.ndarray
    bound: np.ndarray
    informative_from: float

    @property
    def vacuous(self) -> bool:
        return bool(self.rounds[-1] < self.informative_from)

    @property
    def tightest(self) -> int:
        """The index at which the measurement takes the largest share of the bound."""
        return int(np.argmax(self.measured / np.maximum(self.bound, 1e-280)))


def lemma_1(run: Moments, setting: Setting) -> Comparison:
    """‖Zᵗ‖ < R.

    Args:
        run, setting: As this module describes them.

    Returns:
        A `Comparison`.

    Example:
        >>> at = dict(n=2, m=2, delta=1, beta=1, omega=0.5, alpha=0.1, gamma=0.01, c1=0.1, rho=0.1)
        >>> G = np.log([[[0.9, 0.1], [0.4, 0.6]]] * 9)
        >>> run = theory.rand_k.moments(G[0], G, np.full((2, 2), 0.5), gamma=0.01, omega=0.5)
        >>> round(float(lemma_1(run, at).bound[0]))
        1842
    """
    return _increment(run, setting, symbolic.R)


def increment(run: Moments, setting: Setting, centred: bool = False) -> Comparison:
    """‖Zᵗ‖ ≤ R′, if γβ ≤ 1.

    Args:
        run, setting: As this module describes them.
        centred: Whether the rule centres its evidence.

    Returns:
        A `Comparison`.

    Example:
        >>> at = dict(n=2, m=2, delta=1, beta=1, omega=0.5, alpha=0.1, gamma=0.01, c1=0.1, rho=0.1)
        >>> G = np.log([[[0.9, 0.1], [0.4, 0.6]]] * 9)
        >>> run = theory.rand_k.moments(G[0], G, np.full((2, 2), 0.5), gamma=0.01, omega=0.5)
        >>> round(float(increment(run, at).bound[0]), 1)
        7.3
    """
    return _increment(run, setting, symbolic.R_centred if centred else symbolic.R_sharp)


def lemma_2(run: Moments, setting: Setting, valid: bool = False) -> Comparison:
    """eₜ ≤ η eₜ₋₁ + L zₜ.

    Args:
        run, setting: As this module describes them.
        valid: Take the η that is valid at γ*, and not the printed one.

    Returns:
        A `Comparison`.

    Example:
        >>> at = dict(n=2, m=2, delta=1, beta=1, omega=0.5, alpha=0.1, gamma=0.01, c1=0.1, rho=0.1)
        >>> G = np.log([[[0.9, 0.1], [0.4, 0.6]]] * 9)
        >>> run = theory.rand_k.moments(G[0], G, np.full((2, 2), 0.5), gamma=0.01, omega=0.5)
        >>> found = lemma_2(run, at, valid=True)
        >>> bool((found.measured <= found.bound).all())
        True
    """
    rate = symbolic.rate_valid if valid else symbolic.rate
    return _one_step(run, setting, rate, symbolic.L, weight=1)


def contraction(run: Moments, setting: Setting) -> Comparison:
    """Vₜ ≤ (1 − 1.5γδ) Vₜ₋₁ + L′ zₜ, if γ ≤ ω/8β.

    Args:
        run, setting: As this module describes them.

    Returns:
        A `Comparison`.

    Example:
        >>> at = dict(n=2, m=2, delta=1, beta=1, omega=0.5, alpha=0.1, gamma=0.01, c1=0.1, rho=0.1)
        >>> G = np.log([[[0.9, 0.1], [0.4, 0.6]]] * 9)
        >>> run = theory.rand_k.moments(G[0], G, np.full((2, 2), 0.5), gamma=0.01, omega=0.5)
        >>> found = contraction(run, at)
        >>> bool((found.measured <= found.bound).all())
        True
    """
    weight = 1 / (1 - setting["omega"] / 2)
    return _one_step(run, setting, symbolic.rate_sharp, symbolic.L_sharp, weight)


def eq_13(run: Moments, setting: Setting) -> Comparison:
    """eₜ ≤ ηᵗ e₀ + L R² (1 − ηᵗ)/(1 − η).

    Args:
        run, setting: As this module describes them.

    Returns:
        A `Comparison`.

    Example:
        >>> at = dict(n=2, m=2, delta=1, beta=1, omega=0.5, alpha=0.1, gamma=0.01, c1=0.1, rho=0.1)
        >>> G = np.log([[[0.9, 0.1], [0.4, 0.6]]] * 9)
        >>> run = theory.rand_k.moments(G[0], G, np.full((2, 2), 0.5), gamma=0.01, omega=0.5)
        >>> eq_13(run, at).vacuous
        True
    """
    rate, L, R = (evaluate(x, **setting) for x in (symbolic.rate, symbolic.L, symbolic.R))
    t = np.arange(1, len(run.z))
    forgotten = -np.expm1(t * np.log1p(-rate))
    bound = (1 - forgotten) * (run.x[0] + run.e[0]) + L * R**2 * forgotten / rate
    measured = _clear_of_rounding(run, np.sqrt(run.x + run.e))[1:] ** 2
    return Comparison(t, measured, bound, _rounds_to_reach(np.sqrt(bound[-1]), setting))


def lemma_3(run: Moments, setting: Setting, sharper: bool = False) -> Comparison:
    """Every entry of |𝔼Xᵗ| is at most G₁.

    Args:
        run, setting: As this module describes them.
        sharper: Take G₁′.

    Returns:
        A `Comparison`.

    Example:
        >>> at = dict(n=2, m=2, delta=1, beta=1, omega=0.5, alpha=0.1, gamma=0.01, c1=0.1, rho=0.1)
        >>> G = np.log([[[0.9, 0.1], [0.4, 0.6]]] * 9)
        >>> run = theory.rand_k.moments(G[0], G, np.full((2, 2), 0.5), gamma=0.01, omega=0.5)
        >>> bool(lemma_3(run, at, sharper=True).bound[0] < lemma_3(run, at).bound[0])
        True
    """
    bound = evaluate(symbolic.G1_sharp if sharper else symbolic.G1, **setting)
    start = bound / evaluate(symbolic.a, **setting) - 1
    # At a tiny γ the error is itself tiny, so it is kept whole unless it is all rounding.
    beyond_rounding = run.bias > run.rounding / np.sqrt(setting["n"] * setting["m"])
    return _constant(run.bias * beyond_rounding, bound, start)


def tracking(run: Moments, setting: Setting, residual: bool = False) -> Comparison:
    """√𝔼‖Xᵗ‖² ≤ G₁′, if γβ ≤ 1 and q > 0.

    Args:
        run, setting: As this module describes them.
        residual: Compare √𝔼‖Eᵗ‖² with Ē instead.

    Returns:
        A `Comparison`.

    Example:
        >>> at = dict(n=2, m=2, delta=1, beta=1, omega=0.5, alpha=0.1, gamma=0.01, c1=0.1, rho=0.1)
        >>> G = np.log([[[0.9, 0.1], [0.4, 0.6]]] * 9)
        >>> run = theory.rand_k.moments(G[0], G, np.full((2, 2), 0.5), gamma=0.01, omega=0.5)
        >>> found = tracking(run, at)
        >>> bool((found.measured <= found.bound).all())
        True
    """
    bound = evaluate(symbolic.E_sharp if residual else symbolic.G1_sharp, **setting)
    measured = _clear_of_rounding(run, np.sqrt(run.e if residual else run.x))
    return _constant(measured, bound, _rounds_to_reach(bound, setting))


def theorem_2(run: Moments, setting: Setting, sharper: bool = False) -> Comparison:
    """𝔼 log μ̃ + tC₁/2 ≤ C₂ from round T on. Until the line falls below zero it says nothing.

    Args:
        run, setting: As this module describes them.
        sharper: Take C₂′ and T′.

    Returns:
        A `Comparison`.

    Example:
        >>> at = dict(n=2, m=2, delta=1, beta=1, omega=0.5, alpha=0.1, gamma=0.01, c1=0.1, rho=0.1)
        >>> G = np.log([[[0.9, 0.1], [0.4, 0.6]]] * 9)
        >>> run = theory.rand_k.moments(G[0], G, np.full((2, 2), 0.5), gamma=0.01, omega=0.5)
        >>> theorem_2(run, at).informative_from > 1e6
        True
    """
    names = (symbolic.C2_sharp, symbolic.T_sharp) if sharper else (symbolic.C2, symbolic.T)
    C2, T, decay = (evaluate(each, **setting) for each in (*names, symbolic.decay))
    offset = run.log_worst + np.arange(len(run.z)) * decay
    start = max(T, C2 / decay)
    return _constant(offset, C2, start, first=int(np.ceil(T)) if start <= len(offset) - 1 else 1)


def _increment(run: Moments, setting: Setting, constant: Any) -> Comparison:
    bound = evaluate(constant, **setting)
    return _constant(np.sqrt(run.z), bound, _rounds_to_reach(bound, setting))


def _one_step(run: Moments, setting: Setting, rate: Any, gain: Any, weight: float) -> Comparison:
    """A sample mean of ‖Eᵗ‖² would raise false alarms, so Eq. 2 stands in for it on the left.

    That is exact for rand_k, and can only raise the left side. The bound then holds on every path.
    """
    now = run.x + weight * ((1 - setting["omega"]) * run.d if run.sampled else run.e)
    before = run.x + weight * run.e
    bound = (1 - evaluate(rate, **setting)) * before[:-1] + evaluate(gain, **setting) * run.z[1:]
    measured = _clear_of_rounding(run, np.sqrt(now))[1:] ** 2
    return Comparison(np.arange(1, len(run.z)), measured, bound, informative_from=1)


def _constant(measured: np.ndarray, bound: float, start: float, first: int = 1) -> Comparison:
    rounds = np.arange(first, len(measured))
    return Comparison(rounds, measured[first:], np.full(rounds.size, bound), max(start, 1))


def _clear_of_rounding(run: Moments, norms: np.ndarray) -> np.ndarray:
    """At ω = 1 the bounds are zero, and so are the errors, but for rounding."""
    return np.maximum(norms - run.rounding, 0)


def _rounds_to_reach(norm: float, setting: Setting) -> float:
    """Entries of Nᵗ lie in [−a(t+1), 0]. A bound above the largest such N says nothing."""
    return norm / (np.sqrt(setting["n"] * setting["m"]) * evaluate(symbolic.a, **setting)) - 1
