"""Which two columns of a table hold an edge's ends: by their names, or else by their cells."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, product
from typing import NoReturn

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cbl.files.table import Table, is_counting, is_number
from cbl.names import is_integer, key

Pair = tuple[int, ...]
_TAIL, _HEAD = "source|src|from|origin|sender", "target|dst|dest|destination|to|receiver"
_NODE = "(node|vertex|agent|sensor|id|name|label)"
# The names, without spaces or underscores. One tier beats the next.
_EXACT = (
    ("source", "target"),
    ("from", "to"),
    (_TAIL, _HEAD),
    (f"({_TAIL}|start){_NODE}+|{_NODE}+({_TAIL})", f"({_HEAD}|end){_NODE}+|{_NODE}+({_HEAD})"),
    (f"{_NODE}+[1a]|v1", f"{_NODE}+[2b]|v2"),
    ("u", "v"),
    ("i", "j"),
)
_LOOSE = tuple(
    f"(.*[ _.])?({words})([ _.]?{_NODE})*" for words in (f"{_TAIL}|start", f"{_HEAD}|end")
)
_NO_NODE = re.compile(
    r"(edge|link|row)?[ _]?(id|index|no\.?|number)?|t|time|timestamp|date|year|step|round|type"
    r"|relation|layer|weight"
)
_RIVALS = 4  # the first columns, among which the ends are looked for


def by_name(header: Sequence[str]) -> list[Pair]:
    """The pairs of columns that the names suggest. More than one leaves it open."""

    def pairs(patterns: tuple[str, ...], names: list[str]) -> list[Pair]:
        found = ([j for j, name in enumerate(names) if re.fullmatch(p, name)] for p in patterns)
        return list(product(*found))

    names = list(map(key, header))
    joined = [re.sub("[ _.]", "", name) for name in names]
    if exact := next(filter(None, (pairs(tier, joined) for tier in _EXACT)), None):
        second = joined[exact[0][1]]
        third = second[:-1] + {"2": "3", "b": "c"}.get(second[-1], " ")
        return [] if third in joined else exact  # node1, node2 and node3 are nodes
    if not (loose := pairs(_LOOSE, names)):
        return []
    others = [j for j, name in enumerate(names) if name and j not in loose[0]]
    return [*loose, tuple(others[:2])] if len(others) > 1 else loose  # start and end may be times


def rivals(table: Table) -> list[Pair]:
    """Two other columns, if they look no less like ends than the first two do.

    The two ends share their values, and seldom make a loop or the same edge again. So a time or a
    relation shows up among the first columns, and a column of weights after them does not.
    """
    if (width := min(table.widths.min(), _RIVALS)) < 3:
        return []
    top = table.cells[0]
    if table.header and _NO_NODE.fullmatch(key(table.header[0])):
        return [(1, 2)]
    if not any(map(str.isalnum, top[1])):  # a -- b
        return [(0, 2)]
    columns = [j for j in range(width) if j < 2 or is_integer(top[j]) or not is_number(top[j])]
    if len(columns) == 2:
        return []
    texts, codes = table.factorised(columns)
    first, numeric = _Reading(len(texts), codes[:, 0], codes[:, 1]), is_number(top[2])
    star = numeric and not np.ptp(first.u)
    if star and not is_number(top[0]) and is_number(top[1]):  # DIMACS starts each edge with e
        return [(1, 2)]
    one_relation = not numeric and not np.ptp(first.v[len(table) > 2 :])  # below any header
    others = {
        (columns[a], columns[b]): _Reading(len(texts), codes[:, a], codes[:, b])
        for a, b in combinations(range(len(columns)), 2)
        if b > 1
    }
    for pair, other in sorted(others.items(), key=lambda item: -item[1].overlap):
        if other.loops > first.loops:
            continue
        if one_relation or (other.overlap > max(0.2, 4 * first.overlap) and not star):
            return [pair]
        # Weights take fewer values than nodes do, or else they link nothing.
        varied = pair[0] > 0 and 2 * other.heads.sum() >= other.tails.sum()
        if first.is_irregular:
            better = other.overlap >= first.overlap or (varied and other.loops < first.loops)
        else:
            more = other.overlap > first.overlap or (varied and len(table) > other.nodes)
            better = more and is_counting(table.cells[:, 0]) and not other.is_irregular
        if better and other.joins():
            return [pair]
    return []


class _Reading:
    """Two columns, taken as the ends of edges among n values."""

    def __init__(self, n: int, u: np.ndarray, v: np.ndarray) -> None:
        self.n, self.u, self.v, self.loops = n, u, v, (u == v).sum()
        self.tails, self.heads = (np.bincount(end, minlength=n) > 0 for end in (u, v))
        self.nodes = (self.tails | self.heads).sum()
        self.overlap = (self.tails & self.heads).sum() / self.nodes

    @cached_property
    def is_irregular(self) -> bool:
        """Whether it has a loop or repeats an edge."""
        return self.loops > 0 or not np.diff(np.sort(self.u * self.n + self.v)).all()

    def joins(self) -> bool:
        """Whether most of its nodes are connected."""
        links = sparse.coo_array((np.ones(len(self.u)), (self.u, self.v)), (self.n, self.n))
        largest = np.bincount(connected_components(links, directed=False)[1]).max()
        return bool(largest > 0.75 * self.nodes)


def refuse(table: Table, pairs: list[Pair]) -> NoReturn:
    choices = [table.called(pair) for pair in pairs[:4]]
    row = ", ".join(filter(None, table.cells[0, :8]))
    raise ValueError(
        f"it is unclear which cells of line {table.lines[0]} ({row}) are the ends of an edge: "
        f"pass {' or '.join(f'columns={choice!r}' for choice in choices)} "
        f"(--columns {choices[-1][0]},{choices[-1][1]})"
    )
