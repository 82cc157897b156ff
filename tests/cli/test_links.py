import json

import pandas as pd
import pytest

import cbl

SMALL = "--hypotheses", "20", "--gap", "0.1", "--compress", "top:2"
PROBLEM, TOP = cbl.Problem.random(4, 20, gap=0.1), cbl.TopK(2)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("from,to\n0,1\n2,3\n")
    (tmp_path / "b.csv").write_text("from,to\n1,2\n3,0\n")
    (tmp_path / "ring.csv").write_text("from,to\n0,1\n1,2\n2,3\n3,0\n")


@pytest.mark.parametrize(
    ("options", "network", "rule"),
    [
        (
            "--network ring:4 --loss 0.3 --burst 5 --symmetric --refresh 2",
            lambda: cbl.Network.ring(4).lossy(0.3, 5, True),
            cbl.RobustBeliefs(TOP, refresh=2),
        ),
        (
            "--schedule a.csv,b.csv --hold 3 --directed",
            lambda: cbl.Network.schedule(["a.csv", "b.csv"], 3, directed=True),
            cbl.RobustBeliefs(TOP),
        ),
        (
            "--network ring.csv --directed",
            lambda: cbl.Network.read("ring.csv", directed=True),
            cbl.CompressedBeliefs(TOP),
        ),
    ],
)
def test_the_command_picks_the_rule_and_equals_the_library(cli, options, network, rule):
    code, out, err = cli("run", *SMALL, *options.split(), "--json")
    assert code == 0, err
    found, expected = json.loads(out), cbl.run(PROBLEM, network(), rule, until=1e-8)
    assert (found["rounds"], found["bits"]) == (expected.rounds, expected.bits)
    assert found["settings"]["network_origin"] == network().origin


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--network ring:4 --loss 0.1 --rule compressed", "--rule robust"),
        ("--network ring:4 --burst 5", "burst needs loss"),
        ("--network ring:4 --loss 30", "such as 0.3"),
        ("--network ring:4 --schedule a.csv,b.csv", "exclude each other"),
        ("--schedule a.csv", "disconnected"),
    ],
)
def test_mistakes(cli, options, cause):
    code, _, err = cli("run", *SMALL, *options.split())
    assert code == 2 and cause in err


def test_a_spec_sweeps_the_loss_of_a_schedule(cli, tmp_path):
    (tmp_path / "s.toml").write_text(
        'schedule = ["a.csv", "b.csv"]\nloss = [0, 0.3]\nburst = [1, 9]\n'
        'hypotheses = 20\ngap = 0.1\ncompress = "top:2"\n'
    )
    assert cli("sweep", "s.toml", "--workers", "1")[0] == 0
    table, schedule = pd.read_csv("s-runs.csv"), cbl.Network.schedule(["a.csv", "b.csv"])
    networks = schedule, schedule.lossy(0.3), schedule.lossy(0.3, 9)
    runs = [cbl.run(PROBLEM, each, cbl.RobustBeliefs(TOP), until=1e-8) for each in networks]
    assert table.rounds.tolist() == [each.rounds for each in runs]
    assert table.loss.tolist() == [0, 0.3, 0.3] and table.network.nunique() == 3


def test_a_store_tells_losses_apart_and_tuning_gains():
    def swept(loss, **options):
        network = cbl.Network.ring(4).lossy(loss)
        how = {"problem": PROBLEM, "store": "s.sqlite", "workers": 1}
        return cbl.sweep(network=network, rule="top:2", **how, **options).iloc[0]

    low, high, tuned = swept(0.1), swept(0.5), swept(0.5, tune=True)
    assert low.rule == "robust top:2" and low.gamma > high.gamma
    assert tuned.gamma > high.gamma and tuned.rounds < high.rounds
