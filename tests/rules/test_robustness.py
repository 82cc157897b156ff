"""Clipping, forgetting and social sampling, each against its recurrence in NumPy."""

import networkx as nx
import numpy as np
import pytest
from scipy.special import softmax

import cbl
from cbl.kernel.streams import COMPRESSION, agent_keys, round_key

NETWORKS = [cbl.Network.parse(label) for label in ("path:7", "torus:12", "complete:5")]
NETWORKS.append(cbl.Network.from_graph(nx.star_graph(5)))
each_network = pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network.label)
each_operator = pytest.mark.parametrize("Q", [cbl.TopK(2), cbl.RandK(3), cbl.QSGD(3)], ids=str)
ROUNDS, M = 80, 11


def inputs(network):
    Y0, *G = np.random.default_rng(0).normal(size=(ROUNDS + 1, network.agents, M))
    return Y0, np.array(G), network.matrix.toarray(), agent_keys(0, COMPRESSION, network.agents)


def compressed(Q, D, keys, t):
    return np.array([Q.apply(x, round_key(key, t))[0] for x, key in zip(D, keys, strict=True)])


def centred(rows):
    return rows - rows.mean(axis=-1, keepdims=True)


@each_network
@each_operator
def test_clipping(network, Q):
    (Y0, G, A, keys), H = inputs(network), 0
    Y, gamma, bound = centred(Y0), 0.05, 0
    for t, state in enumerate(cbl.replay(Y0, G, network, cbl.ClippedBeliefs(Q, gamma, clip=0.1))):
        H = H + compressed(Q, Y - H, keys, t)
        pulls = gamma * (H[None] - H[:, None])
        Y = Y + np.einsum("ij,ijv->iv", A, pulls.clip(-0.1, 0.1)) + centred(G[t])
        bound += (abs(pulls[A > 0]) > 0.1).mean() / ROUNDS
        np.testing.assert_allclose([state.Y, state.H], [Y, H], atol=1e-10)
    assert 0.1 < bound < 0.9  # both sides of the threshold were tried


@each_network
@each_operator
def test_forgetting_with_a_stubborn_agent(network, Q):
    (Y, G, A, keys), H = inputs(network), 0
    held, rule = (
        -np.random.default_rng(1).random((ROUNDS + 1, M)),
        cbl.CompressedBeliefs(Q, 0.05, forget=0.02),
    )
    states = cbl.replay(Y.copy(), G, network, rule, stubborn={2: lambda t: held[t]})
    Y[2] = held[0]
    for t, state in enumerate(states):
        H = H + compressed(Q, Y - H, keys, t)
        Y, H = 0.98 * (Y + 0.05 * (A @ H - H)) + G[t], 0.98 * H
        Y[2] = held[t + 1]
        np.testing.assert_allclose([state.Y, state.H], [Y, H], atol=1e-10)


@each_network
def test_robust_beliefs_forget_as_eq_5_does_on_reliable_links(network):
    Y0, G, _, _ = inputs(network)
    rules = (
        cbl.RobustBeliefs(cbl.TopK(2), refresh=2, forget=0.02),
        cbl.CompressedBeliefs(cbl.TopK(2), centre=True, forget=0.02),
    )
    robust, plain = ([state.Y for state in cbl.replay(Y0, G, network, rule)] for rule in rules)
    np.testing.assert_allclose(robust, plain, atol=1e-10)


def test_forget_is_for_each_round_also_under_a_period():
    rule = cbl.CompressedBeliefs(cbl.Full(), 1.0, period=3, forget=0.1)
    *_, last = cbl.replay(np.ones((2, 2)), np.zeros((6, 2, 2)), cbl.Network.path(2), rule)
    np.testing.assert_allclose(last.Y, 0.9**6)


@each_network
def test_social_sampling(network):
    Y, G, A, keys = inputs(network)
    H, states = 0 * Y, cbl.replay(Y, G, network, cbl.SocialSampling(0.1, weight=2.0))
    for t, state in enumerate(states):
        u = (round_key(round_key(keys, t), 0) >> 11) * 2.0**-53
        named = (softmax(Y - H, axis=1).cumsum(axis=1) > u[:, None]).argmax(axis=1)
        H = H + 2.0 * np.eye(M)[named]
        Y = Y + 0.1 * (A @ H - H) + G[t]
        np.testing.assert_allclose([state.Y, state.H], [Y, H], atol=1e-10)


@pytest.mark.parametrize(("m", "bits"), [(2, 1), (5, 3), (256, 8), (400, 9)])
def test_a_sampled_index_takes_its_bits_and_no_more(m, bits):
    Q, x = cbl.SocialSampling(weight=2.0).operator, np.arange(m) / 10
    for seed in range(20):
        assert len(data := Q.encode(x, seed)) == -(-bits // 8) and Q.bits(m) == bits
        assert np.array_equal(Q.decode(data, m), Q(x, seed))


@pytest.mark.parametrize("spread", [0.1, 6, 300])
def test_a_draw_inverts_the_whole_softmax(spread):
    Q, rng = cbl.SocialSampling(weight=1.0).operator, np.random.default_rng(0)
    for key in rng.integers(2**64, size=1500, dtype=np.uint64):
        x, u = spread * rng.normal(size=1001) - 50, (round_key(key, 0) >> 11) * 2.0**-53
        assert Q.apply(x, key)[0].argmax() == (softmax(x).cumsum() > u).argmax()


def test_an_index_beyond_m_is_refused():
    with pytest.raises(cbl.MessageError):
        cbl.SocialSampling(weight=2.0).operator.decode(bytes([0b10100000]), 5)


@each_network
@pytest.mark.parametrize("m", [2, 20])
def test_the_default_weight_is_enough_to_keep_every_slope(network, m):
    problem = cbl.Problem.random(network.agents, m, gap=0.1)
    rule = cbl.SocialSampling().resolved(problem, network)
    assert rule.weight >= (problem.gaps.max() - problem.gaps).sum()
    slopes = cbl.run(problem, network, rule, rounds=100_000).log_beliefs / 100_000
    np.testing.assert_allclose(slopes, np.tile(-problem.gaps, (network.agents, 1)), atol=0.02)


RULES = [
    cbl.ClippedBeliefs(cbl.TopK(2), clip=0.3),
    cbl.SocialSampling(),
    cbl.CompressedBeliefs(cbl.TopK(2), forget=0.01),
    cbl.RobustBeliefs(cbl.TopK(2), refresh=2, forget=0.01),
]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.label)
def test_real_agents_equal_the_simulator_also_when_restored(rule, tmp_path):
    problem, network = cbl.Problem(cbl.Problem.random(5, M).likelihoods), cbl.Network.ring(5)
    signals = np.random.default_rng(0).integers(20, size=(40, 5))
    agents = cbl.Agent.all(problem, network, rule, run="a")
    for t, seen in enumerate(signals):
        messages = [agent.observe(seen[agent.number]) for agent in agents]
        for agent in agents:
            agent.receive(*(messages[j] for j in agent.neighbours))
        if t == 20:
            agents[1].save(tmp_path / "agent.npz")
            agents[1] = cbl.Agent.all(problem, network, rule)[1].restore(tmp_path / "agent.npz")
    expected = cbl.run(problem, network, rule, observations=signals)
    np.testing.assert_allclose(
        [agent.log_beliefs for agent in agents], expected.log_beliefs, atol=1e-10
    )
    assert sum(agent.bits for agent in agents) == expected.bits


def test_agents_with_another_weight_are_told_apart():
    a, b = (
        cbl.Agent(i, {1 - i: 0.5}, cbl.SocialSampling(0.1, weight=1.0 + i), 4, run="a")
        for i in (0, 1)
    )
    with pytest.raises(cbl.MessageError, match="another rule"):
        a.receive(b.observe())


CLIPPED, PROBLEM = RULES[0], cbl.Problem.random(4, M)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: cbl.ClippedBeliefs(cbl.Full()), "no default"),
        (lambda: cbl.ClippedBeliefs(cbl.Full(), clip=0), "positive"),
        (lambda: cbl.CompressedBeliefs(cbl.Full(), forget=1), "forget must lie"),
        (lambda: cbl.RobustBeliefs(cbl.Full(), forget=-0.1), "forget must lie"),
        (lambda: cbl.SocialSampling(weight=-1), "weight"),
        (
            lambda: cbl.run(PROBLEM, cbl.Network.ring(4).lossy(0.1), CLIPPED, rounds=1),
            "every message",
        ),
        (
            lambda: cbl.run(
                PROBLEM, cbl.Network.from_graph(nx.cycle_graph(4, nx.DiGraph)), CLIPPED, rounds=1
            ),
            "undirected",
        ),
    ],
)
def test_refusals(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
