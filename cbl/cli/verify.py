"""cbl verify"""

from dataclasses import asdict
from itertools import groupby
from typing import Annotated

import typer

from cbl.cli.output import AsJson, print_json, print_table
lazy from cbl.paper.claims import entries, verify


def command(
    claims: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CLAIM]...", help="Ids such as lemma-2, each shown in full."),
    ] = None,
    list_only: Annotated[
        bool, typer.Option("--list", help="Name the claims, and check nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the paper's claims. Exits with 1 if a verdict differs from the one on record."""
    if list_only:
        if claims:
            raise ValueError("--list names every claim, and takes no CLAIM")
        if as_json:
            print_json([asdict(each) for each in entries()])
        else:
            listed = [(c.id, c.source, c.recorded, c.title) for c in entries()]
            print_table(("id", "source", "on record", "claim"), listed)
        return

    findings = verify(claims or [])
    if as_json:
        print_json([each.as_dict() for each in findings])
    elif claims:
        for each in findings:
            parts = ("source", "statement", "assumptions", "method", "evidence", "meaning")
            rows = [(part, getattr(each, part)) for part in parts if getattr(each, part)]
            print_table(
                ("", ""), [("verdict", each.qualified_verdict), *rows], f"{each.id}: {each.title}"
            )
    else:
        for group, members in groupby(findings, lambda each: each.group):
            lines = [
                (c.id, c.source, c.qualified_verdict, c.inputs, c.slack, c.title) for c in members
            ]
            print_table(("id", "source", "verdict", "inputs", "least slack", "claim"), lines, group)
        errata = [
            (each.where, each.kind, each.printed, each.repair, each.effect)
            for each in findings.errata
        ]
        print_table(("where", "kind", "as printed", "repair", "effect"), errata, "The errata")
        typer.echo("`cbl verify CLAIM` shows a claim's statement, method, evidence and meaning.")
    if not as_json:
        typer.echo(findings.summary())
    if not findings.as_recorded:
        raise typer.Exit(1)
