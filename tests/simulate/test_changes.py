import json

import numpy as np
import pytest

import cbl
import theory
from cbl.study.spec import read_spec

NETWORK, TABLE = cbl.Network.torus(16), cbl.Problem.random(16, 12)
A, B, C = (TABLE.assuming(v) for v in range(3))
CHANGING = A.then(B, at=100).then(C, at=403)
RULES = [
    cbl.CompressedBeliefs(cbl.Full()),
    cbl.CompressedBeliefs(cbl.TopK(4), period=7),
    cbl.LogLinear(),
]
each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.label)


def test_each_round_draws_from_its_own_phase():
    def evidence(problem, rule=RULES[0]):
        return np.array([state.G for state in cbl.trace(problem, NETWORK, rule, rounds=420)])

    expected = np.concatenate([evidence(A)[:100], evidence(B)[100:403], evidence(C)[403:]])
    assert np.array_equal(evidence(CHANGING), expected)
    np.testing.assert_allclose(
        evidence(CHANGING, RULES[1]), expected.reshape(60, 7, 16, 12).sum(axis=1)
    )


@each_rule
def test_recoveries_and_the_stop_are_those_of_the_trace(rule):
    result = cbl.run(CHANGING, NETWORK, rule, until=1e-6)
    states = list(cbl.trace(CHANGING, NETWORK, rule, rounds=2000))
    expected = [
        next(s.round - at for s in states if s.round > at and (s.Y.argmax(axis=1) == v).all())
        for v, at in ((1, 100), (2, 403))
    ]
    assert list(result.recoveries) == expected and result.decision == 2
    log_odds = {s.round: (np.delete(s.Y, 2, axis=1) - s.Y[:, [2]]).max() for s in states}
    assert log_odds[result.rounds] < np.log(1e-6) < log_odds[result.rounds - rule.period] + 1e-3


def test_the_history_follows_the_truth_of_the_moment(tmp_path):
    result = cbl.run(A.then(B, at=100), NETWORK, RULES[0], rounds=120, record_every=1)
    belief = result.history.set_index("round").belief
    assert belief[100] > 0.999 and belief[101] < 0.001 and result.recoveries == (None,)
    assert [line.get_xdata()[0] for line in result.plot().axes[0].lines[1:]] == [100]
    result.save(tmp_path / "run.npz")
    assert cbl.Result.load(tmp_path / "run.npz").recoveries == (None,)


def test_stay_counts_from_the_last_change():
    rule = cbl.CompressedBeliefs(cbl.Full(), forget=0.01)
    result = cbl.run(A.then(B, at=5000), NETWORK, rule, until=1e-6, max_rounds=5400)
    assert result.converged and 5000 < result.rounds < 5200


@pytest.mark.parametrize("forget", [0, 0.001, 0.003, 0.01])
@pytest.mark.parametrize("seed", range(3))
def test_recovery_without_compression_is_within_20_percent_of_the_formula(forget, seed):
    old = cbl.Problem.random(16, 20, gap=0.1, seed=seed)
    best, second = np.argsort(old.gaps)[:2]
    swapped = np.arange(20)
    swapped[[best, second]] = second, best
    problem = old.then(cbl.Problem(old.likelihoods[:, swapped], old.truth), at=10_000)
    rule = cbl.CompressedBeliefs(cbl.Full(), forget=forget)
    times = [
        cbl.run(problem, NETWORK, rule, rounds=25_000, seed=s).recoveries[0] for s in range(15)
    ]
    g, everyone = problem.phases[1].mean_evidence, np.ones(16, bool)
    Y, _ = theory.robustness.steady_state(NETWORK.matrix, g, 1, forget or 1e-6, everyone, g[:0])
    margins = Y[:, second] - Y[:, best]
    lag = margins.mean() - margins.min() if forget > 0.003 else 0  # it matters only there
    expected = theory.robustness.recovery_rounds(10_000, 0.1, 0.1, forget, lag)
    assert np.median(times) == pytest.approx(expected, rel=0.2)


def test_a_decision_rests_on_the_discounted_evidence():
    problem, rule = A.then(B, at=3000), cbl.CompressedBeliefs(cbl.Full(), forget=0.01)
    assert cbl.run(problem, NETWORK, rule, rounds=3300).decision == 1
    assert cbl.run(problem, NETWORK, rule, rounds=3300, settle=True).decision == 1
    assert cbl.run(problem, NETWORK, RULES[0], rounds=3300).decision == 0


CLOSE = cbl.Problem.random(16, 20, gap=0.1)


@pytest.mark.parametrize("rule", [cbl.CompressedBeliefs, cbl.RobustBeliefs])
def test_what_the_steady_state_cannot_give_is_refused(rule):
    with pytest.raises(ValueError, match=r"settles at about .*, so until = 1e-08 is out of reach"):
        cbl.run(CLOSE, NETWORK, rule(cbl.Full(), forget=0.01), until=1e-8)
    with pytest.raises(ValueError, match="agents forget before they agree"):
        cbl.run(CLOSE, NETWORK, rule(cbl.TopK(2), 0.003, forget=0.01), rounds=9)


def test_an_until_that_noise_keeps_breaking_ends_long_before_the_cap():
    rule = cbl.CompressedBeliefs(cbl.Full(), forget=0.01)
    with pytest.warns(UserWarning, match="has settled"):
        result = cbl.run(CLOSE, NETWORK, rule, until=1e-4, stay=10)
    assert not result.converged and result.rounds <= 50_000


def test_tuning_passes_over_steps_that_forget_too_soon():
    rule = cbl.CompressedBeliefs(cbl.ScaledSign(), forget=0.002)
    with pytest.raises(ValueError, match="out of reach"):
        cbl.run(CLOSE, NETWORK, rule, until=1e-8)
    assert (
        cbl.sweep(network=NETWORK, problem=CLOSE, rule=rule, tune=True, until=1e-8).outcome[0]
        == "converged"
    )


def test_a_sweep_a_spec_and_the_command_agree(tmp_path, cli):
    setting = {"network": "torus:16", "hypotheses": 9, "then": ["3@200", "5@900"], "gap": 0.2}
    rule = cbl.CompressedBeliefs(cbl.TopK(3), forget=0.01)
    (row,) = cbl.sweep(rule=rule, **setting).itertuples()
    setting |= {"compress": "top:3", "forget": 0.01}
    (tmp_path / "a.toml").write_text(
        "\n".join(f"{k} = {json.dumps(v)}" for k, v in setting.items())
    )
    words = [f"--{name}={value}" for name, value in (setting | {"then": "3@200,5@900"}).items()]
    found = json.loads(cli("run", *words, "--json")[1])
    assert (found["decision"], found["recoveries"]) == (5, [row.recovery_1, row.recovery_2])
    assert row.rounds == found["rounds"] == cbl.sweep(**read_spec(tmp_path / "a.toml")[0]).rounds[0]
    assert "the truth changes" in cli("bounds", *words[:3])[1]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: A.then(cbl.Problem.random(16, 5), at=9), "other hypotheses"),
        (lambda: A.then(cbl.Problem(TABLE.likelihoods), at=9), "both have a truth"),
        (lambda: CHANGING.then(A, at=403), "at least 404"),
        (lambda: A.then(CHANGING, at=9), "does not change itself"),
        (lambda: cbl.sweep(network=NETWORK, rule="full", then="3"), "HYPOTHESIS@ROUND"),
    ],
)
def test_mistakes_are_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
