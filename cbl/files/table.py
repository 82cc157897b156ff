"""Tables as people and spreadsheets save them: cells of text, each row with its line number."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from cbl.files.rows import check_cells, split, table_text
from cbl.names import factorised, is_whole, key, listed, locate, unplaced

HEAD = 50  # rows in which a header is looked for
BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "<na>"}  # how programs write an empty cell
TOTAL = re.compile(r"(?:(?:grand|row|sub)[ _-]?)?totals?:?|sum:?")
_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?) ?(%?)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")
_PLAIN_NUMBERS = "write thousands without a mark, and decimals with a point and another digit"


def number(text: str) -> float:
    """The number in a cell, with a decimal point or comma, or else NaN."""
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        found = _NUMBER.fullmatch(key(text).replace("−", "-"))
        return float(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else np.nan


def is_number(text: str) -> bool:
    return math.isfinite(number(text))


def is_word(text: str) -> bool:
    return key(text) not in BLANKS and not is_number(text)


def is_counting(cells: Any) -> bool:
    """Whether they run 0, 1, 2, … or 1, 2, 3, …, as the numbers of rows and columns do."""
    return any(all(key(cell) == str(i) for i, cell in enumerate(cells, first)) for first in (0, 1))


def mapped(function: Callable[[Any], Any], cells: np.ndarray, dtype: Any) -> np.ndarray:
    return np.fromiter(map(function, cells.flat), dtype, cells.size).reshape(cells.shape)


@dataclass(frozen=True)
class Table:
    """Blank lines and comments are gone. Rows of bare separators remain until `filled`."""

    cells: np.ndarray  # of str, [row, column]; a short row ends in ""
    codes: np.ndarray  # [row, column]; cells with one code are equal, and 0 is empty
    lines: np.ndarray
    lengths: np.ndarray  # of each row as it was written
    widths: np.ndarray  # the cells of each row that are not empty
    places: np.ndarray  # each column's number in the file, since empty ones are gone
    separator: str
    comments: dict[int, str]  # by line
    quoted: bool
    of_links: bool
    header: tuple[str, ...] = ()

    @classmethod
    def read(cls, file: Path, encoding: str | None = None, sheet: str | None = None) -> Self:
        return cls.parse(*table_text(file, encoding, sheet))

    @classmethod
    def parse(cls, text: str, separator: str | None = None, of_links: bool = False) -> Self:
        rows = split(text, separator, loose_comments=of_links)
        shape = len(rows.lengths), int(rows.lengths.max())
        check_cells(shape[0] * shape[1])
        codes = np.zeros(shape, np.int32)
        codes[np.arange(shape[1]) < rows.lengths[:, None]] = rows.codes
        places = np.flatnonzero(np.einsum("ij->j", codes > 0))
        codes = codes.take(places, axis=1)
        widths = np.einsum("ij->i", codes > 0, dtype=np.int32)
        form = rows.separator, rows.comments, rows.quoted, of_links
        return cls(rows.texts[codes], codes, rows.lines, rows.lengths, widths, places, *form)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Any) -> Self:
        parts = ("cells", "codes", "lines", "lengths", "widths")
        return replace(self, **{part: getattr(self, part)[rows] for part in parts})

    def narrowed(self, width: int) -> Self:
        cells, codes = self.cells[:, :width], self.codes[:, :width]
        return replace(self, cells=cells, codes=codes, places=self.places[:width])

    def filled(self) -> Self:
        """Without empty rows. A row of totals is refused, since it would pass for data."""
        table = self if self.widths.all() else self[self.widths > 0]
        if not len(table):
            raise ValueError("there are no rows below the header")
        word = next(filter(None, table.cells[-1]))
        if TOTAL.fullmatch(key(word)) and (self.cells == word).sum() == 1:
            raise ValueError(f"line {table.lines[-1]} is a row of totals: remove it")
        return table

    def cells_of(self, comment: str) -> list[str]:
        """A comment, split as the rows are."""
        text = comment.replace("\t", " ").strip() if self.separator == " " else comment
        row = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True), [])
        return list(map(str.strip, row))

    def commented_header(self) -> list[str]:
        """The comment just above the table, if it has a word for each column."""
        line = max((line for line in self.comments if line < self.lines[0]), default=0)
        cells = self.cells_of(self.comments.get(line, "").lstrip("#% "))
        fits = self.lengths[0] == len(cells) > self.places[-1]
        return [cells[j] for j in self.places] if fits else []

    def under_comment(self) -> Self:
        return replace(self, header=tuple(self.commented_header()))._checked(self.lines[0] - 1)

    def head(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that might be the header."""
        return enumerate(self.cells[:HEAD].tolist())

    def below(self, row: int, header: tuple[str, ...] | None = None) -> Self:
        """The rows under this one, which becomes the header unless that is given."""
        table = replace(self[row + 1 :], header=header or tuple(self.cells[row]))
        if header is None and table._has_row_names(self.lengths[row]):
            table = replace(table, header=("", *table.header[:-1]))
        return table._checked(self.lines[row])

    def _checked(self, header_line: int) -> Self:
        width = max(j for j, name in enumerate(self.header) if name) + 1
        for line, comment in self.comments.items():
            cells = self.cells_of(comment) if line > header_line else [""]
            tight = cells[0].lstrip("#%")[:1].strip()
            alike = len(cells) in self.lengths[:1] and cells[0].strip("#%")
            if (tight or alike) and sum(map(bool, cells)) > 1:
                raise ValueError(
                    f"line {line} starts with {cells[0]!r}, and may be a comment or a row: "
                    "delete the line, or put that cell in quotation marks"
                )
        if (long := self.codes[:, width:].any(axis=1)).any():
            raise ValueError(
                f"line {self.lines[long.argmax()]} has more cells than the header on line "
                f"{header_line}: is a separator or a decimal comma left without quotes, or a "
                "column without a name?"
            )
        if self.separator == " " and (short := self.widths < width).any():
            raise ValueError(
                f"line {self.lines[short.argmax()]} has fewer cells than the header, and spaces "
                "do not show which is empty: separate the cells with commas"
            )
        return self

    def _has_row_names(self, named: int) -> bool:
        """R's write.table leaves the first column out of the header.

        A stray separator in every row looks the same, and so do edges whose weights have no name.
        """
        if not len(self) or (self.lengths != named + 1).any() or self.places[-1] != named:
            return False
        names = self.cells[:, 0]
        if self.of_links:
            return self.quoted and is_counting(names)
        counted = self.separator != "," and is_counting(names)
        return counted or (self.quoted and len(set(names)) == len(names))

    def under(self, names: Sequence[Any]) -> Self:
        """The rows under the first one that has all these names."""
        best, absent = 0, list(names)
        for row, cells in self.head():
            places = locate(names, list(dict.fromkeys(cells)))
            if (places >= 0).all():
                return self.below(row)
            if (places < 0).sum() < len(absent):
                best, absent = row, unplaced(names, places)
        if (locate(names, self.commented_header()) >= 0).all():
            return self.under_comment()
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
        return np.array([place_of[once[place]] if place >= 0 else -1 for place in places], int)

    def column(self, wanted: Any) -> int:
        """The place of a column that a user names, or numbers from 0."""
        if isinstance(wanted, Integral):
            number = int(wanted) + (self.places[-1] + 1 if wanted < 0 else 0)
            if number not in self.places:
                raise ValueError(
                    f"column {wanted} is empty or absent: the columns are numbered from 0 to "
                    f"{self.places[-1]}"
                )
            return int(np.searchsorted(self.places, number))
        if (place := self.columns([wanted])[0]) < 0:
            known = f"among {listed(self.header)}" if self.header else "without a header"
            raise ValueError(f"there is no column {wanted!r} {known}")
        return int(place)

    def called(self, columns: Sequence[int]) -> tuple[Any, ...]:
        """These columns as a user would give them: by name if all have their own, or by number."""
        names = [self.header[j] for j in columns] if self.header else [""]
        if all(name and self.header.count(name) == 1 and not is_whole(name) for name in names):
            return tuple(names)
        return tuple(self.places[list(columns)].tolist())

    def where(self, row: int, column: int) -> str:
        name = self.header[column] if self.header else ""
        cell = f"column {name!r}" if name else f"cell {self.places[column] + 1}"
        return f"line {self.lines[row]}, {cell}"

    def numbers(
        self,
        columns: Sequence[int] | np.ndarray,
        blanks: bool = False,
        words: Mapping[str, float] | None = None,
    ) -> np.ndarray:
        """These columns as [row, column]. Empty cells, if allowed, are NaN. `words` have values."""
        cells = self.cells[:, columns]
        with suppress(ValueError):
            values = cells.astype(np.float64)
            plain = self.separator != ";" and "_" not in "".join(cells.ravel().tolist())
            if plain and np.isfinite(values).all():
                return values
        meaning = dict.fromkeys(BLANKS if blanks else (), np.nan) | dict(words or {})
        texts = set(cells.flat)
        values = mapped(cache(lambda t: meaning.get(key(t), number(t))), cells, np.float64)

        def refuse(bad: Callable[[str], Any], reason: str) -> None:
            if (found := mapped(bad, cells, bool)).any():
                row, j = divmod(int(found.argmax()), found.shape[1])
                raise ValueError(f"{self.where(row, columns[j])}: {cells[row, j]!r} {reason}")

        if odd := {text for text in set(cells[~np.isfinite(values)]) if key(text) not in meaning}:
            refuse(odd.__contains__, "is not a number")
        # 1,234 and 1.234 are clear only if other cells show what that mark means.
        commas, points = ([text for text in texts if mark in text] for mark in ",.")
        unclear = {text for text in commas + points if _GROUPED.fullmatch(text)}
        european = self.separator == ";" and len(points) < len(texts) and unclear >= set(points)
        if not (commas or european):
            unclear -= set(points)
        if not (points or unclear >= set(commas)):
            unclear -= set(commas)
        if unclear:
            refuse(unclear.__contains__, f"may be a decimal or thousands: {_PLAIN_NUMBERS}")
        return values

    def factorised(self, columns: Sequence[int]) -> tuple[list[str], np.ndarray]:
        """The different cells of these columns as they appear, and each cell's place among them."""
        codes = self.codes[:, columns].ravel()
        first = np.full(codes.max() + 1, codes.size)
        np.minimum.at(first, codes, np.arange(codes.size))
        first = np.sort(first[first < codes.size])
        row, j = np.divmod(first, len(columns))
        texts, places = factorised(self.cells[row, np.array(columns)[j]].tolist())
        place = np.empty(codes.max() + 1, np.int64)
        place[codes[first]] = places
        return texts, place[codes].reshape(len(self), -1)

    def names(self, columns: Sequence[int], what: str) -> tuple[list[str], np.ndarray]:
        """The different names in these columns, and each cell's place among them."""
        texts, codes = self.factorised(columns)

        def refuse(code: int, reason: str) -> None:
            row, j = np.argwhere(codes == code)[0]
            raise ValueError(f"{self.where(row, columns[j])}: the {what} {reason}")

        if (
            all(map(str.isdecimal, texts))
            and all(map(str.isascii, texts))
            and max(map(len, texts)) < 19
        ):
            return _in_rising_order(texts, codes)
        keys = list(map(key, texts))
        if "" in keys:
            refuse(keys.index(""), "is missing")
        whole = list(map(is_whole, keys))
        names = [k if w else text for text, k, w in zip(texts, keys, whole, strict=True)]
        keys = [spelling.rstrip(".") for spelling in keys]
        if len(set(keys)) < len(keys):
            seen: dict[str, str] = {}
            for code, name in enumerate(names):
                if (other := seen.setdefault(keys[code], name)) != name:
                    refuse(
                        code,
                        f"{name!r} differs from {other!r} only in letter case, spacing or a final "
                        "point: spell them alike, or tell them further apart",
                    )
            names, merged = factorised(names)
            codes = merged[codes]
        return _in_rising_order(names, codes) if all(whole) else (names, codes)


def _in_rising_order(names: list[str], codes: np.ndarray) -> tuple[list[str], np.ndarray]:
    order = np.fromiter(map(int, names), np.int64).argsort(kind="stable")
    return np.array(names, object)[order].tolist(), order.argsort()[codes]
