import networkx as nx
import numpy as np
import pandas as pd
import pytest
from real_agents import RULES, RandomHalf, listen, play, setting, signals, unstable
from scipy import stats

import cbl
from cbl.deploy.agent.frame import OVERHEAD

PROBLEM, NETWORK = setting()
TOP = cbl.CompressedBeliefs(cbl.TopK(2), gamma=0.05)


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_agents_equal_the_simulator_to_the_last_bit(rule):
    agents, seen = cbl.Agent.all(PROBLEM, NETWORK, rule, seed=3), signals(62)
    expected = cbl.run(PROBLEM, NETWORK, rule, observations=seen, rounds=62, seed=3)
    np.testing.assert_array_equal(play(agents, seen), expected.log_beliefs)
    assert sum(agent.bits for agent in agents) == expected.bits


def test_agents_built_alone_from_plain_numbers_equal_the_simulator():
    problem, rule, seen = setting(4)[0], cbl.CompressedBeliefs(cbl.RandK(4), 0.1), signals(40, 4)
    agents = [
        cbl.Agent(
            i,
            {(i + 1) % 4: 1 / 3, (i - 1) % 4: 1 / 3},
            rule,
            problem.likelihoods[i].tolist(),
            prior=problem.prior[i],
            run="ring",
            seed=5,
        )
        for i in range(4)
    ]
    expected = cbl.run(problem, cbl.Network.ring(4), rule, observations=seen, seed=5)
    np.testing.assert_allclose(play(agents, seen), expected.log_beliefs, rtol=0, atol=1e-9)


def test_rows_of_log_likelihoods_reproduce_a_sampled_run():
    rule = RULES["gossip"].resolved(PROBLEM, NETWORK)
    agents = [
        cbl.Agent(a.number, a.weights, rule, 19, prior=PROBLEM.prior[a.number], run="rows", seed=2)
        for a in cbl.Agent.all(PROBLEM, NETWORK, rule)
    ]
    for state in cbl.trace(PROBLEM, NETWORK, cbl.LogLinear(), rounds=40, seed=2):
        listen(agents, [agent.observe(log_likelihoods=state.G[agent.number]) for agent in agents])
    expected = cbl.run(PROBLEM, NETWORK, rule, rounds=40, seed=2)
    np.testing.assert_array_equal([agent.beliefs for agent in agents], expected.beliefs)


def test_continuous_signals():
    problem = cbl.ContinuousProblem([stats.norm(np.arange(4.0) * i) for i in (1, -1, 2)])
    network, seen = cbl.Network.path(3), np.random.default_rng(0).normal(size=(20, 3))
    expected = cbl.run(problem, network, TOP, observations=seen)
    found = play(cbl.Agent.all(problem, network, TOP), seen)
    np.testing.assert_allclose(found, expected.log_beliefs, rtol=0, atol=1e-9)


def test_readings_are_binned_and_agents_are_matched_by_name():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    samples = pd.DataFrame(rng.normal(labels[:, None], size=(90, 3)), columns=list("abc"))
    problem = cbl.Problem.from_samples(samples, labels, bins=4)
    network, readings = cbl.Network.from_graph(nx.path_graph("cab")), samples[1::3]
    agents = cbl.Agent.all(problem, network, TOP)
    for _, row in readings.iterrows():
        listen(agents, [agent.observe(reading=row[agent.name]) for agent in agents])
    expected = cbl.run(problem, network, TOP, observations=problem.observe(readings))
    np.testing.assert_array_equal([agent.log_beliefs for agent in agents], expected.log_beliefs)


def test_none_is_nothing_seen():
    by_none = play(cbl.Agent.all(PROBLEM, NETWORK, TOP), [[None, 1, 2, None, 0, 0, 3]] * 3)
    by_number = play(cbl.Agent.all(PROBLEM, NETWORK, TOP), [[-1, 1, 2, -1, 0, 0, 3]] * 3)
    np.testing.assert_array_equal(by_none, by_number)


@pytest.mark.parametrize("name", ["top", "gossip"])
def test_agents_need_no_common_clock(name):
    """Each acts when it can, and only each link keeps its messages in order."""
    agents, seen = cbl.Agent.all(PROBLEM, NETWORK, RULES[name]), signals(24)
    links = {(a.number, j): [] for a in agents for j in a.neighbours}
    rng = np.random.default_rng(0)
    while any(links.values()) or any(agent.rounds < len(seen) for agent in agents):
        i = rng.integers(len(agents))
        agent = agents[i]
        if queue := links[rng.choice(agent.neighbours), i]:
            agent.receive(queue.pop(0))
        elif not agent.waiting_for and agent.rounds < len(seen):
            message = agent.observe(seen[agent.rounds, i])
            for j in agent.neighbours if message else ():
                links[i, j].append(message)
    expected = cbl.run(PROBLEM, NETWORK, RULES[name], observations=seen)
    np.testing.assert_array_equal([agent.log_beliefs for agent in agents], expected.log_beliefs)


def test_a_message_is_the_operators_bytes_and_a_frame():
    agent = cbl.Agent.all(PROBLEM, NETWORK, TOP)[0]
    bits, links = cbl.TopK(2).bits(19), len(agent.neighbours)
    assert len(agent.observe(0)) == -(-bits // 8) + OVERHEAD == 18 + 29
    assert (agent.bits, agent.bytes_sent) == (links * bits, links * 47)


def test_agents_keep_the_networks_names():
    network = cbl.Network.from_graph(nx.path_graph("abcdefg"))
    agent = cbl.Agent.all(PROBLEM, network, TOP)[1]
    assert (agent.name, agent.number, agent.neighbours) == ("b", 1, (0, 2))


def test_divergence_is_an_error():
    agents = cbl.Agent.all(*unstable())
    with pytest.raises(cbl.DivergenceError, match="γ < γ_crit"):
        play(agents, signals(500, 4))


def test_an_operator_whose_bytes_lose_something_is_refused():
    class Lossy(RandomHalf):
        def compress(self, x, rng):
            return x

    agent = cbl.Agent.all(PROBLEM, NETWORK, cbl.CompressedBeliefs(Lossy()))[0]
    with pytest.raises(ValueError, match="must be exactly q"):
        agent.observe(0)
    assert (agent.rounds, agent.sent) == (0, ())


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"number": -1}, "number must be a whole number"),
        ({"weights": {}}, "must map each neighbour"),
        ({"weights": [0.5]}, "must map each neighbour"),
        ({"weights": {"b": 0.5}}, "number must be a whole number"),
        ({"weights": {1: -0.1}}, "weight of agent 1"),
        ({"weights": {1: 0.5, 2: 0.5}}, "less than 1"),
        ({"weights": {0: 0.333, 1: 0.333, 2: 0.333}}, "must sum to 1"),
        ({"rule": cbl.LogLinear()}, "one agent's row"),
        ({"rule": RULES["top"]}, "gamma must be a number"),
        ({"rule": RULES["gossip"]}, "must be numbers"),
        ({"likelihoods": PROBLEM}, "that agent alone"),
        ({"likelihoods": PROBLEM.likelihoods[0].T}, "normalised"),
        ({"prior": [0.5, 0.5]}, "prior has shape"),
        ({"run": None}, "run must be text"),
    ],
)
def test_bad_arguments(change, complaint):
    good = {"number": 0, "weights": {1: 0.5}, "rule": TOP, "likelihoods": 19, "run": "a"}
    with pytest.raises(ValueError, match=complaint):
        cbl.Agent(**good | change)


@pytest.mark.parametrize(
    ("observation", "complaint"),
    [
        ({"signal": 5}, "out of range"),
        ({"signal": 1.5}, "out of range"),
        ({"signal": np.zeros(19)}, "cannot observe"),
        ({"log_likelihoods": np.zeros(18)}, "19 finite numbers"),
        ({"log_likelihoods": np.full(19, -np.inf)}, "19 finite numbers"),
        ({"signal": 0, "log_likelihoods": np.zeros(19)}, "only one of"),
    ],
)
def test_a_bad_observation_does_not_count_as_a_round(observation, complaint):
    agent = cbl.Agent.all(PROBLEM, NETWORK, TOP)[0]
    with pytest.raises(ValueError, match=complaint):
        agent.observe(**observation)
    assert (agent.rounds, agent.sent) == (0, ())


def test_an_agent_without_likelihoods_takes_no_signal():
    with pytest.raises(ValueError, match="pass log_likelihoods="):
        cbl.Agent(0, {1: 0.5}, TOP, 19, run="a").observe(0)
