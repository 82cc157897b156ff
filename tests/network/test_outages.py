from itertools import islice

import networkx as nx
import numpy as np
import pytest
from digraphs import in_turn, ring

from cbl import Network
from cbl.kernel.links import LiveLinks

TORUS = Network.torus(16)


def history(network, rounds, seed=0):
    """[round, link]"""
    links = LiveLinks.of(network.outages, network.ends, seed)
    return np.array([links.in_round(t) for t in range(rounds)])


@pytest.mark.parametrize(
    ("loss", "burst", "length"), [(0.3, 1, 1 / 0.7), (0.8, 2, 5), (0.3, 20, 20), (0.9, 20, 20)]
)
def test_the_share_and_the_length_of_outages(loss, burst, length):
    down = ~history(TORUS.lossy(loss, burst), 5000)
    assert down.mean() == pytest.approx(loss, rel=0.05)
    assert down.sum() / (down[1:] & ~down[:-1]).sum() == pytest.approx(length, rel=0.05)
    assert abs(np.corrcoef(down.T) - np.eye(64)).max() < 0.25


def test_the_first_round_is_like_any_other():
    assert history(Network.complete(60).lossy(0.3, 100), 1).mean() == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("symmetric", [False, True])
def test_both_directions_fail_together_if_asked(symmetric):
    rounds = islice(TORUS.lossy(0.5, 3, symmetric).live_links(), 20)
    assert all((live != live.T).nnz == 0 for live in rounds) == symmetric


def test_a_link_s_failures_depend_on_the_seed_and_on_no_other_link():
    ring, complete = (Network.parse(label).lossy(0.4, 5) for label in ("ring:6", "complete:6"))
    for few, many in islice(zip(ring.live_links(3), complete.live_links(3), strict=True), 50):
        assert (few != many * (ring.matrix > 0)).nnz == 0
    assert (history(ring, 50, seed=3) != history(ring, 50, seed=4)).any()


def test_a_schedule_has_the_weights_of_its_union_and_takes_turns():
    network = Network.schedule([nx.Graph([(2, 1)]), nx.Graph([(0, 1)]), nx.empty_graph(3)], hold=2)
    assert network.names is None and not network.reliable
    assert (network.matrix != Network.path(3).matrix).nnz == 0
    assert history(network, 7).tolist() == [
        *[[0, 0, 1, 1]] * 2,
        *[[1, 1, 0, 0]] * 2,
        *[[0, 0, 0, 0]] * 2,
        [0, 0, 1, 1],
    ]
    both = history(network.lossy(0.5), 600)
    assert (both == history(network, 600) & history(Network.path(3).lossy(0.5), 600)).all()


def test_a_schedule_of_files_labels_and_digraphs(tmp_path):
    (tmp_path / "a.csv").write_text("from,to\nNorth,East\n")
    (tmp_path / "b.csv").write_text("from,to\nsouth,north\neast,south\n")
    network = Network.schedule([tmp_path / "a.csv", tmp_path / "b.csv"], directed=True)
    assert network.directed and network.names == ("North", "East", "south")
    assert next(network.live_links()).nonzero() == ([1], [0])
    assert Network.schedule(["path:4", Network.ring(4)]).links == 8
    assert Network.schedule([nx.Graph(["aA"]), nx.Graph(["ab"])]).names == ("a", "A", "b")


def test_links_that_never_fail_are_reliable():
    assert TORUS.lossy(0) is TORUS and Network.schedule([TORUS, TORUS]).reliable


def test_every_difference_shows_in_the_fingerprint_and_the_origin():
    assert TORUS.fingerprint  # a copy must not inherit it
    graph = nx.cycle_graph(6)
    networks = [TORUS, TORUS.lossy(0.3), TORUS.lossy(0.2), TORUS.lossy(0.3, 5)]
    networks += [TORUS.lossy(0.3, symmetric=True), in_turn(graph, 2), in_turn(graph, 3)]
    networks += [in_turn(graph, 2, hold=2), in_turn(graph, 2).lossy(0.3), in_turn(ring(6), 2)]
    networks += [Network.from_graph(each) for each in (graph, ring(6), ring(6).reverse())]
    assert len({each.fingerprint for each in networks}) == len(networks)
    assert networks[3].origin.items() >= {"text": "torus:16", "loss": 0.3, "burst": 5}.items()


@pytest.mark.parametrize(
    "network", [TORUS.lossy(0.6), TORUS.lossy(0.3, 10), in_turn(ring(8), 4, hold=5)], ids=repr
)
def test_staleness_has_the_mean_age_of_the_last_delivery(network):
    live, rounds = history(network, 8000), np.arange(8000)[:, None]
    age = rounds - np.maximum.accumulate(np.where(live, rounds, 0))
    assert network.outages.staleness(0) == pytest.approx(age.mean(), rel=0.05)
    assert network.outages.staleness(7) == pytest.approx(age.mean() + 7 / live.mean(), rel=0.05)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: TORUS.lossy(30), r"share in \[0, 1\)"),
        (lambda: TORUS.lossy(1), "loss must"),
        (lambda: TORUS.lossy(np.nan), "loss must"),
        (lambda: TORUS.lossy(0.3, burst=0), "burst must"),
        (lambda: TORUS.lossy(0.3, symmetric="no"), "symmetric must"),
        (lambda: TORUS.lossy(0.3).lossy(0.1), "lossy already"),
        (lambda: Network.schedule([]), "list of graphs"),
        (lambda: Network.schedule(nx.path_graph(3)), "list of graphs"),
        (lambda: Network.schedule([TORUS.lossy(0.1)]), "reliable networks"),
        (lambda: Network.schedule([TORUS], hold=0), "hold must"),
        (lambda: Network.schedule([nx.Graph(["ab"]), nx.Graph(["cd"])]), "disconnected"),
        (lambda: Network.schedule([nx.DiGraph(["ab"]), nx.Graph(["bc"])]), "not strongly"),
    ],
)
def test_refusals(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
