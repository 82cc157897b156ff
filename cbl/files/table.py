"""Tables as people and spreadsheets save them: cells of text, each row with its line number."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from cbl.files.names import clean, distinct, is_integer, key, listed, locate, unplaced
from cbl.files.opening import read_text

MOST_MEGABYTES, MOST_CELLS = 250, 50_000_000
HEAD = 50  # rows in which a header is looked for
BLANKS = {"", "na", "n/a", "#n/a", "nan", "null"}  # how programs write an empty cell
_COMMENT = re.compile(r"^[ \t]*(?:[#%]+(?:[ \t].*)?|```\w*)$", re.MULTILINE)
_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?) ?(%?)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def number(text: str) -> float:
    """The number in a cell, with a decimal point or comma, or else NaN."""
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        found = _NUMBER.fullmatch(key(text).replace("−", "-"))
        return float(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else np.nan


def is_number(text: str) -> bool:
    return math.isfinite(number(text))


def mapped(function: Callable[[Any], Any], cells: np.ndarray, dtype: Any) -> np.ndarray:
    return np.fromiter(map(function, cells.flat), dtype, cells.size).reshape(cells.shape)


@dataclass(frozen=True)
class Table:
    """Blank lines and comments are gone. Rows of bare separators remain until `filled`."""

    cells: np.ndarray  # of str, [row, column]; a short row ends in ""
    lines: np.ndarray
    spaced: bool  # separated by spaces, so that no cell can be left empty
    header: tuple[str, ...] = ()

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls.parse(read_text(file, MOST_MEGABYTES))

    @classmethod
    def parse(cls, text: str, separator: str | None = None) -> Self:
        if "\0" in text:
            raise ValueError("it holds NUL characters: save the file as UTF-8 text")
        text = _COMMENT.sub("", text)
        separator = separator or _separator(text)
        stream = io.StringIO(text.replace("\t", " ") if separator == " " else text)
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
        flat: list[str] = []
        widths, lines, cleaned = [], [], cache(clean)
        try:
            for row in reader:
                if (len(row) > 1 and separator != " ") or "".join(row).strip():
                    flat.extend(map(cleaned, row))
                    widths.append(len(row))
                    lines.append(reader.line_num)
                    if len(flat) > MOST_CELLS:
                        break
        except csv.Error as error:
            line = lines[-1] + 1 if lines else 1
            raise ValueError(
                f"a quotation mark is amiss on or after line {line} ({error})"
            ) from None
        if not any(flat):
            raise ValueError("the file is empty")
        if len(widths) * max(widths) > MOST_CELLS:
            raise ValueError(f"the table has more cells than the limit, {MOST_CELLS:,}")
        cells = np.full((len(widths), max(widths)), "", dtype=object)
        cells[np.arange(max(widths)) < np.array(widths)[:, None]] = np.array(flat, dtype=object)
        return cls(cells[:, (cells != "").any(axis=0)], np.array(lines), separator == " ")

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    @cached_property
    def widths(self) -> np.ndarray:
        """The number of cells in each row that are not empty."""
        return (self.cells != "").sum(axis=1)

    def filled(self) -> Self:
        """Without empty rows. A row of totals is refused, since it would pass for data."""
        table = self if self.widths.all() else self[self.widths > 0]
        if not len(table):
            raise ValueError("there are no rows below the header")
        word = next(filter(None, table.cells[-1]))
        if key(word).rstrip(":") in {"total", "totals", "sum"} and (self.cells == word).sum() == 1:
            raise ValueError(f"line {table.lines[-1]} is a row of totals: remove it")
        return table

    def head(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that might be the header."""
        return enumerate(self.cells[:HEAD].tolist())

    def below(self, row: int) -> Self:
        """The rows under this one, which becomes the header."""
        table = replace(self[row + 1 :], header=tuple(self.cells[row]))
        width = max(j for j, name in enumerate(table.header) if name) + 1
        if (long := (table.cells[:, width:] != "").any(axis=1)).any():
            raise ValueError(
                f"line {table.lines[long.argmax()]} has more cells than the header on line "
                f"{self.lines[row]}: is a separator or a decimal comma left without quotes?"
            )
        if self.spaced and (short := table.widths < width).any():
            raise ValueError(
                f"line {table.lines[short.argmax()]} has fewer cells than the header, and spaces "
                "do not show which is empty: separate the cells with commas"
            )
        return table

    def under(self, names: Sequence[Any]) -> Self:
        """The rows under the first one that has all these names."""
        best, absent = 0, list(names)
        for row, cells in self.head():
            places = locate(names, list(dict.fromkeys(cells)))
            if (places >= 0).all():
                return self.below(row)
            if (places < 0).sum() < len(absent):
                best, absent = row, unplaced(names, places)
        raise ValueError(
            f"no header has a column for {listed(absent)}; "
            f"line {self.lines[best]} has {listed(list(filter(None, self.cells[best])))}"
        )

    def columns(self, names: Sequence[Any]) -> np.ndarray:
        """The place of each name in the header, or -1."""
        once = list(dict.fromkeys(self.header))
        places = locate(names, once)
        for place in places[places >= 0] if len(once) < len(self.header) else ():
            if self.header.count(once[place]) > 1:
                raise ValueError(f"the header has two columns called {once[place]!r}")
        place_of = {name: j for j, name in enumerate(self.header)}
        return np.array([place_of[once[place]] if place >= 0 else -1 for place in places])

    def where(self, row: int, column: int) -> str:
        name = repr(self.header[column]) if self.header else column + 1
        return f"line {self.lines[row]}, column {name}"

    def numbers(self, columns: Sequence[int] | np.ndarray, blanks: bool = False) -> np.ndarray:
        """These columns as [row, column]. Empty cells, if allowed, are NaN."""
        cells = self.cells[:, columns]
        texts = set(cells.flat)
        values = mapped(cache(number), cells, np.float64)

        def refuse(bad: Callable[[str], Any], reason: str) -> None:
            if (found := mapped(bad, cells, bool)).any():
                row, j = divmod(int(found.argmax()), found.shape[1])
                raise ValueError(f"{self.where(row, columns[j])}: {cells[row, j]!r} {reason}")

        odd = {
            text
            for text in set(cells[~np.isfinite(values)])
            if not (blanks and key(text) in BLANKS)
        }
        if odd:
            refuse(odd.__contains__, "is not a number")
        commas = [text for text in texts if "," in text]
        if commas and (all(map(_GROUPED.fullmatch, commas)) or any("." in t for t in texts)):
            refuse(_GROUPED.fullmatch, "may be a decimal or thousands: write decimal points only")
            refuse(
                lambda text: "." in text and _GROUPED.fullmatch(text.replace(".", ",")) is not None,
                "may be a decimal or thousands, as others have a comma: write decimal points only",
            )
        return values

    def names(self, columns: Sequence[int], what: str) -> tuple[list[str], np.ndarray]:
        """The different names in these columns, and each cell's place among them."""
        cells = self.cells[:, columns]
        spelling = {
            text: key(text) if is_integer(text) else text for text in dict.fromkeys(cells.flat)
        }
        if "" in spelling:
            row, j = np.argwhere(cells == "")[0]
            raise ValueError(f"{self.where(row, columns[j])}: the {what} is missing")
        seen: dict[str, str] = {}
        for text, name in spelling.items():
            if (other := seen.setdefault(key(name), name)) != name:
                row, j = np.argwhere(cells == text)[0]
                raise ValueError(
                    f"{self.where(row, columns[j])}: the {what} {name!r} differs from {other!r} "
                    "only in letter case or spacing: spell them alike, or tell them further apart"
                )
        names = distinct(spelling.values())
        place = {name: i for i, name in enumerate(names)}
        return names, mapped(
            {text: place[name] for text, name in spelling.items()}.__getitem__, cells, np.int64
        )


def _separator(text: str) -> str:
    """The one that splits most sampled rows. Titles come early, so those are left out."""
    sample = [found[0] for found in islice(re.finditer(r"\S.*|\t.*", text), 4 * HEAD)]
    sample = [re.sub(r'"[^"]*"', "q", line) for line in sample[len(sample) // 2 :]]
    splits = {each: sum(each in line for line in sample) for each in "\t;,|"}
    best = max(splits, key=splits.__getitem__)
    return best if 2 * splits[best] >= len(sample) else " "
