"""The ledger: every claim of the paper, and this package's own, each with a check that can fail.

To add one, put this in any module of this package:

    @claim("am-gm", title=..., group=..., statement=..., formula=..., assumptions=...,
           method=..., recorded=PROVED)
    def am_gm() -> Iterator[Outcome]:
        yield nonnegative("x + 1/x ≥ 2", {x: (0, 2)}, x + 1 / x - 2)

`claim` is in `ledger`, and the kinds of outcome are in `outcomes`.
"""

import pkgutil
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module

from cbl.paper.claims.errata import Erratum
from cbl.paper.claims.ledger import (
    ENTRIES,
    GROUPS,
    Claim,
    Finding,
    Findings,
    examine,
    forget_shared,
)
from cbl.progress import Progress


def entries() -> list[Claim]:
    """Every claim, by group, unchecked."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")

    def place(entry: Claim) -> tuple[int, str, str]:
        rank = GROUPS.index(entry.group) if entry.group in GROUPS else len(GROUPS)
        return rank, entry.group, ENTRIES[entry.id][1].__module__

    return sorted((entry for entry, _ in ENTRIES.values()), key=place)


def verify(*ids: str | Iterable[str], progress: bool = True) -> Findings:
    """Check the claims of the ledger.

    Args:
        ids: Their ids, singly or in a list. By default, all of them.
        progress: Show a bar.

    Returns:
        A list of findings, which takes an id as its index, and has `errata` and `summary()`.

    Example:
        >>> cbl.verify("eq-12")["eq-12"].verdict
        'proved'
    """
    known = [entry.id for entry in entries()]
    given = [
        id for each in ids for id in (each if isinstance(each, list | tuple | set) else [each])
    ]
    wanted = list(dict.fromkeys(str(id).strip().lower() for id in given)) or known
    for id in wanted:
        if id not in known:
            near = ", ".join(get_close_matches(id, known, n=4))
            hint = f"did you mean {near}? " if near else ""
            raise ValueError(f"unknown claim {id!r}; {hint}`cbl verify --list` names them all")
    findings = Findings()
    forget_shared()
    with Progress("verify", len(wanted), progress) as bar:
        for id in wanted:
            bar.update(len(findings), id)
            findings.append(examine(id))
    return findings
