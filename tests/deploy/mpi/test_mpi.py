import pickle
import re
import subprocess
import sys
import warnings
from functools import cache

import mpi_cases
import numpy as np
import pandas as pd
import pytest
from commands import needs_mpi
from mpi_cases import FAILURES, RUNS

import cbl
from cbl.deploy import mpi


def launch(ranks, *arguments):
    command = ["mpiexec", "-n", str(ranks), sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as job:
        try:
            out, errors = job.communicate(timeout=600)
        finally:
            job.terminate()  # unlike a kill, this lets mpiexec end its ranks
    return job.returncode, out, errors


@cache
def simulated(name):
    setup, options = RUNS[name]
    *setting, observations = setup()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = cbl.run(*setting, observations=observations, **options)
    return result, [str(warning.message) for warning in caught]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Each rank's outcome of every case, from one launch for each number of ranks."""

    @cache
    def on(ranks):
        folder = tmp_path_factory.mktemp("ranks")
        status, _, errors = launch(ranks, mpi_cases.__file__, folder)
        assert status == 0, errors
        return [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(ranks)]

    return on


@needs_mpi
@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_ranks_equal_the_simulator(outcomes, ranks, name):
    """As for any two codes: over at most 300 rounds, at a γ below γ_crit."""
    expected, expected_warnings = simulated(name)
    (found, found_warnings), *others = (each[name] for each in outcomes(ranks))
    assert isinstance(found, cbl.Result), found
    assert others == [(None, [])] * (ranks - 1)
    np.testing.assert_allclose(found.log_beliefs, expected.log_beliefs, rtol=0, atol=1e-9)
    for field in ("rounds", "bits", "links", "converged", "reached", "agent_names", "reason"):
        assert getattr(found, field) == getattr(expected, field), field
    assert found.settings | {"rule": 0} == expected.settings | {"rule": 0}  # it may hold an address
    pd.testing.assert_frame_equal(found.history, expected.history, rtol=0, atol=1e-9)
    assert found_warnings == expected_warnings


def test_the_cases_exercise_each_way_to_stop():
    until, stay, distance = (simulated(name)[0] for name in ("until", "stay", "distance"))
    assert min(each.reached.rounds for each in (until, stay, distance)) > 10
    assert min(simulated(name)[0].silent_rounds for name in ("settled", "gossip settled")) > 3
    assert simulated("met at once")[0].reached.rounds == 0
    assert "max_rounds" in simulated("cut short")[1][0]


@needs_mpi
@pytest.mark.parametrize("name", FAILURES)
def test_an_error_is_raised_once_and_ends_every_rank(outcomes, name):
    (kind, text), *others = (each[name][0] for each in outcomes(3))
    assert kind == FAILURES[name][2]
    assert FAILURES[name][3] in text
    assert others == [("SystemExit", "0")] * 2


@needs_mpi
def test_divergence_is_worded_as_in_the_simulator(outcomes):
    setup, options, *_ = FAILURES["divergence"]
    with pytest.raises(cbl.DivergenceError) as caught:
        cbl.run(*setup()[:3], **options)
    assert outcomes(3)[0]["divergence"][0][1] == str(caught.value)


@needs_mpi
def test_a_message_that_overflows_ends_the_run_before_its_last_round(outcomes):
    _, text = outcomes(3)[0]["overflow"][0]
    assert 4 < int(re.search(r"by round (\d+)", text)[1]) < 400


@needs_mpi
def test_only_rank_0_sets_up_and_no_rank_keeps_the_whole_table(outcomes):
    assert [each["called setup"] for each in outcomes(3)] == [True, False, False]
    assert [each["kept the table"] for each in outcomes(3)] == [False] * 3


COMMAND = ["-m", "cbl", "run", "--mpi", "--network", "torus:12", "--hypotheses", "20"]


@needs_mpi
def test_the_command_stores_the_simulators_beliefs(tmp_path):
    options = "--compress", "rand:4", "--rounds", 300, "--seed", 2, "--out", tmp_path / "out.npz"
    status, _, errors = launch(2, *COMMAND, *options)
    assert status == 0, errors
    problem, rule = cbl.Problem.random(12, 20, seed=2), cbl.CompressedBeliefs(cbl.RandK(4))
    expected = cbl.run(problem, cbl.Network.torus(12), rule, rounds=300, seed=2)
    with np.load(tmp_path / "out.npz") as stored:
        np.testing.assert_allclose(stored["log_beliefs"], expected.log_beliefs, rtol=0, atol=1e-9)


@needs_mpi
def test_the_command_fails_with_one_line():
    status, out, errors = launch(
        2, *COMMAND, "--compress", "rand:1", "--gamma", 1, "--rounds", 9999
    )
    assert (status, out) == (1, "")
    (line,) = errors.splitlines()
    assert line.startswith("error: the run diverged")


@needs_mpi
def test_a_rank_that_fails_between_two_runs_does_not_leave_the_others_waiting():
    script = """
import cbl
from cbl.deploy import mpi
given = cbl.Problem.random(4, 5), cbl.Network.ring(4), cbl.CompressedBeliefs(cbl.TopK(1), 0.1), None
for seed in range(2):
    if mpi.run(lambda: given, rounds=3, seed=seed):
        raise OSError("the disk is full")
"""
    status, _, errors = launch(2, "-c", script)
    assert status == 1
    assert errors.count("Traceback") == 1
    assert "the disk is full" in errors


def test_without_mpi4py_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ValueError, match=r"compressed-beliefs\[mpi\]"):
        mpi.run(RUNS["top"][0], rounds=5)
