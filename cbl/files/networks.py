"""Network files: the reader for each format, and the format for each ending."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cbl.files import lists, markup, matrices, square
from cbl.files.edges import has_named_ends, read_edges
from cbl.files.graph import Graph
from cbl.files.opening import ending
from cbl.files.positions import read_positions
from cbl.files.rows import table_text
from cbl.files.table import Table, is_word

# format: what it is called, its reader, and its endings
FORMATS: dict[str, tuple[str, Callable[[Path, str | None], Graph], tuple[str, ...]]] = {
    "graphml": ("GraphML", markup.read_xml, (".graphml", ".xml")),
    "gexf": ("GEXF", markup.read_xml, (".gexf",)),
    "gml": ("GML", markup.read_gml, (".gml",)),
    "pajek": ("Pajek's lists", lists.read_pajek, (".net", ".pajek")),
    "adjlist": ("an adjacency list", lists.read_adjacency, (".adjlist", ".adj")),
    "sif": ("a SIF list", lists.read_sif, (".sif",)),
    "mtx": ("Matrix Market", matrices.read_matrix_market, (".mtx", ".mm")),
    "mat": ("MATLAB's matrix", matrices.read_matlab, (".mat",)),
}
LINKS, POSITIONS = ("edges", "matrix"), ("plane", "degrees")  # the formats of a table
_NOT_READ = {".json", ".dot", ".gv", ".npz", ".npy", ".graph", ".metis", ".dl", ".g6", ".tgf"}
_OPENINGS = {
    "graphml": r"<(\?xml|graphml|gexf)",
    "gml": r"(creator .*\s+)?graph\s*\[",
    "pajek": r"\*(vertices|network)\b",
    "mtx": r"%+matrixmarket",
}
_ATTRIBUTES = re.compile(r"[ \t,;]\{.*\}[ \t]*$", re.MULTILINE)  # NetworkX writes a dict


def read_graph(
    file: Path, format: str | None = None, encoding: str | None = None, **options: Any
) -> Graph:
    if format not in (None, *LINKS, *POSITIONS, *FORMATS):
        raise ValueError(
            f"format must be one of {', '.join([*LINKS, *POSITIONS, *FORMATS])}, got {format!r}"
        )
    if format is None and ending(file) in _NOT_READ:
        raise ValueError(
            f"{ending(file)} networks are not read: save it as GraphML or an edge list, or load it "
            "yourself and call Network.from_graph or Network.from_matrix. If it is an edge list, "
            "pass format='edges' (--format)"
        )
    format = format or next((f for f, (*_, ends) in FORMATS.items() if ending(file) in ends), None)
    if format not in FORMATS:
        return _from_table(file, format, encoding, **options)
    title, reader, _ = FORMATS[format]
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(f"{given[0]} is for a table, and this file is read as {title}")
    return replace(reader(file, encoding), basis=title)


def _from_table(
    file: Path,
    format: str | None,
    encoding: str | None,
    radius: float | None = None,
    columns: Sequence[Any] | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> Graph:
    if format is not None and (format in POSITIONS) != (radius is not None):
        raise ValueError(
            f"a radius goes with the formats {' and '.join(POSITIONS)}, and only those"
        )
    if header not in (None, True, False):
        raise ValueError(f"header must be True or False, got {header!r}")
    if columns is not None:
        sizes = () if format == "matrix" else (2,) if radius is None else (2, 3)
        if not isinstance(columns, list | tuple) or len(columns) not in sizes:
            raise ValueError(
                f"columns must list an edge's two ends, or the coordinates; got {columns!r}"
            )
    text, separator = table_text(file, encoding, sheet)
    if radius is not None:
        return read_positions(_rows(text, separator, False), radius, format, columns, header)
    for other, opening in _OPENINGS.items() if format is None else ():
        if re.match(rf"\s*{opening}", text, re.IGNORECASE):
            raise ValueError(
                f"this looks like {FORMATS[other][0]}: pass format={other!r} (--format)"
            )
    text = _ATTRIBUTES.sub("", text) if "{" in text else text
    table = _rows(text, separator, True)
    if format == "matrix":
        return square.read_square(table, header)
    if format is None and columns is None:
        if square.is_labelled(table):
            return square.read_square(table, header)
        if not has_named_ends(table) and (graph := square.if_square(table, header)):
            return graph
    return read_edges(table, columns, header)


def _rows(text: str, separator: str | None, of_links: bool) -> Table:
    table = Table.parse(text, separator, of_links).filled()
    if len(table) == 1 and table.widths[0] > 2 and all(map(is_word, table.cells[0])):
        raise ValueError("there are no rows below the header")
    return table
