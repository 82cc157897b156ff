import json

import numpy as np
import pytest

import cbl
from cbl.simulate import stability

NETWORK, PROBLEM = cbl.Network.ring(9), cbl.Problem.random(9, 16, gap=0.1)
SMALL = ("--network", "ring:9", "--hypotheses", 16, "--gap", 0.1)


def medians(rule):
    runs = [cbl.run(PROBLEM, NETWORK, rule, until=1e-8, seed=s, threads=1) for s in range(1, 6)]
    return np.median([(run.rounds, run.bits_per_link) for run in runs], axis=0).tolist()


@pytest.fixture(scope="module")
def found():
    return cbl.plan(PROBLEM, NETWORK, max_rounds=600, threads=1)


def test_its_figures_are_those_of_runs_within_the_limit(found):
    assert medians(found.rule) == [found.rounds, found.bits_per_link]
    assert medians(found.batched.rule) == pytest.approx(
        [found.batched.rounds, found.batched.bits_per_link], abs=1
    )
    assert max(found.rounds, found.batched.rounds) <= 600 and "batched gossip" in str(found)


def test_shortlist_gossip_is_offered_where_it_keeps_to_the_limit():
    found = cbl.plan(PROBLEM, NETWORK, max_rounds=5000, threads=1)
    rule, rounds, bits = vars(found.shortlist).values()
    assert medians(rule) == pytest.approx([rounds, bits], abs=1)
    assert rounds <= 5000 and "capped beliefs" in str(found)


def test_no_tuned_operator_is_much_cheaper(found):
    for Q in (cbl.TopK(1), cbl.TopK(2), cbl.TopK(4), cbl.QSGD(3), cbl.QSGD(4), cbl.QSGD(6)):
        rounds, bits = medians(cbl.CompressedBeliefs(Q, cbl.tune(PROBLEM, NETWORK, Q, threads=1)))
        assert rounds > 600 or found.bits_per_link < 1.25 * bits


def test_a_larger_budget_of_bits_buys_fewer_rounds(found):
    budgets = int(1.2 * found.bits_per_link), 10**9
    tight, loose = (cbl.plan(PROBLEM, NETWORK, max_bits=bits, threads=1) for bits in budgets)
    assert tight.bits_per_link <= budgets[0] and loose.rounds < tight.rounds


def test_the_step_is_stable_with_a_margin_and_in_silence():
    problem, network = cbl.Problem.random(16, 20), cbl.Network.path(16)
    rule = cbl.plan(problem, network, max_rounds=10**5, settle=True, threads=1).rule
    assert not rule.proved_stable(network, 20)
    assert not stability.divergence(problem, network, rule, range(50, 55), None, settling=True)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({}, "give one limit"),
        ({"max_rounds": 500, "max_bits": 10**6}, "give one limit"),
        ({"max_rounds": 0}, "max_rounds must be"),
        ({"max_rounds": 20}, "within max_rounds = 20. The nearest is"),
        ({"max_bits": 20}, "within max_bits = 20. The nearest is"),
    ],
)
def test_a_limit_that_cannot_be_met_is_refused(limits, message):
    with pytest.raises(ValueError, match=message):
        cbl.plan(PROBLEM, NETWORK, threads=1, **limits)


def test_the_command_prints_options_that_cbl_run_takes(cli):
    code, out, _ = cli("plan", *SMALL, "--max-rounds", 600, "--centre")
    assert code == 0 and "batched gossip" in out
    options = out.partition("To use the plan:")[2].split()
    planned = json.loads(cli("plan", *SMALL, "--max-rounds", 600, "--centre", "--json")[1])
    run = json.loads(cli("run", *SMALL, *options, "--json")[1])
    assert (run["gamma"], run["settings"]["label"]) == (planned["gamma"], planned["rule"])
    assert cli("plan", *SMALL)[0] == 2
