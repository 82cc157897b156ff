"""The arithmetic that turns the lemmas' constants into G₁ and C₂."""

from collections.abc import Iterator

import sympy

import theory
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import PAPER, STEPS, claim
from cbl.paper.claims.lemmas import DOMAIN, MASS_FUNCTIONS
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    Outcome,
    at_most,
    identity,
    nonnegative,
    tex,
)
from theory import symbolic
from theory.symbolic import a, delta, m, n, omega, step

_BOX = dict.fromkeys((step, delta, omega), (0, 1))
_SIZE = sympy.sqrt(n * m) * a


@claim(
    "initial-error",
    title="The error at the start",
    group=STEPS,
    source=PAPER,
    statement="In the proof of Lemma 3, e₀ is at most (1 − ω) nm log²α.",
    formula=r"e_0 \le (1-\omega)\, n m\, (\log\alpha)^2",
    assumptions="Assumption 1(a), and Q meets Eq. 2.",
    method=f"On {cases.ATTACKS}.",
    recorded=HOLDS,
)
def initial_error() -> Iterator[Outcome]:
    runs = cases.learning("paper")
    bounds = [theory.evaluate((1 - omega) * _SIZE**2, **at) for _, at in runs]
    yield at_most("e₀", [run.x[0] + run.e[0] for run, _ in runs], bounds)


@claim(
    "constant-g1",
    title="2624, 5249 and 73",
    group=STEPS,
    source=PAPER,
    statement="The limit of Eq. 13 is below 5249 nm log²α/(δ²γω)², which is below G₁².",
    formula=r"nm (\log\alpha)^2 + \frac{L R^2}{1-\eta} = nm (\log\alpha)^2 \left(1 + "
    r"\frac{2624 (1-\omega)(2-\omega)}{\delta^4\gamma^2\omega^2}\right) \le G_1^2",
    assumptions="γ, δ and ω lie in (0, 1].",
    method="A SymPy identity for 2624, and certificates for 5249 and 73.",
    recorded=PROVED,
)
def constant_g1() -> Iterator[Outcome]:
    unit = 1 / (delta**2 * step * omega) ** 2
    limit = 1 + symbolic.L * (symbolic.R / _SIZE) ** 2 / symbolic.rate
    yield identity("2624", limit - (1 + 2624 * (1 - omega) * (2 - omega) * unit))
    square = (symbolic.G1 / _SIZE) ** 2
    yield nonnegative("5249 and 73", _BOX, 5249 * unit - limit, square - 5249 * unit)


@claim(
    "constant-c2",
    title="162, and the order of C₂",
    group=STEPS,
    source=PAPER,
    statement="2G₁ + G₂ ≤ C₂ for all n and m. At γ*, C₂ is of order √(nm)/(δ⁴ω²), as "
    "the paper says.",
    formula=rf"2 G_1 + G_2 \le C_2 = {tex(symbolic.C2)}",
    assumptions="γ, δ and ω lie in (0, 1], and β ≤ 2.",
    method="Certificates, with log n as any share of √(nm), and with den ≤ 82.",
    recorded=PROVED,
)
def constant_c2() -> Iterator[Outcome]:
    share = sympy.Symbol("share")
    G2 = symbolic.G2.subs(sympy.log(n), share * sympy.sqrt(n * m))
    margin = symbolic.C2 / _SIZE - 2 * symbolic.G1 / _SIZE - G2 / _SIZE
    yield nonnegative("2G₁ + G₂ ≤ C₂", _BOX | {share: (0, 1)}, margin)
    scaled = (symbolic.C2 / _SIZE).subs(step, symbolic.gamma) * delta**4 * omega**2
    yield nonnegative("C₂ δ⁴ω² ≤ 162·82 √(nm) log(1/α)", DOMAIN, 162 * 82 - scaled)


@claim(
    "constant-t",
    title="T(ρ), for one agent and one hypothesis",
    group=STEPS,
    source=PAPER,
    statement="T(ρ) is the round at which McDiarmid's bound, for one wrong hypothesis, falls to ρ.",
    formula=r"\exp\left(-\frac{2 (t C_1/2)^2}{t\,(2\log\alpha)^2}\right) = \rho "
    r"\quad \text{at } t = T(\rho)",
    assumptions=f"{MASS_FUNCTIONS} One round moves a log-ratio by at most 2 log(1/α).",
    method="A SymPy identity.",
    meaning="The step from one hypothesis to all of them is what theorem-2 lacks.",
    recorded=PROVED,
)
def constant_t() -> Iterator[Outcome]:
    t = symbolic.T
    exponent = -2 * (t * symbolic.decay) ** 2 / (t * (2 * a) ** 2)
    yield identity("The exponent and log ρ", exponent - sympy.log(symbolic.rho))
