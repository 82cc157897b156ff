"""An edge list: its titles and header, what it says about itself, and its nodes."""

import re
from collections.abc import Sequence
from itertools import filterfalse
from typing import Any, NoReturn

import numpy as np

from cbl.files import ends
from cbl.files.graph import Graph
from cbl.files.positions import named_axes
from cbl.files.rows import CELL_ERROR
from cbl.files.table import BLANKS, HEAD, Table, is_number, is_word
from cbl.names import is_integer, key, listed

_SAYS_DIRECTED = re.compile(r"[#%]+\s*(asym|directed)\b", re.IGNORECASE)  # KONECT, SNAP
_SAYS_UNDIRECTED = re.compile(r"[#%]+\s*(sym|bip|undirected)\b", re.IGNORECASE)
_SAYS_BIPARTITE = re.compile(r"%\s*bip\b")
_DIRECTIONS = {  # a column, its words for a one-way edge, and those for a two-way one
    "type": ({"directed"}, {"undirected", "mutual"}),
    "directed": ({"true", "yes", "1"}, {"false", "no", "0"}),
}
_NEEDS_RADIUS = "this looks like a table of positions: give a radius, within which nodes are linked"
_IF_HEADER = "pass header=True to skip it or header=False to keep it (--header, --no-header)"
_IF_ADJACENCY = "If each line is a node and its neighbours, pass format='adjlist' (--format)"
_IF_EDGES = "If each line is an edge, pass columns=(0, 1) (--columns 0,1)"


def has_named_ends(table: Table) -> bool:
    return any(ends.by_name(cells) or named_axes(cells) for _, cells in table.head())


def read_edges(table: Table, columns: Sequence[Any] | None, header: bool | None) -> Graph:
    said = [comment for line, comment in table.comments.items() if line < table.lines[0]]
    bipartite = any(map(_SAYS_BIPARTITE.match, said))
    if names := [column for column in columns or () if isinstance(column, str)]:
        table = table.under(names).filled()
    elif len(table.places) < 2:
        raise ValueError(
            f"line {table.lines[0]} has only {table.cells[0, 0]!r}, and an edge needs two nodes, "
            "separated by a comma, a semicolon, a tab or a space"
        )
    elif header is not False and (named := _under_named_ends(table, header)):
        table = named
    else:
        table = _below_titles(table, _chosen(table, columns), header)
        _check_even(table, columns)
    pairs = [tuple(map(table.column, columns))] if columns else ends.by_name(table.header)
    if guessed := not pairs and not bipartite:
        pairs = [(0, 1), *ends.rivals(table)]
    if len(pairs) > 1:
        ends.refuse(table, pairs)
    pair = list(pairs[0] if pairs else (0, 1))
    if pair[0] == pair[1]:
        raise ValueError(f"an edge's ends need two columns, got {columns!r}")

    nodes, edges = _two_sides(table, pair) if bipartite else table.names(pair, "node")
    words = list(filterfalse(str.isdecimal, nodes))
    _check_nodes(table, pair, nodes, words)
    if guessed:
        _check_no_other_table(table, nodes, words)
    doubt = ""
    if header is None and not table.header and not bipartite:
        doubt = _doubt_of_first_row(table, nodes, words, edges)
    return Graph(
        len(nodes),
        edges,
        tuple(nodes),
        directed=_directions(table, said),
        doubt=doubt,
        basis="the columns {!r} and {!r}".format(*table.called(pair)),
    )


def _chosen(table: Table, columns: Sequence[Any] | None) -> list[int]:
    """By default, the first two columns that are not empty."""
    return list(map(table.column, columns)) if columns else [0, 1]


def _under_named_ends(table: Table, header: bool | None) -> Table | None:
    """The rows under a header that names the ends, even in a comment."""
    if ends.by_name(table.commented_header()):
        return table.under_comment()
    for row, cells in table.head():
        if not (pairs := ends.by_name(cells)):
            if named_axes(cells) and is_number(table.cells[-1, named_axes(cells)[0][1][0]]):
                raise ValueError(f"{_NEEDS_RADIUS}. If it lists edges, name their columns=")
            continue
        first, second = (cells[j] for j in pairs[0])
        above, below = (rows[:, pairs[0]].ravel().tolist() for rows in np.split(table.cells, [row]))
        nodes = below[2:]
        again = not {first, second, *filter(None, above)}.isdisjoint(nodes)
        again |= not {first, second}.isdisjoint(above)
        # u,v and node1,node2 are edges where other nodes are named in that way.
        stem = first[:-1] if first[:-1] == second[:-1] else None
        alike = stem and any(re.fullmatch(rf"{re.escape(stem)}(\d+|.)", n) for n in nodes[:HEAD])
        if (header and not row) or not (again or alike):
            return table.below(row).filled()
        if row == 0 and stem is None:
            raise ValueError(
                f"line {table.lines[0]} may be a header or an edge, since {first!r} or {second!r} "
                f"is below it too: {_IF_HEADER}"
            )
    return None


def _below_titles(table: Table, pair: list[int], header: bool | None) -> Table:
    """A title is a lone word, or words above numbers, and has no node that the edges have."""

    def is_title(row: int) -> bool:
        cells, full = table.cells[row], table.widths[-1]
        if table.widths[row] == 1:
            return is_word(lone := max(cells)) and (table.cells == lone).sum() == 1
        if header is False or (table.widths[row] == full and any(map(is_number, cells[pair]))):
            return False
        if row == 0 and not cells[0] and table.widths[row] == full - 1:
            return True  # pandas and R leave the column of row numbers without a name
        over = zip(cells, table.cells[-1], strict=True)
        return any(is_word(word) and is_number(last) for word, last in over) and not any(
            (table.cells[row + 1 :, pair] == name).any() for name in filter(is_word, cells[pair])
        )

    first = next(filterfalse(is_title, range(min(HEAD, len(table)))), 0)
    if first and table.lengths[first - 1] == table.lengths[first] and table.widths[first - 1] > 1:
        return table.below(first - 1).filled()
    if header and table.lengths[first] == table.lengths[-1]:
        return table.below(first).filled()
    return table[first + bool(header) :].filled()


def _check_even(table: Table, columns: Sequence[Any] | None) -> None:
    """Rows may differ in length only by numbers after the two ends."""
    widths, lines, pair = table.widths, table.lines, _chosen(table, columns)
    if table.lengths[0] != table.lengths[-1] and _counts(table):
        raise ValueError(f"line {lines[0]} seems to count the nodes or the edges: {_IF_HEADER}")
    if table.lengths.min() < 2:
        row = int(table.lengths.argmin())
        raise ValueError(
            f"line {lines[row]} has only {max(table.cells[row])!r}, and an edge needs two nodes, "
            f"separated as on the other lines. {_IF_ADJACENCY}; "
            "and to skip a first line, header=True (--header)"
        )
    if not np.ptp(widths) or (table.separator != " " and (columns or table.header)):
        return
    extras = set(np.delete(table.cells, pair, axis=1).flat) - {""}
    if extras & set(table.cells[:, pair].flat) or not (columns or all(map(is_number, extras))):
        row = int((widths != widths[0]).argmax())
        raise ValueError(
            f"line {lines[0]} has {widths[0]} cells but line {lines[row]} has {widths[row]}: list "
            f"one edge a line, quote names with spaces, start a title with #. {_IF_ADJACENCY}"
        )


def _counts(table: Table) -> list[int]:
    """The rest of the first row, if it has only whole numbers and one counts the edges below."""
    cells = list(filter(None, table.cells[0]))
    counts = [int(key(cell)) for cell in cells] if all(map(is_integer, cells)) else []
    rows = len(table) - 1
    both_ways = rows / 2 in counts and _are_mutual(table.cells[1:, :2].tolist())
    if (edges := rows // 2 if both_ways else rows) not in counts:
        return []
    counts.remove(edges)
    return counts


def _are_mutual(rows: list[list[str]]) -> bool:
    """Whether every link, from a row's first cell to another, is listed back too."""
    links = {(row[0], other) for row in rows for other in row[1:] if other}
    return links == {(v, u) for u, v in links}


def _doubt_of_first_row(table: Table, nodes: list[str], words: list[str], edges: np.ndarray) -> str:
    """Refuse a first row that may be a title or counts. One that stands apart is only doubted."""
    uses = np.bincount(edges[1:].ravel(), minlength=len(nodes))
    unclear = len(words) == 1 and len(edges) > 3 and not uses[nodes.index(words[0])]
    if not words and len(edges) > 2 and (counts := _counts(table)):
        # Nodes without an edge are counted too, so n may exceed the last one that has an edge.
        used = np.flatnonzero(uses)
        n, last = counts[0], int(nodes[used[-1]])
        unclear = len(set(counts[:2])) == 1 and (n == len(used) or last <= n <= 2 * len(used))
    if unclear:
        raise ValueError(
            f"line {table.lines[0]}, with {listed(list(filter(None, table.cells[0])))}, may be an "
            f"edge, or else a title or the counts of nodes and edges: {_IF_HEADER}"
        )
    hint = f"If line {table.lines[0]} is a title or a header, pass header=True (--header)"
    return "" if uses[edges[0]].any() else hint


def _check_no_other_table(table: Table, nodes: list[str], words: list[str]) -> None:
    numbers = (word for word in words if not word[0].isalpha() and is_number(word))
    if fraction := next(filterfalse(is_integer, numbers), None):
        raise ValueError(
            f"a node is called {fraction!r}, so {_NEEDS_RADIUS}. {_IF_EDGES}; "
            "and if this is a matrix, format='matrix' (--format)"
        )
    # Where all nodes have one degree, an adjacency list has even columns too.
    if len(table) == len(nodes) and table.widths.min() > 2 and _are_mutual(table.cells.tolist()):
        raise ValueError(f"this can be read in two ways. {_IF_ADJACENCY}. {_IF_EDGES}")


def _check_nodes(table: Table, pair: list[int], nodes: list[str], words: list[str]) -> None:
    """A damaged cell or a comment must not become a node, nor a node a comment."""

    def refuse(name: str, reason: str) -> NoReturn:
        row, j = np.argwhere(table.cells[:, pair] == name)[0]
        raise ValueError(f"{table.where(row, pair[j])}: {name!r} {reason}")

    known = set(nodes) if words or table.comments else set()
    for name in words:
        if name.lower() in BLANKS and all(word.lower() in BLANKS for word in words):
            refuse(name, "stands where a node is missing")
        if "#" in name and CELL_ERROR.fullmatch(name):
            refuse(name, "stands where a node is missing")
        if name[0] == "(" and ")" not in name:
            refuse(name, "is a part of a name: put names that hold a separator in quotation marks")
        if " #" in name and ((node := name.split(" #")[0].strip()) in known or is_integer(node)):
            refuse(name, f"may be the node {node!r} and a comment: remove the comment or the space")
    for line, comment in table.comments.items():
        first, second, *rest = *table.cells_of(comment), ""
        bare = first.lstrip("#%")
        edge_like = bare[:1].strip() and second in known and len(rest) + 1 == table.lengths[0]
        if first in known or (words and edge_like and bare not in known):
            raise ValueError(
                f"line {line} starts with {first!r}, and may be a comment or an edge: "
                "delete the line, or put that name in quotation marks"
            )


def _two_sides(table: Table, pair: list[int]) -> tuple[list[str], np.ndarray]:
    """Each side of a bipartite graph numbers its nodes from 1."""
    (left, u), (right, v) = (table.names([column], "node") for column in pair)
    names = [f"left {name}" for name in left] + [f"right {name}" for name in right]
    return names, np.hstack([u, v + len(left)])


def _directions(table: Table, said: list[str]) -> bool | np.ndarray | None:
    """Gephi gives each edge's direction in the column Type, and others in one called directed."""
    if any(map(_SAYS_DIRECTED.match, said)):
        return True
    undirected = any(map(_SAYS_UNDIRECTED.match, said))
    for name, (yes, no) in _DIRECTIONS.items():
        if (column := table.columns([name])[0]) >= 0:
            kinds, kind = table.factorised([column])
            if any(found := [key(each) in yes for each in kinds]):
                return np.array(found)[kind[:, 0]]
            undirected |= any(key(each) in no for each in kinds)
    return False if undirected else None
