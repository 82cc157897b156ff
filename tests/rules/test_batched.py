import networkx as nx
import numpy as np
import pytest
from literal_batched import batched_gossip

import cbl
from cbl.kernel.streams import COMPRESSION, agent_keys
from cbl.simulate import Simulation

NETWORKS = {
    "path": cbl.Network.path(9),
    "torus": cbl.Network.torus(9),
    "complete": cbl.Network.complete(9),
    "star": cbl.Network.from_graph(nx.star_graph(8)),
}


def uneven(n, m):
    drawn = cbl.Problem.random(n, m, signals=6, gap=0.05, seed=1)
    prior = np.random.default_rng(0).dirichlet(np.full(m, 0.2), n)
    return cbl.Problem(drawn.likelihoods, drawn.truth, prior)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("m", "period"), [(2, 1), (13, 7), (64, 200)])
def test_the_kernel_follows_the_written_rule(name, m, period):
    network, problem, rule = NETWORKS[name], uneven(9, m), cbl.BatchedGossip(period)
    rounds = list(cbl.trace(problem, network, rule, rounds=90 * period))
    cap = -period * np.log(problem.alpha)
    expected = list(batched_gossip(problem.log_prior, [each.G for each in rounds], network, cap))
    for found, (Y, _) in zip(rounds, expected, strict=True):
        np.testing.assert_allclose(found.Y, Y, atol=1e-8 * period)
    bits = sum(network.degrees @ bits for _, bits in expected)
    assert cbl.run(problem, network, rule, rounds=90 * period).bits == bits


def test_speaking_and_listening_apart_change_nothing():
    network, problem = NETWORKS["path"], uneven(9, 13)
    whole = Simulation(problem, network, cbl.BatchedGossip(5))
    apart = Simulation(problem, network, cbl.BatchedGossip(5))
    whole.advance(100)
    process = apart.rule.start(network, problem.log_prior, agent_keys(0, COMPRESSION, 9))
    for step in range(20):
        block, _ = apart.feed.steps(step, 1)
        apart.status["step_peak"] = np.inf
        process.advance(block, apart.monitor, listen=False)
        process.advance(block, apart.monitor, listen=False)  # an offer may be repeated
        process.advance(block, apart.monitor, speak=False)
    np.testing.assert_array_equal(process.state, whole.process.state)
