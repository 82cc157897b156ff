"""Tables of links: an edge list, or a square matrix."""

import re
from pathlib import Path

import numpy as np

from cbl.files.graph import Graph
from cbl.files.names import is_integer, key
from cbl.files.opening import read_text
from cbl.files.positions import coordinate_columns
from cbl.files.table import BLANKS, HEAD, MOST_MEGABYTES, Table, is_number, mapped

_CELL_ERROR = re.compile(r"#(?:N/A|NAME\?|[A-Z/0]+!)")
_COMMENT = re.compile(rf"^[ \t]*(?!{_CELL_ERROR.pattern})([#%].*)", re.MULTILINE)
_AFTER_EDGE = re.compile(r"[ \t,;](?:\{.*\}|(?<=\s)# .*)$", re.MULTILINE)  # NetworkX writes a dict
_ENDS = (
    re.compile(r"(.*[ _])?(source|src|from|start|origin|sender)([ _]?(node|id|name))*"),
    re.compile(r"(.*[ _])?(target|dst|dest|destination|to|end|receiver)([ _]?(node|id|name))*"),
)
_NUMBERED_ENDS = re.compile(r"(node|agent|vertex|sensor|id)[ _]?(?:1\n\1[ _]?2|a\n\1[ _]?b)")
_ROW_NUMBER = re.compile(r"(edge|link|row)?[ _]?(id|index|no\.?|number)?")
_NEEDS_RADIUS = "this looks like a table of positions: give a radius, within which nodes are linked"


def read_edges(file: Path) -> Graph:
    text = read_text(file, MOST_MEGABYTES)
    if text.lstrip().startswith(("%%MatrixMarket", "<", "graph [")):
        raise ValueError("this is not an edge list: end its name in .mtx, .graphml or .gml")
    table = Table.parse(_AFTER_EDGE.sub("", _COMMENT.sub("", text))).filled()
    if (matrix := _matrix(table)) is not None:
        return matrix
    table, ends = _edge_rows(table)
    names, edges = table.names(ends, "node")
    _check_nodes(table, ends, names)
    known = set(names)
    for comment in _COMMENT.findall(text):
        if (first := re.split(r"[,;\t ]", comment)[0]) in known:
            raise ValueError(f"a line that starts with the node {first!r} is a comment: quote it")
    doubt = ""
    if not table.header and np.isin(edges, edges[0]).sum() == 2:
        doubt = f"If line {table.lines[0]} is a title or a header, start it with #"
    return Graph(len(names), edges, tuple(names), doubt=doubt)


def _check_nodes(table: Table, ends: list[int], names: list[str]) -> None:
    """Other tables, and damaged cells, can be read as edges too; but not as the ones meant."""
    words = [name for name in names if not is_integer(name)]
    gaps = [name for name in words if key(name) in BLANKS or _CELL_ERROR.fullmatch(name)]
    if gaps and (gaps == words or gaps[0].startswith("#")):
        row, j = np.argwhere(table.cells[:, ends] == gaps[0])[0]
        raise ValueError(f"{table.where(row, ends[j])}: {gaps[0]!r} stands where a node is missing")
    if table.header:
        return
    if fraction := next(filter(is_number, words), None):
        raise ValueError(
            f"a node is called {fraction!r}, so {_NEEDS_RADIUS}; "
            "or, if these are links, put the header source,target above them"
        )
    if set(names) == {"0", "1"} and min(table.cells.shape) > 2:
        raise ValueError(f"this looks like a matrix, but its shape is {table.cells.shape}")


def _matrix(table: Table) -> Graph | None:
    """A square of numbers, bare or with the same names above and beside it."""
    rows, width = table.cells.shape
    if width < 3 or not width <= rows <= width + HEAD:
        return None
    square = table[rows - width :]
    above, beside = square.cells[0, 1:], square.cells[1:, 0]
    if not is_number(square.cells[0, 0]) and list(map(key, above)) == list(map(key, beside)):
        body = square.below(0)
        body.names([0], "node")
        return Graph.of_matrix(np.nan_to_num(body.numbers(range(1, width), True)), tuple(beside))
    numeric = np.array([all(map(is_number, cells)) for cells in table.cells])
    header = table.cells[-width - 1].tolist() if rows > width else [""]
    counting = header in ([str(i + first) for i in range(width)] for first in (0, 1))
    if numeric.sum() != width + (counting and width > 3) or not numeric[-width:].all():
        return None
    entries = square.numbers(range(width))
    # An edge list can have as many edges as columns, by chance.
    plausible = entries.max() <= 1 or not entries.diagonal().any()
    if _named_ends(header, square) or not (
        plausible or (width > 3 and (entries == entries.T).all())
    ):
        return None
    return Graph.of_matrix(entries, tuple(header) if all(header) else None)


def _edge_rows(table: Table) -> tuple[Table, list[int]]:
    """The rows under any title and header, and the columns of the two ends."""
    for row, cells in table.head():
        ends = _named_ends(cells, table[row + 1 :])
        if ends and not any((table.cells[row + 1 :, ends] == cells[j]).any() for j in ends):
            return table.below(row).filled(), ends
    first = _first_edge(table)
    for row in np.flatnonzero(table.widths[:first] == 1)[::-1].tolist():
        if is_number(lone := max(table.cells[row])) or (table.cells == lone).sum() > 1:
            first = row  # no title, but an edge that has lost an end
    table = table[first:]
    widths = table.widths
    if widths.min() < 2:
        row = int(widths.argmin())
        raise ValueError(
            f"line {table.lines[row]} has only {max(table.cells[row])!r}, and an edge needs two "
            "nodes, separated as on the other lines"
        )
    extras = set(table.cells[:, 2:].flat) - {""}
    if np.ptp(widths) and (
        extras & set(table.cells[:, :2].flat) or not all(map(is_number, extras))
    ):
        row = int((widths != widths[0]).argmax())
        raise ValueError(
            f"line {table.lines[0]} has {widths[0]} cells but line {table.lines[row]} has "
            f"{widths[row]}: list one edge a line, quote names with spaces, start a title with #"
        )
    return table, [0, 1]


def _named_ends(cells: list[str], rest: Table) -> list[int] | None:
    words = list(map(key, cells))
    found = [[j for j, word in enumerate(words) if end.fullmatch(word)] for end in _ENDS]
    if all(found):
        return [found[0][0], found[1][0]]
    for j in range(len(words) - 1):
        numbered = _NUMBERED_ENDS.fullmatch("\n".join(words[j : j + 2]))
        # node1,node2 is a header, unless other nodes are named in that way.
        others = map(key, rest.cells[:HEAD, j])
        if numbered and not any(name.startswith(numbered[1]) for name in others):
            return [j, j + 1]
    if words[:2] in (["u", "v"], ["i", "j"]) and not any(
        len(name) == 1 and name.isalpha() for name in rest.cells[:HEAD, 0]
    ):
        return [0, 1]
    if coordinate_columns(cells) and sum(map(is_number, rest.cells[-1:].flat)) >= 2:
        raise ValueError(_NEEDS_RADIUS)
    return None


def _first_edge(table: Table) -> int:
    """Lone cells at the top are titles, and so are words above nodes that are all numbers."""
    numbers = mapped(is_number, table.cells[:HEAD, :2], bool)
    first = int(numbers.all(axis=1).argmax())
    if first and all(map(is_number, set(table.cells[first:, :2].flat))):
        above = table.cells[first - 1]
        if len(above) > 2 and all(above[1:3]) and _ROW_NUMBER.fullmatch(key(above[0])):
            raise ValueError("the first column numbers the rows: call the ends source and target")
        edge_like = numbers[:first].any(axis=1) & (table.widths[:first] == table.widths[first])
        if not edge_like.any():
            return first
    return int((table.widths > 1).argmax())
