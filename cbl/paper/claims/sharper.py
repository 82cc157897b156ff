"""The sharper bounds on the compression error. docs/theory.md has their proofs."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy

import theory
from cbl.analysis.measuring import setting_of
from cbl.compress import Full, TopK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import SHARPER, claim
from cbl.paper.claims.lemmas import DOMAIN, MASS_FUNCTIONS
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    Outcome,
    at_most,
    compared,
    identity,
    nonnegative,
    tested,
    tex,
    vanishes,
)
from cbl.rules import CompressedBeliefs
from cbl.simulate import replay
from theory import inequalities, symbolic
from theory.symbolic import beta, delta, omega, step

CONDITIONS = f"{MASS_FUNCTIONS} Q meets Eq. 2, γ ≤ 1, γβ ≤ 1 and q > 0."
_UNIT = (0, 1)
# A mode of γW with the eigenvalue h takes the parts x of X and e of E to those of the next X and D.
h, x, e, s, share = sympy.symbols("h x e s share")
next_x, d = (1 - h) * x + h * e, (1 + h) * e - h * x


@claim(
    "sharper-contraction",
    title="One-step contraction, in place of Lemma 2",
    group=SHARPER,
    statement="For any γ ≤ ω/8β, the error Vₜ = 𝔼(‖Xᵗ‖² + ‖Eᵗ‖²/(1 − ω/2)) contracts at "
    "the rate 1.5γδ.",
    formula=r"V_t \le \left(1 - \frac{3}{2}\gamma\delta\right) V_{t-1} + "
    r"\frac{2(1-\omega)}{\omega} z_t",
    assumptions="Q meets Eq. 2, γ ≤ min(1, ω/8β), and the columns of X have mean zero.",
    method="With eq-24 it reduces to one inequality for each mode of γW, which is certified. The "
    f"engine is attacked from eigenvectors at the largest step, and with {cases.ATTACKS}.",
    recorded=PROVED,
)
def contraction() -> Iterator[Outcome]:
    on_x, on_e, kept = 1 - 2 * h + 4 * h**2, 1 + 2 * h + 4 * h**2, 1 - omega / 2
    yield identity(
        "The mode's gap as a square, and the noise's factor",
        on_x * x**2 + on_e * e**2 - next_x**2 - d**2 - 2 * h**2 * (x + e) ** 2,
        symbolic.L / kept - symbolic.L_sharp,
    )
    # γδ ≤ h ≤ γβ. The rate grows with γδ, so x is tested at γδ = h, and e at the largest γδ.
    largest = symbolic.gamma_contraction * beta
    rate = symbolic.rate_sharp.subs(step, h / delta)
    margins = 1 - rate - on_x, 1 - rate.subs(h, largest) - on_e * kept
    box = {share: _UNIT, omega: _UNIT}
    yield nonnegative("Both factors", box, *(each.subs(h, share * largest) for each in margins))
    runs = [*cases.from_eigenvectors(symbolic.gamma_contraction), *cases.learning("dagger")]
    yield compared("The engine", (inequalities.contraction(*run) for run in runs))


def _worst_gain(values: np.ndarray) -> float:
    """The largest ‖Σ γW Bᵏ u_k‖ over unit inputs, by best responses, from γW's eigenvalues."""
    taps = values * (1 - values) ** np.arange(int(12 / values.min()))[:, None]
    output = np.ones_like(values)
    for _ in range(15):
        inputs = taps * output
        inputs /= np.linalg.norm(inputs, axis=1, keepdims=True) + 1e-300
        output = (taps * inputs).sum(axis=0)
    return float(np.linalg.norm(output))


@claim(
    "sharper-filter-gain",
    title="The network amplifies a bounded input only logarithmically",
    group=SHARPER,
    statement="If every input has norm at most 1, the filter Σ γW Bᵏ has an output of "
    "norm at most κ.",
    formula=r"\left\|\sum_k \gamma W B^k u_k\right\| \le \kappa = " + tex(symbolic.kappa),
    assumptions="γβ ≤ 1 and ‖u_k‖ ≤ 1.",
    method="The worst input is sought by best responses, on the spectra of paths and of others.",
    recorded=HOLDS,
)
def filter_gain() -> Iterator[Outcome]:
    gains, bounds = [], []
    networks = [*cases.networks(), Network.path(30), Network.torus(100)]
    for network, reach in product(networks, (0.999, 0.3)):
        gamma = reach / max(1, network.beta)
        gains.append(_worst_gain(gamma * cases.modes(network)[0][1:]))
        bounds.append(theory.evaluate(symbolic.kappa, **setting_of(network, 2, 1.0, gamma=gamma)))
    yield at_most("The gain", gains, bounds)


@claim(
    "sharper-increment",
    title="R′, in place of Lemma 1",
    group=SHARPER,
    statement="The uncompressed log-beliefs change by at most R′ in a round, however small γδ is.",
    formula=r"\|Z^t\| \le R' = \sqrt{nm}\,(1 + \kappa/2) \log\frac{1}{\alpha}",
    assumptions=f"{MASS_FUNCTIONS} γβ ≤ 1.",
    method=f"At steps up to γβ = 1, on {cases.INPUTS}.",
    recorded=HOLDS,
)
def increment() -> Iterator[Outcome]:
    runs = [*cases.uncompressed(), *cases.learning("dagger")]
    yield compared("‖Zᵗ‖ ≤ R′", (inequalities.increment(*run) for run in runs))


@claim(
    "sharper-tracking",
    title="G₁′, in place of Lemma 3",
    group=SHARPER,
    statement="In mean square, the unsent part stays within Ē = √(1−ω) R′/q, and the whole error "
    "X within G₁′ = κĒ.",
    formula=r"\sqrt{\mathbb{E}\|X^t\|^2} \le G_1' = \frac{\kappa \sqrt{1-\omega}\, R'}{q}, \qquad "
    r"q = 1 - \sqrt{1-\omega}\,\left(1 + \gamma\beta(1+\kappa)\right)",
    assumptions=CONDITIONS,
    method=f"SymPy checks that Ē is the induction's fixed point. Then at γ†, {cases.ATTACKS}.",
    recorded=HOLDS,
)
def tracking() -> Iterator[Outcome]:
    growth = symbolic.s * (1 + step * beta * (1 + symbolic.kappa))
    fixed = symbolic.q - (1 - growth), symbolic.q * symbolic.E_sharp - symbolic.s * symbolic.R_sharp
    yield identity("The fixed point", *fixed).as_step()
    runs = cases.learning("dagger")
    yield compared("Ē", (inequalities.tracking(*run, residual=True) for run in runs))
    yield compared("G₁′", (inequalities.tracking(*run) for run in runs))


@claim(
    "sharper-step",
    title="The step γ†",
    group=SHARPER,
    statement="γ† meets the conditions of all the sharper bounds: it has γβ ≤ ω/8 and q ≥ ω/4.",
    formula=rf"\gamma^\dagger = {tex(symbolic.gamma_dagger)}",
    assumptions="0 < δ ≤ β ≤ 2 − δ and 0 < ω ≤ 1.",
    method="A certificate for the last step; then the corners of the domain, and random points.",
    recorded=HOLDS,
)
def dagger() -> Iterator[Outcome]:
    quarter = (1 - s**2) / 4
    yield nonnegative("1 − s − sω/4 ≥ ω/4", {s: _UNIT}, 1 - s - s * quarter - quarter).as_step()
    points = [(at, theory.sharp_constants(**at, c1=1.0)) for at in cases.settings()]
    sides = np.array([(at["omega"], c.gamma * at["beta"], c.q) for at, c in points]).T
    yield at_most("γβ ≤ ω/8", sides[1], sides[0] / 8)
    yield at_most("ω/4 ≤ q", sides[0] / 4, sides[2])


def _growth(network: Network, ratio: float, multiple: float) -> float:
    """How much X grows in the second half of a run under the worst Q, at a multiple of γ_crit."""
    gamma = multiple * theory.evaluate(symbolic.gamma_crit, beta=network.beta, omega=ratio)
    signs = (-1) ** np.arange(601)[:, None] * cases.modes(network)[1][-1]
    run, _ = cases.run(cases.pattern(network, signs > 0), cases.Overshoot(ratio), gamma)
    return float(np.sqrt(run.x[-1] / run.x[299]))


@claim(
    "sharper-stability",
    title="The stability threshold γ_crit",
    group=SHARPER,
    statement="Below γ_crit the error is bounded under every Q that meets Eq. 2, so Theorem 1 "
    "holds. Above it, Q(x) = (1 + √(1−ω))x diverges. It does not depend on δ.",
    formula=r"\gamma_{\mathrm{crit}} = \frac{2}{\beta} \cdot \frac{1 - \sqrt{1-\omega}}{1 + "
    r"\sqrt{1-\omega}}",
    assumptions=f"{MASS_FUNCTIONS} γ ≤ 1, and ω < 1 for the second half.",
    method="SymPy checks the energy identity, and that both halves of the proof meet at γ_crit. "
    "The engine runs the worst Q on the fastest mode, 10% below the threshold and 10% above.",
    meaning="This is a worst case over operators; a given one may bear a larger step.",
    recorded=HOLDS,
)
def stability() -> Iterator[Outcome]:
    g, edge = (2 + h) / (2 - h), (symbolic.gamma_crit * beta).xreplace({symbolic.s: s})
    energy = (
        d**2 + g * next_x**2 - (g * x**2 + g**2 * e**2 - 2 * h * (x + next_x) ** 2 / (2 - h) ** 2)
    )
    worst = sympy.Matrix([next_x, -s * d]).jacobian([x, e])
    at_edge = [
        each.subs(h, edge.subs(omega, 1 - s**2))
        for each in (s * g - 1, (worst + sympy.eye(2)).det())
    ]
    yield identity("Energy and threshold", *map(sympy.cancel, (energy, *at_edge))).as_step()
    trials = [(Network.path(9), 0.5), (Network.ring(4), 0.8)]
    below, above = ([_growth(*trial, multiple) for trial in trials] for multiple in (0.9, 1.1))
    evidence = (
        f"From round 300 to round 600, ‖X‖ grows at most {max(below):.3f}-fold below the "
        f"threshold, and at least {min(above):.2g}-fold above it."
    )
    yield tested(max(below) < 1.05 and min(above) > 100, evidence, 2 * len(trials))


@claim(
    "sharper-centring",
    title="Centring changes no belief, and lowers R′",
    group=SHARPER,
    statement="Taking from each row of log-likelihoods its mean leaves the uncompressed beliefs as "
    "they are, and every sharper bound holds with a smaller R′.",
    formula=r"\|Z^t\| \le \sqrt{nm}\,\frac{1+\kappa}{2} \log\frac{1}{\alpha}",
    assumptions=f"{MASS_FUNCTIONS} γβ ≤ 1.",
    method="The extremal inputs, with opposite signs in alternate columns so that centring does "
    "not remove them.",
    recorded=HOLDS,
)
def centring() -> Iterator[Outcome]:
    shifts, runs = [], []
    for case in cases.inputs():
        rows, network = np.concatenate([[case.Y0], case.G]), case.network
        rows[:, :, 1::2] = np.log(case.alpha) - rows[:, :, 1::2]
        gamma = min(1, 1 / network.beta)
        *_, last = replay(rows[0], rows[1:], network, CompressedBeliefs(Full(), gamma, centre=True))
        centred = rows - rows.mean(axis=2, keepdims=True)
        N, plain = (cases.reference(network, r[0], r[1:], gamma)[-1] for r in (centred, rows))
        shifts.append((abs(last.Y - N).max(), np.ptp(N - plain, axis=1).max()))
        seen = cases.Input(network, centred[0], centred[1:], case.alpha)
        runs += [cases.run(seen, Full(), gamma), cases.run(seen, TopK(1), "dagger")]
    yield vanishes("The engine against centred inputs, and the change in any log-ratio", shifts)
    yield compared("R′", (inequalities.increment(*run, centred=True) for run in runs))
    yield compared("G₁′", (inequalities.tracking(*run) for run in runs[1::2]))


@claim(
    "sharper-implies-printed",
    title="The printed constants survive",
    group=SHARPER,
    statement="At γ* and at γ** the sharper constants are below the printed ones. So Lemma 3, the "
    "outer bound of Eq. 13 and C₂ hold as printed, without Lemma 2.",
    formula=r"G_1' \le G_1, \quad G_2' \le G_2, \quad C_2' \le C_2, \quad "
    r"(1+\kappa^2)\,\bar E^2 \le L R^2",
    assumptions="n ≥ 2, 0 < δ ≤ β ≤ 2 − δ and 0 < ω ≤ 1.",
    method="A certificate for the first step; then the corners of the domain, and random points.",
    recorded=HOLDS,
)
def implies_printed() -> Iterator[Outcome]:
    margin = symbolic.denominator - 24 * delta - 8 * beta**2
    yield nonnegative("den ≥ 24δ + 8β²", DOMAIN, margin).as_step()
    printed = (symbolic.G1, symbolic.G2, symbolic.C2, symbolic.L * symbolic.R**2)
    ours, theirs = [], []
    for at, name in product(cases.settings(), ("paper", "repaired")):
        c = theory.sharp_constants(**at, c1=1.0, gamma=name)
        ours.append((c.G1, c.G2, c.C2, (1 + c.kappa**2) * c.E**2))
        theirs.append([theory.evaluate(each, **at, gamma=c.gamma) for each in printed])
    yield at_most("Sharper against printed", ours, theirs)
