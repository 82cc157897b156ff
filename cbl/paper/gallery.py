"""Figures as files: each with its table, and an entry in the folder's manifest."""

import io
import platform
import time
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import cbl
from cbl.files.atomic import replacing
from cbl.paper import figures, manifest
from cbl.paper.experiment import FIRST_SEED, Setting
from cbl.paper.presets import SIGNALS, Preset
from cbl.study.sweeping import TUNING_SEED

STORED = Path(__file__).parents[2] / "paper_figs"  # its tables are installed beside the package
_PACKAGES = ("compressed-beliefs", "numpy", "scipy", "numba", "pandas", "matplotlib")
_DRAWS = {
    "problem": f"one for each run, of the table's family, with {SIGNALS} signals",
    "seeds": f"runs from {FIRST_SEED} up, tuning from {TUNING_SEED} up",
}


def read(name: str, folder: Path = STORED) -> pd.DataFrame:
    """Read a figure's table.

    Args:
        name: The figure's, or its number in the paper.
        folder: By default the standard preset's, which comes with the package.

    Returns:
        A DataFrame.

    Example:
        >>> sorted(set(read("fig3").agents))
        [25, 50, 100, 200]
    """
    path = folder / f"{figures.name_of(name)}.csv"
    if not path.is_file():
        raise ValueError(f"there is no table {path}; compute it with `cbl figures {name}`")
    return _upgraded(pd.read_csv(path))


def _upgraded(table: pd.DataFrame) -> pd.DataFrame:
    """The tables of a format 1 manifest have all their runs on one close problem."""
    if "runs" in table and "problems" not in table:
        table = table.assign(family="close", problems=1)
        if "error" in table:
            table = table.assign(error_low=table.error, error_high=table.error)
    elif "bits_per_link" in table and "kind" not in table:
        table = table.rename(columns={"family": "kind"}).assign(family="close")
    return table


def compute(name: str, preset: Preset, out: Path, command: str, **running: Any) -> pd.DataFrame:
    """Compute one figure, and write its table, its pictures and its entry in the manifest."""
    manifest.check_replaceable(out, [name], preset.name)
    table = figures.module(name).table(preset.name, **running)
    # Six digits are plenty, but a run is repeated only by its exact γ.
    exact = table.astype({"gamma": object}) if "gamma" in table else table
    text = exact.to_csv(index=False, lineterminator="\n", float_format="%.6g").encode()
    table = pd.read_csv(io.BytesIO(text))
    entry = {"preset": preset.name, "command": command, **_DRAWS, "versions": versions()}
    manifest.record(out, name, entry, {"csv": text, **_pictures(name, table)})
    return table


def redraw(name: str, out: Path) -> pd.DataFrame:
    """Draw a figure again from its CSV file."""
    table = read(name, out)
    try:
        pictures = _pictures(name, table)
    except (AttributeError, KeyError, IndexError) as error:
        raise ValueError(f"{out / name}.csv is not the table of {name}: {error}") from None
    for format, data in pictures.items():
        with replacing(out / f"{name}.{format}") as draft:
            draft.write_bytes(data)
    return table


def _pictures(name: str, table: pd.DataFrame) -> dict[str, bytes]:
    picture = figures.module(name).draw(table)
    return {format: picture.to_bytes(format) for format in ("pdf", "png")}


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def estimated_seconds(names: Iterable[str], preset: Preset) -> float:
    """Roughly, on one core and from an empty store: the stored rounds, at this machine's speed."""
    updates = 0.0
    for name in set(names) - {"table1", "fig1"}:
        table = read(name).rename(columns={"round": "rounds"})
        keys = [key for key in table if key in (*Setting._fields, "family", "rule", "experiment")]
        for point in table.groupby(keys, dropna=False, as_index=False).rounds.max().itertuples():
            setting = Setting(point.topology, 0, 0, 1.0 if point.family == "close" else None)
            runs = setting.runs(preset)
            if name == "frontier":  # each run lasts twice its rounds
                runs = 2 * min(runs, preset.frontier_runs)
            tuning = 2 if setting.slow else 15 * preset.tuning_runs  # its cost, in runs
            updates += (runs + tuning) * point.rounds * point.agents * point.hypotheses
    return updates * _seconds_per_update() if updates else 0.0


def _seconds_per_update(n: int = 100, m: int = 1000, rounds: int = 3000) -> float:
    rule = cbl.CompressedBeliefs(cbl.TopK(ratio=0.05), 0.05)
    setting = cbl.Problem.planted(n, m), cbl.Network.torus(n), rule
    cbl.run(*setting, rounds=1)
    began = time.perf_counter()
    cbl.run(*setting, rounds=rounds, progress=False)
    return (time.perf_counter() - began) / (n * m * rounds)
