"""The union of several graphs, whose nodes are matched by name."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from cbl.files.opening import reading
from cbl.names import Names, distinct, key
from cbl.network import files, labels
from cbl.network.weights import adjacency
lazy from cbl.files.networks import read_graph

Graph = tuple[Names, np.ndarray]  # its nodes, and its links as [link, (from, to)]


def listed(graphs: Any) -> list[Any]:
    single = isinstance(graphs, str) or hasattr(graphs, "edges") or not isinstance(graphs, Iterable)
    if single or not (parts := list(graphs)):
        raise ValueError(f"a schedule needs a list of graphs, got {graphs!r}")
    return parts


def of_networkx(graph: Any) -> Graph:
    position = {node: i for i, node in enumerate(graph)}
    pairs = [(position[u], position[v]) for u, v in graph.edges()]
    links = np.array(pairs, np.int64).reshape(-1, 2)
    return tuple(position), links if graph.is_directed() else np.r_[links, links[:, ::-1]]


def links_of(part: Any, cls: Any, **how: Any) -> Graph:
    if hasattr(part, "edges"):
        return of_networkx(part)
    if isinstance(part, str | Path):
        if labels.is_file(str(part)):
            return _of_file(part, **how)
        part = labels.built(str(part), cls)
    if not (isinstance(part, cls) and part.reliable):
        raise ValueError(
            f"a schedule takes NetworkX graphs, reliable networks, labels and files; got {part!r}"
        )
    return part.names or tuple(range(part.agents)), part.ends[::-1].T


def _of_file(
    path: str | Path,
    two_way: bool = False,
    directed: bool = False,
    largest: bool = False,
    **how: Any,
) -> Graph:
    if largest:
        raise ValueError("largest does not go with a schedule, whose graphs need not be connected")
    with reading(path) as file:
        graph = read_graph(file, **how)
        one_way = files.is_directed(graph, two_way, directed)
    links = graph.links(True) if one_way else np.r_[graph.edges, graph.edges[:, ::-1]]
    return files.node_names(graph), links


def aligned(graphs: Sequence[Graph]) -> tuple[Names, list[sparse.csr_array]]:
    """The nodes of the union, and each graph's adjacency among them.

    As elsewhere, 7 is "7" and "North" is "north", unless one graph has both.
    """
    exact = any(len(set(map(key, names))) < len(names) for names, _ in graphs)
    marks = [names if exact else tuple(map(key, names)) for names, _ in graphs]
    spelling: dict[object, object] = {}
    for own, (names, _) in zip(marks, graphs, strict=True):
        for mark, name in zip(own, names, strict=True):
            spelling.setdefault(mark, name)
    place = {mark: i for i, mark in enumerate(distinct(spelling))}
    matrices = [
        adjacency(len(place), np.array([place[mark] for mark in own], np.int64)[links])
        for own, (_, links) in zip(marks, graphs, strict=True)
    ]
    return tuple(spelling[mark] for mark in place), matrices
