import json

import networkx as nx
import numpy as np
import pytest

import cbl
from cbl.study.spec import read_spec

NETWORK = cbl.Network.from_graph(nx.complete_graph("abc"))
# The first agent alone favours hypothesis 0, so strongly that it is the optimum of all three.
HEADS = np.array([[0.5, 0.01, 0.01], [0.2, 0.5, 0.1], [0.2, 0.5, 0.1]])
PROBLEM = cbl.Problem(
    np.stack([HEADS, 1 - HEADS], axis=-1), np.full((3, 2), 0.5), hypothesis_names="xyz"
)
FULL, CLIPPED = cbl.CompressedBeliefs(cbl.Full(), 1.0), cbl.ClippedBeliefs(cbl.Full(), clip=0.2)


@pytest.mark.parametrize(
    "stubborn",
    [
        {0: [0.005, 0.005, 0.99]},
        {"a": "z"},
        {"A": 2},
        ["a=z"],
        {0: np.log([0.005, 0.005, 0.99])},
        {0: lambda t: "z"},
    ],
)
def test_every_way_to_name_an_agent_and_its_belief(stubborn):
    result = cbl.run(PROBLEM, NETWORK, FULL, rounds=50, stubborn=stubborn)
    expected = cbl.run(PROBLEM, NETWORK, FULL, rounds=50, stubborn={0: 2})
    np.testing.assert_allclose(result.beliefs, expected.beliefs)
    np.testing.assert_allclose(result.beliefs[0], [0.005, 0.005, 0.99])


def test_the_others_are_scored_against_their_own_optimum(tmp_path):
    assert PROBLEM.optimal.tolist() == [0] and PROBLEM.without([0]).optimal.tolist() == [1]
    result = cbl.run(PROBLEM, NETWORK, CLIPPED, until=1e-6, stubborn={"a": "z"})
    assert (result.converged, result.decision, result.decisions) == (True, "y", ["z", "y", "y"])
    last = result.history.iloc[-1]
    assert last.belief == pytest.approx(result.beliefs[1, 1])
    assert last.log_worst == pytest.approx(result.log_beliefs[1:, [0, 2]].max())
    assert last.confidence == pytest.approx(result.beliefs[1:].max(axis=1).mean())
    result.save(tmp_path / "run.json")
    assert cbl.Result.load(tmp_path / "run.json").decision == "y"
    assert "a (stubborn)" in [label.get_text() for label in result.plot().axes[2].get_xticklabels()]


def test_a_majority_of_stubborn_agents_does_not_make_the_decision():
    result = cbl.run(
        PROBLEM,
        NETWORK,
        cbl.ClippedBeliefs(cbl.Full(), clip=0.01),
        rounds=300,
        stubborn={0: 2, 1: 2},
    )
    assert result.decision == "y"


def test_a_liar_takes_eq_5_with_it_and_the_result_says_so():
    result = cbl.run(PROBLEM, NETWORK, FULL, rounds=300, stubborn={0: lambda t: [-t, -t, 0]})
    assert result.decisions == ["z"] * 3 and "2 of 2 agents do not lead with 'y'" in result.reason


def test_an_until_beyond_the_steady_state_is_refused():
    with pytest.raises(ValueError, match="with these stubborn agents, the error settles at about"):
        cbl.run(PROBLEM, NETWORK, FULL, until=1e-8, stubborn={0: "z"})
    assert cbl.run(PROBLEM, NETWORK, FULL, until=1e-8, stubborn={0: [-50, 0, -50]}).converged


@pytest.mark.parametrize(
    ("rule", "stubborn", "cause"),
    [
        (FULL, {"d": 0}, "agent 'd', which is not among 'a'"),
        (FULL, {0: "w"}, "hypothesis 'w'"),
        (FULL, {0: [1, 0, 0]}, "3 positive probabilities"),
        (FULL, {0: [0.5, 0.5]}, "3 positive probabilities"),
        (FULL, {0: lambda t: [0, 0, np.nan if t > 3 else 0]}, "or their logarithms"),
        (FULL, {0: 0, "a": 1}, "twice"),
        (FULL, {0: 0, 1: 0, 2: 0}, "leave at least one"),
        (FULL, 3, "must map agents"),
        (cbl.BatchedGossip(1), {0: 0}, "cannot have stubborn agents"),
        (cbl.LogLinear(), {0: 0}, "cannot have stubborn agents"),
    ],
)
def test_mistakes_are_named(rule, stubborn, cause):
    with pytest.raises(ValueError, match=cause):
        cbl.run(PROBLEM, NETWORK, rule, rounds=9, stubborn=stubborn)


@pytest.mark.parametrize(
    ("clip", "bound", "agreement"),
    [(0.3, "satisfied", "violated"), (1.5, "satisfied", "satisfied"), (9, "violated", "satisfied")],
)
def test_check_brackets_the_clip_and_runs_bear_it_out(clip, bound, agreement):
    problem, network = cbl.Problem.random(49, 8, gap=0.2), cbl.Network.torus(49)
    rule, lie = cbl.ClippedBeliefs(cbl.Full(), clip=clip), np.where(problem.gaps > 0, 0, -1e9)
    checks = cbl.check(problem, network, rule, rounds=5, stubborn={0: lie})
    assert (checks["clip-bound"].status, checks["clip-agreement"].status) == (bound, agreement)
    result = cbl.run(problem, network, rule, rounds=20_000, stubborn={0: lie})
    apart = np.ptp(result.log_beliefs[1:], axis=0).max() / 20_000
    assert (apart < 0.02) == (agreement == "satisfied")
    if agreement == "satisfied":
        assert (result.decision == problem.optimal[0]) == (bound == "satisfied")


def test_a_sweep_a_spec_and_the_command_agree(tmp_path, cli):
    setting = {"network": "torus:16", "hypotheses": 9, "gap": 0.2, "stubborn": ["3=1"]}
    (row,) = cbl.sweep(rule=cbl.ClippedBeliefs(cbl.TopK(2), clip=1.5), **setting).itertuples()
    setting |= {"rule": "clipped", "compress": "top:2", "clip": 1.5}
    (tmp_path / "a.toml").write_text(
        "\n".join(f"{k} = {json.dumps(v)}" for k, v in setting.items())
    )
    words = [f"--{name}={value}" for name, value in (setting | {"stubborn": "3=1"}).items()]
    code, out, _ = cli("run", *words, "--json")
    assert (code, row.outcome, json.loads(out)["settings"]["stubborn"]) == (0, "converged", [3])
    assert (
        row.rounds
        == json.loads(out)["rounds"]
        == cbl.sweep(**read_spec(tmp_path / "a.toml")[0]).rounds[0]
    )
    assert "clip" in cli("check", *words, "--rounds=5")[1]


def test_a_store_tells_stubborn_beliefs_apart(tmp_path):
    setting = {
        "network": NETWORK,
        "problem": PROBLEM,
        "rule": FULL,
        "rounds": 9,
        "store": tmp_path / "s",
    }
    liars = [None, {0: 1}, {0: 2}, {0: lambda t: 0}, {0: lambda t: t % 3}]
    assert len({cbl.sweep(**setting, stubborn=each).error[0] for each in liars}) == 5
