"""Hard settings for batched gossip, and designs that look right but fail."""

import networkx as nx
import numpy as np
import pytest
from literal_batched import batched_gossip, centred

import cbl
from cbl.simulate import Simulation

GRAPHS = {
    "pair": nx.path_graph(2),
    "star": nx.star_graph(20),
    "barbell": nx.barbell_graph(8, 5),
    "lollipop": nx.lollipop_graph(10, 10),
    "K3,3": nx.complete_bipartite_graph(3, 3),
    "K2,20": nx.complete_bipartite_graph(2, 20),
    "karate club": nx.karate_club_graph(),
    "Florentine families": nx.florentine_families_graph(),
}
NETWORKS = {name: cbl.Network.from_graph(graph) for name, graph in GRAPHS.items()}
NETWORKS["nearly periodic"] = cbl.Network.from_matrix([[0.001, 0.999], [0.999, 0.001]])
NETWORKS["nearly apart"] = cbl.Network.from_matrix([[0.9999, 0.0001], [0.0001, 0.9999]])


def coins(heads):
    return np.stack([heads, 1 - heads], axis=-1)


def one_informed(n, heads):
    """Only agent 0 can tell the hypotheses apart, and the first is its truth."""
    table = np.full((n, len(heads)), 0.5)
    table[0] = heads
    return cbl.Problem(coins(table), coins(table[:, 0]))


def hard_problem(kind, n, m):
    rng = np.random.default_rng([n, m])
    if kind == "one informed agent":
        return one_informed(n, np.linspace(0.9, 0.1, m + 2)[[0, *range(3, m + 2)]])
    drawn = cbl.Problem.random(n, m, signals=8, gap=0.1, seed=n + m)
    likelihoods, prior = drawn.likelihoods.copy(), None
    if kind == "tiny alpha":
        likelihoods[0, drawn.gaps.argmax(), 0] = 1e-300
        likelihoods /= likelihoods.sum(axis=2, keepdims=True)
    if kind == "uneven priors":
        prior = np.exp(-rng.uniform(0, 600, (n, m)))
        prior /= prior.sum(axis=1, keepdims=True)
    return cbl.Problem(likelihoods, drawn.truth, prior)


def assert_learns(problem, network, rule, max_rounds=10**6):
    result = cbl.run(problem, network, rule, until=1e-8, stay=2, max_rounds=max_rounds)
    assert result.converged
    assert np.isin(result.log_beliefs.argmax(axis=1), problem.optimal).all()
    messages = result.rounds / rule.period
    assert result.bits_per_link / messages < 32 + 3.5 * problem.hypotheses


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("kind", ["conflict", "one informed agent", "tiny alpha", "uneven priors"])
def test_it_learns_with_short_messages(name, kind):
    network = NETWORKS[name]
    for m in (2, 3, 17):
        for period in (1, 20, 200):
            problem = hard_problem(kind, network.agents, m)
            assert_learns(problem, network, cbl.BatchedGossip(period))


@pytest.mark.parametrize("graph", [nx.path_graph, nx.star_graph])
def test_a_thousand_agents_in_two_camps(graph):
    network = cbl.Network.from_graph(graph(range(1000)))
    truth = np.where(np.arange(1000) < 600, 0.8, 0.2)
    problem = cbl.Problem(coins(np.tile([0.8, 0.2], (1000, 1))), coins(truth))
    assert_learns(problem, network, cbl.BatchedGossip(2))


def test_copies_of_an_optimal_hypothesis_stay_tied():
    drawn = cbl.Problem.random(21, 9, seed=0)
    problem = cbl.Problem(drawn.likelihoods[:, [*range(9), drawn.optimal[0]]], drawn.truth)
    result = cbl.run(problem, NETWORKS["barbell"], cbl.BatchedGossip(), until=1e-8, stay=2)
    np.testing.assert_allclose(result.beliefs[:, problem.optimal], 0.5, atol=1e-7)


def test_with_tied_optima_agents_stay_near_the_mean_evidence_for_a_million_rounds():
    """The camps pull apart by 0.4 a round, and rounding errors have a million steps to add up."""
    n, rounds = 6, 10**6
    heads = np.array([[0.7, 0.3, 0.05]] * 3 + [[0.3, 0.7, 0.05]] * 3)
    problem = cbl.Problem(coins(heads), coins(np.full(n, 0.7)))
    assert problem.optimal.tolist() == [0, 1]
    signals = (np.random.default_rng(0).random((rounds, n)) > 0.7).astype(np.int8)
    run = Simulation(problem, cbl.Network.path(n), cbl.BatchedGossip(1), observations=signals)
    for t in (10**3, 10**4, 10**5, rounds):
        run.advance(t)
        tails = signals[:t].sum(axis=0)[:, None]
        evidence = ((t - tails) * np.log(heads) + tails * np.log(1 - heads)).mean(axis=0)
        assert abs(centred(run.log_weights() - evidence)).max() < 5


def test_agents_that_hear_almost_nothing_do_not_underflow():
    """Far down the path the first news is smaller than any float32, and then than any float64."""
    for n in (100, 700):
        problem = one_informed(n, np.linspace(0.9, 0.1, 10))
        result = cbl.run(problem, cbl.Network.path(n), cbl.BatchedGossip(1), rounds=n + 50)
        assert np.isfinite(result.log_beliefs).all()
        assert result.bits_per_link / result.rounds < 32 + 3 * 10


def test_agents_with_no_evidence_send_only_a_zero_step():
    problem = cbl.Problem(np.full((6, 4, 2), 0.5))
    result = cbl.run(problem, NETWORKS["K3,3"], cbl.BatchedGossip(5), observations=np.ones((50, 6)))
    assert result.bits_per_link == 10 * 32
    np.testing.assert_allclose(result.beliefs, 0.25)


def batches(problem, period, count, seed=0):
    rng, logs = np.random.default_rng(seed), np.log(problem.likelihoods)
    for _ in range(count):
        yield np.einsum("is,ivs->iv", rng.multinomial(period, problem.truth), logs)


def late_disagreement(log_beliefs):
    spreads = np.array([np.ptp(centred(Y), axis=0).max() for Y in log_beliefs])
    return spreads[len(spreads) // 2 :].max()


def with_mistake(problem, network, period, count, seed=0, **mistake):
    """With no cap, which would turn a blow-up into a large, bounded swing."""
    evidence = batches(problem, period, count, seed)
    steps = batched_gossip(problem.log_prior, evidence, network, np.inf, **mistake)
    return late_disagreement(Y for Y, _ in steps)


def as_built(problem, network, period, count, seed=0):
    rule = cbl.BatchedGossip(period, alpha=1e-300)
    steps = cbl.trace(problem, network, rule, rounds=period * count, seed=seed)
    return late_disagreement(each.Y for each in steps)


def test_the_flow_must_be_divided_by_beta():
    setting = one_informed(6, [0.6, 0.5, 0.1]), NETWORKS["K3,3"], 200, 1000
    assert max(with_mistake(*setting, seed, divide=False) for seed in range(4)) > 1e6
    assert max(as_built(*setting, seed) for seed in range(4)) < 20


@pytest.mark.parametrize("mistake", [{"clip": 1}, {"coarseness": 2.5}])
def test_the_quantiser_must_be_unclipped_and_fine(mistake):
    setting = cbl.Problem.random(40, 50, seed=0), cbl.Network.path(40), 20, 600
    assert with_mistake(*setting, **mistake) > 1e6
    assert as_built(*setting) < 200


def test_fresh_evidence_must_stay_out_of_the_belief_until_it_is_shared():
    problem, network = cbl.Problem.random(100, 40, seed=0), cbl.Network.torus(100)
    setting = problem, network, cbl.BatchedGossip(200)
    settled = cbl.run(*setting, until=1e-8, stay=2).reached.rounds
    result = cbl.run(*setting, rounds=settled + 199)
    (fresh,) = batches(problem, 199, 1)
    assert (result.log_beliefs.argmax(axis=1) == problem.optimal).all()
    assert ((result.log_beliefs + fresh).argmax(axis=1) != problem.optimal).sum() > 5
