"""`cbl reproduce`."""

from pathlib import Path

import typer

from cbl.cli.sweeps import Mpi, Out, PresetName, StoreFile, Workers, prepare, scheduling
lazy from cbl.paper import report
lazy from cbl.paper.presets import preset_of


def command(
    out: Out = Path("report"),
    preset: PresetName = "quick",
    store: StoreFile = None,
    workers: Workers = None,
    mpi: Mpi = False,
) -> None:
    """Check the paper: the ledger, the bounds and the figures, in one report.html."""
    with scheduling(store or out / "runs.sqlite", workers, mpi) as options:
        if options is None:
            return
        size = preset_of(preset)
        report.check_replaceable(out, size)
        prepare(out, report.computed_figures(size), size, options)
        findings = report.reproduce(out, size, typer.echo, **options)
    typer.echo(f"{findings.summary()}\nOpen {out / 'report.html'}")
    if not findings.as_recorded:
        raise typer.Exit(1)
