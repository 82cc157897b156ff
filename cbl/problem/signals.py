"""What each agent's signals are: how many, their names, or the bins of a reading."""

from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, Self

import numpy as np

from cbl.names import Names, key, listed, locate, storable
from cbl.problem.base import UnknownSignal, checked_names, frozen
from cbl.problem.readings import NOTHING_SEEN, Missing, binned, readings_of
from cbl.validation import is_masked, real_array


@dataclass(frozen=True)
class Signals:
    """Where some agents have names and others have bins, each has None for what it lacks."""

    counts: np.ndarray
    names: tuple[Names | None, ...] | None
    edges: tuple[np.ndarray | None, ...] | None
    missing: Missing

    @classmethod
    def of(cls, likelihoods: np.ndarray, counts: Any, names: Any, edges: Any, missing: Any) -> Self:
        n, _, widest = likelihoods.shape
        if edges is not None:
            edges = tuple(None if own is None else _checked_edges(own) for own in edges)
            counts = [0 if own is None else len(own) + 1 for own in edges]
        if names is not None:
            shared = not any(isinstance(own, list | tuple | np.ndarray) for own in names)
            names = [names] * n if shared else names
            names = tuple(
                own if own is None else checked_names("signal_names", own, len(own))
                for own in names
            )
            others = chain(counts or (), repeat(0))
            counts = [
                other if own is None else len(own)
                for own, other in zip(names, others, strict=False)
            ]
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
        return cls(frozen(counts), names, edges, Missing.of(missing))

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
        missing = [*self.missing.numbers, *self.missing.words]
        return {"signal_names": names, "bin_edges": self.edges, "missing": missing}

    def contents(self) -> list[Any]:
        names = self.parts()["signal_names"]
        return [*(names or ()), *(self.edges or ()), self.missing.numbers, *self.missing.words]

    def observed(self, agent: int, column: Any) -> np.ndarray:
        """One agent's readings, or its signals by name, as the numbers of its signals."""
        if self.edges is not None and (edges := self.edges[agent]) is not None:
            readings = readings_of(column, self.missing)
            if np.isinf(readings).any():
                raise UnknownSignal(np.isinf(readings).argmax().item(), agent, "it is infinite")
            return binned(readings, edges, self.missing)
        names = (self.names and self.names[agent]) or range(self.counts[agent])
        cells = column.tolist()
        if column.dtype.kind == "f":
            cells = [cell if cell == cell else None for cell in cells]  # no two NaNs are equal
        values = list(dict.fromkeys(cells))
        spellings = ["" if value is None else value for value in values]  # not the signal "none"
        signal = dict(zip(values, locate(spellings, names).tolist(), strict=True))
        for value in values:
            unseen = key(value) in ("-1", "none") or self.missing.covers(value)
            if signal[value] == NOTHING_SEEN and not unseen:
                reason = f"{storable(value)!r} is out of range: the signals are {listed(names)}"
                raise UnknownSignal(cells.index(value), agent, reason)
        return np.fromiter(map(signal.__getitem__, cells), np.int64, len(cells))


def _checked_edges(given: Any) -> np.ndarray:
    edges = real_array("bin edges", given, "edge")
    if not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise ValueError("bin edges must be finite and must rise")
    return frozen(edges.copy())


def stacked(tables: Any) -> tuple[Any, list[int] | None]:
    """A list of the agents' tables, padded with zeros to one number of signals; and each's own."""
    if not isinstance(tables, list | tuple) or is_masked(tables):
        return tables, None
    try:
        arrays = [np.asarray(table, dtype=np.float64) for table in tables]
        counts = [array.shape[-1] for array in arrays]
    except TypeError, ValueError, IndexError:
        return tables, None  # the check of the whole array names the fault
    if len({array.shape[:-1] for array in arrays}) != 1 or len(set(counts)) == 1:
        return tables, None
    padded = np.zeros((len(arrays), *arrays[0].shape[:-1], max(counts)))
    for target, array in zip(padded, arrays, strict=True):
        target[..., : array.shape[-1]] = array
    return padded, counts
