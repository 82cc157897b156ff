"""What a release wrote opens whole. Each folder of tests/released is named by its commit."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import cbl_command

import cbl

FOLDER = Path(__file__).parent / "released" / "1786459"
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes())
RULES = {
    "compressed": cbl.CompressedBeliefs(cbl.TopK(1), gamma=0.1),
    "batched": cbl.BatchedGossip(period=4),
}


def setting(rule):
    return cbl.Problem.read(FOLDER / "problem.npz"), cbl.Network.ring(4), RULES[rule]


def test_the_problem_opens_and_runs_as_it_did():
    assert setting("compressed")[0].likelihoods.tolist() == EXPECTED["likelihoods"]
    result = cbl.run(*setting("compressed"), observations=EXPECTED["signals"])
    np.testing.assert_allclose(result.log_beliefs, EXPECTED["log_beliefs"], atol=1e-12)


@pytest.mark.parametrize("suffix", [".npz", ".json", ".csv"])
def test_a_result_opens_and_is_saved_again_whole(tmp_path, suffix):
    record = json.loads((FOLDER / "result.json").read_bytes())
    cbl.Result.load(FOLDER / f"result{suffix}").save(again := tmp_path / f"again{suffix}")
    result = cbl.Result.load(again)
    assert result.log_beliefs.tolist() == EXPECTED["log_beliefs"]
    assert (result.rounds, result.bits, result.settings) == (
        40,
        EXPECTED["bits"],
        record["settings"],
    )
    assert result.decision == record["hypothesis_names"][2]
    history = pd.DataFrame(record["history"])
    assert result.history.equals(
        history if suffix != ".csv" else history[-1:].reset_index(drop=True)
    )


@pytest.mark.parametrize("rule", RULES)
def test_saved_agents_and_their_frames_go_on_to_the_same_beliefs(rule):
    agents = cbl.Agent.all(*setting(rule), seed=0)
    for agent in agents:
        agent.restore(FOLDER / f"agent-{rule}-{agent.number}.npz")
        assert (agent.rounds, agent.run) == (22, "released")
    with pytest.raises(cbl.MessageError, match="has come before"):
        agents[0].receive(agents[1].sent[-1])
    for seen in EXPECTED["signals"][22:]:
        messages = [agent.observe(seen[agent.number]) for agent in agents]
        for agent in agents:
            agent.receive(*(messages[j] for j in agent.waiting_for))
    found = [agent.log_beliefs for agent in agents]
    np.testing.assert_allclose(found, EXPECTED["agents"][rule], atol=1e-9)


def test_a_spec_gives_its_table_again_and_its_store_keeps_every_row(tmp_path):
    def rows():
        with closing(sqlite3.connect(tmp_path / "study.sqlite")) as database:
            return set(database.execute("SELECT * FROM jobs"))

    shutil.copyfile(FOLDER / "study.sqlite", tmp_path / "study.sqlite")
    before, spec = rows(), (FOLDER / "study.toml").read_text()
    for upgrade in ("", "stay = 1"):
        (tmp_path / "study.toml").write_text(spec + upgrade)
        done = cbl_command("sweep", "study.toml", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    released = pd.read_csv(FOLDER / "study-runs.csv")
    table = pd.read_csv(tmp_path / "study-runs.csv")
    pd.testing.assert_frame_equal(table[released.columns], released)
    assert len(before) == 16 and before < rows()
