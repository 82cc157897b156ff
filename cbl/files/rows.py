"""Text as rows of cells: the separator, quotation marks and comments."""

import csv
import io
import re
import unicodedata
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cbl.files import workbook
from cbl.files.opening import ending, read_text

MOST_MEGABYTES, MOST_CELLS = 250, 50_000_000
CELL_ERROR = re.compile(r"#(?:N/A|NAME\?|[A-Z/0]+!)")  # a spreadsheet's
_COMMENT = re.compile(r"^[ \t]*([#%]+(?:[ \t].*)?|```\w*)$", re.MULTILINE)
_LOOSE_COMMENT = re.compile(rf"^[ \t]*(?!{CELL_ERROR.pattern})([#%].*|```\w*$)", re.MULTILINE)
_TRAILING_COMMENT = re.compile(r'[ \t]# [^"\n]*$', re.MULTILINE)
_FIRST_BYTES = np.array([256**size - 1 for size in range(9)], np.uint64)
_BLOCK, _FEW = 2**18, 10_000  # characters that stay in the cache; different cells
_SAMPLE = 200  # lines that decide the separator


class Rows(NamedTuple):
    texts: np.ndarray  # of str, the first of which is ""; they may repeat
    codes: np.ndarray  # each cell's place among the texts, all rows end to end
    lengths: np.ndarray
    lines: np.ndarray
    separator: str
    comments: dict[int, str]  # by line
    quoted: bool  # whether the last row starts with a quotation mark


def table_text(file: Path, encoding: str | None, sheet: str | None) -> tuple[str, str | None]:
    """The text of a file or of a workbook's sheet, and its separator if that is known."""
    if ending(file) in workbook.ENDINGS:
        return workbook.sheet_text(file, sheet, MOST_MEGABYTES, MOST_CELLS), ","
    if sheet is not None:
        raise ValueError("a sheet is for an Excel workbook, and this is not one")
    return read_text(file, MOST_MEGABYTES, encoding), None


def split(text: str, separator: str | None = None, loose_comments: bool = False) -> Rows:
    """Without blank lines and comments, which start with `# ` or `% `.

    Files of networks have `loose_comments`: these need no space, and may follow spaced cells.
    """
    if "\0" in text:
        raise ValueError(
            "it holds NUL characters: save the file as UTF-8 text, or pass encoding='utf-16' "
            "(--encoding) if it is that"
        )
    text = unicodedata.normalize("NFC", text)
    text, comments = _uncommented(text, _LOOSE_COMMENT if loose_comments else _COMMENT)
    separator = separator or _separator(text)
    if loose_comments and separator.isspace() and "#" in text:
        text = _TRAILING_COMMENT.sub("", text)
    if separator == " ":
        text = text.replace("\t", " ").replace("\xa0", " ")
    check_cells(_count(text, separator))
    if not text:
        raise ValueError("the file is empty")
    quoting = '"' in text
    found, codes, lengths, lines = (_split_quoted if quoting else _split_plain)(text, separator)
    texts = np.fromiter(map(str.strip, found), object, len(found))
    if not (filled := texts.astype(bool)[codes]).any():
        raise ValueError("the file is empty")
    if not filled.all():
        # Spaces cannot leave a cell empty, and a line with one empty cell is blank.
        row = np.arange(len(lengths)).repeat(lengths)
        kept = filled | ((lengths > 1)[row] & (quoting or separator != " "))
        codes, lengths = (codes * filled)[kept], np.bincount(row[kept], minlength=len(lengths))
    quoted = quoting and text.rstrip().rpartition("\n")[2].startswith('"')
    return Rows(texts, codes, lengths[lengths > 0], lines[lengths > 0], separator, comments, quoted)


def _split_quoted(
    text: str, separator: str
) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    stream = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    cells = [""]
    lengths, lines = [], []
    try:
        for row in reader:
            cells += row
            lengths.append(len(row))
            lines.append(reader.line_num)
    except csv.Error as error:
        line = lines[-1] + 1 if lines else 1
        raise ValueError(f"a quotation mark is amiss on or after line {line} ({error})") from None
    return cells, np.arange(1, len(cells)), np.array(lengths), np.array(lines)


def _split_plain(text: str, separator: str) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """Making a string of every cell would take most of the time, so short ones are shared.

    A cell of up to eight bytes is one integer, and those are quick to tell apart.
    """
    blocks, start = [], 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        blocks.append(_packed(text[start:end].removesuffix("\n"), separator))
        start = end
    *arrays, long = zip(*blocks, strict=True)
    short, packed, lengths = map(np.concatenate, arrays)
    different = np.sort(np.unique_counts(packed).values)
    few = len(different) < _FEW  # then a search is quicker than a second sort
    places = different.searchsorted(packed) if few else np.unique(packed, return_inverse=True)[1]
    texts = ["", *map(bytes.decode, different.astype("<u8").view("S8").tolist())]
    codes = (~short).cumsum(dtype=np.int32) + (len(texts) - 1)
    codes[short] = places + 1
    return [*texts, *chain(*long)], codes, lengths, np.arange(len(lengths)) + 1


def _packed(lines: str, separator: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """Which cells are short, those as integers, the length of each row, and the long cells."""
    padded = np.frombuffer(lines.encode() + b"\n" + bytes(8), np.uint8)
    data = padded[:-8]
    ends = np.flatnonzero((data == ord(separator)) | (data == ord("\n")))
    sizes = np.diff(ends, prepend=-1) - 1
    short = sizes <= 8
    eights = sliding_window_view(padded, 8).view("<u8")[:, 0]
    packed = eights[(ends - sizes)[short]] & _FIRST_BYTES[sizes[short]]
    lengths = np.diff(np.flatnonzero(data[ends] == ord("\n")), prepend=-1)
    long = data[(~short).repeat(sizes + 1)].tobytes().decode()
    return short, packed, lengths, long.replace(separator, "\n").split("\n")[:-1]


def check_cells(count: int) -> None:
    if count > MOST_CELLS:
        raise ValueError(f"the table has more cells than the limit, {MOST_CELLS:,}")


def _count(text: str, separator: str) -> int:
    """At least the number of cells, and no more than the limit unless that is."""
    if len(text) <= MOST_CELLS:
        return len(text)
    count = text.count(separator) + text.count("\n")
    if separator == " " and count > MOST_CELLS:  # they may only align the columns
        return sum(1 for _ in islice(re.finditer(r"\S+", text), MOST_CELLS + 1))
    return count


def _uncommented(text: str, comment: re.Pattern[str]) -> tuple[str, dict[int, str]]:
    comments, line, seen = {}, 1, 0
    # Most files have none, or only at the top, and the search is slow.
    end = text.find("\n", max(map(text.rfind, "#%`")) + 1) % (len(text) + 1)
    for found in comment.finditer(text, 0, end):
        line, seen = line + text.count("\n", seen, found.start()), found.start()
        comments[line] = found[1]
    return (comment.sub("", text[:end]) + text[end:] if comments else text), comments


def _separator(text: str) -> str:
    """The one that splits most sampled rows. Titles come early, so those are left out."""
    sample = [found[0] for found in islice(re.finditer(r"\S.*|\t.*", text), _SAMPLE)]
    sample = [re.sub(r'"[^"]*"', "q", line) for line in sample[len(sample) // 2 :]]
    splits = {each: sum(each in line for line in sample) for each in "\t;,|"}
    best = max(splits, key=splits.__getitem__)
    return best if 2 * splits[best] >= len(sample) else " "
