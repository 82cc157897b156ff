"""The numbered steps in the proof of Lemma 2: Eq. 23 to 26.

Each is written once, as an `Inequality`, which is both shown and checked.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sympy

import theory
from cbl.analysis.measuring import setting_of
from cbl.compress import TopK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import PAPER, STEPS, claim
from cbl.paper.claims.lemmas import contracts
from cbl.paper.claims.outcomes import (
    PROVED,
    REFUTED,
    Outcome,
    at_most,
    identity,
    nonnegative,
    tested,
    tex,
)
from theory import symbolic
from theory.symbolic import beta, delta, omega, step

# Eq. 11 along an eigenvector of I − A. x, x_hat and z are the parts of Xᵗ − X̄, X̂ᵗ⁺¹ − X̄ and Zᵗ⁺¹.
x, x_hat, z, eigenvalue = sympy.symbols("x x_hat z lambda")
Q = sympy.Function("Q")
next_x = x - step * eigenvalue * x_hat
offered = next_x - x_hat + z
next_x_hat = x_hat + Q(offered) - z


class Norm(NamedTuple):
    """A squared Frobenius norm: the sum, over the eigenvectors, of the square of its part."""

    latex: str
    part: sympy.Expr


CONSENSUS = Norm(r"\|X^t - \bar X\|^2", x)
UNSENT = Norm(r"\|X^t - \hat X^{t+1}\|^2", x - x_hat)
NOISE = Norm(r"\|Z^{t+1}\|^2", z)
OWED = Norm(r"\|X^{t+1} - \hat X^{t+1}\|^2", next_x - x_hat)
NEXT_CONSENSUS = Norm(r"\|X^{t+1} - \bar X\|^2", next_x)
NEXT_UNSENT = Norm(r"\mathbb{E}\|X^{t+1} - \hat X^{t+2}\|^2", next_x - next_x_hat)


class Inequality(NamedTuple):
    """The left side is at most the sum of the norms on the right, each times its factor."""

    left: Norm
    right: dict[Norm, sympy.Expr]

    @property
    def latex(self) -> str:
        terms = (rf"{tex(factor)}\, {norm.latex}" for norm, factor in self.right.items())
        return rf"{self.left.latex} \le {' + '.join(terms)}"


tau0, tau1, tau2, position, excess = sympy.symbols("tau0 tau1 tau2 position excess")
EQ_23 = Inequality(
    NEXT_CONSENSUS,
    {CONSENSUS: (1 - step * delta) ** 2 * (1 + tau1), UNSENT: (step * beta) ** 2 * (1 + 1 / tau1)},
)
EQ_24 = Inequality(
    NEXT_UNSENT, {OWED: (1 + tau0) * (1 - omega), NOISE: (1 + 1 / tau0) * (1 - omega)}
)
EQ_25 = Inequality(
    OWED,
    {CONSENSUS: (step * beta) ** 2 * (1 + 1 / tau2), UNSENT: (1 + step * beta**2) * (1 + tau2)},
)
EQ_25_REPAIRED = Inequality(OWED, EQ_25.right | {UNSENT: (1 + step * beta) ** 2 * (1 + tau2)})

_CHOSEN = {tau0: symbolic.tau0, tau1: symbolic.tau1, tau2: symbolic.tau2}
_UNIT = (0, 1)
_DEN = "0 < δ ≤ 1, β ≤ 2 and 0 < ω ≤ 1, with τ₀ = ω/(2(1−ω)), τ₁ = γδ/2 and τ₂ = ω/4."
_BY_MODE = (
    "Along each eigenvector of I − A, Eq. 11 gives the left side as (pa + rb)², where a² and b² "
    "are the terms on the right. By Cauchy–Schwarz their factors c and d will do exactly when "
    "p²/c + r²/d ≤ 1, which is certified for every eigenvalue and every τ."
)


def _margins(part: sympy.Expr, right: dict[Norm, sympy.Expr]) -> sympy.Matrix:
    """c, d and 1 − p²/c − r²/d, where part = pa + rb. τ/(1 − τ) stands for τ, to cover τ > 0."""
    weights = sympy.symbols(f"weight:{len(right)}")
    rest = part - sum(weight * norm.part for weight, norm in zip(weights, right, strict=True))
    solved = sympy.solve([rest.diff(each) for each in (x, x_hat, z)], weights)
    if not solved:
        raise ValueError(f"Eq. 11 does not give {part} from the terms on the right")
    shares = (solved[weight] ** 2 / c for weight, c in zip(weights, right.values(), strict=True))
    margins = sympy.Matrix([*right.values(), 1 - sum(shares)])
    return margins.xreplace({tau: tau / (1 - tau) for tau in _CHOSEN})


@claim(
    "eq-23",
    title="One step of the consensus error",
    group=STEPS,
    source=PAPER,
    statement="The distance from the average after a step is bounded by the two errors before it.",
    formula=EQ_23.latex,
    assumptions="τ₁ > 0 and 0 < γ ≤ 1.",
    method=f"{_BY_MODE} The left side has no part along the constant vector.",
    recorded=PROVED,
)
def eq_23() -> Iterator[Outcome]:
    margins = _margins(EQ_23.left.part, EQ_23.right).subs(beta, eigenvalue + excess)
    margins = margins.subs(eigenvalue, delta + position * (2 - 2 * delta))
    box = dict.fromkeys((step, delta, position, tau1), _UNIT) | {excess: (0, 2)}
    yield nonnegative("Eigenvalues in [δ, min(β, 2 − δ)]", box, *margins)


@claim(
    "eq-24",
    title="One step of the compression error",
    group=STEPS,
    source=PAPER,
    statement="What is left unsent is bounded by what was owed and by the noise. The chosen τ₀ "
    "turns the two factors into 1 − ω/2 and L.",
    formula=EQ_24.latex,
    assumptions="Q meets Eq. 2. At ω = 1, τ₀ is undefined and the left side is zero.",
    method="By Eq. 11 the left side is Q's error on what it is offered, to which Eq. 2 applies. "
    "The rest is as in eq-23.",
    recorded=PROVED,
)
def eq_24() -> Iterator[Outcome]:
    yield identity("The left side and Q's error", EQ_24.left.part - (offered - Q(offered)))
    margins = _margins(offered, {norm: c / (1 - omega) for norm, c in EQ_24.right.items()})
    yield nonnegative("After Eq. 2", dict.fromkeys((omega, tau0), _UNIT), *margins)
    kept, gain = (EQ_24.right[norm].subs(_CHOSEN) for norm in (OWED, NOISE))
    yield identity("The factors 1 − ω/2 and L", kept - (1 - omega / 2), gain - symbolic.L)


@claim(
    "eq-25",
    title="One step of what is owed, with 1 + γβ²",
    group=STEPS,
    source=PAPER,
    erratum="square",
    statement="The gap between X and its public estimate is bounded with the factor 1 + γβ².",
    formula=EQ_25.latex,
    assumptions="τ₂ > 0. The factor is as it stands in the text of the paper that was used.",
    method="The first round of Eq. 10, from X̂⁰ = 0, for two agents with A = 11ᵀ/2 and top_1, at "
    "the paper's γ* and τ₂, in exact arithmetic.",
    meaning="The square belongs outside the bracket, as it is in Eq. 26, which is what the proof "
    "uses. Nothing changes. The slip may come from extracting the text, and not from the paper.",
    recorded=REFUTED,
)
def eq_25() -> Iterator[Outcome]:
    X, Z = np.array([[0, -10], [0, 10]]), np.array([[2, 11], [2, -11]])
    X_hat = np.array([TopK(1)(row) for row in X + Z]).astype(int) - Z
    at = {delta: 1, beta: 1, omega: sympy.Rational(1, 2), eigenvalue: 1}
    at[step] = symbolic.gamma.subs(at)

    def size(norm: Norm) -> sympy.Expr:
        """The columns of X and X̂ sum to zero, so they are eigenvectors of I − A."""
        entries = zip(X.flat, X_hat.flat, strict=True)
        return sum(norm.part.subs(at | {x: one, x_hat: other}) ** 2 for one, other in entries)

    bound = sum(c.subs(_CHOSEN).subs(at) * size(norm) for norm, c in EQ_25.right.items())
    evidence = (
        f"From X⁰ = {X.tolist()} and Z⁰ = {Z.tolist()}, X̂¹ = {X_hat.tolist()}. The left side is "
        f"then {size(EQ_25.left)}, and the right {bound}."
    )
    yield tested(size(EQ_25.left) <= bound, evidence)


@claim(
    "eq-25-repaired",
    title="One step of what is owed, with (1 + γβ)²",
    group=STEPS,
    erratum="square",
    statement="Eq. 25 holds with the factor (1 + γβ)², as in Eq. 26.",
    formula=EQ_25_REPAIRED.latex,
    assumptions="τ₂ > 0 and 0 < γ ≤ 1.",
    method=_BY_MODE,
    recorded=PROVED,
)
def eq_25_repaired() -> Iterator[Outcome]:
    margins = _margins(EQ_25_REPAIRED.left.part, EQ_25_REPAIRED.right)
    box = dict.fromkeys((step, position, tau2), _UNIT) | {beta: (0, 2)}
    yield nonnegative("Eigenvalues in [0, β]", box, *margins.subs(eigenvalue, position * beta))


@claim(
    "eq-26",
    title="The factors U, V and L",
    group=STEPS,
    source=PAPER,
    statement="Adding Eq. 23, Eq. 24 and the repaired Eq. 25 gives the printed U, V and L.",
    formula=rf"e_{{t+1}} \le U {CONSENSUS.latex} + V {UNSENT.latex} + L {NOISE.latex}",
    assumptions=_DEN,
    method="SymPy adds the three bounds. Then the engine is attacked from eigenvectors.",
    meaning="In the line that follows it, z_t is meant as z_{t+1}.",
    recorded=PROVED,
)
def eq_26() -> Iterator[Outcome]:
    owed, differences = EQ_24.right[OWED], [EQ_24.right[NOISE] - symbolic.L]
    for norm, factor in ((CONSENSUS, symbolic.U), (UNSENT, symbolic.V)):
        differences.append(EQ_23.right[norm] + owed * EQ_25_REPAIRED.right[norm] - factor)
    yield identity("The sum", *(sympy.cancel(each.subs(_CHOSEN)) for each in differences))
    after, bounds = [], []
    for run, at in cases.from_eigenvectors(symbolic.gamma):
        U, V = theory.evaluate(symbolic.U, **at), theory.evaluate(symbolic.V, **at)
        after.append((run.x + run.e)[1:])
        bounds.append((U * run.x + V * run.e)[:-1])
    yield at_most("The engine", after, bounds)


@claim(
    "max-uv",
    title="U and V are below η",
    group=STEPS,
    source=PAPER,
    erratum="rate",
    statement="At γ*, both U and V are at most η = 1 − δ²ω/164.",
    formula=r"\max\{U(\gamma^*), V(\gamma^*)\} \le " + tex(symbolic.eta),
    assumptions=_DEN,
    method="The checker that proves both repairs is given the printed claim. It is also evaluated "
    "exactly on the three agents of lemma-2, and in floats on the paper's torus.",
    meaning="This is the step of Lemma 2 that fails, and the paper takes it from its reference "
    "[33]. V is below η; U is not, on poorly connected networks.",
    recorded=REFUTED,
)
def max_uv() -> Iterator[Outcome]:
    yield contracts(symbolic.gamma, symbolic.eta)
    margin = sympy.factor((1 - symbolic.U.subs(step, symbolic.gamma)) / symbolic.rate)
    lopsided = theory.evaluate(margin, delta=sympy.Rational(1, 40), beta=1, omega=1)
    torus = theory.evaluate(margin, **setting_of(Network.torus(100), 400, 0.05))
    evidence = (
        f"(1 − U)/(1 − η) should be at least 1; it is {float(lopsided):.3g} on the three agents, "
        f"and {torus:.3g} on the torus of 100 at ω = 0.05."
    )
    yield tested(min(lopsided, torus) >= 1, evidence, 2)


@claim(
    "max-uv-repaired",
    title="U and V are below η, after either repair",
    group=STEPS,
    erratum="rate",
    statement="max(U, V) is at most 1 − δ²ω/164 at γ**, and at most 1 − δ³ω/164 at γ*.",
    formula=rf"\max\{{U, V\}}(\gamma^{{**}}) \le {tex(symbolic.eta)}, \qquad "
    rf"\max\{{U, V\}}(\gamma^*) \le {tex(symbolic.eta_valid)}",
    assumptions=_DEN,
    method="Bernstein coefficients in rational arithmetic, on the whole box.",
    recorded=PROVED,
)
def max_uv_repaired() -> Iterator[Outcome]:
    yield contracts(symbolic.gamma_repaired, symbolic.eta)
    yield contracts(symbolic.gamma, symbolic.eta_valid)
