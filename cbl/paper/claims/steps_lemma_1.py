"""The numbered steps in the proof of Lemma 1: the spectrum of B, and Eq. 20 to 22."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy

from cbl.paper.claims import cases
from cbl.paper.claims.ledger import PAPER, STEPS, claim
from cbl.paper.claims.lemmas import MASS_FUNCTIONS
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    REFUTED,
    Outcome,
    at_most,
    nonnegative,
    tested,
)
from theory.symbolic import delta, step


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
    position = sympy.Symbol("position")
    h = step * (delta + position * (2 - 2 * delta))
    box = dict.fromkeys((step, delta, position), (0, 1))
    yield nonnegative("|1 − γλ| ≤ 1 − γδ", box, (1 - step * delta) ** 2 - (1 - h) ** 2)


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
    method="The norm is convex, so corners are tried: Eq. 8 is given every pattern "
    "of α and 1 in the prior, with the least likelihoods.",
    recorded=HOLDS,
)
def eq_20() -> Iterator[Outcome]:
    shares = []
    for network, gamma in product(cases.networks(), (1.0, 0.3)):
        Y0 = -np.array(list(product((0.0, 1.0), repeat=network.agents))).T
        (N,) = cases.reference(network, Y0, [0 * Y0 - 1], gamma)
        shares += list(np.linalg.norm(N - Y0, axis=0) / np.sqrt(network.agents))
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
        sums = cases.reference(network, 0 * inputs[0], inputs, gamma)
        shares += list(np.linalg.norm(sums, axis=1).max(axis=1) * gamma * network.delta)
    yield at_most("In units of the bound", shares, 1)
