"""Tables of likelihoods, in CSV and NPZ, as the arguments of a `Problem`."""

from pathlib import Path
from typing import Any

import numpy as np

from cbl.checks import fits_in_memory
from cbl.files.atomic import replacing
from cbl.files.names import distinct, key, listed, plain
from cbl.files.opening import check_version, read_arrays
from cbl.files.table import Table, is_number

VERSION = 1
_SPELLINGS = {
    "agent": ("agent", "node", "sensor"),
    "hypothesis": ("hypothesis", "theta", "θ"),
    "signal": ("signal",),
    "likelihood": ("likelihood", "probability", "prob", "p", "count"),
    "truth": ("truth",),
    "prior": ("prior",),
}
_NAMES = ("agent_names", "hypothesis_names")
_RAGGED = ("signal_names", "bin_edges")  # stored end to end, with a count for each agent


def read_problem(file: Path) -> dict[str, Any]:
    if file.suffix.lower() == ".npy":
        raise ValueError("save it as NPZ: np.savez(path, likelihoods=..., truth=...)")
    return _from_arrays(read_arrays(file)) if file.suffix.lower() == ".npz" else _from_table(file)


def write_problem(path: str | Path, parts: dict[str, Any]) -> None:
    if Path(path).suffix.lower() != ".npz":
        raise ValueError(f"a problem is saved as .npz, got {str(path)!r}")
    arrays: dict[str, Any] = {"version": VERSION}
    for name, value in parts.items():
        if value is not None and name in _RAGGED:
            arrays[f"{name}_counts"] = list(map(len, value))
            value = [each for own in value for each in own]
        if value is not None:
            arrays[name] = list(map(plain, value)) if name.endswith("names") else value
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def _from_arrays(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    check_version(np.asarray(arrays.pop("version", 1)).tolist(), VERSION)
    if "likelihoods" not in arrays:
        raise ValueError(f"there is no array called 'likelihoods', only {listed(list(arrays))}")
    parts: dict[str, Any] = {
        name: arrays.pop(name) for name in ("likelihoods", "truth", "prior") if name in arrays
    }
    for name in (*_NAMES, *_RAGGED, "missing"):
        if name in arrays:
            values = np.atleast_1d(arrays.pop(name))
            values = values.astype(str) if values.dtype.kind == "S" else values
            counts = arrays.pop(f"{name}_counts", None)
            own = values if counts is None else np.split(values, counts.cumsum()[:-1])
            parts[name] = [each.tolist() for each in own]
    if arrays:  # a misspelt prior must not go unnoticed
        raise ValueError(
            f"{listed(list(arrays))} is not a part of a problem. The arrays are likelihoods, "
            "truth, prior, agent_names, hypothesis_names and signal_names"
        )
    return parts


def _from_table(file: Path) -> dict[str, Any]:
    table, column = _with_header(Table.read(file))
    agents, agent = table.names([column["agent"]], "agent")
    hypotheses, hypothesis = table.names([column["hypothesis"]], "hypothesis")
    agent, hypothesis = agent[:, 0], hypothesis[:, 0]
    if "signal" in column:
        signals, signal = table.names([column["signal"]], "signal")
        values = table.numbers([column["likelihood"]])
    else:
        places = [j for j, name in enumerate(table.header) if name and j not in column.values()]
        places = [j for j in places if any(map(is_number, table.cells[:, j]))]  # not remarks
        if len(places) < 2:
            raise ValueError("the header needs signal and likelihood, or a column for each signal")
        signals = distinct(table.header[j] for j in places)
        values = table.numbers(table.columns(signals), blanks=True)
        signal = np.broadcast_to(np.arange(len(signals)), values.shape)
    seen = ~np.isnan(values)
    row, values = seen.nonzero()[0], values[seen]
    own, signal = _own_signals(agent[row], signal[seen], len(agents), signals)

    shape = len(agents), len(hypotheses), max(map(len, own))
    fits_in_memory(f"a table of shape {shape}", 40.0 * shape[0] * shape[1] * shape[2])
    cell = (agent[row], hypothesis[row], signal)
    likelihoods = _spread(values, cell, shape, table.lines[row], "likelihood", once=True)
    stated = ~np.isnan(likelihoods).all(axis=2)
    if not stated.all():
        i, v = np.argwhere(~stated)[0]
        raise ValueError(f"agent {agents[i]!r} has no likelihoods for {hypotheses[v]!r}")
    likelihoods = np.nan_to_num(likelihoods)

    parts: dict[str, Any] = {"agent_names": agents, "signal_names": own}
    real = np.array([key(name) != "truth" for name in hypotheses])
    if not real.all() and "truth" in column:
        raise ValueError("the truth is given twice: as a hypothesis and as a column")
    if not real.all():
        parts["truth"] = likelihoods[:, real.argmin()]
    if "truth" in column:
        given = table.numbers([column["truth"]], blanks=True)[:, 0]
        truth = _spread(given, (agent, signal), shape[::2], table.lines, "truth")
        parts["truth"] = np.nan_to_num(truth)
    if "prior" in column:
        given = table.numbers([column["prior"]], blanks=True)[:, 0]
        prior = _spread(given, (agent, hypothesis), shape[:2], table.lines, "prior")
        parts["prior"] = prior[:, real]
    names = [name for name, kept in zip(hypotheses, real, strict=True) if kept]
    return parts | {"likelihoods": likelihoods[:, real], "hypothesis_names": names}


def _with_header(table: Table) -> tuple[Table, dict[str, int]]:
    for row, cells in table.head():
        words = list(map(key, cells))
        found = {part: [w for w in each if w in words] for part, each in _SPELLINGS.items()}
        if not (found["agent"] and found["hypothesis"]):
            continue
        if not found["signal"]:  # any other column is then a signal
            if "likelihood" in found["likelihood"] or found["truth"]:
                raise ValueError(
                    "the header has no signal column; with a column for each signal instead, "
                    "the truth goes in rows whose hypothesis is 'truth'"
                )
            found["likelihood"] = []
        elif not found["likelihood"]:
            raise ValueError("the header has a signal column, but no likelihood column")
        body = table.below(row).filled()
        names = {part: cells[words.index(each[0])] for part, each in found.items() if each}
        return body, dict(zip(names, body.columns(list(names.values())).tolist(), strict=True))
    raise ValueError(
        "no header names the columns agent and hypothesis. Use agent,hypothesis,signal,likelihood, "
        f"or agent,hypothesis and a column for each signal; "
        f"the first row has {listed(table.cells[0])}"
    )


def _own_signals(
    agent: np.ndarray, signal: np.ndarray, n: int, signals: list[str]
) -> tuple[list[list[str]], np.ndarray]:
    """The signals that each agent has, and each entry's place among its own agent's."""
    pairs, entry = np.unique(agent * len(signals) + signal, return_inverse=True)
    starts = np.searchsorted(pairs, np.arange(n) * len(signals))
    own = [[signals[s] for s in each] for each in np.split(pairs % len(signals), starts[1:])]
    return own, entry - starts[agent]


def _spread(
    values: np.ndarray,
    cell: tuple[np.ndarray, ...],
    shape: tuple[int, ...],
    lines: np.ndarray,
    what: str,
    once: bool = False,
) -> np.ndarray:
    """An array with each value in its cell, and NaN elsewhere. Values for one cell must agree."""
    given = ~np.isnan(values)
    flat, values, lines = np.ravel_multi_index(cell, shape)[given], values[given], lines[given]
    writer = np.full(np.prod(shape), -1)
    writer[flat] = np.arange(flat.size)
    other = writer[flat]
    if (clash := other != np.arange(flat.size) if once else values[other] != values).any():
        k = clash.argmax()
        raise ValueError(
            f"lines {lines[k]} and {lines[other[k]]} both give the same {what}: "
            f"{values[k]:g} and {values[other[k]]:g}"
        )
    return np.append(values, np.nan)[writer].reshape(shape)
