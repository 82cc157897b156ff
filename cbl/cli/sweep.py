"""`cbl sweep`."""

from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd

from cbl.cli.output import AsJson, print_json, print_table
from cbl.cli.sweeps import Mpi, Workers, scheduling
lazy from cbl.files.atomic import check_target, replacing
lazy from cbl.files.results import as_text
lazy from cbl.study import sweep
lazy from cbl.study.spec import read_spec

_SETTINGS = ["network", "family", "hypotheses", "signals", "gap", "problem_seed", "rule", "gamma"]


def command(
    spec: Annotated[Path, typer.Argument(help="A TOML file: see docs/sweeps.md.", dir_okay=False)],
    out: Annotated[
        Path | None,
        typer.Option(
            help="A CSV file, a row for each run. [default: SPEC-runs.csv]", dir_okay=False
        ),
    ] = None,
    store: Annotated[
        Path | None, typer.Option(help="Keep finished runs here, to resume. [default: SPEC.sqlite]")
    ] = None,
    workers: Workers = None,
    mpi: Mpi = False,
    as_json: AsJson = False,
) -> None:
    """Run every combination in a spec. Run it again to resume, or after adding to the spec."""
    out, store = (
        out or spec.with_name(f"{spec.stem}-runs.csv"),
        store or spec.with_suffix(".sqlite"),
    )
    with scheduling(store, workers, mpi) as options:
        if options is None:
            return
        keywords, inputs = read_spec(spec)
        if out.resolve() in [file.resolve() for file in (*inputs, store)]:
            raise ValueError(f"--out would overwrite {out}, which the sweep reads")
        check_target(out, [".csv"])
        table = sweep(**keywords, **options)
    with replacing(out) as draft:
        table.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell).to_csv(
            draft, index=False
        )
    if as_json:
        print_json(table.to_dict("records"))
    else:
        _summarise(table)
        typer.echo(f"{len(table):,} runs are in {out}, and are kept in {store}.")


def _summarise(table: pd.DataFrame) -> None:
    keys = [key for key in _SETTINGS if key in table]
    keys = [key for key in keys if key in ("network", "rule", "gamma") or table[key].nunique() > 1]
    rows = []
    for setting, runs in table.groupby(keys, sort=False, dropna=False):
        outcomes = ", ".join(f"{n} {name}" for name, n in runs.outcome.value_counts().items())
        ended = runs[runs.outcome != "diverged"]
        cells = *setting, outcomes, ended.rounds.mean(), ended.bits_per_link.mean()
        rows.append([None if cell != cell else cell for cell in cells])
    print_table([*keys, "runs", "mean rounds", "mean bits a link"], rows)
    if "reason" in table and len(reasons := table.reason.dropna()):
        typer.echo(f"{len(reasons):,} runs have no decision. In the first, {reasons.iloc[0]}.")
