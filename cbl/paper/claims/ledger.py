"""How a claim is entered, and what checking it gives."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

from cbl.analysis.listing import Listing, html_table
from cbl.paper.claims.errata import ERRATA, FAULT, SLIP, Erratum
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    REFUTED,
    UNDECIDED,
    Outcome,
    combined,
)

Check = Callable[[], Iterable[Outcome]]

# Whose statement an entry is.
SOURCES = (PAPER := "paper", PACKAGE := "package")

# The sections of the ledger, in order. Any other group follows them.
GROUPS = (
    ENGINE := "The algorithm and its exact identities",
    OPERATORS := "Compression operators",
    LEMMAS := "The lemmas",
    THEOREMS := "The theorems",
    STEPS := "Steps in the proofs",
    READINGS := "Other readings, which we do not hold against the paper",
    MEASUREMENTS := "What the measurements rest on",
    CONTROLS := "What the verdicts rest on",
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
    meaning: str = ""  # what the verdict does and does not change
    source: str = PACKAGE
    erratum: str = ""  # the id of the one that makes this claim false, or that it repairs


@dataclass(frozen=True, kw_only=True, repr=False)
class Finding(Claim):
    """A claim with the verdict computed on this run."""

    verdict: str
    evidence: str
    inputs: int | None  # how many were tried
    slack: float | None  # the least bound ÷ measurement among them
    vacuous: bool  # it holds, but on every input the bound was too large to say anything

    @property
    def as_recorded(self) -> bool:
        return self.verdict == self.recorded

    @property
    def qualified_verdict(self) -> str:
        return f"{self.verdict}, vacuously" if self.vacuous else self.verdict

    def as_dict(self) -> dict[str, Any]:
        return {"id": self.id, "verdict": self.verdict, **asdict(self)}

    def __repr__(self) -> str:
        return f"<{self.id}: {self.qualified_verdict}. {self.evidence}>"

    def _repr_html_(self) -> str:
        parts = ("source", "statement", "assumptions", "method", "evidence", "meaning")
        rows = [(part, getattr(self, part)) for part in parts if getattr(self, part)]
        return html_table((self.id, f"{self.title}: {self.qualified_verdict}"), rows)


class Findings(Listing[Finding]):
    columns = ("id", "source", "verdict", "statement", "evidence")

    @property
    def as_recorded(self) -> bool:
        return all(each.as_recorded for each in self)

    def tally(self, source: str) -> dict[str, int]:
        """How many of the paper's entries, or of the package's, have each verdict."""
        if source not in SOURCES:
            raise ValueError(f"source must be one of {SOURCES}, got {source!r}")
        counts = Counter(each.verdict for each in self if each.source == source)
        return {each: counts[each] for each in (PROVED, HOLDS, REFUTED, UNDECIDED) if counts[each]}

    @property
    def errata(self) -> list[Erratum]:
        """The causes of the paper's refuted entries, each once."""

        def ids(erratum: Erratum, source: str, *verdicts: str) -> tuple[str, ...]:
            named = (each for each in self if (each.erratum, each.source) == (erratum.id, source))
            return tuple(each.id for each in named if each.verdict in verdicts)

        return [
            replace(each, refuted=refuted, repaired=ids(each, PACKAGE, PROVED, HOLDS))
            for each in ERRATA
            if (refuted := ids(each, PAPER, REFUTED))
        ]

    def summary(self) -> str:
        sentences = []
        for source in SOURCES:
            if tally := self.tally(source):
                counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.items())
                sentences.append(f"The {source}'s statements: {counts}.")
            if source == PAPER and (kinds := Counter(each.kind for each in self.errata)):
                causes = (_counted(kinds[kind], kind) for kind in (FAULT, SLIP) if kinds[kind])
                sentences.append(f"The refuted come down to {' and '.join(causes)}.")
        if vacuous := ", ".join(each.id for each in self if each.vacuous):
            sentences.append(f"Vacuous on every input tried: {vacuous}.")
        if differing := ", ".join(each.id for each in self if not each.as_recorded):
            return " ".join([*sentences, f"These differ from the record: {differing}."])
        return " ".join([*sentences, "Every verdict is the one on record."])


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


ENTRIES: dict[str, tuple[Claim, Check]] = {}
_shared: list[Any] = []


def claim(id: str, **description: str) -> Callable[[Check], Check]:
    """Enter a claim, with the fields of `Claim`. It decorates a function that yields outcomes.

    Any module of this package is found, so a new claim is one entry in one file.
    """
    entry = Claim(id=id, **description)
    if entry.recorded not in (PROVED, HOLDS, REFUTED):
        raise ValueError(f"{id} must be recorded as proved, holds or refuted: {entry.recorded!r}")
    if entry.source not in SOURCES:
        raise ValueError(f"the source of {id} must be one of {SOURCES}: {entry.source!r}")
    needs_erratum = entry.erratum or (entry.source, entry.recorded) == (PAPER, REFUTED)
    if needs_erratum and entry.erratum not in [each.id for each in ERRATA]:
        raise ValueError(f"{id} must name an erratum of errata.py: {entry.erratum!r}")

    def enter(check: Check) -> Check:
        if id in ENTRIES:
            raise ValueError(f"the ledger already has a claim {id!r}")
        ENTRIES[id] = entry, check
        return check

    return enter


def shared[Value](work: Callable[..., Value]) -> Callable[..., Value]:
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
