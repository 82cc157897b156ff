"""Network files: the choice of reader, and the formats that NetworkX and SciPy read."""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from cbl.checks import fits_in_memory
from cbl.files.edges import read_edges
from cbl.files.graph import Graph
from cbl.files.names import clean
from cbl.files.opening import check_size, read_text
from cbl.files.positions import read_positions
from cbl.files.table import MOST_MEGABYTES

MOST_MARKUP_MEGABYTES, MOST_NODES = 100, 10_000_000


def read_graph(file: Path, radius: float | None) -> Graph:
    suffix = file.suffix.lower()
    if suffix in {".json", ".gexf", ".dot", ".gv", ".net", ".npz", ".npy"}:
        raise ValueError(
            f"{suffix} networks are not read: use GraphML, GML, Matrix Market or an edge list, "
            "or load it yourself and call Network.from_graph or Network.from_matrix"
        )
    if suffix not in _READERS:
        return read_edges(file) if radius is None else read_positions(file, radius)
    if radius is not None:
        raise ValueError(f"a radius is for a table of positions, and a {suffix} file lists links")
    return _READERS[suffix](file)


def _matrix_market(file: Path) -> Graph:
    from scipy.io import mminfo, mmread

    check_size(file, MOST_MEGABYTES)
    try:
        rows, columns, entries, *_ = mminfo(file)
        if max(rows, columns) > MOST_NODES:
            raise ValueError(f"it has {max(rows, columns):,} nodes; the limit is {MOST_NODES:,}")
        fits_in_memory(f"a matrix of {entries:,} entries", 100 * entries)
        return Graph.of_matrix(mmread(file, spmatrix=False))
    except OverflowError as error:
        raise ValueError(f"this is not valid Matrix Market: {error}") from None


def _graphml(file: Path) -> Graph:
    import networkx as nx

    check_size(file, MOST_MARKUP_MEGABYTES)
    try:
        with warnings.catch_warnings(action="ignore"):  # about ports and types, which do not count
            return _labelled(nx.read_graphml(file))
    except (nx.NetworkXError, ParseError, LookupError, ValueError) as error:
        raise ValueError(f"this is not valid GraphML: {error}") from None


def _gml(file: Path) -> Graph:
    import networkx as nx

    # NetworkX refuses repeated edges unless the file declares them, and few files do.
    text = re.sub(r"\bmultigraph\s+[01]\b", "", read_text(file, MOST_MARKUP_MEGABYTES))
    text = re.sub(r"(?m)^(\s*graph\s*\[)", r"\1 multigraph 1 ", text, count=1)
    try:
        return _labelled(nx.parse_gml(text, label=None))
    except (nx.NetworkXError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise ValueError(f"this is not valid GML: {error}") from None


def _labelled(graph: Any) -> Graph:
    """A node goes by its label, or else its id. A repeated label gets the id too: "None (144)"."""
    facts = [{name.lower(): v for name, v in data.items()} for _, data in graph.nodes(data=True)]
    ids = tuple(map(clean, graph))
    labels = [clean(data.get("label", data.get("name", ""))) for data in facts]
    labels = [label or own for label, own in zip(labels, ids, strict=True)]
    uses = Counter(labels)
    names = tuple(
        label if uses[label] == 1 else f"{label} ({own})"
        for label, own in zip(labels, ids, strict=True)
    )
    place = {node: i for i, node in enumerate(graph)}
    edges = np.array([(place[u], place[v]) for u, v in graph.edges()], dtype=np.int64)
    other_ids = None if ids == names else ids
    return Graph(len(ids), edges.reshape(-1, 2), names, other_ids, directed=graph.is_directed())


_READERS = {
    ".graphml": _graphml,
    ".xml": _graphml,
    ".gml": _gml,
    ".mtx": _matrix_market,
    ".mm": _matrix_market,
}
