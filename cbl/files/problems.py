"""Tables of likelihoods, in CSV and NPZ, as the arguments of a `Problem`."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from cbl.files.atomic import replacing
from cbl.files.opening import check_version, ending, read_arrays
from cbl.files.table import TOTAL, Table, is_counting, is_number
from cbl.names import distinct, key, listed, storable
from cbl.validation import fits_in_memory

VERSION = 2  # 1 had no words in `missing`, and the same kind of signals for all agents
_SPELLINGS = {
    "agent": ("agent", "node", "sensor"),
    "hypothesis": ("hypothesis", "theta", "θ"),
    "signal": ("signal",),
    "likelihood": ("likelihood", "probability", "prob", "p", "count"),
    "truth": ("truth",),
    "prior": ("prior",),
}
_ROUNDED = 0.02  # how far from its sum a row of rounded figures may be
_NAMES = ("agent_names", "hypothesis_names")
_RAGGED = ("signal_names", "bin_edges")  # stored end to end, with each agent's count, or −1
_NO_SIGNAL = re.compile(rf"{TOTAL.pattern}|(.*[ _])?id|index|row|agent|node|sensor")


def read_problem(file: Path, encoding: str | None, sheet: str | None) -> dict[str, Any]:
    if ending(file) in (".npy", ".mat"):
        raise ValueError("save it as NPZ: np.savez(path, likelihoods=..., truth=...)")
    if ending(file) == ".npz":
        return _from_arrays(read_arrays(file))
    return _from_table(Table.read(file, encoding, sheet))


def write_problem(path: str | Path, parts: dict[str, Any]) -> None:
    if Path(path).suffix.lower() != ".npz":
        raise ValueError(f"a problem is saved as .npz, got {str(path)!r}")
    arrays: dict[str, Any] = {"version": VERSION}
    for name, value in parts.items():
        if value is not None and name in _RAGGED:
            arrays[f"{name}_counts"] = [-1 if own is None else len(own) for own in value]
            value = [each for own in value if own is not None for each in own]
        if value is not None:
            arrays[name] = list(map(storable, value)) if name.endswith("names") else value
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
            parts[name] = values.tolist()
            if counts is not None:
                own = zip(np.split(values, counts.clip(0).cumsum()[:-1]), counts, strict=True)
                parts[name] = [None if count < 0 else each.tolist() for each, count in own]
    if arrays:  # a misspelt prior must not go unnoticed
        raise ValueError(
            f"{listed(list(arrays))} is not a part of a problem. The arrays are likelihoods, "
            "truth, prior, agent_names, hypothesis_names and signal_names"
        )
    return parts


def _from_table(whole: Table) -> dict[str, Any]:
    table, column = _with_header(whole)
    others = _other_columns(table, column)
    agents, agent = table.names([column["agent"]], "agent")
    hypotheses, hypothesis = table.names([column["hypothesis"]], "hypothesis")
    agent, hypothesis = agent[:, 0], hypothesis[:, 0]
    if total := next((name for name in agents if TOTAL.fullmatch(key(name))), None):
        raise ValueError(f"the rows of the agent {total!r} look like totals: remove them")
    if "signal" in column:
        signals, signal = table.names([column["signal"]], "signal")
        values = table.numbers([column["likelihood"]])
    else:
        signals, values = _wide(table, others)
        signal = np.broadcast_to(np.arange(len(signals)), values.shape)
    seen = ~np.isnan(values)
    row, values = seen.nonzero()[0], values[seen]
    _check_no_totals(values, agent[row] * len(hypotheses) + hypothesis[row], signal[seen], signals)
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


def _other_columns(table: Table, column: dict[str, int]) -> list[int]:
    """Those with numbers, which only a column for each signal may have. Others hold remarks."""
    numeric = []
    for j, name in enumerate(map(key, table.header)):
        if j in column.values() or (j, name) == (0, ""):  # pandas and R number the rows there
            continue
        numeric += [j] if any(map(is_number, table.cells[:, j])) else []
        optional = ("prior", "truth")
        meant = [part for part in optional if part in name] or get_close_matches(
            name, optional, 1, 0.8
        )
        known = _NO_SIGNAL.fullmatch(name) or (name and "signal" not in column)
        if meant or (j in numeric and not known):
            raise ValueError(
                f"the column {table.called([j])[0]!r} is not a part of a problem: "
                f"delete it, or call it {' or '.join(meant or optional)} if it is that"
            )
    return numeric


def _wide(table: Table, places: list[int]) -> tuple[list[str], np.ndarray]:
    """The signals and their columns, without ids, or a total of the others."""
    signals = distinct(table.header[j] for j in places)
    ids = [name for name in signals if _NO_SIGNAL.fullmatch(key(name))]
    signals = [name for name in signals if name not in ids or TOTAL.fullmatch(key(name))]
    if len(signals) < 2:
        raise ValueError("the header needs signal and likelihood, or a column for each signal")
    values = table.numbers(table.columns(signals), blanks=True)
    sums = np.nansum(values, axis=1)
    if np.allclose(sums, 1, atol=_ROUNDED):
        return signals, values
    for name, j in zip(signals, table.columns(signals), strict=True):
        if len(table) > 3 and is_counting(table.cells[:, j]):
            raise ValueError(f"the column {name!r} numbers the rows: delete it, or call it id")
    total = np.isclose(2 * values, sums[:, None], rtol=_ROUNDED).all(axis=0)
    kept = [s for s, name in enumerate(signals) if not (name in ids and total[s])]
    return [signals[s] for s in kept], values[:, kept]


def _check_no_totals(
    values: np.ndarray, group: np.ndarray, signal: np.ndarray, signals: list[str]
) -> None:
    """`rescale` would hide a signal that is the sum of the others in each group."""
    sums = np.bincount(group, values)[group]
    if np.allclose(sums, 1, atol=_ROUNDED):
        return
    unlike = np.bincount(signal, ~np.isclose(2 * values, sums, rtol=1e-9), len(signals))
    for s in np.unique(signal).tolist():
        if TOTAL.fullmatch(key(signals[s])) or (len(signals) > 2 and not unlike[s]):
            raise ValueError(
                f"{signals[s]!r} looks like a total of the other signals: delete it or, if it is "
                "a signal, write each distribution so that it sums to 1"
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
