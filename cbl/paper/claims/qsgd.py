"""Eq. 3, its row of Table I, and Remark 1."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import product

import numpy as np
import sympy

from cbl.analysis.omega import probes
from cbl.compress import QSGD, DeterministicQSGD, NearestQSGD
from cbl.paper.claims.ledger import OPERATORS, PAPER, READINGS, claim
from cbl.paper.claims.operators import SEARCH, SENT, draws, searched, table_row, tight
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    REFUTED,
    Outcome,
    at_most,
    identity,
    nonnegative,
    tested,
    vanishes,
)

_EQ_4 = r"\|Q(x) - x\|^2 \le (1-\omega)\,\|x\|^2"
_UNIT = (0, 1)


def _qsgd_levels(x: np.ndarray, bits: int) -> tuple[float, float, np.ndarray, np.ndarray]:
    """Eq. 3's ω and unit, and for each entry the level below and the chance of the one above."""
    u, m, norm = 2 ** (bits - 1) - 1, x.size, np.linalg.norm(x)
    omega = 1 / (1 + min(m / u**2, m**0.5 / u))
    chance, level = np.modf(u * abs(x) / norm)
    return omega, omega * norm / u, level, chance


def _vectors_and_bits() -> Iterator[tuple[np.ndarray, int]]:
    rng = np.random.default_rng(0)
    for m in (2, 3, 5, 20, 400):
        yield from product(filter(np.any, probes(m, rng)), (2, 3, 5, 8))


def _proof_of_eq_2() -> Iterator[Outcome]:
    """In units of ‖x‖/u an entry is y = l + p, and is sent as ωl or, with chance p, ω(l + 1)."""
    level, p, omega, tau, u = sympy.symbols("l p omega tau u")
    y, variance = level + p, p * (1 - p)
    error = (1 - p) * (omega * level - y) ** 2 + p * (omega * (level + 1) - y) ** 2
    yield identity("An entry's mean error", error - (1 - omega) ** 2 * y**2 - omega**2 * variance)
    yield nonnegative("p(1 − p) ≤ min(1, p)", {p: _UNIT}, 1 - variance, p - variance)
    # Σy² = u², and Σp(1 − p) ≤ min(m, √m u) = τu².
    total = (1 - omega) ** 2 * u**2 + omega**2 * tau * u**2
    yield identity("The sum", (total - (1 - omega) * u**2).subs(omega, 1 / (1 + tau)))


@claim(
    "eq-3",
    title="The engine's qsgd is Eq. 3",
    group=OPERATORS,
    statement="qsgd rounds each entry, independently, to one of its two neighbouring "
    "levels, with mean ωx.",
    formula=r"Q(x) = \frac{\omega\,\mathrm{sign}(x)\,\|x\|}{u} "
    r"\left\lfloor u \frac{|x|}{\|x\|} + \zeta \right\rfloor",
    assumptions="The brackets are a floor, there are at least 2 bits, and Q(0) = 0.",
    method="Every draw must land on one of the two levels, and the frequency with which each "
    "entry, and each pair, rounds up must lie within 5 standard errors of its probability.",
    recorded=HOLDS,
)
def eq_3() -> Iterator[Outcome]:
    x, count, misses, scores = np.array([9.0, -12, 12, 16, -3, 5]), 1000, [], []
    for bits in (2, 4):
        _, unit, level, chance = _qsgd_levels(x, bits)
        above = draws(QSGD(bits), x, count) * np.sign(x) / unit - level
        misses.append(np.minimum(abs(above), abs(above - 1)))
        both = np.where(np.eye(x.size), chance, np.outer(chance, chance))
        scores.append(abs(above.T @ above / count - both) / np.sqrt(both * (1 - both) / count))
    yield vanishes("The distance to a level", misses)
    worst = np.max(scores)
    yield tested(worst < 5, f"The largest deviation of a frequency is {worst:.2f} standard errors.")


@claim(
    "table-1-qsgd",
    title="qsgd meets Eq. 2",
    group=OPERATORS,
    source=PAPER,
    statement="qsgd with k bits has the ω of Eq. 3, and a message takes mk + b bits.",
    formula=r"\omega = \left(1 + \min\{m/u^2, \sqrt{m}/u\}\right)^{-1}, \qquad u = 2^{k-1} - 1",
    assumptions="As in eq-3, and b = 64.",
    method="SymPy splits each entry's mean squared error into a bias and a variance. By "
    "Cauchy–Schwarz the variances sum to at most min(m, √m u), and Eq. 3's ω makes the total "
    f"1 − ω. The engine's ω is then held against exact expectations. {SENT}",
    recorded=PROVED,
)
def qsgd() -> Iterator[Outcome]:
    yield from _proof_of_eq_2()
    errors, allowed = [], []
    for x, bits in _vectors_and_bits():
        _, unit, level, chance = _qsgd_levels(x, bits)
        down, up = (unit * level - abs(x)) ** 2, (unit * (level + 1) - abs(x)) ** 2
        errors.append(((1 - chance) * down + chance * up).sum())
        allowed.append((1 - QSGD(bits).omega(x.size)) * (x @ x))
    yield at_most("Eq. 2", errors, allowed)
    yield table_row(QSGD(2), _qsgd_levels(np.ones(400), 2)[0], 400 * 2 + 64)


@claim(
    "remark-1",
    title="Deterministic qsgd meets Eq. 4",
    group=OPERATORS,
    source=PAPER,
    statement="Rounding each entry to its closest quantisation level satisfies Eq. 4, with the ω "
    "of Eq. 3.",
    formula=_EQ_4,
    assumptions="The levels are Eq. 3's own outputs, ±ω‖x‖l/u for l = 0, …, u. This is "
    "cbl.NearestQSGD. The remark's other operator is in table-1-top-k.",
    method="The closest level errs no more than either level that qsgd may draw, so no more than "
    "qsgd does in the mean, which the proof of table-1-qsgd bounds. The engine's operator is "
    f"compared with the closest of all the levels. {SEARCH}",
    meaning="The remark's footnote can also be read in a way that fails: see remark-1-midpoint.",
    recorded=PROVED,
)
def remark_1() -> Iterator[Outcome]:
    yield from _proof_of_eq_2()
    excess = []
    for x, bits in _vectors_and_bits():
        _, unit, _, _ = _qsgd_levels(x, bits)
        levels = unit * np.arange(1 - 2 ** (bits - 1), 2 ** (bits - 1))[:, None]
        q = NearestQSGD(bits)(x)
        off_level, closest = abs(levels - q).min(axis=0), abs(levels - x).min(axis=0)
        excess.append((off_level + abs(q - x) - closest).max() / unit)
    yield vanishes("The engine against the closest level", excess)
    yield searched(NearestQSGD(2), NearestQSGD(4))
    yield table_row(NearestQSGD(2), _qsgd_levels(np.ones(400), 2)[0], 400 * 2 + 64)


@claim(
    "remark-1-midpoint",
    title="Remark 1, read as Eq. 3 with ζ = 1/2",
    group=READINGS,
    statement="Rounding u|x|/‖x‖ to the closest whole number, and then scaling as Eq. 3 does, "
    "satisfies Eq. 4.",
    formula=_EQ_4,
    assumptions="The levels of Remark 1's footnote are read as l/u, before Eq. 3's factor ω.",
    method="Two counterexamples at 2 bits, in exact arithmetic.",
    meaning="This is a note on an ambiguity, for those who implement the remark: it is true with "
    "the levels of remark-1. Read this way, it rounds a long flat vector to zero.",
    recorded=REFUTED,
)
def remark_1_midpoint() -> Iterator[Outcome]:
    for name, x in (("x = (9, 12, 12, 16)", [9, 12, 12, 16]), ("a flat x of 400 ones", [1] * 400)):
        squares = sum(each**2 for each in x)
        norm, omega = math.isqrt(squares), Fraction(1, 1 + math.isqrt(len(x)))
        q = [omega * norm * math.floor(Fraction(each, norm) + Fraction(1, 2)) for each in x]
        error, allowed = sum((a - b) ** 2 for a, b in zip(q, x, strict=True)), (1 - omega) * squares
        evidence = f"For {name} the squared error is {error}, against a bound of {allowed}."
        yield tested(error <= allowed, evidence)


@claim(
    "remark-1-repaired",
    title="A deterministic quantiser scaled by ‖x‖∞ meets Eq. 4",
    group=OPERATORS,
    statement="Rounding to the closest multiple of ‖x‖∞/u satisfies Eq. 4 with "
    "ω = 4u²/(4u² + m − 1), and no larger ω will do.",
    formula=r"Q(x) = \frac{\|x\|_\infty}{u}\,\mathrm{round}\left(\frac{u x}{\|x\|_\infty}\right), "
    r"\qquad \omega = \frac{4u^2}{4u^2 + m - 1}",
    assumptions="Q(0) = 0. This is cbl.DeterministicQSGD, which is not in the paper.",
    method="With ‖x‖∞ = 1 the squared error S is at most (m − 1)/4u², and ‖x‖² ≥ 1 + S; a "
    f"certificate takes it from there. {SEARCH}",
    meaning="It is an alternative to the operator of remark-1, which needs no repair. It takes "
    "the same bits, and the corollaries apply to it too.",
    recorded=HOLDS,
)
def remark_1_repaired() -> Iterator[Outcome]:
    omega, share = sympy.symbols("omega share")
    S = share * (1 - omega) / omega
    box = {omega: (0, 1), share: (0, 1)}
    yield nonnegative("S/(1 + S) ≤ 1 − ω", box, 1 - omega - S / (1 + S)).as_step()
    yield searched(DeterministicQSGD(2), DeterministicQSGD(3))
    yield tight(DeterministicQSGD(2), np.r_[1, np.full(399, 0.5)])
