import gzip

import numpy as np
import pandas as pd
import pytest
from saved_as import WAYS, written

import cbl
from cbl import Problem, read_observations

LONG = """agent,hypothesis,signal,likelihood
north,fair,heads,0.5
north,fair,tails,0.5
north,bent,heads,0.25
north,bent,tails,0.75
north,truth,heads,0.3
north,truth,tails,0.7
south,fair,heads,0.4
south,fair,tails,0.4
south,fair,edge,0.2
south,bent,heads,0.1
south,bent,tails,0.8
south,bent,edge,0.1
south,truth,heads,0.2
south,truth,tails,0.8
"""
WIDE = """agent,hypothesis,heads,tails,edge,prior,remark
north,fair,0.5,0.5,,0.9,new
north,bent,0.25,0.75,,0.1,
north,truth,0.3,0.7,,,
south,fair,40%,40%,20%,0.5,
south,bent,0.1,0.8,0.1,0.5,
south,truth,0.2,0.8,0,,
"""
COINS = Problem(
    [[[0.5, 0.5], [0.25, 0.75]], [[0.4, 0.4, 0.2], [0.1, 0.8, 0.1]]],
    [[0.3, 0.7], [0.2, 0.8, 0]],
    agent_names=["north", "south"],
    hypothesis_names=["fair", "bent"],
    signal_names=[["heads", "tails"], ["heads", "tails", "edge"]],
)
RECORDING = "south,note,north\nedge,,heads\n,windy,Tails\nNA,,tails\nheads,,\n"
SEEN = [[0, 2], [1, -1], [1, -1], [-1, 0]]
SAMPLES = "room,day,a,b\nhall,Mon,-70.5,1\nhall,Tue,-60,\nlab,Wed,-200,2\nlab,Thu,-60,2\n"


@pytest.mark.parametrize("way", WAYS)
def test_likelihoods_however_saved(tmp_path, way):
    assert Problem.read(written(tmp_path, WAYS[way](LONG))).fingerprint == COINS.fingerprint


def test_a_column_for_each_signal(tmp_path):
    problem = Problem.read(written(tmp_path, WIDE))
    np.testing.assert_array_equal(problem.likelihoods, COINS.likelihoods)
    assert (problem.gap, problem.signal_counts.tolist()) == (COINS.gap, [2, 3])
    assert problem.prior.tolist() == [[0.9, 0.1], [0.5, 0.5]]


def test_numbered_rows_in_any_order_with_truth_and_prior_columns(tmp_path):
    made = Problem.random(11, 12, signals=3)
    i, v, s = np.indices(made.likelihoods.shape).reshape(3, -1)
    columns = {"agent": i, "hypothesis": v, "signal": s, "likelihood": made.likelihoods.ravel()}
    frame = pd.DataFrame(columns | {"truth": made.truth[i, s], "prior": (v + 1) / 78})
    frame.sample(frac=1, random_state=0).to_csv(tmp_path / "problem.csv")
    problem = Problem.read(tmp_path / "problem.csv")
    np.testing.assert_array_equal(problem.likelihoods, made.likelihoods)
    np.testing.assert_array_equal(problem.truth, made.truth)
    np.testing.assert_array_equal(problem.prior[4], np.arange(1, 13) / 78)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("heads,0.25", "heads,0.2", "0.95 at agent 'north', hypothesis 'bent'.*rescale"),
        ("heads,0.25", "heads,-0.25", "negative.*'north'"),
        ("heads,0.25", "heads,", "line 4, column 'likelihood': '' is not a number"),
        ("heads,0.25", "heads,0,25", "line 4 has more cells"),
        ("north,bent,tails", "north,bent,heads", "lines 4 and 5 both give"),
        ("south,bent", "south,bend", "'north' has no likelihoods for 'bend'"),
        ("north,bent,tails", "North,bent,tails", "line 5.*letter case"),
        (
            "0.25\nnorth,bent,tails,0.75",
            "1",
            "'north' signal 'tails'.*zero under hypothesis 'bent'",
        ),
        ("hypothesis,", "state,", "no header names.*'state'"),
        ("likelihood", "value", "no likelihood column"),
    ],
)
def test_bad_likelihoods(tmp_path, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        Problem.read(written(tmp_path, LONG.replace(old, new)))


def test_counts_are_rescaled_on_request(tmp_path):
    path = written(tmp_path, "agent,hypothesis,lo,hi\na,x,1,3\na,y,2,2\n")
    assert Problem.read(path, rescale=True).likelihoods.tolist() == [[[0.25, 0.75], [0.5, 0.5]]]


def test_npz(tmp_path):
    path, made = tmp_path / "problem.npz", Problem.random(3, 4)
    np.savez(path, likelihoods=made.likelihoods, truth=made.truth)
    assert Problem.read(path).fingerprint == made.fingerprint
    learnt = Problem.from_samples(written(tmp_path, SAMPLES), "room", ignore="day", missing=-200)
    for problem in (made, COINS, learnt, Problem([[[1], [1]], [[0.5, 0.5], [0.1, 0.9]]])):
        problem.save(path)
        assert Problem.read(path).fingerprint == problem.fingerprint


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"priors": [0.5, 0.5]}, "'priors' is not a part"),
        ({"agent_names": np.array(["a", "b"], dtype=object)}, "never loaded"),
        ({"agent_names": ["a"]}, "2 different values"),
        ({"version": 3}, "version is 3"),
    ],
)
def test_bad_npz(tmp_path, arrays, cause):
    np.savez(tmp_path / "problem.npz", likelihoods=COINS.likelihoods, **arrays)
    with pytest.raises(ValueError, match=cause):
        Problem.read(tmp_path / "problem.npz")


def test_text_called_npz(tmp_path):
    with pytest.raises(ValueError, match="not a whole NPZ"):
        Problem.read(written(tmp_path, LONG, "problem.npz"))


@pytest.mark.parametrize("way", WAYS)
def test_recording_however_saved(tmp_path, way):
    assert read_observations(written(tmp_path, WAYS[way](RECORDING)), COINS).tolist() == SEEN


@pytest.mark.parametrize("way", WAYS)
def test_samples_however_saved(tmp_path, way):
    path = written(tmp_path, WAYS[way](SAMPLES))
    problem = Problem.from_samples(path, "room", agents=["a", "b"], smoothing=1)
    assert problem.hypothesis_names == ("hall", "lab")
    np.testing.assert_allclose(problem.likelihoods[0], np.array([[1, 2, 2], [2, 1, 2]]) / 5)
    np.testing.assert_allclose(problem.likelihoods[1], [[2 / 3, 1 / 3, 0], [1 / 4, 3 / 4, 0]])


def test_a_row_of_separators_is_never_guessed_at(tmp_path):
    path = written(tmp_path, "north,south\nheads,edge\n,\ntails,\n")
    with pytest.raises(ValueError, match=r"line 3 has only separators.*empty_rows"):
        read_observations(path, COINS)
    assert read_observations(path, COINS, empty_rows="skip").tolist() == [[0, 2], [1, -1]]
    silent = [[0, 2], [-1, -1], [1, -1]]
    assert read_observations(path, COINS, empty_rows="rounds").tolist() == silent
    counted = written(tmp_path, "round,north,south\n1,heads,edge\n,,\n2,,\n3,tails,\n")
    assert read_observations(counted, COINS).tolist() == silent


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("north,suoth\nheads,heads\n", "no header has a column for 'south'.*'suoth'"),
        ("north,south\nheads,heads\nedge,heads\n", "line 3, column 'north': 'edge' is out of"),
        ("north,south,north\nheads,heads,tails\n", "two columns called 'north'"),
        ("north south\nheads heads\nheads\nheads tails\n", "line 3 has fewer cells"),
        ("round,north,south\n2,heads,\n1,tails,\n", "round 1 follows round 2"),
        ("north,south\n", "no rows"),
    ],
)
def test_bad_recordings(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_observations(written(tmp_path, text), COINS)


def test_recording_for_agents_without_names(tmp_path):
    problem = Problem(COINS.likelihoods)
    assert read_observations(written(tmp_path, "1,0\n2.0,-1\n"), problem).tolist() == [[-1, 2]]
    named = written(tmp_path, "b,a\n1,0\n")
    assert read_observations(named, problem, agents=["a", "b"]).tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="needs a header"):
        read_observations(written(tmp_path, "1,1\n0,1\n0,0\n"), problem)


def test_from_raw_readings_to_a_decision(tmp_path):
    problem = Problem.from_samples(written(tmp_path, SAMPLES), "room", ignore="day")
    scan = read_observations(written(tmp_path, "b,a\n2.2,-190\n", "scan.csv"), problem, settle=20)
    assert scan.tolist() == [[0, 1]] + [[-1, -1]] * 20
    rule = cbl.CompressedBeliefs(cbl.TopK(1))
    assert cbl.run(problem, cbl.Network.path(2), rule, observations=scan).decisions == ["lab"] * 2


COUNTS = "agent,hypothesis,lo,hi,{}\na,x,1,3,{}\na,y,2,2,{}\nb,x,5,5,{}\nb,y,0,6,{}\n"


@pytest.mark.parametrize("column", [("Total", 4, 4, 10, 6), ("id", 7, 8, 9, 3), ("note", *"abcd")])
def test_a_total_or_an_id_is_no_signal(tmp_path, column):
    problem = Problem.read(written(tmp_path, COUNTS.format(*column)), rescale=True)
    assert problem.likelihoods[0].tolist() == [[0.25, 0.75], [0.5, 0.5]]


def test_a_signal_may_be_called_total(tmp_path):
    path = written(tmp_path, "agent,hypothesis,none,partial,total\na,x,.2,.3,.5\na,y,.1,.4,.5\n")
    assert Problem.read(path).signal_names == (("none", "partial", "total"),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (COUNTS.format("N", 4, 4, 10, 6), "'N' looks like a total"),
        (COUNTS.format("total", 4, 4, 10, 60), "'total' looks like a total"),
        (COUNTS.format("line", 1, 2, 3, 4), "'line' numbers the rows"),
        (COUNTS.format("Priors", 0.9, 0.1, 0.5, 0.5), "'Priors' is not a part.*call it prior"),
        (LONG.replace("\n", ",7\n").replace("7", "weight", 1), "'weight' is not a part"),
        (LONG + "north,fair,Total,1\n", "'Total' looks like a total"),
        ("agent;hypothesis;lo;hi\na;x;1.200;800\na;y;5;5\n", "'1.200' may be a decimal or thou"),
        (WIDE + "# east,fair,1,0,,1,\n", "line 8 starts with '# east'"),
    ],
)
def test_rescaling_hides_no_stray_column(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        Problem.read(written(tmp_path, text), rescale=True)


@pytest.mark.parametrize("name", ["table.csv.gz", "table.xlsx"])
def test_every_table_may_be_packed_encoded_or_a_workbook(tmp_path, name):
    path, how = tmp_path / name, {"encoding": "utf-16"} if name.endswith("gz") else {}

    def saved(text):
        if how:
            path.write_bytes(gzip.compress(text.encode("utf-16")))
        else:
            pd.read_csv(written(tmp_path, text)).to_excel(path, index=False)
        return path

    assert Problem.read(saved(LONG), **how).fingerprint == COINS.fingerprint
    assert read_observations(saved(RECORDING), COINS, **how).tolist() == SEEN
    plain = Problem.from_samples(written(tmp_path, SAMPLES), "room", ignore="day")
    assert Problem.from_samples(saved(SAMPLES), "room", ignore="day", **how).origin == plain.origin
