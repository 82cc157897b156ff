import networkx as nx
import numpy as np
import pytest

from cbl import Network
from theory import spectra


def test_a_long_path_has_its_closed_form():
    n = 2000
    slowest, fastest = spectra.extremes(Network.path(n).matrix)
    assert slowest == pytest.approx(4 / 3 * np.sin(np.pi / (2 * n)) ** 2, rel=1e-10, abs=0)
    assert fastest == pytest.approx(4 / 3 * np.cos(np.pi / (2 * n)) ** 2, rel=1e-10)


@pytest.mark.parametrize(
    ("network", "delta", "beta"),
    [
        (Network.torus, 0.8 * np.sin(np.pi / 100) ** 2, 1.6),
        (Network.ring, 4 / 3 * np.sin(np.pi / 10_000) ** 2, 4 / 3),
    ],
)
def test_ten_thousand_agents(network, delta, beta):
    found = network(10_000)
    assert (found.delta, found.beta) == pytest.approx((delta, beta), rel=1e-9, abs=0)


def test_a_large_expander_needs_no_factorisation(monkeypatch):
    monkeypatch.setattr("scipy.sparse.csr_array.tocsc", None)  # that would take minutes
    network = Network.from_graph(nx.random_regular_graph(6, 10_000, seed=0))
    assert network.delta == pytest.approx((6 - 2 * 5**0.5) / 7, rel=0.01)  # Friedman's theorem


@pytest.mark.parametrize(
    "graph",
    [
        nx.star_graph(700),
        nx.barbell_graph(20, 660),
        nx.balanced_tree(2, 9),
        nx.barabasi_albert_graph(700, 2, seed=0),
        nx.complete_bipartite_graph(10, 690),
    ],
    ids=["star", "barbell", "tree", "hubs", "bipartite"],
)
def test_the_sparse_method_agrees_with_the_dense_one(graph):
    matrix = Network.from_graph(graph).matrix
    dense = 1 - np.linalg.eigvalsh(matrix.toarray())[[-2, 0]]
    assert spectra.extremes(matrix) == pytest.approx(dense, rel=1e-7)


def test_the_gap_counts_a_negative_eigenvalue():
    network = Network.from_graph(nx.complete_bipartite_graph(3, 3))
    assert (network.delta, network.beta) == pytest.approx((0.5, 1.5))
