"""Lemmas 1 to 3."""

import math
from collections.abc import Iterator

import numpy as np
import sympy

import theory
from cbl.compress import Full, RandK, TopK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import LEMMAS, PAPER, READINGS, claim, shared
from cbl.paper.claims.long_runs import PAIR, long_run
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    REFUTED,
    Outcome,
    at_most,
    compared,
    nonnegative,
    tested,
    tex,
)
from cbl.rules import CompressedBeliefs
from cbl.simulate import replay
from theory import inequalities, symbolic

MASS_FUNCTIONS = "Assumption 1, and ℓ ≤ 1, as for any probability mass function."
DOMAIN = {symbolic.delta: (0, 1), symbolic.beta: (0, 2), symbolic.omega: (0, 1)}
_LEMMA_1 = rf"\sum_i \|\xi_i^t\|^2 < R^2, \qquad R = {tex(symbolic.R)}"
_LEMMA_2 = (
    "Eq. 10 from any start and with any noise, and Q meets Eq. 2. "
    "den = 32δ + 2δ² + 8β² + 4δβ² − 8δω."
)
_CERTIFIED = (
    "By eq-26 it is enough that max(U, V) ≤ η. That is proved for all δ, β and ω by Bernstein "
    "coefficients in rational arithmetic. The engine is then attacked from eigenvectors, and with "
    f"{cases.ATTACKS}."
)


def _lemma_2(eta: sympy.Expr) -> str:
    return rf"e_t \le \left({tex(eta)}\right) e_{{t-1}} + L z_t"


@shared
def contracts(step: sympy.Expr, eta: sympy.Expr) -> Outcome:
    """max(U, V) ≤ η at this step size, on the whole domain."""
    margins = [eta - factor.subs(symbolic.step, step) for factor in (symbolic.U, symbolic.V)]
    at = "γ*" if step == symbolic.gamma else "γ**"
    return nonnegative(f"max(U, V) ≤ η at {at}", DOMAIN, *margins)


@claim(
    "lemma-1",
    title="Lemma 1: increments are bounded",
    group=LEMMAS,
    source=PAPER,
    statement="In each round the uncompressed log-beliefs change by less than R.",
    formula=_LEMMA_1,
    assumptions=f"{MASS_FUNCTIONS} Any γ in (0, 1].",
    method=f"At several step sizes, on {cases.INPUTS}.",
    recorded=HOLDS,
)
def lemma_1() -> Iterator[Outcome]:
    runs = [*cases.uncompressed(), *(cases.run(case, Full(), 1.0) for case in cases.inputs())]
    yield compared("‖Zᵗ‖ < R", (inequalities.lemma_1(*run) for run in runs))


@claim(
    "lemma-1-densities",
    title="Lemma 1 for densities above 1",
    group=READINGS,
    statement="Lemma 1 holds on any observation space, under Assumption 1 alone.",
    formula=_LEMMA_1,
    assumptions="Assumption 1, which bounds a likelihood from below and not from above.",
    method="Two agents see uniform signals on [0, 1]. One hypothesis has the density 1/2 but for "
    "a narrow peak of height 4⁹, so α = 1/4 will do. Then a signal lands in the peak.",
    meaning="Densities are outside the paper's scope, and this is no fault in it: for likelihoods "
    "that are probabilities, lemma-1 holds. To use the constants with continuous signals, bound "
    "the densities from above too.",
    recorded=REFUTED,
)
def lemma_1_densities() -> Iterator[Outcome]:
    Y0, G = np.full((2, 2), math.log(1 / 2)), np.zeros((2, 2, 2))
    G[:, :, 1] = math.log(1 / 2)
    G[0, 0, 1] = math.log(4**9)
    run = cases.run(cases.Input(Network.complete(2), Y0, G, alpha=1 / 4), Full(), 1.0)
    found = inequalities.lemma_1(*run)
    yield at_most("‖Z¹‖ against R", found.measured, found.bound)


def _slowest_loss(network: Network) -> tuple[float, float]:
    """The share of e₀ that the engine loses in a round from the slowest mode, and 1 − η."""
    X0 = np.outer(cases.modes(network)[1][1], [1, 1])
    (state,) = replay(X0, [0 * X0], network, CompressedBeliefs(Full(), "paper"))
    promised = theory.evaluate(symbolic.rate, delta=network.delta, omega=1)
    return 1 - (state.Y**2).sum() / (X0**2).sum(), promised


def _first_failure(networks: Iterator[Network]) -> str:
    return next((each.label for each in networks if np.less(*_slowest_loss(each))), "none")


@claim(
    "lemma-2",
    title="Lemma 2: the printed rate at the printed step",
    group=LEMMAS,
    source=PAPER,
    erratum="rate",
    statement="At the printed step γ* = δ²ω/den, the error shrinks by the factor "
    "η = 1 − δ²ω/164 in every round, apart from the noise.",
    formula=_lemma_2(symbolic.eta),
    assumptions=_LEMMA_2,
    method="No noise, no compression, and a start on the slowest eigenvector: in exact "
    "arithmetic on three agents, and on the engine with Metropolis weights.",
    meaning="The paper takes the step and the rate from its reference [33]. At γ* the slowest mode "
    "loses about 2γ*δ a round, which is of order δ³ω, so the rate is too fast on poorly "
    "connected networks. The error still contracts, and either repair takes one power of δ. "
    "Lemma 3 and Theorem 1 hold with their printed constants, and ordinary learning runs do not "
    "show the fault.",
    recorded=REFUTED,
)
def lemma_2() -> Iterator[Outcome]:
    A, x = cases.LOPSIDED, sympy.Matrix([1, 1, -2])
    _, slowest, beta = sorted((sympy.eye(3) - A).eigenvals(multiple=True))
    at = {"delta": min(slowest, 2 - beta), "beta": beta, "omega": 1}
    gamma, eta = theory.evaluate(symbolic.gamma, **at), theory.evaluate(symbolic.eta, **at)
    ratio = (x + gamma * (A * x - x)).norm() ** 2 / x.norm() ** 2
    yield tested(
        ratio <= eta,
        f"With A = [[119, 119, 2], [119, 119, 2], [2, 2, 236]]/240 and x⁰ = (1, 1, −2), "
        f"γ* = {gamma} gives e₁/e₀ = {ratio}, against η = {eta}.",
    )
    lost, promised = _slowest_loss(Network.path(100))
    families = (
        map(Network.path, range(2, 30)),
        map(Network.ring, range(3, 30)),
        (Network.torus(side**2) for side in range(3, 15)),
    )
    yield tested(
        lost >= promised,
        f"On the paper's path of 100 the engine loses {lost:.2g} a round, and the lemma promises "
        f"{promised:.2g}. It first fails on {', '.join(map(_first_failure, families))}.",
    )
    runs = cases.learning("paper")
    yield compared("Ordinary learning", (inequalities.lemma_2(*run) for run in runs))


@claim(
    "lemma-2-repaired",
    title="Lemma 2, with a larger step",
    group=LEMMAS,
    erratum="rate",
    statement="The printed η is right at the step γ** = δω/den, which has δ in place of δ².",
    formula=_lemma_2(symbolic.eta) + r" \quad \text{at } \gamma^{**}",
    assumptions=_LEMMA_2,
    method=_CERTIFIED,
    meaning="With this step, which the package calls `repaired`, the paper's proof stands.",
    recorded=PROVED,
)
def lemma_2_repaired() -> Iterator[Outcome]:
    yield contracts(symbolic.gamma_repaired, symbolic.eta)
    runs = [*cases.from_eigenvectors(symbolic.gamma_repaired), *cases.learning("repaired")]
    yield compared("The engine", (inequalities.lemma_2(*run) for run in runs))


@claim(
    "lemma-2-repaired-rate",
    title="Lemma 2, with a slower rate",
    group=LEMMAS,
    erratum="rate",
    statement="At the printed step γ*, the lemma is right with η = 1 − δ³ω/164.",
    formula=_lemma_2(symbolic.eta_valid) + r" \quad \text{at } \gamma^*",
    assumptions=_LEMMA_2,
    method=_CERTIFIED,
    meaning="This is the rate that theory.paper_constants gives as eta_valid.",
    recorded=PROVED,
)
def lemma_2_repaired_rate() -> Iterator[Outcome]:
    yield contracts(symbolic.gamma, symbolic.eta_valid)
    runs = [*cases.from_eigenvectors(symbolic.gamma), *cases.learning("paper")]
    yield compared("The engine", (inequalities.lemma_2(*run, valid=True) for run in runs))


@claim(
    "lemma-3",
    title="Lemma 3: compressed beliefs track uncompressed ones",
    group=LEMMAS,
    source=PAPER,
    statement="At γ*, every expected log-belief stays within G₁ of its uncompressed value.",
    formula=r"\left|\mathbb{E}\log\mu_i^t(\theta) - \log\nu_i^t(\theta)\right| \le G_1 "
    f"= {tex(symbolic.G1)}",
    assumptions=f"{MASS_FUNCTIONS} Q meets Eq. 2.",
    method=f"Short runs on {cases.ATTACKS}. Long runs of {PAIR}.",
    meaning="The printed proof rests on Lemma 2. The statement follows from sharper-tracking and "
    "sharper-implies-printed, which do not.",
    recorded=HOLDS,
)
def lemma_3() -> Iterator[Outcome]:
    yield compared("Short runs", (inequalities.lemma_3(*run) for run in cases.learning("paper")))
    for operator in (TopK(1), RandK(1)):
        run = long_run(operator)
        what = f"{run.rounds[-1]:,} rounds of {operator.label}"
        yield at_most(what, abs(run.X.mean(axis=0)), run.constants.G1)
