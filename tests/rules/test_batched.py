import networkx as nx
import numpy as np
import pytest
from literal_batched import batched_gossip
from scipy import stats

import cbl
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


def test_an_offer_is_idempotent():
    network, problem = NETWORKS["path"], uneven(9, 13)
    whole, apart = (Simulation(problem, network, cbl.BatchedGossip(5)) for _ in range(2))
    whole.advance(100)
    for t in range(20):
        block, _ = apart.feed.steps(t, 1, np.inf)
        apart.stepper.send(block, 0, t)
        apart.stepper.send(block, 0, t)
        apart.stepper.step(block, 0, t)
    np.testing.assert_array_equal(apart.stepper.state, whole.stepper.state)


def test_a_lone_agent_can_be_given_the_global_inputs():
    network, problem = NETWORKS["star"], uneven(9, 13)
    inputs = {"beta": network.beta, "lambda2": network.lambda2, "alpha": problem.alpha}
    assert cbl.BatchedGossip().resolved(problem, network) == cbl.BatchedGossip(**inputs)
    with pytest.raises(ValueError, match="give them"):
        cbl.BatchedGossip(beta=1.0).constants(13)


@pytest.mark.parametrize(
    "inputs", [{"beta": 2}, {"lambda2": -0.99}, {"lambda2": 0.9999}, {"alpha": 0.99}]
)
def test_rough_inputs_still_learn(inputs):
    rule = cbl.BatchedGossip(**inputs)
    options = {"until": 1e-8, "stay": 2, "max_rounds": 10**5}
    assert cbl.run(uneven(9, 13), NETWORKS["path"], rule, **options).converged


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("period", each) for each in (0, 2.5, True, "20", 10**7)],
        *[("beta", each) for each in (0, 2.1, np.nan, "1", 1.0)],  # the path's β is 1.29
        *[("lambda2", each) for each in (1, -1, np.nan)],
        *[("alpha", each) for each in (0, 1, np.inf)],
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        cbl.run(uneven(9, 13), NETWORKS["path"], cbl.BatchedGossip(**{name: value}), rounds=100)


def test_evidence_after_the_last_message_waits_for_the_next():
    setting = uneven(9, 13), NETWORKS["torus"], cbl.BatchedGossip(50)
    at_message, later = (cbl.run(*setting, rounds=rounds) for rounds in (150, 199))
    np.testing.assert_array_equal(later.log_beliefs, at_message.log_beliefs)
    assert (later.rounds, later.bits) == (199, at_message.bits)

    paused = Simulation(*setting)
    paused.advance(199)
    paused.advance(200)
    np.testing.assert_array_equal(
        paused.result(paused.ending()).log_beliefs, cbl.run(*setting, rounds=200).log_beliefs
    )


def test_recorded_signals_need_no_truth_and_all_count():
    likelihoods = np.tile([[0.9, 0.1], [0.1, 0.9]], (9, 1, 1))
    signals = np.r_[np.zeros((20, 9), int), np.ones((39, 9), int)]
    signals[20:40] = -1  # so the 19 rounds after the second message nearly undo the first 20
    setting = cbl.Problem(likelihoods), NETWORKS["complete"], cbl.BatchedGossip(20)
    assert cbl.run(*setting, observations=signals, rounds=59).beliefs[:, 0].min() > 0.999
    whole = cbl.run(*setting, observations=signals)
    assert whole.rounds == 60
    np.testing.assert_allclose(whole.beliefs[:, 0], 0.9, atol=1e-3)


@pytest.mark.parametrize("scale", [1e-3, 1, 10])
def test_densities_need_no_alpha(scale):
    means = np.random.default_rng(0).normal(size=(9, 13))
    problem = cbl.ContinuousProblem(stats.norm(means, scale), stats.norm(np.zeros(9), scale))
    options = {"until": 1e-8, "stay": 2, "max_rounds": 10**6}
    assert cbl.run(problem, NETWORKS["path"], cbl.BatchedGossip(), **options).converged


def test_the_running_mean_beats_reading_the_belief_from_the_agents_own_sum():
    network, problem = cbl.Network.complete(30), cbl.Problem.random(30, 40, seed=3)
    batches = [each.G for each in cbl.trace(problem, network, cbl.BatchedGossip(), rounds=2000)]

    def disagreement(smooth):
        *_, (Y, _) = batched_gossip(problem.log_prior, batches, network, np.inf, smooth=smooth)
        return Y.std(axis=0).mean()

    assert disagreement(smooth=True) < disagreement(smooth=False) / 10
