"""From the graph that a file describes to a mixing matrix."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cbl.files.graph import Graph
from cbl.names import Dropped, Names, listed
from cbl.network.weights import disconnected, metropolis


def weights(graph: Graph, names: Names, two_way: bool) -> sparse.csr_array:
    if graph.nodes < 2:
        raise ValueError(f"a network needs at least 2 agents, got {graph.nodes}")
    if graph.mixing is not None:
        return graph.mixing
    if not two_way and len(one_way := graph.one_way_edges()):
        u, v = one_way[0]
        raise ValueError(
            f"the graph is directed: {names[u]!r} links to {names[v]!r} but not back. If every "
            f"link works both ways, pass two_way=True (--two-way). {graph.doubt}".rstrip(". ")
        )
    return metropolis(graph.nodes, *graph.edges.T)


def kept_nodes(matrix: sparse.csr_array, names: Names, largest: bool, doubt: str) -> np.ndarray:
    """The nodes of the only component, or of the first among the largest if that will do."""
    count, component = connected_components(matrix != 0, directed=False)
    inside = component == np.bincount(component).argmax()
    if count > 1 and not largest:
        outside = listed([names[i] for i in np.flatnonzero(~inside)])
        raise ValueError(
            f"{disconnected(component)}. Pass largest=True (--largest) to keep the largest, "
            f"without {outside}. {doubt}".rstrip(". ")
        )
    return np.flatnonzero(inside)


def dropped(graph: Graph, names: Names, kept: np.ndarray) -> Dropped:
    places = tuple(np.delete(np.arange(graph.nodes), kept).tolist())
    nodes = Dropped(names[i] for i in places)
    nodes.places, nodes.among = places, graph.nodes
    nodes.ids = tuple((graph.ids or names)[i] for i in places)
    return nodes


def summary(name: str, graph: Graph, nodes: int, edges: int) -> str:
    size = f"{nodes:,} nodes, {edges:,} edges"
    if nodes < graph.nodes:
        size += f" (the largest component, without {graph.nodes - nodes:,} nodes)"
    use = "any weights in the file were not used"
    if graph.mixing is not None:
        use = "its entries are the mixing weights"
    return f"Read {name}: {size}, from {graph.basis}; {use}."
