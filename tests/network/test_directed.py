import networkx as nx
import numpy as np
import pytest
from digraphs import chain, random, ring

from cbl import Network


def test_a_link_carries_messages_from_its_source_to_its_target():
    network = Network.from_graph(nx.DiGraph(["ab", "bc", "ca", "ac", "cc"]))
    assert (network.directed, network.links, network.degrees.tolist()) == (True, 4, [2, 1, 1])
    assert (network.matrix.toarray() > 0).tolist() == [[1, 0, 1], [1, 1, 0], [1, 1, 1]]
    assert repr(network) == "<Network graph: 3 agents, 4 directed links>"
    assert network.origin["directed"]


def test_a_digraph_of_two_way_links_is_undirected():
    graph = nx.lollipop_graph(4, 3)
    both = Network.from_graph(graph.to_directed())
    assert not both.directed and both.fingerprint == Network.from_graph(graph).fingerprint


@pytest.mark.parametrize("graph", [chain(12), random(12), chain(400), ring(400, (0, 200))], ids=str)
def test_the_weights_are_the_doubly_stochastic_scaling(graph):
    A = Network.from_graph(graph).matrix.toarray()
    assert abs(np.r_[A.sum(axis=0), A.sum(axis=1)] - 1).max() < 1e-12
    # Only one doubly stochastic matrix has the form log A_ij = u_i + v_j.
    rows, columns = np.eye(len(A))[np.array(A.nonzero())]
    scales, logs = np.hstack([rows, columns]), np.log(A[A > 0])
    assert abs(scales @ np.linalg.lstsq(scales, logs)[0] - logs).max() < 1e-9


@pytest.mark.parametrize("graph", [chain(12), random(12), ring(12)], ids=str)
def test_beta_is_the_least_number_that_makes_the_form_nonnegative(graph):
    network = Network.from_graph(graph)
    W = np.eye(12) - network.matrix.toarray()

    def least(beta):
        return np.linalg.eigvalsh(beta * (W + W.T) / 2 - W.T @ W)[0]

    assert least(network.beta) > -1e-12 > least(network.beta - 1e-6)
    assert np.linalg.norm(W, 2) - 1e-12 <= network.beta <= 2 * W.diagonal().max()


def test_beta_of_a_lazy_shift_and_of_a_large_ring():
    A = 0.1 * np.eye(3) + 0.9 * np.roll(np.eye(3), 1, axis=0)
    assert Network.from_matrix(A).beta == pytest.approx(1.8)
    assert np.linalg.norm(np.eye(3) - A, 2) == pytest.approx(1.56, abs=0.005)
    assert Network.from_graph(ring(2500)).beta == 1


def test_the_components_are_named():
    with pytest.raises(ValueError, match=r"strongly.*3, 2 agents, namely \['c', 'd', 'e'\], \['a'"):
        Network.from_graph(nx.DiGraph(["ab", "ba", "bc", "cd", "de", "ec"]))


def links_of(network):
    names = network.names or "123"
    return {names[j] + names[i] for i, j in network.ends.T}


@pytest.mark.parametrize(
    ("name", "text", "links"),
    [
        ("a.csv", "source,target\na,b\nb,c\nc,a\n", "ab bc ca"),
        ("a.csv", "to;from\na;b\nb;c\nc;a\n", "ba cb ac"),
        ("a.txt", "1 2\n2 3\n3 1\n", "12 23 31"),
        ("a.txt", "% sym\n1 2\n2 3\n", "12 21 23 32"),
        ("a.csv", "Source,Target,Type\na,b,Undirected\nb,c,Undirected\n", "ab ba bc cb"),
        ("a.csv", "Source,Target,Type\na,b,Undirected\nb,c,Directed\nc,a,Directed", "ab ba bc ca"),
        ("a.adjlist", "a b c\nb c\nc a\n", "ab ac bc ca"),
        ("a.csv", "0,1,0\n0,0,1\n1,0,0\n", "12 23 31"),
        ("a.csv", "0.5,0.5,0\n0,0.5,0.5\n0.5,0,0.5\n", "21 32 13"),
        ("a.net", "*Vertices 3\n*Arcs\n1 2\n2 3\n*Edges\n1 3\n", "12 23 13 31"),
    ],
)
def test_files(tmp_path, name, text, links):
    (tmp_path / name).write_text(text)
    assert links_of(Network.read(tmp_path / name, directed=True)) == set(links.split())


def test_the_largest_strong_component_is_balanced_by_itself(tmp_path):
    (file := tmp_path / "a.csv").write_text("from,to\nz,a\na,b\nb,c\nc,a\n")
    with pytest.raises(ValueError, match=r"not strongly connected.*largest=True.*without 'z'"):
        Network.read(file, directed=True)
    network = Network.parse(file, directed=True, largest=True)
    assert network.dropped == ("z",) and (network.matrix.data == 0.5).all()
    assert "3 nodes, 3 directed links" in network.summary


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("0.75,0.25,0\n0,0.5,0.5\n0.5,0,0.5\n", {"directed": True}, "another objective"),
        ("0.5,0.5,0\n0,0.5,0.5\n0.5,0,0.5\n", {}, "not symmetric: pass directed=True"),
        ("% asym\n1 2\n2 3\n3 1\n", {}, "two_way=True.*directed=True"),
        ("1 2\n2 3\n3 1\n", {"directed": True, "two_way": True}, "exclude each other"),
    ],
)
def test_refusals(tmp_path, text, options, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        Network.read(tmp_path / "a.csv", **options)


def test_a_label_cannot_be_directed():
    with pytest.raises(ValueError, match="directed is for a file"):
        Network.parse("ring:5", directed=True)
