import json
import subprocess
import sys

import numpy as np
import pytest

import cbl
from cbl.cli import main
from cbl.study.spec import read_spec

SMALL = "--network ring:5 --hypotheses 8 --compress top:2"
FILES = "--network links.csv --problem coins.csv --compress full"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", None)  # `main` replaces it
    (tmp_path / "links.csv").write_text("from,to\nlab,hall\nhall,roof\n")
    rows = [f"{a},fair,0.5,0.5\n{a},bent,0.2,0.8\n" for a in ("roof", "hall", "lab")]
    (tmp_path / "coins.csv").write_text("agent,hypothesis,heads,tails\n" + "".join(rows))
    (tmp_path / "seen.csv").write_text("hall,lab,roof\ntails,tails,\n,tails,heads\n")

    def call(arguments):
        monkeypatch.setattr(sys, "argv", ["cbl", "run", *arguments.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return call


def test_it_equals_the_library(run):
    code, out, _ = run(f"{SMALL} --rounds 50 --seed 4 --json --out r.npz")
    rule = cbl.CompressedBeliefs(cbl.TopK(2))
    expected = cbl.run(
        cbl.Problem.random(5, 8, seed=4), cbl.Network.ring(5), rule, rounds=50, seed=4
    )
    printed = json.loads(out)
    assert (code, printed["rounds"], printed["bits"]) == (0, 50, expected.bits)
    np.testing.assert_array_equal(cbl.Result.load("r.npz").log_beliefs, expected.log_beliefs)


def test_by_default_it_runs_until_it_has_learnt(run):
    printed = json.loads(run(f"{SMALL} --json")[1])
    assert printed["converged"]
    assert [printed["decision"]] == printed["optimal"]


def test_tuning_takes_fewer_rounds(run):
    default, tuned = (json.loads(run(f"{SMALL} --json {more}")[1]) for more in ("", "--gamma tune"))
    assert tuned["rounds"] < default["rounds"]


def test_users_files(run, tmp_path):
    code, out, _ = run(f"{FILES} --observations seen.csv --settle 60 --out r.csv --plot r.svg")
    assert code == 0
    assert all(word in out for word in ("lab", "hall", "roof", "'bent'"))
    odds = (1.6**3 * 0.4) ** (1 / 3)  # the agents' mean evidence
    np.testing.assert_allclose(cbl.Result.load("r.csv").beliefs[:, 1], odds / (1 + odds), 1e-6)
    assert "roof" in (tmp_path / "r.svg").read_text()


def test_it_takes_advice_and_says_what_it_read(run, tmp_path):
    text = "time;p;q;weight\n9;lab;café;2\n9;café;roof;3\n"
    (tmp_path / "links.csv").write_text(text, encoding="cp1252")
    small = "--network links.csv --hypotheses 4 --compress full --rounds 2"
    assert "--encoding" in run(small)[2]
    assert "--columns p,q" in run(f"{small} --encoding cp1252")[2]
    line = (
        "Read links.csv: 3 nodes, 2 edges, from the columns 'p' and 'q'; "
        "any weights in the file were not used."
    )
    assert run(f"{small} --encoding cp1252 --columns p,q")[1].splitlines()[0] == line
    out = run(f"{small} --encoding cp1252 --columns 1,2 --header --format edges --json")[1]
    assert json.loads(out)["settings"]["read"] == line


def test_a_spec_takes_the_same_options(tmp_path):
    (tmp_path / "links.dot").write_text("3 - 2\né - b\nb - c\n", encoding="cp1252")
    spec = 'network = "links.dot"\nformat = "edges"\ncolumns = [0, 2]\nheader = true\n'
    (tmp_path / "study.toml").write_text(spec + 'encoding = "cp1252"')
    assert read_spec(tmp_path / "study.toml")[0]["network"][0].names == ("é", "b", "c")


def test_largest_needs_no_names(run, tmp_path):
    (tmp_path / "links.csv").write_text("name,x,y\nlab,0,0\nroof,9,9\nhall,1,0\n")
    cbl.Problem.random(3, 4).save(tmp_path / "p.npz")
    out = run("--network links.csv --radius 2 --largest --problem p.npz --compress full --json")[1]
    assert json.loads(out)["optimal"] == cbl.Problem.random(3, 4).without([1]).optimal.tolist()


def test_largest_drops_the_same_agents_from_the_problem(run, tmp_path):
    (tmp_path / "links.csv").write_text("name,x,y\nlab,0,0\nhall,1,0\nroof,9,9\n")
    out = run(f"{FILES} --observations seen.csv --radius 2 --largest --json")[1]
    assert list(json.loads(out)["decisions"]) == ["lab", "hall"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"{SMALL} --gamma 1.5", "(0, 1]"),
        (f"{SMALL} --gamma 0,5", "(0, 1]"),
        (f"{SMALL} --compress top:9", "9"),
        (f"{SMALL} --rounds -1", "rounds must be"),
        (f"{SMALL} --until 2", "until must"),
        (f"{SMALL} --empty-rows skip", "--empty-rows needs --observations"),
        (f"{SMALL} --columns 0,1", "not a file"),
        (f"{SMALL} --radius 2", "not a file"),
        (f"{SMALL} --plot r.bmp", ".png, .pdf or .svg"),
        ("--network tours:9", "unknown network"),
        ("--network absent.csv", "no such file"),
        ("--network ring:5 --hypotheses 100000000000", "memory"),
        (FILES, "no truth"),
        (f"{FILES} --hypotheses 3", "--hypotheses is for a random problem"),
    ],
)
def test_a_mistake_is_one_line_and_overwrites_nothing(run, tmp_path, arguments, cause):
    (tmp_path / "r.npz").write_text("earlier")
    code, out, err = run(f"{arguments} --out r.npz")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert (tmp_path / "r.npz").read_text() == "earlier"


@pytest.mark.parametrize(
    ("target", "cause"),
    [("r.txt", "must end in"), ("absent/r.npz", "no folder"), ("./seen.csv", "an input")],
)
def test_a_bad_target_is_refused_before_any_work(run, monkeypatch, target, cause):
    monkeypatch.setattr(cbl.Network, "parse", pytest.fail)
    code, _, err = run(f"{FILES} --observations seen.csv --out {target}")
    assert code == 2
    assert cause in err


def test_a_small_run_leaves_the_heavy_libraries_alone():
    script = f"""
import sys
from cbl.cli import app
app("run {SMALL} --rounds 5 --json".split(), standalone_mode=False)
assert not {{"pandas", "networkx", "matplotlib", "scipy.stats"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
