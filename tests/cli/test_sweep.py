import json
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest
from commands import CBL, cbl_command, needs_mpi

import cbl
from cbl.study.spec import read_spec

SPEC = """
network = ["path:9", "torus:16"]
hypotheses = 60
compress = ["top:1", "qsgd:2"]
runs = 40
until = 1e-8
"""


def spec_in(folder, text=SPEC):
    (folder / "spec.toml").write_text(text, encoding="utf-8")
    return folder / "spec.toml"


def finished(folder, *options, **how):
    done = cbl_command("sweep", folder / "spec.toml", *options, **how)
    assert done.returncode == 0, done.stderr
    return (folder / "spec-runs.csv").read_text()


def stored(folder):
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(folder / "spec.sqlite")) as store,
    ):
        return store.execute("SELECT count(*) FROM jobs").fetchone()[0]
    return 0


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = spec_in(tmp_path_factory.mktemp("alone")).parent
    return finished(folder, "--workers", 1)


def test_a_killed_sweep_resumes(tmp_path, expected):
    with subprocess.Popen([*CBL, "sweep", spec_in(tmp_path), "--workers", "1"]) as process:
        while not stored(tmp_path) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert 0 < stored(tmp_path) < 160
    assert finished(tmp_path, "--workers", 2) == expected


def test_a_sweep_resumes_after_a_full_disk(tmp_path, expected):
    resource = pytest.importorskip("resource")

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    failed = cbl_command("sweep", spec_in(tmp_path), preexec_fn=small_disk)
    assert failed.returncode == 1 and "Is the disk full" in failed.stderr
    assert 0 < stored(tmp_path) < 160
    assert finished(tmp_path) == expected


def test_two_commands_share_a_store(tmp_path, expected):
    with subprocess.Popen([*CBL, "sweep", spec_in(tmp_path), "--out", tmp_path / "b.csv"]) as other:
        assert finished(tmp_path) == expected
    assert other.returncode == 0 and (tmp_path / "b.csv").read_text() == expected
    assert stored(tmp_path) == 160


@needs_mpi
def test_mpi_gives_the_same_table(tmp_path, expected):
    spec_in(tmp_path)
    assert finished(tmp_path, "--mpi", launcher=["mpiexec", "-n", "3"]) == expected


@needs_mpi
def test_a_mistake_under_mpi_is_told_once(tmp_path):
    failed = cbl_command(
        "sweep", spec_in(tmp_path, "run = 3"), "--mpi", launcher=["mpiexec", "-n", "2"]
    )
    assert failed.returncode != 0 and failed.stderr.count("unknown key") == 1


def test_a_spec_reads_files_beside_it_and_keeps_names_as_text(tmp_path):
    (tmp_path / "links.csv").write_text("source,target\na,b\n")
    rows = [
        f"{agent},{coin},{side},{p}"
        for agent in "ab"
        for coin, q in (("fair", 0.5), ("=bent", 0.9))
        for side, p in (("H", q), ("T", 1 - q))
    ]
    (tmp_path / "coins.csv").write_text("\n".join(["agent,hypothesis,signal,likelihood", *rows]))
    (tmp_path / "seen.csv").write_text("b,a\n" + "H,H\n,H\n" * 9)
    spec = spec_in(
        tmp_path, 'network = "links.csv"\nproblem = "coins.csv"\nobservations = "seen.csv"'
    )
    (row,) = json.loads(cbl_command("sweep", spec, "--json").stdout)
    assert (row["decision"], row["rounds"]) == ("=bent", 18)
    assert ",'=bent," in (tmp_path / "spec-runs.csv").read_text()
    refused = cbl_command("sweep", spec, "--out", tmp_path / "seen.csv")
    assert refused.returncode == 2 and "overwrite" in refused.stderr


def test_each_rule_takes_the_options_that_it_has(tmp_path):
    text = 'network="ring:5"\nrule=["compressed", "batched"]\ncompress=["top:1", "full"]\nperiod=9'
    keywords, _ = read_spec(spec_in(tmp_path, text))
    ours = [cbl.CompressedBeliefs(Q, period=9) for Q in (cbl.TopK(1), cbl.Full())]
    assert keywords["rule"] == [*ours, cbl.BatchedGossip(period=9)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hypothesis = 9", r"unknown key 'hypothesis' \(did you mean hypotheses\?\); the keys are"),
        ('tune = "best"', "tune: 'best' should be a valid boolean, or should be 'paper' or 'fine'"),
        ("gamma = [0.1, 2.0]", r"gamma \(γ\) must lie in \(0, 1\], got 2.0"),
        ('centre = "yes"', "centre: 'yes' should be a valid boolean"),
        ("runs = 0", "runs: 0 should be greater than or equal to 1"),
        ("runs = true", "runs: True should be a valid integer"),
        ("hypotheses = []", "hypotheses: .*at least 1 item"),
        ('compress = "zip"', "compress: unknown operator 'zip'. The forms are top:K"),
        ('rule = "mine"', "rule: unknown rule 'mine'; choose from compressed"),
        ('rule = "batched"\ncompress = "full"', "compress: none of the rules batched takes it"),
        ("runs = 2\nseeds = [1]", "seeds and runs exclude each other"),
        ("runs = ", "line 2"),
    ],
)
def test_a_mistake_names_the_key_and_what_is_allowed(tmp_path, line, message):
    with pytest.raises(ValueError, match=message):
        read_spec(spec_in(tmp_path, f'network = "ring:5"\n{line}\n'))
