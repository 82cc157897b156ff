"""Likelihoods estimated from labelled samples: binned counts, smoothed."""

from pathlib import Path
from typing import Any

import numpy as np

from cbl.checks import fits_in_memory, real_array, unmasked, whole
from cbl.files.names import clean, distinct, key, listed, locate
from cbl.files.opening import reading
from cbl.files.table import Table
from cbl.problem.base import NOTHING_SEEN, readings_of


def estimate(
    samples: Any, labels: Any, agents: Any, ignore: Any, bins: Any, smoothing: Any, missing: Any
) -> dict[str, Any]:
    """The arguments of a `Problem`."""
    if smoothing is not None and not 0 < smoothing < np.inf:
        raise ValueError(f"smoothing must be positive, so that no likelihood is 0; got {smoothing}")
    names, readings, labels = _labelled(samples, labels, agents, ignore)
    hypotheses = distinct(sorted(set(labels), key=str))
    place = {name: v for v, name in enumerate(hypotheses)}
    label = np.array([place[name] for name in labels])
    missing = real_array("missing", np.ravel(() if missing is None else missing), "value")
    columns = readings.T
    edges = [
        _edges(column[~(np.isnan(column) | np.isin(column, missing))], bins) for column in columns
    ]
    m, widest = len(hypotheses), max(map(len, edges)) + 1
    fits_in_memory(f"a table of shape {len(edges), m, widest}", 32.0 * len(edges) * m * widest)
    likelihoods = np.zeros((len(edges), m, widest))
    for table, column, cuts in zip(likelihoods, columns, edges, strict=True):
        signal, size = binned(column, cuts, missing), len(cuts) + 1
        cell = (label * size + signal)[signal != NOTHING_SEEN]
        counts = np.bincount(cell, minlength=m * size).reshape(m, size) + (smoothing or 1 / size)
        table[:, :size] = counts / counts.sum(axis=1, keepdims=True)
    return {
        "likelihoods": likelihoods,
        "agent_names": names,
        "hypothesis_names": hypotheses,
        "bin_edges": edges,
        "missing": missing,
    }


def binned(readings: np.ndarray, edges: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Signal s covers edges[s − 1] ≤ reading < edges[s]."""
    unseen = np.isnan(readings) | np.isin(readings, missing)
    return np.where(unseen, NOTHING_SEEN, np.searchsorted(edges, readings, side="right"))


def _edges(readings: np.ndarray, bins: Any) -> np.ndarray:
    """Bins of about equal counts, cut halfway between neighbouring values."""
    if np.ndim(bins):
        return real_array("bins", bins, "edge")
    bins = whole("bins", bins, least=2)
    values, counts = np.unique(readings, return_counts=True)
    cuts = values[:-1] / 2 + values[1:] / 2
    if len(values) <= bins:
        return cuts
    # No value counts for more than one bin. Else "not heard" would leave none for the rest.
    heaviest = np.sort(counts)[::-1][: bins - 1]
    shares = (counts.sum() - np.r_[0, heaviest.cumsum()]) / np.arange(bins, 0, -1)
    below = np.minimum(counts, shares.min()).cumsum()
    targets = below[-1] * np.arange(1, bins) / bins
    return cuts[np.unique(np.searchsorted((below[:-2] + below[1:-1]) / 2, targets))]


def _labelled(samples: Any, labels: Any, agents: Any, ignore: Any) -> tuple[Any, np.ndarray, list]:
    """The agents' names, readings [sample, agent], and each sample's label."""
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    samples, labels = unmasked(samples, np.nan), unmasked(labels, None)
    if isinstance(samples, str | Path):
        if not isinstance(labels, str):
            raise ValueError("with a file, labels is the name of the column that holds them")
        with reading(samples) as file:
            table = Table.read(file).under([labels]).filled()
            column, places = _chosen(table.header, labels, agents, ignore)
            hypotheses, label = table.names([column], "label")
            names = [table.header[j] for j in places]
            table.columns([labels, *names])
            try:
                readings = table.numbers(places, blanks=True)
            except ValueError as error:
                raise ValueError(f"{error}. {_NOT_AN_AGENT}") from None
            labels = [hypotheses[v] for v in label[:, 0]]
    elif hasattr(samples, "columns"):
        if _is_column(samples, labels):
            ignore.append(labels.name)
        by_name = isinstance(labels, str)
        column, places = _chosen(list(samples.columns), labels if by_name else None, agents, ignore)
        names = samples.columns[places].tolist()
        try:
            readings = np.column_stack([readings_of(samples.iloc[:, j]) for j in places])
        except ValueError as error:
            raise ValueError(f"{error}. {_NOT_AN_AGENT}") from None
        labels = samples.iloc[:, column] if by_name else labels
    else:
        names, readings = agents, real_array("samples", samples, "sample", "agent")
    if np.shape(labels) != readings.shape[:1] or not readings.size:
        raise ValueError(
            f"samples must be [sample, agent] with one label each: got shape {readings.shape} "
            f"and labels of shape {np.shape(labels)}"
        )
    if np.isinf(readings).any():
        raise ValueError(
            f"sample {np.isinf(readings).any(axis=1).argmax()} has an infinite reading"
        )
    labels = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    for name in set(labels):
        if name is None or key(name) in {"", "nan", "<na>"}:
            raise ValueError(f"sample {list(map(str, labels)).index(str(name))} has no label")
    return names, readings, [clean(name) if isinstance(name, str) else name for name in labels]


def _is_column(frame: Any, labels: Any) -> bool:
    return getattr(labels, "name", None) in list(frame.columns)


_NOT_AN_AGENT = "If that column is not an agent, name it in ignore="


def _chosen(header: Any, label: str | None, agents: Any, ignore: list) -> tuple[int, list[int]]:
    """The column of the labels, and those of the agents."""
    others = [*ignore, *([] if label is None else [label])]
    wanted = [*(() if agents is None else agents), *others]
    places = locate(wanted, header).tolist()
    if -1 in places:
        raise ValueError(f"there is no column {wanted[places.index(-1)]!r} in {listed(header)}")
    if agents is None:
        # pandas calls its own index "Unnamed: 0" when it reads it back.
        unnamed = [key(name) == "" or key(name).startswith("unnamed: ") for name in header]
        chosen = [j for j in range(len(header)) if j not in places and not unnamed[j]]
    else:
        chosen = places[: len(places) - len(others)]
    if not chosen:
        raise ValueError("no column is left to be an agent")
    return places[-1] if others else -1, chosen
