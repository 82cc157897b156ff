import tracemalloc
from dataclasses import dataclass
from itertools import islice, pairwise

import networkx as nx
import numpy as np
import pytest
from digraphs import chain, in_turn, random, ring
from real_agents import RandomHalf, setting, signals

import cbl
from benchmarks import links
from cbl.compress import parse
from cbl.registry import RULES
from cbl.rules.literal import algorithm_1, running_sums
from cbl.rules.names import named
from cbl.simulate import Simulation

PROBLEM, RELIABLE = setting(n=8)
DIGRAPH = cbl.Network.from_graph(random(8))
NETWORKS = [
    RELIABLE.lossy(0.3),
    DIGRAPH.lossy(0.6, burst=7),
    cbl.Network.complete(8).lossy(0.4, symmetric=True),
    in_turn(nx.path_graph(8), 3, hold=4).lossy(0.1),
]
TOP = cbl.RobustBeliefs(cbl.TopK(2))
BY_NAME = {name: named(name, clip=2.0 if name == "clipped" else None) for name in RULES}
Y0, G = PROBLEM.log_prior, np.log(np.random.default_rng(0).dirichlet(np.ones(19), (150, 8)))


def beliefs(states):
    return np.array([state.Y for state in states])


@pytest.mark.parametrize("network", NETWORKS, ids=repr)
@pytest.mark.parametrize(
    "operator",
    [*map(parse, ["top:2", "rand:5", "qsgd:2", "sign", "full"]), RandomHalf()],
    ids=lambda Q: Q.label,
)
def test_it_equals_the_literal_rule_and_keeps_the_invariant(network, operator):
    rule = cbl.RobustBeliefs(operator).resolved(PROBLEM, network)
    states = list(cbl.replay(Y0, G, network, rule, seed=3))
    for ours, literal in zip(states, running_sums(Y0, G, network, rule, seed=3), strict=True):
        for name in ("Y", "H", "G", "messages", "backlog"):
            assert abs(getattr(ours, name) - getattr(literal, name)).max() < 1e-10
    W = np.eye(8) - network.matrix.toarray()
    for old, new in pairwise(states):
        expected = old.Y + old.backlog - rule.gamma * W @ new.H + new.G
        assert abs(new.Y + new.backlog - expected).max() < 1e-10
    assert abs(states[-1].backlog).max() > 1e-3


@pytest.mark.parametrize("network", [RELIABLE, DIGRAPH, cbl.Network.complete(8)], ids=repr)
@pytest.mark.parametrize("refresh", [None, 3])
@pytest.mark.parametrize("operator", ["top:2", "qsgd:2"])
def test_on_reliable_links_it_is_centred_eq_5(network, refresh, operator):
    robust = cbl.RobustBeliefs(parse(operator), refresh=refresh)
    centred = cbl.CompressedBeliefs(parse(operator), centre=True)
    ours, eq_5 = (beliefs(cbl.replay(Y0, G, network, rule)) for rule in (robust, centred))
    assert abs(ours - eq_5).max() < 1e-10
    assert abs(ours - beliefs(algorithm_1(Y0, G, network, centred))).max() < 1e-10


def slopes(network, rule, rounds=100):
    """Of the log-odds, from the priors 0 and 1 under evidence of 0.1."""
    Y = beliefs(cbl.replay([[0, 0], [1, 0]], np.tile([0.1, 0], (rounds, 2, 1)), network, rule))
    return (Y[-1] - Y[rounds // 2 - 1]) @ [1, -1] / (rounds / 2)


def test_one_lost_message_turns_eq_5_round_and_a_refresh_repairs_it():
    network = cbl.Network.schedule([nx.DiGraph([(0, 1)]), *[nx.path_graph(2)] * 99])
    assert slopes(network, cbl.RobustBeliefs(cbl.Full(), 1, 0)) == pytest.approx([-0.15] * 2)
    assert slopes(network, cbl.RobustBeliefs(cbl.Full(), 1)) == pytest.approx([0.1] * 2)


def test_refreshes_do_not_resonate_with_a_link_that_is_up_every_second_round():
    network = cbl.Network.schedule([nx.path_graph(2), nx.empty_graph(2)])
    rule = cbl.RobustBeliefs(cbl.TopK(1), refresh=1)
    assert slopes(network, rule, 2000) == pytest.approx([0.1] * 2, rel=0.02)


def test_a_dead_link_stops_learning():
    network = cbl.Network.schedule([nx.DiGraph([(0, 1)]), nx.path_graph(2)], hold=1000)
    assert slopes(network, cbl.RobustBeliefs(cbl.Full(), 0.2), 1000) == pytest.approx([0, 0])


def test_the_defaults_and_the_bits():
    problem, torus = cbl.Problem.random(16, 20), cbl.Network.torus(16)
    paper = cbl.CompressedBeliefs(cbl.TopK(2)).resolved(problem, torus)
    assert TOP.resolved(problem, torus) == cbl.RobustBeliefs(cbl.TopK(2), paper.gamma, 0)
    lossy = TOP.resolved(problem, torus.lossy(0.3, burst=50))
    assert (lossy.refresh, lossy.gamma) == (1, pytest.approx(0.5 / (20 / 0.7 + 15)))
    for network in (torus.lossy(0.9), in_turn(ring(16), 4)):
        assert cbl.run(problem, network, TOP, rounds=10).bits == 10 * 266 * network.links
    wide = cbl.RobustBeliefs(cbl.TopK(14)).resolved(cbl.Problem.random(16, 100), torus.lossy(0.1))
    assert wide.refresh == 7  # ωm is just above 14 in floats


def test_each_message_of_a_digraph_is_counted_on_its_sender_s_links():
    network, operator = cbl.Network.from_graph(chain(8)), cbl.RMSQuantiser()
    rule, bits = cbl.CompressedBeliefs(operator), 0
    Y, H = PROBLEM.log_prior, 0
    for state in cbl.trace(PROBLEM, network, rule, rounds=20):
        sizes = [operator.apply(x, np.uint64(0))[1][0] for x in Y - H]
        Y, H, bits = state.Y, state.H, bits + np.dot(sizes, [1, 2, 2, 2, 2, 2, 2, 1])
    assert cbl.run(PROBLEM, network, rule, rounds=20).bits == bits


@pytest.mark.parametrize("graph", [nx.path_graph(30), random(30)], ids=str)
def test_blocks_and_threads_change_no_digit(graph, monkeypatch):
    def on_all_threads(self, take, steps, status):
        used.add(self.most)
        take(steps, self.most, lambda: 60)

    monkeypatch.setattr("cbl.kernel.threads.ThreadChoice.run", on_all_threads)
    monkeypatch.setattr("cbl.rules.row._ENTRIES_A_THREAD", 1)
    monkeypatch.setattr("cbl.simulate.simulation.usable_cores", lambda threads: threads)
    problem, network, used = cbl.Problem.random(30, 150), in_turn(graph, 2).lossy(0.3, 5), set()
    found = set()
    for threads, stops in ((1, [200]), (1, [1, 2, 7, 100, 101, 200]), (2, [200]), (3, [9, 200])):
        run = Simulation(problem, network, TOP, threads=threads)
        for t in stops:
            run.advance(t)
        found.add(run.log_weights().tobytes())
    assert len(found) == 1 and used == {1, 2, 3}


def test_the_operator_s_seed_does_not_move_the_losses():
    one, other = (cbl.trace(PROBLEM, NETWORKS[0], TOP, rounds=30, operator_seed=s) for s in (1, 2))
    assert (beliefs(one) == beliefs(other)).all()


def test_memory_is_two_rows_a_link():
    problem, peaks = cbl.Problem.random(40, 400, signals=2), []
    for network in (cbl.Network.ring(40), cbl.Network.ring(40), cbl.Network.complete(40)):
        tracemalloc.start()
        cbl.run(problem, network.lossy(0.3), TOP, rounds=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / (40 * 37 * 400 * 8) == pytest.approx(2, rel=0.1)


def test_a_recording_settles_on_the_pooled_evidence():
    result = cbl.run(PROBLEM, NETWORKS[1], TOP, observations=signals(30, 8), settle=True)
    assert result.decision is not None and result.silent_rounds > 0


def test_30_percent_loss_at_the_paper_s_size_takes_at_most_2_5_times_the_rounds():
    problem, network = cbl.Problem.random(100, 400), cbl.Network.torus(100)
    reliable, lossy = (
        cbl.run(problem, each, cbl.RobustBeliefs(cbl.TopK(20)), until=1e-8)
        for each in (network, network.lossy(0.3))
    )
    assert lossy.converged and lossy.rounds <= 2.5 * reliable.rounds


@pytest.mark.parametrize("case", np.random.default_rng(0).permutation(len(links.STRESS))[:8])
def test_a_seeded_part_of_the_stress_run(case):
    assert links.slope_error(case) < 0.05


@pytest.mark.parametrize("name", RULES)
def test_a_rule_that_needs_reliable_links_names_the_one_that_does_not(name):
    if name in ("robust", "shortlist", "alone", "central"):
        assert cbl.run(PROBLEM, NETWORKS[0], BY_NAME[name], rounds=200).rounds == 200
        return
    for network in (NETWORKS[0], in_turn(ring(8), 2)):
        with pytest.raises(ValueError, match="RobustBeliefs"):
            cbl.run(PROBLEM, network, BY_NAME[name], rounds=200)


@pytest.mark.parametrize("name", sorted(RULES.keys() - {"alone", "partial"}))
def test_on_a_digraph_a_rule_learns_or_refuses(name):
    if name in ("batched", "clipped", "shortlist", "tree"):
        with pytest.raises(ValueError, match="needs an undirected network"):
            cbl.run(PROBLEM, DIGRAPH, BY_NAME[name], rounds=200)
    else:
        assert cbl.run(PROBLEM, DIGRAPH, BY_NAME[name], until=1e-8).decision in PROBLEM.optimal


def test_the_paper_s_steps_are_for_undirected_networks():
    with pytest.raises(ValueError, match="undirected"):
        cbl.run(PROBLEM, DIGRAPH, cbl.CompressedBeliefs(cbl.TopK(2), "paper"), rounds=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("top:2",), "must be a cbl.Operator"),
        ((cbl.TopK(2), "paper"), "gamma"),
        ((cbl.TopK(2), None, -1), "refresh must"),
        ((cbl.TopK(2), None, 20), "from 0 to 19, got 20"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        cbl.run(PROBLEM, NETWORKS[0], cbl.RobustBeliefs(*arguments), rounds=1)


def test_divergence_names_the_default_step():
    with pytest.raises(cbl.DivergenceError, match=r"γ = 1 is too large.*default"):
        cbl.run(PROBLEM, NETWORKS[1], TOP.at_step(1), rounds=5000)


@dataclass(frozen=True)
class Spy(cbl.ArrayRule):
    seen: list
    period: int = 1

    def begin(self, network, log_prior, rng, live):
        def step(G):
            self.seen.append((rng.random(), next(live).toarray().tolist()))
            return log_prior, 0

        return step


@pytest.mark.parametrize("period", [1, 3])
def test_an_array_rule_can_have_a_generator_and_the_live_links(period):
    first, again, other = (Spy([], period) for _ in range(3))
    for rule, seed in ((first, 1), (again, 1), (other, 2)):
        cbl.run(PROBLEM, NETWORKS[1], rule, rounds=12, seed=seed)
    draws, live = zip(*first.seen, strict=True)
    assert first == again and not set(draws) & {draw for draw, _ in other.seen}
    rounds = islice(NETWORKS[1].live_links(seed=1), period - 1, 12, period)
    assert list(live) == [each.toarray().tolist() for each in rounds]
