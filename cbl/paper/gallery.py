"""Figures as files: each with its table, and a manifest of how it was made."""

import json
import platform
import time
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import cbl
from cbl.files.atomic import replacing
from cbl.paper import figures
from cbl.paper.figures import frontier
from cbl.paper.presets import GAP, SIGNALS, Preset
from cbl.study.identity import ENGINE_VERSION
from cbl.study.sweeping import TUNING_SEED

STORED = Path(__file__).parent / "tables"  # the standard preset's, shipped with the package
MANIFEST_VERSION = 1
_PACKAGES = ("compressed-beliefs", "numpy", "scipy", "numba", "pandas", "matplotlib")
_SEEDS = {
    "problem": 0,
    "runs": "0, 1, 2, ... in each cell",
    "tuning": f"{TUNING_SEED}, {TUNING_SEED + 1}, ...",
    "fig2": "observations and tuning 0; repeats 1, 2, ...",
}


def read(name: str, folder: Path = STORED) -> pd.DataFrame:
    """A figure's table: by default the standard preset's, which comes with the package."""
    path = folder / f"{figures.name_of(name)}.csv"
    if not path.is_file():
        raise ValueError(f"there is no table {path}; compute it with `cbl figures {name}`")
    return pd.read_csv(path)


def compute(name: str, preset: Preset, out: Path, command: str, **running: Any) -> pd.DataFrame:
    """Compute one figure, and write its table, its pictures and its entry in the manifest."""
    manifest = out / "manifest.json"
    entries = json.loads(manifest.read_bytes()).get("figures", {}) if manifest.exists() else {}
    table = figures.module(name).table(preset.name, **running)
    _write(out / f"{name}.csv", table.to_csv(index=False, lineterminator="\n").encode())
    entries[name] = {
        "preset": preset.name,
        "command": command,
        "engine": ENGINE_VERSION,
        "versions": versions(),
    }
    generator = {"generator": "cbl.Problem.random", "gap": GAP, "signals": SIGNALS}
    whole = {"format": MANIFEST_VERSION, "problem": generator, "seeds": _SEEDS, "figures": entries}
    _write(manifest, json.dumps(whole, indent=2).encode() + b"\n")
    return redraw(name, out)


def redraw(name: str, out: Path) -> pd.DataFrame:
    """Draw a figure again from its CSV file."""
    table = read(name, out)
    try:
        picture = figures.module(name).draw(table)
    except (AttributeError, KeyError, IndexError) as error:
        raise ValueError(f"{out / name}.csv is not the table of {name}: {error}") from None
    for format in ("pdf", "png"):
        _write(out / f"{name}.{format}", picture.to_bytes(format))
    return table


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def estimated_seconds(names: Iterable[str], preset: Preset) -> float:
    """On one core and from an empty store: the stored rounds, at this machine's speed."""
    updates = 0.0
    for name in {"fig3", "fig4", "savings"}.intersection(names):
        cells = read(name)
        if name == "savings":  # its other cells are those of Figs. 3 and 4
            cells = cells[cells.normalised | cells.experiment.isin(["operators", "gaps"])]
        runs = preset.runs if preset.name == "paper" else cells.runs
        tuning = cells.topology.map({"path": 3}).fillna(12)  # its cost, in runs
        updates += ((runs + tuning) * cells.rounds * cells.agents * cells.hypotheses).sum()
    if "fig2" in names:
        curves = read("fig2").drop_duplicates(["topology", "rule"], keep="last")
        updates += ((curves.runs + 4) * curves["round"] * curves.agents * curves.hypotheses).sum()
    if "frontier" in names:
        entries = read("frontier").query("family in ('paper', 'narrow', 'full')")
        more = 20 if preset.name == "paper" else 1.5  # for more seeds and entries, and for tuning
        updates += (
            more * (frontier.STAY * entries.rounds * entries.agents * entries.hypotheses).sum()
        )
    return updates * _seconds_per_update() if updates else 0.0


def _seconds_per_update(n: int = 100, m: int = 1000, rounds: int = 3000) -> float:
    rule = cbl.CompressedBeliefs(cbl.TopK(ratio=0.01), 0.01)
    setting = cbl.Problem.random(n, m), cbl.Network.path(n), rule
    cbl.run(*setting, rounds=1)
    began = time.perf_counter()
    cbl.run(*setting, rounds=rounds, progress=False)
    return (time.perf_counter() - began) / (n * m * rounds)


def _write(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)
