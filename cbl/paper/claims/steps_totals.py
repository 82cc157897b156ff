"""The arithmetic that turns the lemmas' constants into G₁ and C₂, and this package's copy of it."""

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
    tested,
    tex,
)
from theory import symbolic
from theory.symbolic import a, delta, m, n, omega, step

_BOX = dict.fromkeys((step, delta, omega), (0, 1))
_SIZE = sympy.sqrt(n * m) * a

# Worked out apart from `theory`, so that a slip there has something to disagree with.
_NETWORK = {"n": 100, "m": 400, "delta": 0.075, "beta": 1.6, "omega": 0.05, "gamma": 0.001}
_POINT = _NETWORK | {"alpha": 1 / 400, "c1": 0.01, "rho": 0.05, "epsilon": 1e-5}
WORKED = {
    "gamma": 1.190262069257e-05,
    "gamma_repaired": 0.0001587016092343,
    "rate": 1.71493902439e-06,
    "eta": 0.999998285061,
    "rate_valid": 1.286204268293e-07,
    "eta_valid": 0.9999998713796,
    "U": 1.000089676,
    "V": 1.058618253867,
    "L": 37.05,
    "R": 63908955.16915,
    "G1": 311023581823.2,
    "G2": 5886232.299253,
    "C2": 690216715826.8,
    "decay": 0.005,
    "T": 8603179.273481,
    "eq6": 1.380433431677e14,
    "gamma_crit": 0.01602827595518,
    "gamma_dagger": 0.002205626176261,
    "gamma_contraction": 0.00390625,
    "rate_sharp": 0.0001125,
    "L_sharp": 38,
    "kappa": 2.493062506526,
    "q": 0.01987317961756,
    "R_sharp": 2692.002471579,
    "R_centred": 2092.856016868,
    "E_sharp": 132029.1718343,
    "G1_sharp": 329156.9780677,
    "G2_sharp": 416934.1007997,
    "C2_sharp": 882432.3633329,
    "T_sharp": 258023.4930156,
    "eq6_sharp": 176488775.2517,
}
# Here every minimum and maximum takes its other branch.
_OTHER_POINT = _POINT | {"n": 2, "m": 3, "delta": 0.02, "beta": 0.02, "omega": 0.9, "gamma": 1}
_OTHER_POINT |= {"alpha": 0.25, "c1": 1e-9}
_OTHER_BRANCHES = {
    "eq6": 4.605787519107e19,
    "eq6_sharp": 2.835733202736e19,
    "gamma_dagger": 1,
    "G2_sharp": 142.7883191953,
}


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


@claim(
    "constants",
    title="This package's formulas are the right ones",
    group=STEPS,
    statement="Every printed and sharper constant in theory.symbolic has its worked value.",
    formula=r"\gamma^*, \eta, U, V, L, R, G_1, G_2, C_2, T, \gamma^\dagger, R', G_1', "
    r"G_2', C_2', T'",
    assumptions="n = 100, m = 400, δ = 0.075, β = 1.6, ω = 0.05, γ = 0.001, α = 1/400, C₁ = 0.01; "
    "and a second point, where every minimum and maximum takes its other branch.",
    method="A bound that is too large passes every other check, so each formula is compared with "
    "a value worked out separately, to 11 digits.",
    recorded=HOLDS,
)
def constants() -> Iterator[Outcome]:
    for point, worked in ((_POINT, WORKED), (_OTHER_POINT, _OTHER_BRANCHES)):
        values = {name: theory.evaluate(getattr(symbolic, name), **point) for name in worked}
        wrong = [name for name, x in worked.items() if not abs(values[name] / x - 1) < 1e-11]
        details = "".join(f"; {x} is {values[x]:.12g}, not {worked[x]:.12g}" for x in wrong)
        agreeing = f"At n = {point['n']}, {len(worked) - len(wrong)} of {len(worked)} agree"
        yield tested(not wrong, f"{agreeing}{details}.", len(worked))
