"""How a claim is entered, and what checking it gives."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, TypeVar

from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    REFUTED,
    UNDECIDED,
    Outcome,
    combined,
)
from cbl.paper.listing import Listing, html_table

Check = Callable[[], Iterable[Outcome]]
Value = TypeVar("Value")

# The sections of the ledger, in order. Any other group follows them.
GROUPS = (
    ENGINE := "The algorithm and its exact identities",
    OPERATORS := "Compression operators",
    LEMMAS := "The lemmas",
    THEOREMS := "The theorems",
    STEPS := "Steps in the proofs",
    SHARPER := "Sharper statements (not peer-reviewed)",
)


@dataclass(frozen=True, kw_only=True)
class Claim:
    id: str
    title: str
    group: str
    statement: str  # plain text
    formula: str  # LaTeX, without dollar signs
    assumptions: str
    method: str
    recorded: str  # the verdict on record, which a check never sees
    meaning: str = ""  # what an erratum does and does not change


@dataclass(frozen=True, kw_only=True, repr=False)
class Finding(Claim):
    """A claim with the verdict computed on this run."""

    verdict: str
    evidence: str
    inputs: int | None  # how many were tried
    slack: float | None  # the least bound ÷ measurement among them

    @property
    def as_recorded(self) -> bool:
        return self.verdict == self.recorded

    def as_dict(self) -> dict[str, Any]:
        return {"id": self.id, "verdict": self.verdict, **asdict(self)}

    def __repr__(self) -> str:
        return f"<{self.id}: {self.verdict}. {self.evidence}>"

    def _repr_html_(self) -> str:
        parts = ("statement", "assumptions", "method", "evidence", "meaning")
        rows = [(part, getattr(self, part)) for part in parts if getattr(self, part)]
        return html_table((self.id, f"{self.title}: {self.verdict}"), rows)


class Findings(Listing[Finding]):
    columns = ("id", "verdict", "statement", "evidence")

    @property
    def as_recorded(self) -> bool:
        return all(each.as_recorded for each in self)

    def summary(self) -> str:
        counts = Counter(each.verdict for each in self)
        order = (PROVED, HOLDS, REFUTED, UNDECIDED)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in order if counts[verdict])
        if self.as_recorded:
            return f"{tally}. Every verdict is the one on record."
        differing = ", ".join(each.id for each in self if not each.as_recorded)
        return f"{tally}. These differ from the record: {differing}."


ENTRIES: dict[str, tuple[Claim, Check]] = {}
_shared: list[Any] = []


def claim(id: str, **description: str) -> Callable[[Check], Check]:
    """Enter a claim, with the fields of `Claim`. It decorates a function that yields outcomes.

    Any module of this package is found, so a new claim is one entry in one file.
    """
    entry = Claim(id=id, **description)
    if entry.recorded not in (PROVED, HOLDS, REFUTED):
        raise ValueError(f"{id} must be recorded as proved, holds or refuted: {entry.recorded!r}")

    def enter(check: Check) -> Check:
        if id in ENTRIES:
            raise ValueError(f"the ledger already has a claim {id!r}")
        ENTRIES[id] = entry, check
        return check

    return enter


def shared(work: Callable[..., Value]) -> Callable[..., Value]:
    """Work that several claims use. It is done once in each call of `verify`."""
    _shared.append(cache(work))
    return _shared[-1]


def forget_shared() -> None:
    for work in _shared:
        work.cache_clear()


def examine(id: str) -> Finding:
    """A check that breaks down is undecided, and leaves the other claims to be checked."""
    entry, check = ENTRIES[id]
    outcomes = []
    try:
        for outcome in check():
            outcomes.append(outcome)
    except (ArithmeticError, ValueError) as error:
        outcomes.append(Outcome(UNDECIDED, f"The check stopped: {error}."))
    return Finding(**asdict(entry), **asdict(combined(outcomes)))
