"""What each agent's signals are: how many, their names, or the bins of a reading."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cbl.checks import is_masked, real_array
from cbl.files.names import Names, key, listed, locate, plain
from cbl.files.table import BLANKS
from cbl.problem.base import (
    NOTHING_SEEN,
    UnknownSignal,
    checked_names,
    frozen,
    is_nothing,
    readings_of,
)
from cbl.problem.samples import binned

_UNSEEN = BLANKS | {"-1", "none", "<na>"}


@dataclass(frozen=True)
class Signals:
    counts: np.ndarray
    names: tuple[Names, ...] | None
    edges: tuple[np.ndarray, ...] | None
    missing: np.ndarray

    @classmethod
    def of(cls, likelihoods: np.ndarray, counts: Any, names: Any, edges: Any, missing: Any) -> Self:
        n, _, widest = likelihoods.shape
        if edges is not None:
            edges = tuple(frozen(real_array("bin edges", own, "edge").copy()) for own in edges)
            if not all(np.isfinite(own).all() and (np.diff(own) > 0).all() for own in edges):
                raise ValueError("bin edges must be finite and must rise")
            counts = [len(own) + 1 for own in edges]
        if names is not None:
            shared = not isinstance(next(iter(names), None), list | tuple | np.ndarray)
            names = [names] * n if shared else names
            names = tuple(checked_names("signal_names", own, len(own)) for own in names)
            counts = list(map(len, names))
        counts = np.full(n, widest) if counts is None else np.array(counts)
        if (
            counts.shape != (n,)
            or counts.max() > widest
            or any(likelihoods[i, :, counts[i] :].any() for i in np.flatnonzero(counts < widest))
        ):
            raise ValueError(
                f"signal names or bins for {listed(counts)} signals by agent "
                f"do not fit likelihoods of shape {likelihoods.shape}"
            )
        return cls(frozen(counts), names, edges, real_array("missing", np.ravel(missing), "value"))

    def for_agents(self, agents: np.ndarray) -> Self:
        return replace(
            self,
            counts=frozen(self.counts[agents]),
            names=self.names and tuple(self.names[i] for i in agents),
            edges=self.edges and tuple(self.edges[i] for i in agents),
        )

    def parts(self) -> dict[str, Any]:
        """As the arguments of a `Problem`."""
        names = self.names
        if names is None and self.edges is None and np.ptp(self.counts):
            names = tuple(tuple(range(count)) for count in self.counts)
        return {"signal_names": names, "bin_edges": self.edges, "missing": self.missing}

    def contents(self) -> list[Any]:
        names = self.parts()["signal_names"]
        return [*(names or ()), *(self.edges or ()), self.missing]

    def observed(self, agent: int, column: Any) -> np.ndarray:
        """One agent's readings, or its signals by name, as the numbers of its signals."""
        if self.edges is not None:
            readings = readings_of(column)
            if np.isinf(readings).any():
                raise UnknownSignal(np.isinf(readings).argmax().item(), agent, "it is infinite")
            return binned(readings, self.edges[agent], self.missing)
        names = range(self.counts[agent]) if self.names is None else self.names[agent]
        # No two NaNs are equal, and neither NaN nor None is a signal called "none".
        cells = ["" if is_nothing(cell) else cell for cell in column.tolist()]
        values = list(dict.fromkeys(cells))
        signal = dict(zip(values, locate(values, names).tolist(), strict=True))
        for value in values:
            if signal[value] == NOTHING_SEEN and key(value) not in _UNSEEN:
                reason = f"{plain(value)!r} is out of range: the signals are {listed(names)}"
                raise UnknownSignal(cells.index(value), agent, reason)
        return np.fromiter(map(signal.__getitem__, cells), np.int64, len(cells))


def stacked(tables: Any) -> tuple[Any, list[int] | None]:
    """A list of the agents' tables, padded with zeros to one number of signals; and each's own."""
    if not isinstance(tables, list | tuple) or is_masked(tables):
        return tables, None
    try:
        arrays = [np.asarray(table, dtype=np.float64) for table in tables]
        counts = [array.shape[-1] for array in arrays]
    except (TypeError, ValueError, IndexError):
        return tables, None  # the check of the whole array names the fault
    if len({array.shape[:-1] for array in arrays}) != 1 or len(set(counts)) == 1:
        return tables, None
    padded = np.zeros((len(arrays), *arrays[0].shape[:-1], max(counts)))
    for target, array in zip(padded, arrays, strict=True):
        target[..., : array.shape[-1]] = array
    return padded, counts
