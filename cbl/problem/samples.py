"""Likelihoods estimated from labelled samples: binned counts, smoothed."""

from typing import Any

import numpy as np

from cbl.names import clean, distinct, key
from cbl.problem.readings import NOTHING_SEEN, Missing, binned
from cbl.validation import fits_in_memory, real_array, whole


def estimate(
    columns: list[np.ndarray], labels: list[Any], bins: Any, smoothing: Any, missing: Missing
) -> dict[str, Any]:
    """The arguments of a `Problem`, from each agent's readings as floats or as words."""
    if smoothing is not None and not 0 < smoothing < np.inf:
        raise ValueError(f"smoothing must be positive, so that no likelihood is 0; got {smoothing}")
    hypotheses = distinct(sorted(set(labels), key=str))
    place = {name: v for v, name in enumerate(hypotheses)}
    label = np.array([place[name] for name in labels])
    signals, edges, words = zip(*(_signals(each, bins, missing) for each in columns), strict=True)
    sizes = [
        len(cuts) + 1 if own is None else len(own) for cuts, own in zip(edges, words, strict=True)
    ]
    n, m, widest = len(columns), len(hypotheses), max(sizes)
    fits_in_memory(f"a table of shape {n, m, widest}", 32.0 * n * m * widest)
    likelihoods = np.zeros((n, m, widest))
    for table, signal, size in zip(likelihoods, signals, sizes, strict=True):
        cell = (label * size + signal)[signal != NOTHING_SEEN]
        counts = np.bincount(cell, minlength=m * size).reshape(m, size) + (smoothing or 1 / size)
        table[:, :size] = counts / counts.sum(axis=1, keepdims=True)
    return {
        "likelihoods": likelihoods,
        "hypothesis_names": hypotheses,
        "signal_names": words if any(words) else None,
        "bin_edges": None if all(words) else edges,
        "missing": [*missing.numbers, *missing.words],
    }


def _signals(readings: np.ndarray, bins: Any, missing: Missing) -> tuple[np.ndarray, Any, Any]:
    """Each sample's signal, and then the edges of the bins or else the signals' names."""
    if readings.dtype == object:
        cells = readings.tolist()
        seen = sorted(
            (clean(cell) for cell in set(cells) if not missing.covers(cell)), reverse=True
        )
        if words := distinct(sorted({key(word): word for word in seen}.values())):
            place = {key(word): s for s, word in enumerate(words)}
            signals = [
                NOTHING_SEEN if c is None else place.get(key(c), NOTHING_SEEN) for c in cells
            ]
            return np.array(signals), None, words
        readings = np.full(len(cells), np.nan)
    if np.isinf(readings).any():
        raise ValueError(f"sample {np.isinf(readings).argmax()} has an infinite reading")
    edges = _edges(readings[~missing.among(readings)], bins)
    return binned(readings, edges, missing), edges, None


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
