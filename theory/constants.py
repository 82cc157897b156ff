"""The constants of one setting: as the paper prints them, and sharper."""

# ruff: noqa: RUF009  (`_constant` only wraps `field`)

from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any, Self

import sympy

from . import symbolic
from .domain import checked
from .numeric import named_step, substitute

# A float, or an exact SymPy number when every input is rational.
Value = Any


def _constant(expression: str, latex: str) -> Any:
    """A field whose value comes from the expression of this name in `theory.symbolic`."""
    return field(metadata={"expression": expression, "latex": latex})


@dataclass(frozen=True)
class _Constants:
    setting: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def _at(cls, setting: dict[str, Any]) -> Self:
        names = [each.metadata["expression"] for each in fields(cls)[1:]]
        expressions = tuple([getattr(symbolic, name) for name in names])
        return cls(setting, *substitute(expressions, setting))

    def as_dict(self) -> dict[str, float]:
        return {each.name: float(getattr(self, each.name)) for each in fields(self)[1:]}

    def _repr_latex_(self) -> str:
        rows = []
        for each in fields(self)[1:]:
            formula = getattr(symbolic, each.metadata["expression"])
            shown = "" if formula.is_Symbol or formula.count_ops() > 20 else sympy.latex(formula)
            value = getattr(self, each.name)
            # A contraction factor needs its digits to be told from 1.
            number = sympy.latex(sympy.N(value, 15 if 0.999 < value < 1 else 5), min=-3, max=6)
            if isinstance(value, sympy.Rational) and len(str(value)) < 30:
                number = sympy.latex(value)
            rows.append(rf"{each.metadata['latex']} & {number} & \displaystyle {shown}")
        return r"$$\begin{array}{lll}" + r" \\[4pt] ".join(rows) + r"\end{array}$$"


@dataclass(frozen=True)
class PaperConstants(_Constants):
    """The printed constants at γ*. Lemma 2 holds with `eta_valid`; with `eta` it can fail.

    `rate` is 1 − η and `rate_valid` is 1 − `eta_valid`, with all their digits.
    `eq6` is the number of rounds that Eq. 6 asks for, to reach `epsilon`.

    Example:
        >>> at = {"n": 4, "m": 4, "delta": 1, "beta": 1, "omega": 1, "alpha": 0.1, "c1": 0.1}
        >>> list(theory.paper_constants(**at).as_dict())[:3]
        ['gamma', 'eta', 'eta_valid']
    """

    gamma: Value = _constant("step", r"\gamma^*")
    eta: Value = _constant("eta", r"\eta \text{ (printed)}")
    eta_valid: Value = _constant("eta_valid", r"\eta \text{ (valid)}")
    rate: Value = _constant("rate", r"1-\eta \text{ (printed)}")
    rate_valid: Value = _constant("rate_valid", r"1-\eta \text{ (valid)}")
    U: Value = _constant("U", "U")
    V: Value = _constant("V", "V")
    L: Value = _constant("L", "L")
    R: Value = _constant("R", "R")
    G1: Value = _constant("G1", "G_1")
    G2: Value = _constant("G2", "G_2")
    C1: Value = _constant("C1", "C_1")
    C2: Value = _constant("C2", "C_2")
    T: Value = _constant("T", r"T(\rho)")
    eq6: Value = _constant("eq6", r"\text{Eq. 6}")
    gamma_repaired: Value = _constant("gamma_repaired", r"\gamma^{**}")
    gamma_crit: Value = _constant("gamma_crit", r"\gamma_{\mathrm{crit}}")


@dataclass(frozen=True)
class SharpConstants(_Constants):
    """The sharper constants at the step `gamma`. docs/theory.md proves them; not peer-reviewed.

    Example:
        >>> at = {"n": 4, "m": 4, "delta": 1, "beta": 1, "omega": 1, "alpha": 0.1, "c1": 0.1}
        >>> theory.sharp_constants(**at).G1
        0.0
    """

    gamma: Value = _constant("step", r"\gamma")
    gamma_dagger: Value = _constant("gamma_dagger", r"\gamma^\dagger")
    gamma_crit: Value = _constant("gamma_crit", r"\gamma_{\mathrm{crit}}")
    kappa: Value = _constant("kappa", r"\kappa")
    q: Value = _constant("q", "q")
    R: Value = _constant("R_sharp", "R'")
    R_centred: Value = _constant("R_centred", r"R' \text{ (centred)}")
    E: Value = _constant("E_sharp", r"\bar E")
    G1: Value = _constant("G1_sharp", "G_1'")
    G2: Value = _constant("G2_sharp", "G_2'")
    C1: Value = _constant("C1", "C_1")
    C2: Value = _constant("C2_sharp", "C_2'")
    T: Value = _constant("T_sharp", "T'")
    eq6: Value = _constant("eq6_sharp", r"\text{Eq. 6}")


def paper_constants(
    *,
    n: int,
    m: int,
    delta: Value,
    beta: Value,
    omega: Value,
    alpha: Value,
    c1: Value,
    rho: Value = Fraction(1, 20),
    epsilon: Value = Fraction(1, 10**5),
) -> PaperConstants:
    """The constants as the paper prints them: exact if every input is rational, else floats.

    Args:
        n, m: The numbers of agents and hypotheses.
        delta, beta: The network's δ and β.
        omega: The operator's ω.
        alpha, c1: The problem's α and C₁.
        rho, epsilon: The probability of failure, and the error of Eq. 6.

    Returns:
        `PaperConstants`.

    Example:
        >>> at = {"n": 4, "m": 4, "delta": 1, "beta": 1, "omega": 1, "alpha": 0.1, "c1": 0.1}
        >>> round(1 / theory.paper_constants(**at).gamma)
        38
    """
    setting = checked(
        n=n, m=m, delta=delta, beta=beta, omega=omega, alpha=alpha, c1=c1, rho=rho, epsilon=epsilon
    )
    setting["gamma"] = named_step("paper", setting)
    return PaperConstants._at(setting)


def sharp_constants(
    *,
    n: int,
    m: int,
    delta: Value,
    beta: Value,
    omega: Value,
    alpha: Value,
    c1: Value,
    rho: Value = Fraction(1, 20),
    epsilon: Value = Fraction(1, 10**5),
    gamma: Value | str | None = None,
) -> SharpConstants:
    """The sharper constants: exact if every input is rational, else floats.

    Args:
        n, m: The numbers of agents and hypotheses.
        delta, beta: The network's δ and β.
        omega: The operator's ω.
        alpha, c1: The problem's α and C₁.
        rho, epsilon: The probability of failure, and the error of Eq. 6.
        gamma: A number or a name, with γβ ≤ 1 and q > 0. By default it is γ†.

    Returns:
        `SharpConstants`.

    Example:
        >>> at = {"n": 4, "m": 4, "delta": 1, "beta": 1, "omega": 1, "alpha": 0.1, "c1": 0.1}
        >>> theory.sharp_constants(**at).C2 < theory.paper_constants(**at).C2
        True
    """
    gamma = "dagger" if gamma is None else gamma
    number = {} if isinstance(gamma, str) else {"gamma": gamma}
    network = {"n": n, "delta": delta, "beta": beta}
    setting = checked(
        **network, m=m, omega=omega, alpha=alpha, c1=c1, rho=rho, epsilon=epsilon, **number
    )
    if isinstance(gamma, str):
        setting["gamma"] = named_step(gamma, setting)
    step = setting["gamma"]
    (q,) = substitute((symbolic.q,), setting)
    if step > 1 or step * setting["beta"] > 1 or q <= 0:
        raise ValueError(
            f"the sharper bounds need γ ≤ 1, γβ ≤ 1 and q > 0, but gamma={float(step):.4g} gives "
            f"γβ = {float(step * setting['beta']):.4g} and q = {float(q):.4g}; "
            f"any gamma up to γ† = {float(named_step('dagger', setting)):.4g} will do"
        )
    return SharpConstants._at(setting)
