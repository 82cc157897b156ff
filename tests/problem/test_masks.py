"""A masked observation is nothing seen, by every way in. A masked probability is refused."""

import numpy as np
import pytest
from scipy import stats

import cbl
from cbl import ContinuousProblem, Network, Problem

TABLES = Problem.random(3, 4, signals=5)
NORMAL = ContinuousProblem(stats.norm(np.arange(12).reshape(3, 4) % 5))
BINNED = Problem(TABLES.likelihoods, bin_edges=[[0.5, 1.5, 2.5, 3.5]] * 3)
SEEN = np.ma.masked_equal(np.array([[0, 4, 1], [4, 4, 2], [3, 0, 4]], np.uint8), 4)
NETWORK, RULE = Network.path(3), cbl.CompressedBeliefs(cbl.TopK(1))
FORMS = {"array": SEEN, "rows": list(SEEN), "cells": [list(row) for row in SEEN]}


def plain(problem):
    return SEEN.astype(float).filled(problem.nothing_seen)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("problem", [TABLES, NORMAL, BINNED], ids=["tables", "normal", "binned"])
def test_observe_run_and_trace(problem, form):
    np.testing.assert_array_equal(problem.observe(FORMS[form]), plain(problem))
    masked, filled = (
        [
            cbl.run(problem, NETWORK, RULE, observations=seen).log_beliefs.tolist(),
            [state.Y.tolist() for state in cbl.trace(problem, NETWORK, RULE, observations=seen)],
        ]
        for seen in (FORMS[form], plain(problem))
    )
    assert masked == filled


@pytest.mark.parametrize("form", ["signal", "reading"])
def test_an_agent(form):
    rule = cbl.CompressedBeliefs(cbl.Full(), gamma=0.5)
    first, second = (cbl.Agent(0, {1: 0.5}, rule, TABLES.likelihoods[0], run="r") for _ in "ab")
    assert first.observe(**{form: SEEN[0, 1]}) == second.observe()
    np.testing.assert_array_equal(first.log_beliefs, second.log_beliefs)


def test_samples():
    masked, filled = (Problem.from_samples(each, list("xyx")) for each in (SEEN, plain(NORMAL)))
    assert masked.fingerprint == filled.fingerprint
    with pytest.raises(ValueError, match="sample 1 has no label"):
        Problem.from_samples(SEEN, np.ma.masked_equal([7, 8, 9], 8))


def test_nothing_is_not_a_signal_called_none():
    problem = Problem(TABLES.likelihoods, signal_names=["none", "a", "b", "c", "d"])
    assert problem.observe([["None", None, np.nan]]).tolist() == [[0, -1, -1]]


def hidden(array):
    return np.ma.masked_equal(array, np.max(array))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Problem(hidden(TABLES.likelihoods)),
        lambda: Problem([hidden([[0.4, 0.6], [0.5, 0.5]]), TABLES.likelihoods[0, :2]]),
        lambda: Problem(TABLES.likelihoods, hidden(TABLES.truth)),
        lambda: Problem(TABLES.likelihoods, prior=[hidden([0.1, 0.2, 0.3, 0.4])]),
        lambda: ContinuousProblem(stats.norm(hidden([[0.0, 1.0]]))),
    ],
)
def test_masked_parameters_are_refused(make):
    with pytest.raises(ValueError, match="masked"):
        make()


def test_sweeps_and_agents_in_another_order(tmp_path):
    problem = Problem(TABLES.likelihoods, TABLES.truth, agent_names="cab")
    network = Network.from_matrix(NETWORK.matrix, "abc")
    forms = SEEN.data, SEEN, plain(problem).astype(int)
    options = {"network": network, "problem": problem, "rule": RULE, "store": tmp_path / "s.sqlite"}
    runs = [cbl.run(problem, network, RULE, observations=x).log_beliefs.tolist() for x in forms]
    errors = [cbl.sweep(observations=x, settle=False, **options)["error"][0] for x in forms]
    assert runs[0] != runs[1] == runs[2] and errors[0] != errors[1] == errors[2]
