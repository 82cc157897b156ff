import networkx as nx
import numpy as np
from digraphs import in_turn

from cbl import Network


def test_arrows_point_along_one_way_links():
    (axes,) = Network.from_graph(nx.DiGraph(["ab", "bc", "ca", "ac"])).plot().axes
    lines, arrows, dots = axes.collections
    a, b, c = dots.get_offsets()
    assert len(lines.get_segments()) == 3
    assert np.allclose(
        sorted(zip(arrows.U, arrows.V, strict=True)),
        sorted(tuple(step / np.hypot(*step)) for step in (b - a, c - b)),
    )


def test_a_schedule_shows_its_union_and_its_graphs():
    figure = in_turn(nx.path_graph(6), 2).lossy(0.3).plot()
    assert figure.get_suptitle() == "schedule of 2, hold 1, loss 0.3"
    assert [len(axes.collections[0].get_segments()) for axes in figure.axes] == [5, 3, 2]


def test_a_dense_network_says_that_edges_are_left_out():
    assert Network.complete(300).plot().axes[0].get_title().startswith("20,000 of its 44,850")
