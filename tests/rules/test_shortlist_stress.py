"""Hard settings for shortlist gossip."""

import numpy as np
import pytest
from rules.test_batched_stress import NETWORKS, coins, hard_problem
from scipy import stats

import cbl


def assert_learns(problem, network, seed=0):
    result = cbl.run(problem, network, cbl.ShortlistGossip(20), until=1e-8, seed=seed)
    assert result.converged
    assert np.isin(result.log_beliefs.argmax(axis=1), problem.optimal).all()
    return result


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("kind", ["conflict", "one informed agent", "tiny alpha", "uneven priors"])
def test_it_learns(name, kind):
    network = NETWORKS[name]
    for m in (2, 3, 17):
        for seed in range(3):
            problem = hard_problem(kind, network.agents, m)
            assert assert_learns(problem, network, seed).decision in problem.optimal


@pytest.mark.parametrize("name", ["star", "barbell", "K3,3"])
@pytest.mark.parametrize("loss", [(0.3, 1, False), (0.5, 50, True)])
def test_it_learns_on_lossy_links(name, loss):
    network = NETWORKS[name].lossy(*loss)
    assert_learns(hard_problem("conflict", network.agents, 17), network)


@pytest.mark.parametrize("name", ["pair", "star", "barbell", "K3,3"])
def test_with_tied_optima_agents_who_differ_name_no_decision(name):
    """Half the agents favour the first hypothesis, and half favour the second just as much."""
    network, differed = NETWORKS[name], 0
    heads = np.tile([0.5, 0.5, 0.05], (network.agents, 1))
    half = network.agents // 2
    heads[:half, 1] = heads[-half:, 0] = 0.3
    problem = cbl.Problem(coins(heads), np.full((network.agents, 2), 0.5))
    assert problem.optimal.tolist() == [0, 1]
    for seed in range(8):
        result = assert_learns(problem, network, seed)
        if len(set(result.decisions)) > 1:
            differed += 1
            assert result.decision is None and result.reason
    assert differed


def test_identical_hypotheses_stay_exactly_level():
    drawn = cbl.Problem.random(9, 8, gap=0.1)
    problem = cbl.Problem(np.tile(drawn.likelihoods, (1, 2, 1)), drawn.truth)
    result = assert_learns(problem, cbl.Network.path(9))
    assert np.array_equal(result.log_beliefs[:, :8], result.log_beliefs[:, 8:])
    assert result.decision is None and "tied" in result.reason


def test_densities_with_heavy_evidence():
    means = np.random.default_rng(0).normal(size=(9, 6)) * [1, 1, 1, 1, 30, 1000]
    problem = cbl.ContinuousProblem(stats.norm(means, 1), truth=stats.norm(means[:, 0], 1))
    assert_learns(problem, cbl.Network.ring(9))
