"""Raw readings as numbers, and the values that mean nothing seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cbl.files.table import BLANKS, is_number, number
from cbl.names import key
from cbl.validation import real_array

NOTHING_SEEN = -1


@dataclass(frozen=True)
class Missing:
    """A user's codes for nothing seen. NaN, None and an empty cell always are."""

    numbers: np.ndarray
    words: tuple[str, ...] = ()

    @classmethod
    def of(cls, codes: Any) -> Self:
        given = np.ravel(np.array(() if codes is None else codes, dtype=object)).tolist()
        given = [number(c) if isinstance(c, str) and is_number(c) else c for c in given]
        numbers = real_array("missing", [c for c in given if not isinstance(c, str)], "value")
        return cls(numbers, tuple(key(c) for c in given if isinstance(c, str)))

    @cached_property
    def values(self) -> dict[str, float]:
        """What the words among numeric readings stand for."""
        return {"true": 1.0, "false": 0.0} | dict.fromkeys([*BLANKS, *self.words], np.nan)

    def is_blank(self, cell: Any) -> bool:
        return cell is None or (spelling := key(cell)) in BLANKS or spelling in self.words

    def covers(self, cell: Any) -> bool:
        coded = self.numbers.size and number(str(cell)) in self.numbers
        return bool(coded) or self.is_blank(cell)

    def among(self, readings: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # −99.9 is another number in float32
            codes = np.r_[self.numbers, self.numbers.astype(np.float32)]
        return np.isnan(readings) | np.isin(readings, codes)


NO_CODES = Missing.of(None)


def readings_of(column: Any, missing: Missing = NO_CODES) -> np.ndarray:
    """An array or a pandas Series as real numbers."""
    try:
        if column.dtype.kind in "mMc":
            raise TypeError(f"it holds {column.dtype}")
        if column.dtype.kind in "OUT":
            cells = column.tolist()
            meaning = {cell: missing.values.get(key(cell), cell) for cell in set(cells)}
            return np.array([meaning.get(cell, cell) for cell in cells], object).astype(np.float64)
        if hasattr(column, "to_numpy"):
            return column.to_numpy(np.float64, na_value=np.nan)
        return column.astype(np.float64)
    except (TypeError, ValueError) as error:
        what = f"the column {column.name!r}" if hasattr(column, "name") else "a column"
        raise ValueError(f"{what} must hold real numbers: {error}") from None


def binned(readings: np.ndarray, edges: np.ndarray, missing: Missing) -> np.ndarray:
    """Signal s covers edges[s − 1] ≤ reading < edges[s]."""
    signals = np.searchsorted(edges, readings, side="right")
    return np.where(missing.among(readings), NOTHING_SEEN, signals)
