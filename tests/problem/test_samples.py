import numpy as np
import pandas as pd
import pytest
from saved_as import WAYS, written

import cbl
from cbl import Problem, read_observations

HOME = """state,door,lux,moving
home,open,400.5,TRUE
home,Shut,380,TRUE
away,shut,?,FALSE
away,?,3,FALSE
away,shut,5,TRUE
"""
FRAME = pd.DataFrame({"a": [0.5, 1, 5, 7], "b": [3, 1, 4, 1], "target": [0, 0, 1, 1]})


def home(path):
    return Problem.from_samples(path, "state", missing="?", bins=2, smoothing=1)


@pytest.mark.parametrize("way", WAYS)
def test_words_numbers_and_truth_values_however_saved(tmp_path, way):
    problem = home(written(tmp_path, WAYS[way](HOME)))
    tables = dict(
        zip(map(str.lower, problem.agent_names), problem.likelihoods.tolist(), strict=True)
    )
    assert tables == {
        "door": [[3 / 4, 1 / 4], [2 / 4, 2 / 4]],
        "lux": [[3 / 4, 1 / 4], [1 / 4, 3 / 4]],
        "moving": [[3 / 5, 2 / 5], [1 / 4, 3 / 4]],
    }


def test_words_from_a_frame_through_a_saved_file_to_a_decision(tmp_path):
    path = written(tmp_path, HOME)
    home(path).save(tmp_path / "home.npz")
    problem = Problem.read(tmp_path / "home.npz")
    assert problem.fingerprint == home(path).fingerprint == home(pd.read_csv(path)).fingerprint
    assert problem.signal_names == (("Shut", "open"), None, None)
    path = written(tmp_path, "moving,lux,door\nTRUE,390,OPEN\n?,?,?\nfalse,,shut\n")
    seen = read_observations(path, problem)
    assert seen.tolist() == [[1, 1, 1], [-1, -1, -1], [0, -1, 0]]
    assert problem.observe(pd.read_csv(path)).tolist() == seen.tolist()
    rule = cbl.CompressedBeliefs(cbl.Full())
    result = cbl.run(problem, cbl.Network.path(3), rule, observations=seen[:1], settle=True)
    assert result.decision == "home"
    with pytest.raises(ValueError, match="'ajar' is out of range"):
        problem.observe([["ajar", 1, True]])


def test_codes_are_words_on_request(tmp_path):
    path = written(tmp_path, "car,doors\nvan,2\nbus,5more\nbus,2\n")
    with pytest.raises(ValueError, match=r"'5more' is not a number.*categorical="):
        Problem.from_samples(path, "car")
    assert Problem.from_samples(path, "car", categorical="doors").signal_names == (("2", "5more"),)


@pytest.mark.parametrize(
    ("text", "labels", "names"),
    [
        (FRAME.to_csv(header=False, index=False), 2, None),
        (FRAME.to_csv(header=False, index=False, sep=" "), -1, None),
        (FRAME.to_csv(index=False), 2, ("a", "b")),
        (FRAME.to_csv(), "target", ("a", "b")),
        (FRAME.to_csv(index_label=False, quoting=1), "target", ("a", "b")),
        (FRAME.to_csv(index_label=False, sep=" "), "target", ("a", "b")),
        ("# " + FRAME.to_csv(index=False), "target", ("a", "b")),
    ],
)
def test_headers_and_row_names(tmp_path, text, labels, names):
    problem = Problem.from_samples(written(tmp_path, text), labels)
    assert problem.agent_names == names
    assert (
        problem.likelihoods.tolist() == Problem.from_samples(FRAME, "target").likelihoods.tolist()
    )


@pytest.mark.parametrize(
    ("text", "labels", "cause"),
    [
        ("room,a\nhall,1\nNA,2\nlab,3\n", "room", "line 3 has no label, only 'NA'"),
        ("room,a\nhall,1\nSubtotal,1\nlab,3\n", "room", "line 3 is a row of totals"),
        ("room,a\nhall,1\nlab,3\nGrand Total,4\n", "room", "line 4 is a row of totals"),
        ("Id,room,a\n1,hall,1\n2,lab,3\n", "room", "'Id', does not look like an agent"),
        ("room,a\nhall,1,5\nlab,3,5\n", "room", "line 2 has more cells"),
        ("room,at\nhall,9:00\nlab,9:00\n", "room", "'9:00' is not a number.*ignore="),
        ("1\t5\t2\n3\t\t4\t1\n2\t6\t2\n", 2, "line 2 has 4 cells, and line 1 has 3"),
        ("0,1\n5,1\n6,2\n", 1, "may be a header or a sample"),
        ("400,room\n5,hall\n6,lab\n", 1, "may be a header or a sample"),
    ],
)
def test_bad_samples(tmp_path, text, labels, cause):
    with pytest.raises(ValueError, match=cause):
        Problem.from_samples(written(tmp_path, text), labels)


def test_a_header_of_numbers_on_request(tmp_path):
    path = written(tmp_path, "400,room\n5,hall\n6,lab\n")
    assert Problem.from_samples(path, 1, header=True).agent_names == ("400",)


@pytest.mark.parametrize("labels", [FRAME["target"], FRAME["target"].map({0: "x", 1: "y"})])
def test_a_column_passed_as_the_labels_is_no_agent(labels):
    assert Problem.from_samples(FRAME, labels).agent_names == ("a", "b")


@pytest.mark.parametrize(
    ("samples", "labels", "cause"),
    [
        (FRAME, FRAME["target"].to_numpy(), "pass labels='target'"),
        (FRAME.to_numpy(), FRAME["target"], "pass labels=2"),
        (FRAME, FRAME["a"] > 2, "called 'a', like a column that differs"),
        (FRAME[["a", "b"]], FRAME["target"][::-1], "same index in different orders"),
    ],
)
def test_labels_that_may_be_among_the_samples(samples, labels, cause):
    with pytest.raises(ValueError, match=cause):
        Problem.from_samples(samples, labels)


def test_a_code_for_nothing_seen_in_float32():
    readings = np.array([[-99.9], [1], [2]], np.float32)
    assert Problem.from_samples(readings, list("xxy"), missing=-99.9).bin_edges[0].tolist() == [1.5]
