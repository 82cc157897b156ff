"""`cbl figures`."""

from pathlib import Path
from typing import Annotated

import typer

from cbl.cli.sweeps import Mpi, Out, PresetName, StoreFile, Workers, prepare, scheduling
lazy from cbl.paper import figures, gallery
lazy from cbl.paper.presets import preset_of


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="1, 2, 3, 4, table1, numbers, savings or frontier. [default: all]"),
    ] = None,
    out: Out = Path("figures"),
    preset: PresetName = "quick",
    redraw: Annotated[
        bool, typer.Option("--redraw", help="Compute nothing: draw from the CSV files in OUT.")
    ] = False,
    store: StoreFile = None,
    workers: Workers = None,
    mpi: Mpi = False,
) -> None:
    """Regenerate figures, each as PDF, PNG and CSV."""
    with scheduling(store or out / "runs.sqlite", workers, mpi) as options:
        if options is None:
            return
        size, chosen = preset_of(preset), [figures.name_of(name) for name in names or figures.NAMES]
        if not redraw:
            prepare(out, chosen, size, options)
        elif not names:
            chosen = [name for name in chosen if (out / f"{name}.csv").exists()] or chosen
        for name in chosen:
            if redraw:
                gallery.redraw(name, out)
            else:
                gallery.compute(name, size, out, f"cbl figures {name} --preset {preset}", **options)
            typer.echo(f"{out / name}.pdf, .png and .csv")
