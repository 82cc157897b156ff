"""A run that blows up is never returned, and a stable one is never accused."""

import networkx as nx
import numpy as np
import pytest
from commands import cbl_command

import cbl

PROBLEM, NETWORK = cbl.Problem.random(9, 20), cbl.Network.torus(9)
UNSTABLE = cbl.CompressedBeliefs(cbl.RandK(1), 0.5)


@pytest.mark.parametrize("options", [{}, {"centre": True}, {"normalise": True}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_short_run_that_is_blowing_up_raises(options, seed):
    rule = cbl.CompressedBeliefs(cbl.RandK(1), 0.5, **options)
    with pytest.raises(cbl.DivergenceError, match=r"γ = 0\.5 is too large"):
        cbl.run(PROBLEM, NETWORK, rule, rounds=100, seed=seed)


def test_so_do_a_trace_a_sweep_and_real_agents():
    with pytest.raises(cbl.DivergenceError):
        list(cbl.trace(PROBLEM, NETWORK, UNSTABLE, rounds=100))
    table = cbl.sweep(problem=PROBLEM, network=NETWORK, rule=UNSTABLE, rounds=100)
    assert table.outcome.tolist() == ["diverged"]
    agents = cbl.Agent.all(PROBLEM, NETWORK, UNSTABLE)
    with pytest.raises(cbl.DivergenceError):
        for signal in range(100):
            messages = [agent.observe(signal % 20) for agent in agents]
            for agent in agents:
                agent.receive(*(messages[j] for j in agent.waiting_for))


def test_a_step_that_is_stable_only_under_evidence_raises_while_it_settles():
    rule = cbl.CompressedBeliefs(cbl.TopK(1), 0.2)
    assert cbl.run(PROBLEM, NETWORK, rule, rounds=20_000).decision == PROBLEM.optimal[0]
    with pytest.raises(cbl.DivergenceError, match="while it settled"):
        cbl.run(PROBLEM, NETWORK, rule, rounds=50, settle=5000)


@pytest.mark.parametrize("Q", [cbl.TopK(1), cbl.RandK(1), cbl.RandK(50), cbl.QSGD(2)], ids=str)
@pytest.mark.parametrize("graph", [nx.complete_graph(30), nx.complete_bipartite_graph(15, 15)])
@pytest.mark.parametrize("stop", [{"rounds": 1000}, {"rounds": 1, "settle": 1000}], ids=str)
def test_the_default_step_is_not_accused_where_every_signal_is_the_least_likely(Q, graph, stop):
    heads = np.random.default_rng(0).uniform(0.49, 0.51, (30, 100, 1))
    coins = np.concatenate([heads, 1 - heads], axis=2)
    setting = cbl.Problem(coins, coins[:, 0]), cbl.Network.from_graph(graph)
    assert cbl.run(*setting, cbl.CompressedBeliefs(Q), record_every=1, **stop).rounds >= 1000


def test_a_rule_that_sums_the_evidence_of_thousands_is_not_accused():
    coins = np.tile([[0.9, 0.1], [0.1, 0.9]], (5000, 1, 1))
    setting = cbl.Problem(coins, coins[:, 0]), cbl.Network.ring(5000), cbl.rivals.CentralBayes()
    assert cbl.run(*setting, rounds=50).decision == 0


@pytest.mark.parametrize("options", [(), ("--normalise",)], ids=str)
def test_check_fails_a_step_that_diverges_after_its_own_rounds(options):
    done = cbl_command("check", "--gamma", 0.3, "--rounds", 5, *options)
    assert done.returncode == 1 and "diverged by round" in " ".join(done.stdout.split())
