"""What the commands that run sweeps share: their workers, their store and their folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

lazy from cbl.paper import gallery, manifest
lazy from cbl.paper.presets import Preset
lazy from cbl.study.scheduler import Scheduler
lazy from cbl.validation import usable_cores

PresetName = Annotated[str, typer.Option("--preset", help="quick, standard or paper.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]
StoreFile = Annotated[
    Path | None,
    typer.Option("--store", help="Keep finished runs here, to resume. [default: OUT/runs.sqlite]"),
]
Workers = Annotated[int | None, typer.Option(help="How many cores to use. [default: all]")]
Mpi = Annotated[bool, typer.Option("--mpi", help="Spread the runs over the ranks of mpiexec.")]


@contextmanager
def scheduling(store: Path, workers: int | None, mpi: bool) -> Iterator[dict[str, Any] | None]:
    """The keywords for a sweep. Under MPI rank 0 gets them; the others serve it, and get None."""
    if not mpi:
        yield {"store": store, "workers": workers}
        return
    try:
        from mpi4py.futures import MPICommExecutor
    except (ImportError, RuntimeError) as error:
        raise ValueError(f"--mpi needs mpi4py and an MPI library: {error}") from None
    with MPICommExecutor() as executor:
        options = {"store": store, "workers": workers, "executor": executor}
        yield None if executor is None else options


def prepare(out: Path, names: list[str], preset: Preset, options: dict[str, Any]) -> None:
    """Make the folder, see that nothing in it will be lost, and say how long the work will take."""
    scheduler = Scheduler(**options)
    if out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, and {out} is a file")
    manifest.check_replaceable(out, names, preset.name)
    out.mkdir(parents=True, exist_ok=True)
    if preset.name != "quick" and (seconds := gallery.estimated_seconds(names, preset)):
        cores = getattr(scheduler.executor, "num_workers", scheduler.workers or usable_cores())
        minutes = seconds / cores / 60
        time = f"{minutes / 60:.1f} hours" if minutes > 120 else f"{minutes:.0f} minutes"
        typer.echo(
            f"Estimated time: {time} on {cores} cores, less what {scheduler.store} holds already. "
            "You can stop at any time: the same command resumes."
        )
