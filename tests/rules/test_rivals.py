import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.special import log_softmax, softmax

import cbl
from cbl.rules import rivals
from cbl.rules.rivals import float16
from cbl.rules.rivals.tree import central_tree

N, M = 7, 11
PATH = cbl.Network.path(N)
DRAWN = cbl.Problem.random(N, M, signals=5, gap=0.05, seed=2)
PROBLEM = cbl.Problem(
    DRAWN.likelihoods, DRAWN.truth, np.random.default_rng(0).dirichlet(np.ones(M), N)
)
SIGNALS = np.random.default_rng(1).integers(5, size=(60, N))
G = np.log(PROBLEM.likelihoods[np.arange(N), :, SIGNALS])  # [round, agent, hypothesis]


def run(rule, network=PATH, **options):
    return cbl.run(PROBLEM, network, rule, observations=SIGNALS, **options)


def assert_beliefs(result, log_weights, tolerance=1e-10):
    expected = np.broadcast_to(log_softmax(log_weights, axis=-1), (N, M))
    np.testing.assert_allclose(result.log_beliefs, expected, atol=tolerance, rtol=0)


def mixing(gamma):
    return (1 - gamma) * np.eye(N) + gamma * PATH.matrix.toarray()


def test_alone_each_agent_has_its_own_posterior():
    result = run(rivals.NoCommunication())
    assert_beliefs(result, PROBLEM.log_prior + G.sum(axis=0))
    assert result.bits == 0


def test_central_bayes_is_the_pooled_posterior():
    assert_beliefs(run(rivals.CentralBayes()), PROBLEM.log_prior.mean(axis=0) + G.sum(axis=(0, 1)))


@pytest.mark.parametrize("rule", [rivals.CentralBayes(), rivals.SpanningTree(10)])
def test_a_sum_over_many_agents_is_not_taken_for_divergence(rule):
    problem = cbl.Problem(np.tile([[0.6, 0.4], [0.4, 0.6]], (3000, 1, 1)), [[0.6, 0.4]] * 3000)
    assert cbl.run(problem, cbl.Network.torus(3000), rule, rounds=200).beliefs[:, 0].min() == 1


@pytest.mark.parametrize("gamma", [None, 0.4])
def test_adapt_then_combine(gamma):
    Y = PROBLEM.log_prior
    for row in G:
        Y = mixing(gamma or 1) @ (Y + row)
    result = run(rivals.AdaptThenCombine(gamma=gamma))
    assert_beliefs(result, Y)
    assert result.bits_per_link == 60 * 64 * M


@pytest.mark.parametrize(("n", "kind"), [(7, np.ndarray), (50, sparse.csr_array)])
def test_sparse_and_dense_mixing_take_the_same_step(n, kind):
    network, rule = cbl.Network.ring(n), rivals.AdaptThenCombine(gamma=0.4)
    assert isinstance(rule.mixing(network), kind)
    Y0, G = np.random.default_rng(0).standard_normal((2, n, 3))
    (state,) = cbl.replay(Y0, [G], network, rule)
    np.testing.assert_allclose(state.Y, 0.6 * (Y0 + G) + 0.4 * network.matrix.toarray() @ (Y0 + G))


def test_float16_gossip_is_periodic_gossip_up_to_rounding():
    Y = PROBLEM.log_prior
    for batch in G.reshape(12, 5, N, M).sum(axis=1):
        Y = mixing(0.8) @ (Y + batch)
    result = run(rivals.PeriodicFloat16(5, gamma=0.8))
    assert_beliefs(result, Y, tolerance=0.02)
    assert abs(result.log_beliefs - log_softmax(Y, axis=1)).max() > 1e-5  # it does round
    assert result.bits_per_link == 12 * (16 * M + 16)


@pytest.mark.parametrize("size", [0, 1e-320, 1e-200, 1, 65520, 1e200])
def test_float16_messages_neither_overflow_nor_vanish(size):
    row = size * np.array([1, -0.3, 0.01])
    np.testing.assert_allclose(float16.rounded(row), row, rtol=2.0**-11, atol=1e-310)


@pytest.mark.parametrize("self_aware", [False, True])
def test_partial_sharing_follows_its_definition_in_probabilities(self_aware):
    beliefs, A = PROBLEM.prior, mixing(1)
    for row in G[:12]:
        psi = softmax(np.log(beliefs) + row, axis=1)
        heard = np.tile((1 - psi[:, [3]]) / (M - 1), M)
        heard[:, 3] = psi[:, 3]
        own = self_aware * A.diagonal()[:, None] * np.log(psi / heard)
        beliefs = softmax(A @ np.log(heard) + own, axis=1)
    result = run(rivals.PartialSharing(shared=3, self_aware=self_aware), rounds=12)
    assert_beliefs(result, np.log(beliefs))
    assert result.bits_per_link == 12 * 64


def test_partial_sharing_confirms_a_hypothesis_that_is_true_for_everyone():
    problem = cbl.Problem(DRAWN.likelihoods, DRAWN.likelihoods[:, 4])
    assert cbl.run(problem, PATH, rivals.PartialSharing(), until=1e-8, max_rounds=5000).converged


@pytest.mark.parametrize(("period", "late"), [(1, 5), (2, 6), (5, 5), (20, 20)])
def test_the_tree_is_central_bayes_after_a_trip_up_and_down(period, late):
    result = run(rivals.SpanningTree(period))
    assert_beliefs(result, PROBLEM.log_prior.mean(axis=0) + G[:-late].sum(axis=(0, 1)), 0.1)
    assert result.bits == (60 - late) // period * 2 * (N - 1) * (16 * M + 16)


def test_the_tree_leaves_the_priors_until_the_first_sum_returns():
    assert_beliefs(run(rivals.SpanningTree(1), rounds=5), PROBLEM.log_prior)


@pytest.mark.parametrize(
    "graph", [nx.path_graph(2), nx.path_graph(9), nx.star_graph(6), nx.lollipop_graph(5, 6)]
)
def test_the_tree_spans_the_network_from_its_centre(graph):
    depths, parents = central_tree(cbl.Network.from_graph(graph))
    assert depths.max() == nx.radius(graph)
    for child in np.flatnonzero(depths):
        assert graph.has_edge(child, parents[child])
        assert depths[parents[child]] == depths[child] - 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rivals.PeriodicFloat16(0), "period"),
        (lambda: rivals.SpanningTree(2.5), "period"),
        (lambda: rivals.AdaptThenCombine(gamma=2), "gamma"),
        (lambda: run(rivals.PartialSharing(shared=M)), "shared .* from 0 to 10"),
        (
            lambda: rivals.PartialSharing().resolved(cbl.Problem(DRAWN.likelihoods), PATH),
            "no truth",
        ),
    ],
)
def test_bad_options_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
