"""When a run ends, what it decides, and how it settles."""

import json

import numpy as np
import pytest
from commands import cbl_command

import cbl

PROBLEM, NETWORK = cbl.Problem.random(9, 30, gap=0.02), cbl.Network.torus(9)
RULE = cbl.CompressedBeliefs(cbl.TopK(1))
SETTLING = [
    RULE,
    cbl.CompressedBeliefs(cbl.RandK(3), centre=True, period=7),
    cbl.CompressedBeliefs(cbl.QSGD(2), normalise=True),
    cbl.BatchedGossip(7),
    cbl.LogLinear(),
    cbl.rivals.PeriodicFloat16(7),
    cbl.rivals.SpanningTree(3),
    cbl.rivals.CentralBayes(),
]


def recording(problem, rounds, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.choice(problem.signals, rounds, p=f) for f in problem.truth])


def evidence(problem, signals):
    """Σ log ℓ over all agents and rounds."""
    return np.log(problem.likelihoods[np.arange(problem.agents), :, signals]).sum(axis=(0, 1))


def test_the_readmes_run_stays_converged():
    setting = cbl.Problem.random(100, 400), cbl.Network.torus(100)
    rule = cbl.CompressedBeliefs(cbl.TopK(20), gamma=0.1)
    lasting, first = (cbl.run(*setting, rule, until=1e-8, **how) for how in ({}, {"stay": 1}))
    wrong = setting[0].gaps > 0
    worst = [
        (state.Y[:, wrong].max(axis=1) - state.Y[:, ~wrong].max(axis=1)).max()
        for state in cbl.trace(*setting, rule, rounds=2 * lasting.rounds)
    ]
    assert max(worst[lasting.rounds - 1 :]) < np.log(1e-8) < worst[lasting.rounds - 2]
    assert max(worst[first.rounds :]) > np.log(1e-8)


def test_a_crossing_that_had_no_time_to_last_says_so():
    t = cbl.run(PROBLEM, NETWORK, cbl.LogLinear(), until=1e-8).rounds
    with pytest.warns(UserWarning, match=f"since round {t:,}, but stay = 2 needs .* {2 * t:,}"):
        result = cbl.run(PROBLEM, NETWORK, cbl.LogLinear(), until=1e-8, rounds=t + 5)
    assert (result.converged, result.rounds) == (False, t + 5)


def test_a_target_that_the_prior_meets_decides_nothing():
    with pytest.warns(UserWarning, match="under the prior"):
        result = cbl.run(PROBLEM, NETWORK, RULE, until=0.1)
    assert result.decision is None and "tied" in result.reason


@pytest.mark.filterwarnings("ignore:the error is")
@pytest.mark.parametrize(
    "stop",
    [
        {"rounds": 100, "max_rounds": 10},
        {"until": 1e-3, "max_rounds": 10},
        {"until": 1e-3, "error": "distance", "stay": 1.5},
        {"rounds": 20, "settle": True},
    ],
    ids=str,
)
def test_run_sweep_and_the_command_stop_alike(stop):
    result = cbl.run(PROBLEM, NETWORK, RULE, **stop)
    (row,) = cbl.sweep(problem=PROBLEM, network=NETWORK, rule=RULE, **stop).itertuples()
    options = [
        part for key, value in stop.items() for part in (f"--{key}".replace("_", "-"), value)
    ]
    setting = "--network", "torus:9", "--hypotheses", 30, "--gap", 0.02, "--compress", "top:1"
    printed = json.loads(cbl_command("run", *setting, *options, "--json").stdout)
    assert (row.rounds, row.bits) == (result.rounds, result.bits)
    assert [printed[key] for key in ("rounds", "converged", "decision", "reason")] == [
        result.rounds,
        result.converged,
        result.decision,
        result.reason,
    ]


@pytest.mark.parametrize("call", [cbl.run, cbl.tune, cbl.sweep])
@pytest.mark.parametrize("bad", [{"stay": 0.5}, {"stay": "2"}, {"settle": -1}, {"max_rounds": 0}])
def test_a_bad_stop_is_refused_everywhere(call, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        call(problem=PROBLEM, network=NETWORK, rule=RULE, until=1e-3, **bad)


@pytest.mark.parametrize("seed", range(3))
def test_a_recording_on_the_papers_torus_settles_on_centralised_bayes(seed):
    problem, network = cbl.Problem.random(100, 400, seed=seed), cbl.Network.torus(100)
    setting, signals = (
        (problem, network, cbl.CompressedBeliefs(cbl.TopK(20))),
        recording(problem, 200),
    )
    best = evidence(problem, signals).argmax()
    unsettled = cbl.run(*setting, observations=signals)
    assert unsettled.decision is None and f"do not lead with {best}," in unsettled.reason
    assert cbl.run(*setting, observations=signals, settle=True).decision == best


@pytest.mark.parametrize("rule", SETTLING, ids=lambda rule: rule.label)
@pytest.mark.parametrize("rounds", [1, 30])
def test_settling_ends_with_the_first_step_after_which_all_agree(rule, rounds):
    signals = recording(PROBLEM, rounds)
    best = evidence(PROBLEM, signals).argmax()
    result = cbl.run(PROBLEM, NETWORK, rule, observations=signals, settle=True)
    assert result.decisions == [result.decision] * 9 == [best] * 9
    assert result.history["round"].is_unique
    assert result.rounds - result.silent_rounds == rounds + -rounds % rule.period
    if (fewer := result.silent_rounds - rule.period) > 0:
        sooner = cbl.run(PROBLEM, NETWORK, rule, observations=signals, settle=fewer)
        assert sooner.decision is None and "silent rounds" in sooner.reason


def test_silent_rounds_are_the_rule_with_nothing_seen():
    signals = recording(PROBLEM, 30)
    result = cbl.run(PROBLEM, NETWORK, RULE, observations=signals, settle=True)
    padded = np.vstack([signals, np.full((result.silent_rounds, 9), -1)])
    by_hand = cbl.run(PROBLEM, NETWORK, RULE, observations=padded)
    assert np.array_equal(result.log_beliefs, by_hand.log_beliefs) and result.bits == by_hand.bits


def test_settling_pools_only_the_rounds_asked_for():
    signals, rule = recording(PROBLEM, 30), cbl.BatchedGossip(7)
    part = cbl.run(PROBLEM, NETWORK, rule, observations=signals, rounds=3, settle=True)
    assert part.decision == evidence(PROBLEM, signals[:3]).argmax()
    assert part.decision != evidence(PROBLEM, signals[:7]).argmax()


@pytest.mark.parametrize("silence", [20, 60, 200, 600, 6000])
@pytest.mark.parametrize("padded", [False, True])
def test_batched_gossip_is_no_surer_than_its_evidence_while_it_settles(silence, padded):
    signals = recording(PROBLEM, 200)
    how = {"observations": signals, "settle": silence}
    if padded:
        how = {"observations": PROBLEM.observe(signals, settle=silence)}
    result = cbl.run(PROBLEM, NETWORK, cbl.BatchedGossip(20), **how)
    slope = np.polyfit(evidence(PROBLEM, signals) / 9, result.log_beliefs.mean(axis=0), 1)[0]
    assert slope == pytest.approx(1, abs=0.03 if silence < 6000 else 1e-6)


def step_together(agents, rounds):
    for seen in rounds:
        messages = [agent.observe(seen[agent.number]) for agent in agents]
        for agent in agents:
            agent.receive(*(messages[j] for j in agent.waiting_for))


def test_real_agents_settle_as_the_simulator_does_also_when_restored(tmp_path):
    setting, signals = (PROBLEM, NETWORK, cbl.BatchedGossip(5)), recording(PROBLEM, 30)
    agents = cbl.Agent.all(*setting)
    step_together(agents, signals)
    for agent in agents:
        agent.settle()
    step_together(agents, [[None] * 9] * 12)
    agents[0].save(tmp_path / "agent.npz")
    agents[0] = cbl.Agent.all(*setting)[0].restore(tmp_path / "agent.npz")
    step_together(agents, [[None] * 9] * 28)
    expected = cbl.run(*setting, observations=signals, settle=40).log_beliefs
    np.testing.assert_allclose([agent.log_beliefs for agent in agents], expected, atol=1e-9)


def test_an_agent_that_settles_alone_is_noticed():
    agents = cbl.Agent.all(PROBLEM, NETWORK, cbl.BatchedGossip(1))
    agents[0].settle()
    with pytest.raises(cbl.MessageError, match="did not settle after the same step"):
        step_together(agents, recording(PROBLEM, 1))


def test_gossip_counts_each_agents_prior_and_a_central_observer_one():
    likelihoods = np.tile([[0.6, 0.4], [0.4, 0.6]], (9, 1, 1))
    problem, signals = cbl.Problem(likelihoods, prior=[0.2, 0.8]), np.zeros((1, 9), int)
    rules = cbl.LogLinear(), cbl.rivals.CentralBayes(), cbl.rivals.SpanningTree(1)
    results = [cbl.run(problem, NETWORK, rule, observations=signals, settle=True) for rule in rules]
    assert [result.decision for result in results] == [1, 0, 0]


@pytest.mark.parametrize(
    "rule", [cbl.rivals.NoCommunication(), cbl.rivals.PartialSharing()], ids=str
)
def test_a_rule_that_cannot_settle_gives_up(rule):
    result = cbl.run(PROBLEM, NETWORK, rule, observations=recording(PROBLEM, 30), settle=True)
    assert result.decision is None and "silent rounds" in result.reason
    assert result.silent_rounds < 10_000


def test_a_slow_network_is_given_its_time_up_to_max_rounds():
    likelihoods = np.tile([[0.6, 0.4], [0.4, 0.6]], (41, 1, 1))
    setting = cbl.Problem(likelihoods), cbl.Network.path(41), cbl.LogLinear(0.1)
    signals = [np.arange(41) > 20]
    result = cbl.run(*setting, observations=signals, settle=True)
    assert result.decision == 0 and result.silent_rounds > 10_000
    capped = cbl.run(*setting, observations=signals, settle=True, max_rounds=50)
    assert (capped.decision, capped.silent_rounds) == (None, 50)


def test_tied_evidence_names_no_decision():
    likelihoods = np.tile([[0.7, 0.3], [0.3, 0.7], [0.1, 0.9]], (9, 1, 1))
    problem = cbl.Problem(likelihoods, hypothesis_names="abc")
    result = cbl.run(problem, NETWORK, RULE, observations=[[0] * 9, [1] * 9], settle=True)
    assert result.decision is None and result.reason.endswith("tied between 'a', 'b'")


def test_sweeps_settle_by_default_and_say_where_they_could_not():
    signals, rules = recording(PROBLEM, 30), [RULE, cbl.rivals.NoCommunication()]
    table = cbl.sweep(problem=PROBLEM, network=NETWORK, rule=rules, observations=signals)
    assert table.decision.tolist() == [evidence(PROBLEM, signals).argmax(), None]
    assert table.reason.isna().tolist() == [True, False]


@pytest.mark.parametrize("suffix", [".npz", ".json", ".csv"])
def test_a_saved_result_stays_undecided(tmp_path, suffix):
    result = cbl.run(PROBLEM, NETWORK, RULE, observations=recording(PROBLEM, 30), settle=2)
    result.save(file := tmp_path / f"result{suffix}")
    again = cbl.Result.load(file)
    assert (again.decision, again.reason, again.silent_rounds) == (None, result.reason, 2)
