"""The empirical claims of the abstract and Section V, each beside our measurement."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from cbl.paper.presets import ABSTRACT_SHARES, FIG2_SHARES, PAPER, PAPER_SHARES, TOPOLOGIES

TOLERANCE, NEAR = 1.25, 2.0
VERDICTS = REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly", "not reproduced"
RULE = (
    "A number of the paper is read as an upper limit, since doing better does not contradict it. "
    f"A measurement agrees if its whole 95% interval is at most {TOLERANCE} times that limit; "
    "for a claim that one thing is less than another, the interval of their ratio must lie below "
    "1. A measurement with a capped or diverged run never agrees. A claim is reproduced if all "
    "its measurements agree; partly if some do, or if all its numbers are within "
    f"{NEAR:g} times their limits; and otherwise not reproduced. A claim with two readings "
    "counts at the more favourable one."
)
_N, _M = PAPER.agents, PAPER.hypotheses
_LONGEST = max(PAPER.fig4_hypotheses)


@dataclass(frozen=True)
class Measurement:
    name: str
    value: float
    low: float
    high: float
    failed: int  # runs that were capped or diverged
    limit: float | None  # None for an ordering: the value is a ratio that should be below 1
    share: bool = False  # of full communication's bits

    @property
    def agrees(self) -> bool:
        inside = self.high < 1 if self.limit is None else self.high <= TOLERANCE * self.limit
        return bool(inside and not self.failed)

    @property
    def near(self) -> bool:
        return self.limit is not None and bool(self.value <= NEAR * self.limit)

    def __str__(self) -> str:
        value, low, high = (
            f"{x:.1%}" if self.share else f"{x:.3g}" for x in (self.value, self.low, self.high)
        )
        text = f"{self.name}: {value} ({low} to {high})"
        return f"{text}, failed runs: {self.failed}" if self.failed else text


def verdict(measurements: list[Measurement]) -> str:
    if all(each.agrees for each in measurements):
        return REPRODUCED
    partly = any(each.agrees for each in measurements) or all(each.near for each in measurements)
    return PARTLY if partly else NOT_REPRODUCED


def _points(
    table: pd.DataFrame, experiment: str, topology: str = "torus", n: int = _N, m: int = _M
) -> pd.DataFrame:
    chosen = (table.experiment == experiment) & (table.topology == topology)
    chosen &= (table.agents == n) & (table.hypotheses == m)
    return table[chosen].set_index(table.rule[chosen].str.removesuffix(", normalised"))


def _against_full(name: str, point: pd.Series, what: str, limit: float) -> Measurement:
    values = (point[f"{what}_ratio{end}"] for end in ("", "_low", "_high"))
    failed = int(point.capped + point.diverged)
    return Measurement(name, *values, failed=failed, limit=limit, share=what == "bits")  # type: ignore[misc]


def _ratio(
    name: str, a: pd.Series, b: pd.Series, what: str, limit: float | None = None
) -> Measurement:
    """a ÷ b. Their margins, in logs, add in quadrature, as for independent points."""
    ratio = a[what] / b[what]
    spread = math.exp(
        math.hypot(*(math.log(point[f"{what}_high"] / point[what]) for point in (a, b)))
    )
    failed = int(a.capped + a.diverged + b.capped + b.diverged)
    return Measurement(name, ratio, ratio / spread, ratio * spread, failed, limit)


def _cheapest(name: str, points: pd.DataFrame, limit: float) -> Measurement:
    best = points.loc[points.bits.idxmin()]
    return _against_full(f"{name} at ω = {best.omega:g}", best, "bits", limit)


def _less(table: pd.DataFrame, what: str, *pairs: tuple[str, str]) -> list[Measurement]:
    points = _points(table, "operators")
    return [_ratio(f"{what}, {a} ÷ {b}", points.loc[a], points.loc[b], what) for a, b in pairs]


def _spread(table: pd.DataFrame, rule: str) -> Measurement:
    points = [_points(table, "cells", n=n).loc[rule] for n in PAPER.fig3_agents]
    points.sort(key=lambda point: point.rounds)
    name = f"{rule}, rounds at n = {points[-1].agents} ÷ n = {points[0].agents}"
    return _ratio(name, points[-1], points[0], "rounds", limit=1)


_COMPRESSED = ("qsgd:2", "top:5%", "top:1%", "rand:5%")
_TOP_1, _TENTH, _LONG_PATH = PAPER_SHARES.values()

# id: (what the paper says, its measurements from the table of one family and variant)
# An id of the form "claim/reading" is one of two readings of a claim.
CLAIMS: dict[str, tuple[str, Callable[[pd.DataFrame], list[Measurement]]]] = {
    "abstract": (
        "Abstract: bits can be reduced to 5–10% of full communication's.",
        lambda t: [
            _cheapest(kind, _points(t, "cells", kind), ABSTRACT_SHARES[1]) for kind in TOPOLOGIES
        ],
    ),
    "torus-1e-5": (
        "Fig. 2: on the torus, an error of 1e-5 takes about 5–20% of the bits.",
        lambda t: [
            _against_full(q, _points(t, "operators").loc[q], "bits", FIG2_SHARES[1])
            for q in _COMPRESSED
        ],
    ),
    "more-rounds": (
        "Fig. 2: compression takes more rounds.",
        lambda t: _less(t, "rounds", *(("full", q) for q in _COMPRESSED)),
    ),
    "qsgd-faster/rounds": (
        "Fig. 2: qsgd at 2 bits converges faster than top 5% (read as: in rounds).",
        lambda t: _less(t, "rounds", ("qsgd:2", "top:5%")),
    ),
    "qsgd-faster/bits": (
        "Fig. 2: qsgd at 2 bits converges faster than top 5% (read as: in bits).",
        lambda t: _less(t, "bits", ("qsgd:2", "top:5%")),
    ),
    "top-1%-cheaper": (
        "Fig. 2: top 1% takes fewer bits than qsgd, and more rounds.",
        lambda t: _less(t, "bits", ("top:1%", "qsgd:2")) + _less(t, "rounds", ("qsgd:2", "top:1%")),
    ),
    "rand-worst": (
        "Fig. 2: qsgd, top 5% and top 1% all outperform rand 5% (read as: in bits).",
        lambda t: _less(t, "bits", *((q, "rand:5%") for q in _COMPRESSED[:3])),
    ),
    "path-slower": (
        "Section V: a path takes more rounds than better-connected networks.",
        lambda t: [
            _ratio(
                f"{rule}, rounds on {kind} ÷ path",
                _points(t, "cells", kind).loc[rule],
                _points(t, "cells", "path").loc[rule],
                "rounds",
            )
            for kind in ("torus", "complete")
            for rule in ("full", "top:5%")
        ],
    ),
    "torus-any-n": (
        "Fig. 3: on the torus, rounds are very similar for every n.",
        lambda t: [_spread(t, rule) for rule in ("full", "top:10%", "top:0.25%")],
    ),
    "torus-top-1": (
        "Fig. 3: on the torus, top_1 takes 2.5% of the bits.",
        lambda t: [_against_full("top_1", _points(t, "cells").loc["top:0.25%"], "bits", _TOP_1)],
    ),
    "torus-10%": (
        "Fig. 3: on the torus, ω = 0.1 takes 10% of the bits, in roughly the same rounds.",
        lambda t: [
            _against_full(name, _points(t, "cells").loc["top:10%"], what, limit)
            for name, what, limit in (("bits", "bits", _TENTH), ("rounds ÷ full", "rounds", 1))
        ],
    ),
    "path-2000": (
        "Fig. 4: on the path with m = 2,000, bits can be reduced to 2%.",
        lambda t: [_cheapest("path", _points(t, "cells", "path", m=_LONGEST), _LONG_PATH)],
    ),
}


def assess(numbers: pd.DataFrame) -> pd.DataFrame:
    """Judge each empirical claim.

    Args:
        numbers: The table of the figure `numbers`, at the paper's size.

    Returns:
        A DataFrame with a row for each reading, family and variant.

    Example:
        >>> from cbl.paper import gallery
        >>> list(assess(gallery.read("numbers")))
        ['id', 'paper', 'family', 'variant', 'ours', 'verdict']
    """
    if not ({_N} <= set(numbers.agents) and {_M, _LONGEST} == set(numbers.hypotheses)):
        raise ValueError("verdicts come only from a table of `numbers` at the paper's size")
    rows = []
    for name, (statement, measure) in CLAIMS.items():
        for (family, normalised), table in numbers.groupby(["family", "normalised"], sort=False):
            measurements = measure(table)
            variant = "normalised" if normalised else "as printed"
            ours = "; ".join(map(str, measurements))
            rows.append([name, statement, family, variant, ours, verdict(measurements)])
    return pd.DataFrame(rows, columns=["id", "paper", "family", "variant", "ours", "verdict"])


def tally(assessed: pd.DataFrame) -> pd.DataFrame:
    """How many claims have each verdict, by family and variant."""
    rows = {}
    for variant, own in assessed.groupby(["family", "variant"], sort=False):
        readings = own.verdict.groupby(own.id.str.partition("/")[0])
        best = [min(verdicts, key=VERDICTS.index) for _, verdicts in readings]
        rows[variant] = [best.count(each) for each in VERDICTS]
    return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows), VERDICTS)
