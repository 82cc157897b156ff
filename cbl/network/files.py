"""From the graph that a file describes to a mixing matrix."""

import numpy as np
from scipy import sparse

from cbl.files.graph import Graph
from cbl.names import Dropped, Names, listed
from cbl.network import weights


def node_names(graph: Graph) -> Names:
    return graph.names or tuple(map(str, range(1, graph.nodes + 1)))


def is_directed(graph: Graph, two_way: bool, directed: bool) -> bool:
    """Whether some link works one way only, which the caller must have allowed."""
    if two_way and directed:
        raise ValueError("two_way and directed exclude each other")
    if two_way or not len(one_way := graph.one_way_links(directed)):
        return False
    if not directed:
        u, v = (node_names(graph)[end] for end in one_way[0])
        raise ValueError(
            f"the graph is directed: {u!r} links to {v!r} but not back. If every link works both "
            "ways, pass two_way=True (--two-way), and if not, directed=True (--directed). "
            f"{graph.doubt}".rstrip(". ")
        )
    return True


def mixing(
    graph: Graph, two_way: bool, directed: bool, largest: bool
) -> tuple[sparse.csr_array, np.ndarray]:
    """The weights among the nodes that are kept, and those nodes."""
    if graph.nodes < 2:
        raise ValueError(f"a network needs at least 2 agents, got {graph.nodes}")
    if graph.mixing is not None:
        return _component(graph.mixing, graph, largest)
    if not is_directed(graph, two_way, directed):
        return _component(weights.metropolis(graph.nodes, *graph.edges.T), graph, largest)
    links, kept = _component(weights.adjacency(graph.nodes, graph.links(True)), graph, largest)
    return weights.weighted(links, None), kept


def _component(
    matrix: sparse.csr_array, graph: Graph, largest: bool
) -> tuple[sparse.csr_array, np.ndarray]:
    """The only component, or the first among the largest if that will do; and its nodes."""
    links = matrix != 0
    component = weights.components(links)
    inside = component == np.bincount(component).argmax()
    if inside.all():
        return matrix, np.arange(graph.nodes)
    if not largest:
        names = node_names(graph)
        outside = listed([names[i] for i in np.flatnonzero(~inside)])
        raise ValueError(
            f"{weights.disconnected(links, component, names)}. Pass largest=True (--largest) to "
            f"keep the largest, without {outside}. {graph.doubt}".rstrip(". ")
        )
    return matrix[inside][:, inside], np.flatnonzero(inside)


def dropped(graph: Graph, names: Names, kept: np.ndarray) -> Dropped:
    places = tuple(np.delete(np.arange(graph.nodes), kept).tolist())
    nodes = Dropped(names[i] for i in places)
    nodes.places, nodes.among = places, graph.nodes
    nodes.ids = tuple((graph.ids or names)[i] for i in places)
    return nodes


def summary(name: str, graph: Graph, nodes: int, links: str) -> str:
    size = f"{nodes:,} nodes, {links}"
    if nodes < graph.nodes:
        size += f" (the largest component, without {graph.nodes - nodes:,} nodes)"
    use = "any weights in the file were not used"
    if graph.mixing is not None:
        use = "its entries are the mixing weights"
    return f"Read {name}: {size}, from {graph.basis}; {use}."
