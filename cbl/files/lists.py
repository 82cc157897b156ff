"""Networks whose rows differ in length: adjacency lists, SIF and Pajek."""

import re
from pathlib import Path

import numpy as np

from cbl.files.graph import Graph, check_nodes
from cbl.files.opening import read_text
from cbl.files.rows import MOST_MEGABYTES, split, table_text
from cbl.files.table import number
from cbl.names import distinct, factorised, locate

_PAJEK_TOKEN = re.compile(r'"[^"]*"|\S+')


def read_adjacency(file: Path, encoding: str | None) -> Graph:
    """Each row is a node, and then its neighbours."""
    rows = _rows(file, encoding)
    heads: dict[str, int] = {}
    for line, row in rows.items():
        row[0] = row[0].removesuffix(":")
        if heads.setdefault(row[0], line) != line:
            raise ValueError(
                f"lines {heads[row[0]]} and {line} both start with {row[0]!r}, and an adjacency "
                "list has one line for each node. For an edge list, pass format='edges' (--format)"
            )
    return _of_neighbours(list(rows.values()))


def read_sif(file: Path, encoding: str | None) -> Graph:
    """Each row is a node, a relation, and then the node's neighbours."""
    rows = _rows(file, encoding)
    if short := [line for line, row in rows.items() if len(row) == 2]:
        raise ValueError(f"line {short[0]} has two cells: a node, a relation and a node are needed")
    return _of_neighbours([[row[0], *row[2:]] for row in rows.values()])


def _rows(file: Path, encoding: str | None) -> dict[int, list[str]]:
    """The cells that are not empty, by line."""
    text, separator = table_text(file, encoding, None)
    # A row may have one cell, so it takes only one separator to tell.
    bare = re.sub(r'(?m)"[^"]*"|[#%].*', "", text)
    separator = separator or next((each for each in "\t;," if each in bare), " ")
    texts, codes, lengths, lines, *_ = split(text, separator, loose_comments=True)
    rows = (list(filter(None, row)) for row in np.split(texts[codes], lengths.cumsum()[:-1]))
    return {line: row for line, row in zip(lines.tolist(), rows, strict=True) if row}


def _of_neighbours(rows: list[list[str]]) -> Graph:
    # A loop declares each node.
    found, ends = factorised([end for row in rows for other in row for end in (row[0], other)])
    names = distinct(found)
    return Graph(len(names), locate(found, names)[ends].reshape(-1, 2), tuple(names))


def read_pajek(file: Path, encoding: str | None) -> Graph:
    """NetworkX's reader takes only the first list of edges, and merges nodes of one label."""
    labels: dict[str, str] = {}
    edges: list[tuple[str, str, bool]] = []
    section, n, matrix_row = "", None, 0
    for line, text in enumerate(read_text(file, MOST_MEGABYTES, encoding).split("\n"), 1):
        if not (row := _PAJEK_TOKEN.findall(text)) or row[0].startswith(("%", "#")):
            continue
        first, *rest = row
        if first.startswith("*"):
            section, matrix_row = first.lower(), 0
            if section == "*vertices" and n is not None:
                raise ValueError(f"line {line} starts a second graph: save one in each file")
            if section == "*vertices" and rest and rest[0].isdecimal():
                check_nodes(n := int(rest[0]))
        elif n is not None and section == "*vertices" and first not in labels:
            if not (first.isdecimal() and 1 <= int(first) <= n):
                raise ValueError(
                    f"line {line} has the vertex {first!r}, but they run from 1 to {n}"
                )
            labels[str(int(first))] = rest[0].strip('"') if rest else ""
        elif section in ("*edges", "*arcs") and rest:
            edges.append((first, rest[0], section == "*arcs"))
        elif section in ("*edgeslist", "*arcslist"):
            edges += [(first, other, section == "*arcslist") for other in rest]
        elif section == "*matrix" and len(row) == n and np.isfinite(list(map(number, row))).all():
            matrix_row += 1
            edges += [(str(matrix_row), str(j), True) for j, x in enumerate(row, 1) if number(x)]
        else:
            raise ValueError(
                f"this is not valid Pajek: line {line} does not belong under "
                f"{section or 'no heading'}. For an edge list, pass format='edges' (--format)"
            )
    return Graph.declared([(str(i), labels.get(str(i), "")) for i in range(1, (n or 0) + 1)], edges)
