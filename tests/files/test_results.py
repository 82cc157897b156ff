import csv
import json

import numpy as np
import pandas as pd
import pytest

import cbl
from cbl import Network, Problem, Result
from cbl.files import results

RULE = cbl.CompressedBeliefs(cbl.TopK(2))
NAMES = ("=1+1", 'Zürich, "HB"', "'quoted", "$x_$", "-3")


@pytest.fixture(scope="module")
def result():
    network = Network.from_matrix(Network.ring(5).matrix, NAMES)
    return cbl.run(Problem.random(5, 6, seed=3), network, RULE, until=1e-3, seed=2)


@pytest.mark.parametrize("suffix", results.SUFFIXES)
def test_round_trip(tmp_path, result, suffix):
    result.save(tmp_path / f"result{suffix.upper()}")
    again = Result.load(tmp_path / f"result{suffix.upper()}")
    np.testing.assert_array_equal(again.log_beliefs, result.log_beliefs)
    for name in ("rounds", "bits", "converged", "reached", "settings", "decisions"):
        assert getattr(again, name) == getattr(result, name)
    assert (again.agent_names, again.hypothesis_names) == (NAMES, None)
    kept = result.history.tail(1 if suffix == ".csv" else 999).reset_index(drop=True)
    pd.testing.assert_frame_equal(again.history, kept)


def test_names_that_look_like_a_tables_own_marks(tmp_path):
    made, agents, hypotheses = Problem.random(2, 2), ("# 1", "total"), ("a;b", "c;d")
    problem = Problem(made.likelihoods, made.truth, agent_names=agents, hypothesis_names=hypotheses)
    cbl.run(problem, Network.path(2), RULE, rounds=3).save(tmp_path / "result.csv")
    again = Result.load(tmp_path / "result.csv")
    assert (again.agent_names, again.hypothesis_names) == (agents, hypotheses)


def test_other_programs_can_read_them(tmp_path, result):
    for suffix in results.SUFFIXES:
        result.save(tmp_path / f"result{suffix}")
    with np.load(tmp_path / "result.npz") as arrays:
        np.testing.assert_array_equal(arrays["log_beliefs"], result.log_beliefs)
    text = (tmp_path / "result.json").read_text()
    assert json.loads(text, parse_constant=pytest.fail)["version"] == 2
    columns = ["hypothesis", "belief", "log_belief"]
    saved = pd.read_csv(tmp_path / "result.csv")
    pd.testing.assert_frame_equal(saved[columns], result.table()[columns])
    assert result.table().agent.tolist() == [name for name in NAMES for _ in range(6)]


def test_names_are_not_formulas(tmp_path, result):
    result.save(tmp_path / "result.csv")
    with (tmp_path / "result.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1][0] == "'=1+1"


def test_the_settings_run_it_again(tmp_path):
    first = cbl.run(
        Problem.random(9, 6, 4, 0.01, 5), Network.erdos_renyi(9, 1 / 3, 7), RULE, rounds=40, seed=1
    )
    first.save(tmp_path / "result.json")
    saved = json.loads((tmp_path / "result.json").read_text())
    settings = saved["settings"]
    assert settings["problem_origin"].pop("call") == "Problem.random"
    again = cbl.run(
        Problem.random(**settings["problem_origin"]),
        Network.parse(settings["network_origin"]["text"]),
        cbl.CompressedBeliefs(cbl.compress.parse(settings["label"]), settings["gamma"]),
        rounds=saved["rounds"],
        seed=settings["seed"],
    )
    np.testing.assert_array_equal(again.log_beliefs, first.log_beliefs)


def test_version_1_stays_readable(tmp_path):
    (tmp_path / "old.json").write_text(
        """{"format": "compressed-beliefs result", "version": 1, "rounds": 3, "bits": 12,
        "links": 2, "converged": null, "reached": null, "settings": {"gamma": 0.5},
        "agent_names": ["a", "b"], "hypothesis_names": ["x", "y"],
        "log_beliefs": [[-40, 0], [-50, 0]], "history": {"round": [3], "confidence": [1]}}"""
    )
    old = Result.load(tmp_path / "old.json")
    assert (old.decision, old.bits_per_link, old.gamma) == ("y", 6, 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": "compressed-beliefs result", "version": 3}', "version is 3.*upgrade"),
        ("[1, 2]", "not a result"),
        ("{", "not a result"),
    ],
)
def test_foreign_files(tmp_path, text, cause):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(ValueError, match=cause):
        Result.load(tmp_path / "other.json")


def test_a_failed_save_leaves_the_earlier_file(tmp_path, result, monkeypatch):
    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("no space left")

    (path := tmp_path / "result.npz").write_text("earlier")
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="no space"):
        result.save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_names_appear_in_plots(result):
    shown = {name.replace("$", r"\$") for name in NAMES}
    beliefs = result.plot()
    assert {label.get_text() for label in beliefs.axes[2].get_xticklabels()} == shown
    graph = Network.ring(5).plot(result)
    assert {text.get_text() for text in graph.axes[0].texts} == shown
    assert all(each.to_bytes("png", dpi=30).startswith(b"\x89PNG") for each in (beliefs, graph))
