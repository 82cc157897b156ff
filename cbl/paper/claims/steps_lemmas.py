"""The numbered steps in the proofs of Lemmas 1 and 2: the spectrum of B, and Eq. 20 to 26."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy

import theory
from cbl.compress import Full
from cbl.network import Network
from cbl.paper.bounds.measuring import setting_of
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import PAPER, STEPS, claim
from cbl.paper.claims.lemmas import MASS_FUNCTIONS, contracts
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    REFUTED,
    Outcome,
    at_most,
    identity,
    nonnegative,
    tested,
)
from cbl.rules import CompressedBeliefs
from cbl.simulate import replay
from theory import symbolic
from theory.symbolic import beta, delta, omega, step

# One mode of W: its parts x of X and e of E, and the position of its eigenvalue in its range.
x, e, z, tau, position = sympy.symbols("x e z tau position")
_UNIT = (0, 1)
_BY_MODE = (
    "In a basis of eigenvectors of W it is one inequality for each mode: Young's inequality, as a "
    "SymPy identity, and a certificate on the eigenvalue."
)
_EQ_25 = (
    r"\|X^{t+1} - \hat X^{t+1}\|^2 \le \gamma^2\beta^2 (1 + \tau_2^{-1}) \|X^t - \bar X\|^2 + "
    r"%s (1 + \tau_2) \|X^t - \hat X^{t+1}\|^2"
)
_DEN = "0 < δ ≤ 1, β ≤ 2 and 0 < ω ≤ 1, with τ₀ = ω/(2(1−ω)), τ₁ = γδ/2 and τ₂ = ω/4."


def _young(p: sympy.Expr, r: sympy.Expr) -> Outcome:
    gap = (1 + tau) * p**2 + (1 + 1 / tau) * r**2 - (p + r) ** 2
    return identity("Young's gap as a square over τ", gap - (tau * p - r) ** 2 / tau)


def _mixing_contracts() -> Outcome:
    h = step * (delta + position * (2 - 2 * delta))
    box = dict.fromkeys((step, delta, position), _UNIT)
    return nonnegative("|1 − γλ| ≤ 1 − γδ", box, (1 - step * delta) ** 2 - (1 - h) ** 2)


def _at_most_beta() -> Outcome:
    h, most = position * step * beta, step * beta
    box = {step: _UNIT, beta: (0, 2), position: _UNIT}
    return nonnegative("γλ ≤ γβ", box, most**2 - h**2, (1 + most) ** 2 - (1 + h) ** 2)


@claim(
    "spectral-gap",
    title="B has spectral gap exactly γδ",
    group=STEPS,
    source=PAPER,
    erratum="gap-of-b",
    statement="B = (1 − γ)I + γA has spectral gap exactly γδ.",
    formula=r"1 - |\lambda_2(B)| = \gamma\delta",
    assumptions="A is a mixing matrix with spectral gap δ, and 0 < γ ≤ 1.",
    method="Exact eigenvalues, for Metropolis weights on K₃,₃ and γ = 1/2.",
    meaning="It fails only when A's second eigenvalue is negative, and then the gap is larger. "
    "The proofs need only that it is at least γδ, so nothing changes.",
    recorded=REFUTED,
)
def spectral_gap() -> Iterator[Outcome]:
    def gap(matrix: sympy.Matrix) -> sympy.Expr:
        return 1 - sorted(map(abs, matrix.eigenvals(multiple=True)))[-2]

    of_A, of_B = gap(cases.BIPARTITE), gap((sympy.eye(6) + cases.BIPARTITE) / 2)
    yield tested(of_A / 2 == of_B, f"δ = {of_A}, so γδ = {of_A / 2}, and B's gap is {of_B}.")


@claim(
    "spectral-gap-repaired",
    title="B has spectral gap at least γδ",
    group=STEPS,
    erratum="gap-of-b",
    statement="The gap of B is at least γδ, so powers of B approach the average at that rate.",
    formula=r"\left\|B^k - \frac{1}{n}\mathbf{1}\mathbf{1}^\top\right\| \le (1 - \gamma\delta)^k",
    assumptions="A is a mixing matrix with spectral gap δ, and 0 < γ ≤ 1.",
    method="A certificate, for every eigenvalue λ of I − A in [δ, 2 − δ].",
    recorded=PROVED,
)
def spectral_gap_repaired() -> Iterator[Outcome]:
    yield _mixing_contracts()


def _scale(case: cases.Input) -> float:
    return -np.sqrt(case.network.agents) * np.log(case.alpha)


@claim(
    "eq-20",
    title="The first increment",
    group=STEPS,
    source=PAPER,
    statement="For each hypothesis, the first increment of log ν has norm at most 2√n log(1/α).",
    formula=r"\|\xi^1(\theta)\| \le 2\sqrt{n} \log\frac{1}{\alpha}",
    assumptions=MASS_FUNCTIONS,
    method="The norm is convex, so corners are tried: the engine is given every pattern "
    "of α and 1 in the prior, with the least likelihoods.",
    recorded=HOLDS,
)
def eq_20() -> Iterator[Outcome]:
    shares = []
    for network, gamma in product(cases.networks(), (1.0, 0.3)):
        Y0 = -np.array(list(product((0.0, 1.0), repeat=network.agents))).T
        (state,) = replay(Y0, [0 * Y0 - 1], network, CompressedBeliefs(Full(), gamma))
        shares += list(np.linalg.norm(state.Y - Y0, axis=0) / np.sqrt(network.agents))
    yield at_most("In units of √n log(1/α)", shares, 2)


@claim(
    "eq-21",
    title="Ratios of likelihoods telescope",
    group=STEPS,
    source=PAPER,
    statement="The log-ratio ℒ of two consecutive likelihoods, and any running sum of them, has "
    "norm at most √n log(1/α).",
    formula=r"\max\left\{\|\mathcal{L}^r(\theta)\|, \left\|\sum_{r=1}^t "
    r"\mathcal{L}^r(\theta)\right\|"
    r"\right\} \le \sqrt{n} \log\frac{1}{\alpha}",
    assumptions=MASS_FUNCTIONS,
    method="Random problems, with the α that the package computes, and alternating inputs.",
    recorded=HOLDS,
)
def eq_21() -> Iterator[Outcome]:
    shares = []
    for case in cases.inputs():
        ratios = np.diff(case.G, axis=0)
        shares.append(np.linalg.norm([ratios, ratios.cumsum(axis=0)], axis=2) / _scale(case))
    yield at_most("In units of the bound", shares, 1)


@claim(
    "eq-22",
    title="Disagreement sums geometrically",
    group=STEPS,
    source=PAPER,
    statement="The part of the mixed ratios ℒ on which agents disagree has norm at most "
    "√n log(1/α)/γδ.",
    formula=r"\left\|\sum_{r=1}^t \left(B^{t-r} - \frac{1}{n}\mathbf{1}\mathbf{1}^\top\right) "
    r"\mathcal{L}^r(\theta)\right\| \le \frac{\sqrt{n}}{\gamma\delta} \log\frac{1}{\alpha}",
    assumptions="Eq. 21.",
    method="The worst input that Eq. 21's first bound allows: one eigenvector at full size, with "
    "the sign that makes its terms add up.",
    recorded=HOLDS,
)
def eq_22() -> Iterator[Outcome]:
    shares = []
    for network, gamma in product(cases.networks(), (1.0, 0.3)):
        values, vectors = cases.modes(network)
        signs = np.where(gamma * values[1:] > 1, -1, 1)
        inputs = [vectors[1:].T * signs**t for t in range(100)]
        states = replay(0 * inputs[0], inputs, network, CompressedBeliefs(Full(), gamma))
        shares += [np.linalg.norm(each.Y, axis=0).max() * gamma * network.delta for each in states]
    yield at_most("In units of the bound", shares, 1)


@claim(
    "eq-23",
    title="One step of the consensus error",
    group=STEPS,
    source=PAPER,
    statement="The distance from the average after a step is bounded by the two errors before it.",
    formula=r"\|X^{t+1} - \bar X\|^2 \le (1-\gamma\delta)^2 (1+\tau_1) \|X^t - \bar X\|^2 + "
    r"\gamma^2 (1+\tau_1^{-1}) \beta^2 \|X^t - \hat X^{t+1}\|^2",
    assumptions="τ₁ > 0 and 0 < γ ≤ 1.",
    method=_BY_MODE,
    recorded=PROVED,
)
def eq_23() -> Iterator[Outcome]:
    h = sympy.Symbol("h")
    yield from (_young((1 - h) * x, h * e), _mixing_contracts(), _at_most_beta())


@claim(
    "eq-24",
    title="One step of the compression error",
    group=STEPS,
    source=PAPER,
    statement="What is left unsent is bounded by what was owed and by the noise. The chosen τ₀ "
    "turns the two factors into 1 − ω/2 and L.",
    formula=r"\mathbb{E}\|X^{t+1} - \hat X^{t+2}\|^2 \le (1+\tau_0)(1-\omega) "
    r"\|X^{t+1} - \hat X^{t+1}\|^2 + (1+\tau_0^{-1})(1-\omega) \|Z^{t+1}\|^2",
    assumptions="Q meets Eq. 2. At ω = 1, τ₀ is undefined and the left side is zero.",
    method="Eq. 2, then Young's inequality; SymPy checks that, and the two factors.",
    recorded=PROVED,
)
def eq_24() -> Iterator[Outcome]:
    yield _young(e, z)
    kept, gain = (1 + symbolic.tau0) * (1 - omega), (1 + 1 / symbolic.tau0) * (1 - omega)
    yield identity("The factors 1 − ω/2 and L", kept - (1 - omega / 2), gain - symbolic.L)


@claim(
    "eq-25",
    title="One step of what is owed, with 1 + γβ²",
    group=STEPS,
    source=PAPER,
    erratum="square",
    statement="The gap between X and its public estimate is bounded with the factor 1 + γβ².",
    formula=_EQ_25 % r"(1 + \gamma\beta^2)",
    assumptions="τ₂ > 0. The factor is as it stands in the text of the paper that was used.",
    method="Two agents with A = 11ᵀ/2 and ω = 1, at the paper's γ* and τ₂, in exact arithmetic.",
    meaning="The square belongs outside the bracket, as it is in Eq. 26, which is what the proof "
    "uses. Nothing changes. The slip may come from extracting the text, and not from the paper.",
    recorded=REFUTED,
)
def eq_25() -> Iterator[Outcome]:
    at = {"delta": 1, "beta": 1, "omega": 1}
    gamma, tau2 = theory.evaluate(symbolic.gamma, **at), theory.evaluate(symbolic.tau2, **at)
    W, E = sympy.eye(2) - sympy.ones(2) / 2, sympy.Matrix([1, -1])
    X = -10 * E
    owed = (E + gamma * W * (E - X)).norm() ** 2
    bound = gamma**2 * (1 + 1 / tau2) * X.norm() ** 2 + (1 + gamma) * (1 + tau2) * E.norm() ** 2
    evidence = (
        f"With X − X̂ = (1, −1) and X = (−10, 10), the left side is {owed} and the right {bound}."
    )
    yield tested(owed <= bound, evidence)


@claim(
    "eq-25-repaired",
    title="One step of what is owed, with (1 + γβ)²",
    group=STEPS,
    erratum="square",
    statement="Eq. 25 holds with the factor (1 + γβ)², as in Eq. 26.",
    formula=_EQ_25 % r"(1 + \gamma\beta)^2",
    assumptions="τ₂ > 0 and 0 < γ ≤ 1.",
    method=_BY_MODE,
    recorded=PROVED,
)
def eq_25_repaired() -> Iterator[Outcome]:
    h = sympy.Symbol("h")
    yield from (_young((1 + h) * e, -h * x), _at_most_beta())


@claim(
    "eq-26",
    title="The factors U, V and L",
    group=STEPS,
    source=PAPER,
    statement="Adding Eq. 23, Eq. 24 and the repaired Eq. 25 gives the printed U, V and L.",
    formula=r"e_{t+1} \le U \|X^t - \bar X\|^2 + V \|X^t - \hat X^{t+1}\|^2 + L \|Z^{t+1}\|^2",
    assumptions=_DEN,
    method="SymPy adds the three bounds. Then the engine is attacked from eigenvectors.",
    meaning="In the line that follows it, z_t is meant as z_{t+1}.",
    recorded=PROVED,
)
def eq_26() -> Iterator[Outcome]:
    tau0, tau1, tau2 = symbolic.tau0, symbolic.tau1, symbolic.tau2
    consensus = (1 - step * delta) ** 2 * (1 + tau1) * x + (step * beta) ** 2 * (1 + 1 / tau1) * e
    owed = (step * beta) ** 2 * (1 + 1 / tau2) * x + (1 + step * beta) ** 2 * (1 + tau2) * e
    unsent = (1 - omega) * ((1 + tau0) * owed + (1 + 1 / tau0) * z)
    total = symbolic.U * x + symbolic.V * e + symbolic.L * z
    yield identity("The sum", sympy.cancel(consensus + unsent - total))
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
    formula=r"\max\{U(\gamma^*), V(\gamma^*)\} \le 1 - \frac{\delta^2\omega}{164}",
    assumptions=_DEN,
    method="The checker that proves both repairs is given the printed claim. It is also evaluated "
    "exactly on the three agents of lemma-2, and in floats on the paper's torus.",
    meaning="This is where Lemma 2 goes wrong. V is below η; U is not, unless δ is large.",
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
    formula=r"\max\{U, V\}(\gamma^{**}) \le 1 - \frac{\delta^2\omega}{164}, \qquad "
    r"\max\{U, V\}(\gamma^*) \le 1 - \frac{\delta^3\omega}{164}",
    assumptions=_DEN,
    method="Bernstein coefficients in rational arithmetic, on the whole box.",
    recorded=PROVED,
)
def max_uv_repaired() -> Iterator[Outcome]:
    yield contracts(symbolic.gamma_repaired, symbolic.eta)
    yield contracts(symbolic.gamma, symbolic.eta_valid)
