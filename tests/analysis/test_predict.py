from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import cbl

NETWORK, PROBLEM = cbl.Network.ring(12), cbl.Problem.random(12, 30, gap=0.05)
RULE = cbl.CompressedBeliefs(cbl.TopK(3))
COINS = [[0.5, 0.5], [0.5, 0.5], [0.9, 0.1]]


@pytest.mark.parametrize(
    ("operator", "stay"),
    [(cbl.Full(), 1), (cbl.Full(), 2), (cbl.TopK(3), 2), (cbl.RandK(3), 1), (cbl.QSGD(2), 2)],
)
@pytest.mark.parametrize("problem", [PROBLEM, cbl.Problem.planted(12, 30)])
def test_the_median_and_the_band_are_those_of_runs(problem, operator, stay):
    setting = problem, NETWORK, cbl.CompressedBeliefs(operator)
    found = cbl.predict(*setting, until=1e-6, stay=stay)
    runs = [cbl.run(*setting, until=1e-6, stay=stay, seed=s, threads=1) for s in range(30)]
    rounds = np.array([run.rounds for run in runs])
    assert found.rounds == pytest.approx(np.median(rounds), rel=0.3)  # 1 in 20 is 20% off
    assert np.mean((found.low <= rounds) & (rounds <= found.high)) >= 0.6
    assert found.bits / found.rounds == runs[0].bits / runs[0].rounds
    assert found.bits_band[2] / found.high == runs[0].bits_per_link / runs[0].rounds


def test_without_noise_it_is_the_round_at_which_the_mean_crosses():
    problem = cbl.Problem([[[0.5, 0.5], [0.45, 0.55]]] * 12, [[1.0, 0.0]] * 12)
    setting = problem, NETWORK, cbl.CompressedBeliefs(cbl.Full())
    assert abs(cbl.predict(*setting).rounds - cbl.run(*setting, until=1e-8).rounds) <= 2


def test_each_cost_is_what_its_cause_adds():
    found, full = cbl.predict(PROBLEM, NETWORK, RULE), cbl.CompressedBeliefs(cbl.Full(), 1.0)
    settings = [(cbl.Network.complete(12), full), (NETWORK, full)]
    settings += [(NETWORK, full.at_step(found.gamma)), (NETWORK, RULE)]
    medians = [cbl.predict(PROBLEM, *each).rounds for each in settings]
    assert np.cumsum(list(found.costs.values())) == pytest.approx(medians, abs=1)
    assert "only measured" in repr(found)


def test_agents_are_matched_by_name():
    names = list("abcdefghijkl")
    network = cbl.Network.from_matrix(cbl.Network.path(12).matrix, names)
    order = np.random.default_rng(0).permutation(12)
    tables = PROBLEM.likelihoods[order], PROBLEM.truth[order]
    shuffled = cbl.Problem(*tables, agent_names=[names[i] for i in order])
    assert cbl.predict(shuffled, network, RULE) == cbl.predict(PROBLEM, network, RULE)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"rule": replace(RULE, gamma=0.3)}, "only up to γ = 0.158"),
        ({"rule": cbl.CompressedBeliefs(cbl.RandK(3))}, "try stay=1"),
        ({"rule": cbl.CompressedBeliefs(cbl.ScaledSign())}, "not for sign"),
        ({"rule": cbl.CompressedBeliefs(cbl.TopK(3, value_bits=16))}, "not for top:3:16"),
        ({"problem": cbl.Problem([COINS] * 12, [COINS[0]] * 12)}, "several hypotheses"),
        (
            {
                "problem": cbl.Problem([[[0.99, 0.01], [0.01, 0.99]]] * 12, [[1, 0]] * 12),
                "rule": cbl.CompressedBeliefs(cbl.Full()),
            },
            "under 20 rounds",
        ),
        ({"until": 0.01}, "the prior is below"),
        ({"stay": 1.5}, "a stay between"),
    ],
)
def test_outside_its_range_it_gives_no_number(changes, reason):
    found = cbl.predict(**{"problem": PROBLEM, "network": NETWORK, "rule": RULE} | changes)
    assert {found.low, found.rounds, found.high, found.bits, found.costs} == {None}
    assert reason in found.reason and reason in repr(found)
    with pytest.raises(ValueError, match="nothing to plot"):
        found.plot()


def planned(problem, network, rule, **options):
    return cbl.plan(problem, network, max_rounds=1000, **options)


@pytest.mark.parametrize("ask", [cbl.predict, cbl.certify, planned])
def test_what_cannot_be_analysed_is_refused(ask):
    dense = cbl.ContinuousProblem(stats.norm(np.eye(12, 3)), truth=stats.norm(np.zeros(12)))
    cycle = cbl.Network.from_matrix((np.eye(12) + np.roll(np.eye(12), 1, axis=1)) / 2)
    for problem, network, reason in [
        (cbl.Problem(PROBLEM.likelihoods), NETWORK, "no truth"),
        (cbl.Problem([COINS[:2]] * 12, [COINS[0]] * 12), NETWORK, "every hypothesis is optimal"),
        (dense, NETWORK, "a table of likelihoods"),
        (PROBLEM, cycle, "do not apply to a directed network"),
        (PROBLEM, NETWORK.lossy(0.1), "do not apply where links fail"),
        (PROBLEM, cbl.Network.ring(5), "the network has 5"),
        (cbl.Problem.planted(1001, 3, 2), cbl.Network.ring(1001), "the limit is 1,000 agents"),
    ]:
        with pytest.raises(ValueError, match=reason):
            ask(problem, network, RULE)
    for until in (0, 1, None):
        with pytest.raises(ValueError, match="until must lie"):
            ask(PROBLEM, NETWORK, RULE, until=until)


@pytest.mark.parametrize("ask", [cbl.predict, cbl.certify])
@pytest.mark.parametrize(
    "rule", [replace(RULE, normalise=True), replace(RULE, period=5), cbl.BatchedGossip(5)]
)
def test_another_rule_is_refused(ask, rule):
    with pytest.raises(ValueError, match=r"about the paper's rule|a period of 5"):
        ask(PROBLEM, NETWORK, rule)


def test_the_picture_holds_the_law_and_the_costs():
    found = cbl.predict(PROBLEM, NETWORK, RULE)
    law, costs = found.plot([900, 1000]).axes
    assert np.interp(found.rounds, *law.lines[0].get_data()) == pytest.approx(0.5, abs=0.01)
    assert [bar.get_width() for bar in costs.patches] == list(found.costs.values())
