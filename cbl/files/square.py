"""A square matrix in a table: bare, or with names above it, beside it, or both."""

from dataclasses import replace

import numpy as np

from cbl.files.graph import Graph
from cbl.files.table import HEAD, Table, is_counting, is_number, is_word, mapped, number
from cbl.names import key, listed, locate, unplaced

_MARKS = {"true": 1.0, "false": 0.0, "-": np.nan}


def is_labelled(table: Table) -> bool:
    """Whether most names above a block of numbers are beside it too."""
    table = _block(table)
    top = table.cells[0]
    if not 1 < len(table) < 2 * len(top) - 2:
        return False
    above = {key(name) for name in (top[1:] if top[-1] else top) if name}
    beside = set(map(key, table.cells[1:, 0]))
    corner = not is_number(top[0]) or (not top[-1] and above == beside)
    shared, fewer = len(above & beside), min(len(above), len(beside))
    alike = 2 * shared > max(2, fewer) or (shared > 0 and all(map(is_word, above)))
    return corner and (above == beside != set() or (alike and _mostly_numbers(table)))


def if_square(table: Table, header: bool | None) -> Graph | None:
    """The graph of a table without such names, unless it is more likely an edge list."""
    table = _block(table)
    if min(table.cells.shape) < 3 or not _mostly_numbers(table):
        return None
    above, beside = _sides(table, header)
    rows, width = len(table) - above, len(table.places) - beside
    entries = np.nan_to_num(mapped(number, table.cells[above : above + HEAD, beside:], float))
    corner, zeros = entries[:, : len(entries)], (entries == 0).sum()
    # Three columns may be u, v and a weight, so symmetry alone is not enough for those.
    gaps = width > 3 or zeros > (entries.diagonal() == 0).sum()
    evident = min(rows, width) > 2 and (
        (rows == width and gaps and (corner == corner.T).all())
        or (abs(rows - width) <= 1 and not entries.diagonal().any())
        or (rows <= HEAD and entries.max() <= 1)
    )
    if not evident and rows == width > 3:
        raise ValueError(
            f"its {rows} rows of {width} numbers may be a matrix or an edge list: "
            "pass format='matrix' or format='edges' (--format)"
        )
    if not evident and table.widths.min() < 5 + beside:
        return None
    try:
        return read_square(table, header)
    except ValueError as error:
        raise ValueError(
            f"this looks like a matrix, but {error}. If it lists edges, name their two columns, "
            "as in columns=(0, 1) (--columns 0,1)"
        ) from None


def read_square(table: Table, header: bool | None) -> Graph:
    table = _block(table)
    (above, beside), top = _sides(table, header), table.cells[0]
    if header is None and _may_number_the_nodes(table, above):
        raise ValueError(
            f"line {table.lines[0]} may number the nodes or be the matrix's first row: "
            "pass header=True or header=False (--header, --no-header)"
        )
    body = table
    if above:
        shift = beside and not top[-1]  # R leaves the corner out
        body = table.below(0, tuple(np.roll(top, int(shift)))).filled()
    entries, names = _entries(body, beside), list(body.header[beside:])
    body.columns(names)  # refuses a repeated one
    if beside:
        names, order = _matched(body, names)
        entries = entries[order]
    if len(entries) != entries.shape[1]:
        raise ValueError("it has {} rows of {} numbers, and must be square".format(*entries.shape))
    doubt = ""
    if above and not beside and (entries != entries.T).any():
        doubt = "Or are the rows, which have no names, in another order than the columns?"
    graph = Graph.of_matrix(entries, tuple(names) or None)
    return replace(graph, basis="a square matrix", doubt=doubt)


def _entries(body: Table, first: int) -> np.ndarray:
    """Empty cells are 0 if none is written, or if they fill the diagonal or a side of it."""
    entries = body.numbers(range(first, len(body.places)), blanks=True, words=_MARKS)
    if (empty := np.isnan(entries)).any() and (entries == 0).any():
        side = np.sign(np.subtract.outer(*map(np.arange, entries.shape)))
        if (stray := empty & np.isin(side, side[~empty])).any():
            row, j = np.argwhere(stray)[0]
            raise ValueError(f"{body.where(row, first + j)}: an entry is missing; 0 is no link")
    return np.nan_to_num(entries)


def _matched(body: Table, above: list[str]) -> tuple[list[str], np.ndarray]:
    """The nodes' names, and the row of each."""
    beside, rows = body.cells[:, 0].tolist(), np.arange(len(body))
    different, place = body.names([0], "node")
    if len(different) < len(beside):
        raise ValueError(f"two rows are called {different[np.bincount(place[:, 0]).argmax()]!r}")
    order = locate(above, beside)
    if not above or (is_counting(beside) and (order < 0).all()):  # those only number the rows
        return above or beside, rows
    spare = [beside[i] for i in np.setdiff1d(rows, order)]
    if (absent := unplaced(above, order)) or spare:
        sides = {"the columns": absent, "the rows": spare}
        faults = "; ".join(f"only {side} have {listed(own)}" for side, own in sides.items() if own)
        raise ValueError(f"a matrix's rows and columns must have the same names: {faults}")
    return [beside[i] for i in order], order


def _sides(table: Table, header: bool | None) -> tuple[int, int]:
    """Whether the first row holds names, and whether the first column does."""
    (rows, width), top = table.cells.shape, table.cells[0]
    names, left = list(filter(None, top[1:])), table.cells[1 : 1 + HEAD, 0].tolist()
    if header is None:
        shared = bool((locate(names, left) >= 0).any())
        header = len(set(names)) == len(names) >= width - 2 and (
            _mostly_words(names)
            or (rows >= width and not is_number(top[0]) and (shared or not top[0]))
            or (rows == width and not top[-1] and top[:-1].tolist()[:HEAD] == left)
            or (rows == width + 1 and width > 3 and is_counting(top))
        )
    return int(header), int(_mostly_words(left) or (header and (not top[0] or rows == width)))


def _may_number_the_nodes(table: Table, above: int) -> bool:
    """With a number in the corner, or nothing on the diagonal, the corner does not tell."""
    names, left = table.cells[0, 1:], table.cells[1:, 0]
    if not len(left) == len(set(names)) == len(names) > 1 or not all(map(is_number, names)):
        return False
    if above:
        return not any(map(is_number, table.cells.diagonal()))
    return len(names) > 2 and is_counting(names) and is_counting(left)


def _mostly_words(cells: list[str]) -> bool:
    return 2 * sum(map(is_word, cells)) > len(cells)


def _mostly_numbers(table: Table) -> bool:
    words = mapped(is_word, table.cells[1 : 1 + HEAD, 1 : 1 + HEAD], bool)
    return bool(words.size and words.mean() <= 0.25)


def _block(table: Table) -> Table:
    """Without titles, which may be wider than the matrix, and with the rows' names first."""

    def is_numeric(row: int) -> bool:
        cells = table.cells[row, 1 : 1 + HEAD]
        whole = table.lengths[row] >= table.lengths[-1] - 1
        return whole and sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))

    first = next(filter(is_numeric, range(min(HEAD, len(table)))), 0)
    width = int(np.searchsorted(table.places, table.lengths[first:].max()))
    for row in np.flatnonzero(table.widths[:first] > 1)[-1:].tolist():
        cornerless = table.widths[row] == width - 1 and len(table) - first != width
        if (table.widths[row] == width or cornerless) and not table.codes[row, width:].any():
            first = row
    width = int(np.flatnonzero(table.codes[first : first + width + 1].any(axis=0))[-1]) + 1
    table = table[first:].narrowed(width)
    last = table.cells[1 : 1 + width, -1].tolist()
    if _mostly_words(last) and set(last) == set(table.cells[0, :-1]):
        cells, codes = np.roll(table.cells, 1, axis=1), np.roll(table.codes, 1, axis=1)
        return replace(table, cells=cells, codes=codes)
    return table
