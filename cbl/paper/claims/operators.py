"""Eq. 2 to 4, Table I, Remark 1, and the ω of every operator in this package."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations

import numpy as np
import sympy
from scipy.special import chdtrc

from cbl.compress import (
    QSGD,
    DeterministicQSGD,
    Full,
    Operator,
    RandK,
    RMSQuantiser,
    ScaledSign,
    TopK,
)
from cbl.kernel.streams import COMPRESSION, agent_keys
from cbl.paper.checks.omega import attack, probes
from cbl.paper.claims.ledger import OPERATORS, claim
from cbl.paper.claims.outcomes import (
    HOLDS,
    REFUTED,
    Outcome,
    at_most,
    identity,
    nonnegative,
    tested,
    vanishes,
)

_SIZES = (5, 400)
_SEARCH = "Flat, peaked, plateau and random vectors, then a local search from the worst."
_WHOLE_BITS = "log m is rounded up to whole bits, and b = 64."
_SENT = "Real messages are encoded and decoded, and their lengths compared with the table."


def _searched(*operators: Operator) -> Outcome:
    found = [attack(operator, m) for operator in operators for m in _SIZES]
    labels = ", ".join(dict.fromkeys(operator.label for operator in operators))
    tried = sum(each.vectors for each in found)
    worst = max(found, key=lambda each: (each.broken, each.error / (each.allowed or 1)))
    evidence = (
        f"Eq. 4 for {labels}: on the worst of {tried:,} vectors the relative squared error is "
        f"{worst.error:.6g}, and 1 − ω is {worst.allowed:.6g}."
    )
    slack = worst.allowed / worst.error if worst.error else None
    return Outcome(REFUTED if worst.broken else HOLDS, evidence, tried, slack)


def _row(operator: Operator, omega: float, bits: int, m: int = 400) -> Outcome:
    """The operator's ω and bits, and a real message's length, against a row of Table I."""
    x = np.random.default_rng(0).standard_normal(m)
    data = operator.encode(x)
    return tested(
        math.isclose(operator.omega(m), omega)
        and operator.bits(m) == bits
        and len(data) == -(-bits // 8)
        and np.array_equal(operator.decode(data, m), operator(x)),
        f"At m = {m}, the table gives ω = {omega:.4g} and {bits:,} bits; {operator.label} has "
        f"ω = {operator.omega(m):.4g} and sends {len(data):,} bytes.",
    )


def _draws(operator: Operator, x: np.ndarray, count: int) -> np.ndarray:
    return np.array([operator.apply(x, key)[0] for key in agent_keys(0, COMPRESSION, count)])


@claim(
    "table-1-rand-k",
    title="rand_k meets Eq. 2, with equality",
    group=OPERATORS,
    statement="rand_k has ω = k/m, and a message takes k(b + log m) bits.",
    formula=r"\mathbb{E}\|Q(x) - x\|^2 = (1 - k/m)\,\|x\|^2",
    assumptions=f"The k entries are drawn without replacement and not rescaled. {_WHOLE_BITS}",
    method="SymPy averages over every subset, for m up to 6. A chi-squared test at the level "
    f"0.001 checks that the engine draws subsets uniformly. {_SENT}",
    recorded=HOLDS,
)
def rand_k() -> Iterator[Outcome]:
    x = sympy.symbols("x:6")
    differences = [
        sum(x[j] ** 2 for kept in combinations(range(m), k) for j in range(m) if j not in kept)
        / sympy.binomial(m, k)
        - (1 - sympy.Rational(k, m)) * sum(each**2 for each in x[:m])
        for m in range(2, 7)
        for k in range(1, m + 1)
    ]
    yield identity("The mean over all subsets", *differences).as_step()
    vector, count = np.arange(1.0, 6), 2000
    messages = _draws(RandK(2), vector, count)
    subsets = [vector * np.isin(range(5), kept) for kept in combinations(range(5), 2)]
    counts = np.array([(messages == each).all(axis=1).sum() for each in subsets])
    p = chdtrc(9, ((counts - count / 10) ** 2).sum() / (count / 10))
    evidence = f"{counts.sum():,} of {count:,} draws are among the 10 subsets, with p = {p:.2g}."
    yield tested(counts.sum() == count and p > 1e-3, evidence, count)
    yield _row(RandK(20), 20 / 400, 20 * (64 + math.ceil(math.log2(400))))


@claim(
    "table-1-top-k",
    title="top_k meets Eq. 4",
    group=OPERATORS,
    statement="top_k has ω = k/m, and a message takes k(b + log m) bits. Flat vectors "
    "give equality.",
    formula=r"\|Q(x) - x\|^2 \le (1 - k/m)\,\|x\|^2",
    assumptions=_WHOLE_BITS,
    method=f"{_SEARCH} {_SENT}",
    recorded=HOLDS,
)
def top_k() -> Iterator[Outcome]:
    yield _searched(TopK(1), TopK(ratio=0.5))
    for k in (1, 20):
        yield _row(TopK(k), k / 400, k * (64 + math.ceil(math.log2(400))))


def _qsgd_levels(x: np.ndarray, bits: int) -> tuple[float, float, np.ndarray, np.ndarray]:
    """Eq. 3's ω and unit, and for each entry the level below and the chance of the one above."""
    u, m, norm = 2 ** (bits - 1) - 1, x.size, np.linalg.norm(x)
    omega = 1 / (1 + min(m / u**2, m**0.5 / u))
    chance, level = np.modf(u * abs(x) / norm)
    return omega, omega * norm / u, level, chance


@claim(
    "eq-3",
    title="The engine's qsgd is Eq. 3",
    group=OPERATORS,
    statement="qsgd rounds each entry at random to one of its two neighbouring "
    "levels, with mean ωx.",
    formula=r"Q(x) = \frac{\omega\,\mathrm{sign}(x)\,\|x\|}{u} "
    r"\left\lfloor u \frac{|x|}{\|x\|} + \zeta \right\rfloor",
    assumptions="The brackets are a floor, there are at least 2 bits, and Q(0) = 0.",
    method="Every draw must land on one of the two levels, and each frequency must lie within "
    "5 standard errors of its probability.",
    recorded=HOLDS,
)
def eq_3() -> Iterator[Outcome]:
    x, count, misses, scores = np.array([9.0, -12, 12, 16, -3, 5]), 1000, [], []
    for bits in (2, 4):
        _, unit, level, chance = _qsgd_levels(x, bits)
        above = _draws(QSGD(bits), x, count) * np.sign(x) / unit - level
        misses.append(np.minimum(abs(above), abs(above - 1)))
        scores.append(abs(above.mean(axis=0) - chance) / np.sqrt(chance * (1 - chance) / count))
    yield vanishes("The distance to a level", misses)
    worst = np.max(scores)
    yield tested(worst < 5, f"The largest deviation of a frequency is {worst:.2f} standard errors.")


@claim(
    "table-1-qsgd",
    title="qsgd meets Eq. 2",
    group=OPERATORS,
    statement="qsgd with k bits has the ω of Eq. 3, and a message takes mk + b bits.",
    formula=r"\omega = \left(1 + \min\{m/u^2, \sqrt{m}/u\}\right)^{-1}, \qquad u = 2^{k-1} - 1",
    assumptions="As in eq-3, and b = 64.",
    method=f"The expectation is exact, from the two levels of each entry. {_SENT}",
    recorded=HOLDS,
)
def qsgd() -> Iterator[Outcome]:
    rng, errors, allowed = np.random.default_rng(0), [], []
    for m in (2, 3, 5, 20, 400, 10_000):
        for x in filter(np.any, probes(m, rng)):
            for bits in (2, 3, 5, 8):
                _, unit, level, chance = _qsgd_levels(x, bits)
                down, up = (unit * level - abs(x)) ** 2, (unit * (level + 1) - abs(x)) ** 2
                errors.append(((1 - chance) * down + chance * up).sum())
                allowed.append((1 - QSGD(bits).omega(m)) * (x @ x))
    yield at_most("Eq. 2", errors, allowed)
    yield _row(QSGD(2), _qsgd_levels(np.ones(400), 2)[0], 400 * 2 + 64)


@claim(
    "table-1-full",
    title="No compression",
    group=OPERATORS,
    statement="The identity has ω = 1, and a message takes mb bits.",
    formula=r"Q(x) = x",
    assumptions="b = 64.",
    method=f"{_SEARCH} {_SENT}",
    recorded=HOLDS,
)
def full() -> Iterator[Outcome]:
    yield _searched(Full())
    yield _row(Full(), 1, 400 * 64)


@claim(
    "remark-1",
    title="Deterministic qsgd meets Eq. 4",
    group=OPERATORS,
    statement="Rounding each entry to its closest level of Eq. 3 satisfies Eq. 4, with the same ω.",
    formula=r"\|Q(x) - x\|^2 \le (1-\omega)\,\|x\|^2",
    assumptions="The remark's footnote is read as Eq. 3 with ζ = 1/2.",
    method="Two counterexamples at 2 bits, in exact arithmetic.",
    meaning="With many hypotheses this quantiser rounds a flat vector to zero, so from a uniform "
    "prior its first messages are empty, and no ω > 0 can describe it. The remark is right about "
    "top_k, and the paper's experiments use the random qsgd, so no figure or theorem changes.",
    recorded=REFUTED,
)
def remark_1() -> Iterator[Outcome]:
    for name, x in (("x = (9, 12, 12, 16)", [9, 12, 12, 16]), ("a flat x of 400 ones", [1] * 400)):
        squares = sum(each**2 for each in x)
        norm, omega = math.isqrt(squares), Fraction(1, 1 + math.isqrt(len(x)))
        q = [omega * norm * math.floor(Fraction(each, norm) + Fraction(1, 2)) for each in x]
        error, allowed = sum((a - b) ** 2 for a, b in zip(q, x, strict=True)), (1 - omega) * squares
        evidence = f"For {name} the squared error is {error}, against a bound of {allowed}."
        yield tested(error <= allowed, evidence)


@claim(
    "remark-1-repaired",
    title="Deterministic qsgd, scaled by ‖x‖∞, meets Eq. 4",
    group=OPERATORS,
    statement="Rounding to the closest multiple of ‖x‖∞/u satisfies Eq. 4 with "
    "ω = 4u²/(4u² + m − 1), and no larger ω will do.",
    formula=r"Q(x) = \frac{\|x\|_\infty}{u}\,\mathrm{round}\left(\frac{u x}{\|x\|_\infty}\right), "
    r"\qquad \omega = \frac{4u^2}{4u^2 + m - 1}",
    assumptions="Q(0) = 0. This is cbl.DeterministicQSGD.",
    method="With ‖x‖∞ = 1 the squared error S is at most (m − 1)/4u², and ‖x‖² ≥ 1 + S; a "
    f"certificate takes it from there. {_SEARCH}",
    meaning="It takes the same bits as qsgd, and the corollaries apply to it.",
    recorded=HOLDS,
)
def remark_1_repaired() -> Iterator[Outcome]:
    omega, share = sympy.symbols("omega share")
    S = share * (1 - omega) / omega
    box = {omega: (0, 1), share: (0, 1)}
    yield nonnegative("S/(1 + S) ≤ 1 − ω", box, 1 - omega - S / (1 + S)).as_step()
    yield _searched(DeterministicQSGD(2), DeterministicQSGD(3))
    operator, x = DeterministicQSGD(2), np.r_[1, np.full(399, 0.5)]
    gap = np.square(operator(x) - x).sum() / (x @ x) - (1 - operator.omega(400))
    yield vanishes("Equality at (1, ½, …, ½)", gap)


@claim(
    "omega-scaled-sign",
    title="The scaled sign has ω = 1/m",
    group=OPERATORS,
    statement="Sending each sign and the mean magnitude satisfies Eq. 4 with ω = 1/m.",
    formula=r"\|Q(x) - x\|^2 = \|x\|^2 - \|x\|_1^2/m \le (1 - 1/m)\,\|x\|^2",
    assumptions="This is cbl.ScaledSign, which is not in the paper.",
    method=_SEARCH,
    recorded=HOLDS,
)
def scaled_sign() -> Iterator[Outcome]:
    yield _searched(ScaledSign())


@claim(
    "omega-rms",
    title="The rms quantiser has ω = 3/4",
    group=OPERATORS,
    statement="Rounding to multiples of a step D ≤ rms(x) satisfies Eq. 4 with ω = 3/4.",
    formula=r"\|Q(x) - x\|^2 \le m D^2/4 \le \|x\|^2/4",
    assumptions="This is cbl.RMSQuantiser, with or without a cap; it is not in the paper.",
    method=_SEARCH,
    recorded=HOLDS,
)
def rms() -> Iterator[Outcome]:
    yield _searched(RMSQuantiser(), RMSQuantiser(cap=0.7))


@claim(
    "omega-top-k-rounded",
    title="top_k with short values",
    group=OPERATORS,
    statement="top_k with each value rounded to b bits satisfies Eq. 4, with a slightly lower ω.",
    formula=r"\omega = \frac{k}{m} \left(1 - 4^{11-b}\right)",
    assumptions="This is cbl.TopK(k, value_bits=b), which is not in the paper.",
    method=_SEARCH,
    recorded=HOLDS,
)
def top_k_rounded() -> Iterator[Outcome]:
    yield _searched(TopK(2, value_bits=12), TopK(ratio=1, value_bits=16))
