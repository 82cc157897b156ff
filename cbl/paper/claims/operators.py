"""Eq. 2, Eq. 4 and Table I for every operator but the qsgd family, which is in `qsgd`."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import sympy
from scipy.special import chdtrc

from cbl.analysis.omega import attack
from cbl.compress import (
    Full,
    Operator,
    RandK,
    RMSQuantiser,
    ScaledSign,
    TopK,
)
from cbl.kernel.streams import COMPRESSION, agent_keys
from cbl.paper.claims.ledger import OPERATORS, PAPER, claim
from cbl.paper.claims.outcomes import (
    HOLDS,
    REFUTED,
    Outcome,
    identity,
    tested,
    vanishes,
)

_SIZES = (5, 400)
SEARCH = "Flat, peaked, plateau and random vectors, then a local search from the worst."
_WHOLE_BITS = "log m is rounded up to whole bits, and b = 64."
SENT = "Real messages are encoded and decoded, and their lengths compared with the count."


def searched(*operators: Operator) -> Outcome:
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


def tight(operator: Operator, x: np.ndarray, tolerance: float = 1e-10) -> Outcome:
    """Eq. 4 is an equality at x, so the operator can claim no larger ω."""
    gap = np.square(operator(x) - x).sum() / (x @ x) - (1 - operator.omega(x.size))
    return vanishes(f"Equality for {operator.label} at its worst vector", gap, tolerance)


def table_row(operator: Operator, omega: float, bits: int, m: int = 400) -> Outcome:
    """The operator's ω and bits, and a real message's length, against what is stated."""
    stated = f"At m = {m}, {operator.label} should have ω = {omega:.4g} and {bits:,} bits"
    if not (math.isclose(operator.omega(m), omega) and operator.bits(m) == bits):
        return tested(False, f"{stated}; it has {operator.omega(m):.4g} and {operator.bits(m)}.")
    x = np.random.default_rng(0).standard_normal(m)
    data = operator.encode(x)
    exact = len(data) == -(-bits // 8) and np.array_equal(operator.decode(data, m), operator(x))
    return tested(exact, f"{stated}; it does, and sends {len(data):,} bytes.")


def draws(operator: Operator, x: np.ndarray, count: int) -> np.ndarray:
    return np.array([operator.apply(x, key)[0] for key in agent_keys(0, COMPRESSION, count)])


@claim(
    "table-1-rand-k",
    title="rand_k meets Eq. 2, with equality",
    group=OPERATORS,
    source=PAPER,
    statement="rand_k has ω = k/m, and a message takes k(b + log m) bits.",
    formula=r"\mathbb{E}\|Q(x) - x\|^2 = (1 - k/m)\,\|x\|^2",
    assumptions=f"The k entries are drawn without replacement and not rescaled. {_WHOLE_BITS}",
    method="SymPy averages over every subset, for m up to 6. A chi-squared test at the level "
    f"0.001 checks that the engine draws subsets uniformly. {SENT}",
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
    messages = draws(RandK(2), vector, count)
    subsets = [vector * np.isin(range(5), kept) for kept in combinations(range(5), 2)]
    counts = np.array([(messages == each).all(axis=1).sum() for each in subsets])
    p = chdtrc(9, ((counts - count / 10) ** 2).sum() / (count / 10))
    evidence = f"{counts.sum():,} of {count:,} draws are among the 10 subsets, with p = {p:.2g}."
    yield tested(counts.sum() == count and p > 1e-3, evidence, count)
    yield table_row(RandK(ratio=0.05), 20 / 400, 20 * (64 + math.ceil(math.log2(400))))


@claim(
    "table-1-top-k",
    title="top_k meets Eq. 4",
    group=OPERATORS,
    source=PAPER,
    statement="top_k has ω = k/m, and a message takes k(b + log m) bits. Flat vectors "
    "give equality.",
    formula=r"\|Q(x) - x\|^2 \le (1 - k/m)\,\|x\|^2",
    assumptions=_WHOLE_BITS,
    method=f"{SEARCH} {SENT}",
    recorded=HOLDS,
)
def top_k() -> Iterator[Outcome]:
    yield searched(TopK(1), TopK(ratio=0.5))
    for operator, k in ((TopK(1), 1), (TopK(20), 20), (TopK(ratio=0.01), 4)):
        yield table_row(operator, k / 400, k * (64 + math.ceil(math.log2(400))))


@claim(
    "table-1-full",
    title="No compression",
    group=OPERATORS,
    source=PAPER,
    statement="The identity has ω = 1, and a message takes mb bits.",
    formula=r"Q(x) = x",
    assumptions="b = 64.",
    method=f"{SEARCH} {SENT}",
    recorded=HOLDS,
)
def full() -> Iterator[Outcome]:
    yield searched(Full())
    yield table_row(Full(), 1, 400 * 64)


@claim(
    "omega-scaled-sign",
    title="The scaled sign has ω = 1/m",
    group=OPERATORS,
    statement="Sending each sign and the mean magnitude satisfies Eq. 4 with ω = 1/m, and takes "
    "m + b bits.",
    formula=r"\|Q(x) - x\|^2 = \|x\|^2 - \|x\|_1^2/m \le (1 - 1/m)\,\|x\|^2",
    assumptions="This is cbl.ScaledSign, which is not in the paper.",
    method=f"{SEARCH} {SENT}",
    recorded=HOLDS,
)
def scaled_sign() -> Iterator[Outcome]:
    yield searched(ScaledSign())
    yield table_row(ScaledSign(), 1 / 400, 400 + 64)


@claim(
    "omega-rms",
    title="The rms quantiser has ω = 3/4",
    group=OPERATORS,
    statement="Rounding to multiples of a step D ≤ rms(x) satisfies Eq. 4 with ω = 3/4, "
    "and no larger ω will do.",
    formula=r"\|Q(x) - x\|^2 \le m D^2/4 \le \|x\|^2/4",
    assumptions="This is cbl.RMSQuantiser, with or without a cap; it is not in the paper.",
    method=f"{SEARCH} Then a vector whose entries all lie midway between two levels.",
    recorded=HOLDS,
)
def rms() -> Iterator[Outcome]:
    yield searched(RMSQuantiser(), RMSQuantiser(cap=0.7))
    yield tight(RMSQuantiser(), np.repeat([0.5, 1.5], [5, 3]), tolerance=1e-5)


@claim(
    "omega-top-k-rounded",
    title="top_k with short values",
    group=OPERATORS,
    statement="top_k with each value rounded to b bits satisfies Eq. 4, with a slightly lower ω, "
    "and takes k(b + log m) bits.",
    formula=r"\omega = \frac{k}{m} \left(1 - 4^{11-b}\right)",
    assumptions="This is cbl.TopK(k, value_bits=b), which is not in the paper.",
    method=f"{SEARCH} {SENT}",
    recorded=HOLDS,
)
def top_k_rounded() -> Iterator[Outcome]:
    yield searched(TopK(2, value_bits=12), TopK(ratio=1, value_bits=16))
    yield table_row(TopK(20, value_bits=16), 20 / 400 * (1 - 4**-5), 20 * (16 + 9))
