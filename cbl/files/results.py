"""A result on disk, as NPZ, JSON or a tidy CSV.

Each holds a `run` record, which is JSON, with the format's version and the settings.
"""

import csv
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from cbl.files import rows
from cbl.files.atomic import replacing
from cbl.files.opening import check_version, read_arrays, read_text
from cbl.files.table import Table
from cbl.names import storable

FORMAT, VERSION = "compressed-beliefs result", 2
SUFFIXES = (".npz", ".json", ".csv")
MOST_MEGABYTES = 2000  # of JSON
_NAMES = ("agent_names", "hypothesis_names")
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?$)(['=+\-@\s]|[#%]+\s)")  # or else a comment
_FOREIGN = "this is not a result that Result.save wrote"


def write_result(
    path: str | Path, run: dict[str, Any], log_beliefs: np.ndarray, history: dict[str, np.ndarray]
) -> None:
    run = {"format": FORMAT, "version": VERSION, **run}
    run |= {part: run[part] and list(map(storable, run[part])) for part in _NAMES}
    suffix = Path(path).suffix.lower()
    with replacing(path) as draft:
        if suffix == ".npz":
            arrays: dict[str, Any] = {part: run[part] for part in _NAMES if run[part]}
            arrays |= {f"history_{name}": curve for name, curve in history.items()}
            with draft.open("wb") as file:
                np.savez(file, log_beliefs=log_beliefs, run=_json(run), **arrays)
        elif suffix == ".json":
            whole = run | {"log_beliefs": log_beliefs, "history": _finite(history)}
            draft.write_text(_json(whole) + "\n", encoding="utf-8")
        else:
            last = _finite({name: curve[-1:] for name, curve in history.items()})
            _write_table(draft, run | {"history": last}, log_beliefs)


def read_result(file: Path) -> tuple[dict[str, Any], np.ndarray, dict[str, np.ndarray]]:
    suffix = file.suffix.lower()
    try:
        if suffix == ".npz":
            arrays = read_arrays(file)
            run = _checked(str(arrays["run"]))
            run["log_beliefs"] = arrays["log_beliefs"]
            curves = (name for name in arrays if name.startswith("history_"))
            run["history"] = {name.removeprefix("history_"): arrays[name] for name in curves}
        elif suffix == ".json":
            run = _checked(read_text(file, MOST_MEGABYTES))
        else:
            run = _read_table(file)
        history = {
            name: np.array(curve, dtype=float if None in curve else None)
            for name, curve in run["history"].items()
        }
        return run, np.asarray(run["log_beliefs"], dtype=np.float64), history
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"{_FOREIGN} ({type(error).__name__}: {error})") from None


def as_text(name: Any) -> Any:
    """A cell that a spreadsheet will show, and not compute."""
    return f"'{name}" if _FORMULA.match(str(name)) else name


def _json(data: Any) -> str:
    return json.dumps(data, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def _finite(history: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Strict JSON has no NaN or infinity."""
    return {name: np.where(np.isfinite(c), c, np.array(None)) for name, c in history.items()}


def _checked(text: str) -> dict[str, Any]:
    run = json.loads(text)
    if run["format"] != FORMAT:
        raise ValueError(_FOREIGN)
    check_version(run["version"], VERSION)
    return run


def _write_table(file: Path, run: dict[str, Any], log_beliefs: np.ndarray) -> None:
    """The record goes in one cell, since a line above the header would trip other programs."""
    agents, hypotheses = (
        [as_text(name) for name in run[part] or range(count)]
        for part, count in zip(_NAMES, log_beliefs.shape, strict=True)
    )
    kinds = {part: run[part] and ("int" if _all_int(run[part]) else "str") for part in _NAMES}
    record = _json(run | kinds | {"shape": log_beliefs.shape})
    # The byte-order mark tells Excel that the names are UTF-8.
    marked = not all(str(name).isascii() for name in (*agents, *hypotheses))
    with file.open("w", encoding="utf-8-sig" if marked else "utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["agent", "hypothesis", "belief", "log_belief", "run"])
        for agent, row in zip(agents, log_beliefs, strict=True):
            for cells in zip(hypotheses, np.exp(row).tolist(), row.tolist(), strict=True):
                writer.writerow([agent, *cells, record])
                record = ""


def _all_int(names: list[Any]) -> bool:
    return all(type(name) is int for name in names)


def _read_table(file: Path) -> dict[str, Any]:
    columns = ["agent", "hypothesis", "log_belief", "run"]
    text = read_text(file, rows.MOST_MEGABYTES)
    untouched = text.startswith("agent,")  # then a semicolon is part of a name
    table = Table.parse(text, "," if untouched else None).under(columns).filled()
    agent, hypothesis, log_belief, record = table.columns(columns)
    run = _checked(max(table.cells[:, record]))
    agents, hypotheses = (list(dict.fromkeys(table.cells[:, j])) for j in (agent, hypothesis))
    n, m = run["shape"]
    in_order = np.repeat(np.array(agents, object), m), np.tile(np.array(hypotheses, object), n)
    if len(table) != n * m or not np.array_equal(table.cells[:, [agent, hypothesis]].T, in_order):
        raise ValueError(f"it no longer has {n} agents by {m} hypotheses, in the order saved")
    for part, names in zip(_NAMES, (agents, hypotheses), strict=True):
        kind = int if run[part] == "int" else str
        run[part] = run[part] and [kind(name.removeprefix("'")) for name in names]
    return run | {"log_beliefs": table.numbers([log_belief]).reshape(n, m)}
