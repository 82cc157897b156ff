import math
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from cbl import Network

SLOW_PAIR = np.array([[119, 119, 2], [119, 119, 2], [2, 2, 236]]) / 240


@pytest.mark.parametrize(
    ("network", "delta", "beta"),
    [
        (Network.complete(2), 1, 1),
        (Network.complete(4), 1, 1),
        (Network.path(3), 1 / 3, 1),
        (Network.from_matrix(SLOW_PAIR), 1 / 40, 1),
        (Network.path(9), 0.040204919476061077, 1.2931284138572723),
        (Network.torus(100), 0.07639320225002103, 1.6),
        (Network.path(100), 0.000328959756178962, 1.3330043735771544),
    ],
    ids=repr,
)
def test_reference_spectra(network, delta, beta):
    assert (network.delta, network.beta) == pytest.approx((delta, beta), rel=1e-10)


def test_large_networks_against_their_formulas():
    path, torus = Network.path(2000), Network.torus(10_000)
    assert path.delta == pytest.approx(4 / 3 * math.sin(math.pi / 4000) ** 2, rel=1e-9)
    assert path.beta == pytest.approx(4 / 3 * math.cos(math.pi / 4000) ** 2, rel=1e-9)
    assert (torus.delta, torus.beta) == pytest.approx((0.8 * math.sin(math.pi / 100) ** 2, 1.6))


def test_the_gap_takes_the_second_eigenvalue_in_magnitude():
    network = Network.from_matrix([[0.1, 0.9], [0.9, 0.1]])
    assert (network.delta, network.lambda2, network.beta) == pytest.approx((0.2, -0.8, 1.8))


@pytest.mark.parametrize(
    ("network", "graph"),
    [
        (Network.path(6), nx.path_graph(6)),
        (Network.ring(2), nx.path_graph(2)),
        (Network.ring(6), nx.cycle_graph(6)),
        (Network.complete(6), nx.complete_graph(6)),
        (Network.torus(50), nx.grid_2d_graph(5, 10, periodic=True)),
        (Network.torus(6), nx.grid_2d_graph(2, 3, periodic=True)),
    ],
    ids=lambda value: getattr(value, "label", ""),
)
def test_topologies(network, graph):
    np.testing.assert_allclose(network.matrix.toarray(), Network.from_graph(graph).matrix.toarray())
    assert network.links == 2 * graph.number_of_edges()


def test_metropolis_weights_come_from_the_simple_graph():
    graph = nx.MultiGraph([("c", "hub"), ("hub", "a"), ("hub", "a"), ("a", "a")])
    graph.add_edge("hub", "b", weight=9)
    network = Network.from_graph(graph)
    assert network.names == ("c", "hub", "a", "b")
    expected = [[3, 1, 0, 0], [1, 1, 1, 1], [0, 1, 3, 0], [0, 1, 0, 3]]
    np.testing.assert_allclose(4 * network.matrix.toarray(), expected)


def test_erdos_renyi_is_seeded_and_has_its_density():
    first, again, other = (Network.erdos_renyi(200, 0.1, seed) for seed in (1, 1, 2))
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert first.links / (200 * 199) == pytest.approx(0.1, abs=0.01)
    assert Network.parse("er:200:0.1:1").fingerprint == first.fingerprint


def test_fingerprint_sees_weights_and_names_but_not_storage():
    prints = [
        Network.from_matrix(matrix, names).fingerprint
        for matrix, names in [
            (SLOW_PAIR, None),
            (sparse.coo_array(SLOW_PAIR), None),
            (SLOW_PAIR, "abc"),
            (SLOW_PAIR, "acb"),
            (np.full((3, 3), 1 / 3), None),
        ]
    ]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 4


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Network.from_graph(nx.Graph(["ab", "cd", "de"])), "disconnected.*of 3, 2 agents"),
        (lambda: Network.from_graph(nx.empty_graph(1)), "at least 2"),
        (lambda: Network.from_graph(nx.Graph()), "at least 2"),
        (lambda: Network.parse("torus:101"), "101 is prime: take 102 agents, or ring:101"),
        (lambda: Network.ring(1), "at least 2"),
        (lambda: Network.path(2.5), "whole number"),
        (lambda: Network.erdos_renyi(50, 0.001), "disconnected.*p should exceed"),
        (lambda: Network.erdos_renyi(50, 1.5), "p must lie"),
        (lambda: Network.complete(10**7), "memory"),
        (lambda: Network.torus(10**13), "memory"),
        (lambda: Network.parse("torus"), "unknown network"),
        (lambda: Network.parse("er:9:often"), "unknown network"),
        (lambda: Network.from_matrix(SLOW_PAIR, "aab"), "3 different"),
    ],
)
def test_bad_networks(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([[0.5, 0.5], [0.4, 0.6]], "only row-stochastic: column .*another objective"),
        ([[0.5, 0.4], [0.4, 0.5]], "not doubly stochastic: row 0 sums to 0.9"),
        ([[0, 1], [1, 0]], "zero on its diagonal"),
        ([[1.5, -0.5], [-0.5, 1.5]], "negative"),
        ([[np.nan, 0.5], [0.5, 0.5]], "NaN"),
        ([[1, 0], [0, 1]], "disconnected"),
        ([[1]], "at least 2"),
        ([[0.5, 0.5]], "square"),
        ([[0.5, 0.5j], [0.5, 0.5]], "real numbers"),
    ],
)
def test_bad_matrices(store, matrix, cause):
    with pytest.raises(ValueError, match=cause):
        Network.from_matrix(store(matrix))


@pytest.mark.parametrize(
    "label", ["er:9:0.5", "er:9:0.5:1", "er:9:0.50001:10", "er-log:30", "er-sqrt:30", "torus:4"]
)
def test_a_label_makes_its_network_again(label):
    assert Network.parse(label).label == label


def test_a_masked_weight_is_refused():
    with pytest.raises(ValueError, match="masked"):
        Network.from_matrix(np.ma.masked_less(SLOW_PAIR, 0.1))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_the_limit_of_the_process_counts_as_memory():
    script = """
import resource, psutil, pytest
from cbl import Network
limit = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
pytest.raises(ValueError, Network.complete, 10_000).match("this process can have 1.0 GB")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
