import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import networkx as nx
import numpy as np
import pytest
from own_operator import Dropout
from pandas.testing import assert_frame_equal

import cbl
from cbl.study import scheduler

GRID = {
    "network": ["path:4", cbl.Network.torus(9)],
    "hypotheses": [10, 20],
    "gap": 0.1,
    "rule": ["rand:3", cbl.TopK(2), cbl.BatchedGossip(period=10)],
    "seeds": range(3),
}


def test_each_row_is_the_run_that_it_describes():
    table = cbl.sweep(**GRID, tune="paper")
    assert len(table) == 36 and (table.outcome == "converged").all()
    row = table.query("network == 'torus:9' and hypotheses == 20 and rule == 'rand:3'").iloc[2]
    setting = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
    assert row.gamma == cbl.tune(*setting, cbl.RandK(3), seed=10**6)
    result = cbl.run(*setting, cbl.CompressedBeliefs(cbl.RandK(3), row.gamma), until=1e-8, seed=2)
    assert (row.seed, row.rounds, row.bits) == (2, result.rounds, result.bits)


def test_any_workers_give_the_same_table():
    alone = cbl.sweep(**GRID, workers=1)
    assert_frame_equal(cbl.sweep(**GRID, workers=2), alone, check_exact=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_frame_equal(cbl.sweep(**GRID, executor=pool), alone, check_exact=True)


def test_an_operator_defined_on_the_spot_runs_in_other_processes(monkeypatch):
    class Halving(cbl.Operator):
        def compress(self, x, rng):
            return x / 2

        def omega(self, m):
            return 0.75

        def bits(self, m):
            return 64 * m

    options = {
        "network": "path:3",
        "hypotheses": 5,
        "rule": Halving(),
        "rounds": 20,
        "seeds": [0, 1],
    }
    monkeypatch.setattr(scheduler, "_WORTH_PROCESSES", 0)
    assert_frame_equal(cbl.sweep(**options, workers=2), cbl.sweep(**options, workers=1))


def test_runs_that_fail_are_rows_too():
    rules = [cbl.CompressedBeliefs(cbl.RandK(1), gamma) for gamma in (1.0, 1e-6)]
    table = cbl.sweep(network="ring:5", hypotheses=20, rule=rules, max_rounds=3000)
    assert list(table.outcome) == ["diverged", "capped"]
    assert np.isnan(table.bits[0]) and table.rounds[1] == 3000


def test_recorded_observations_need_no_truth():
    coins = cbl.Problem(
        np.tile([[0.8, 0.2], [0.2, 0.8]], (3, 1, 1)), hypothesis_names=["tails", "heads"]
    )
    table = cbl.sweep(
        network="path:3", problem=coins, observations=np.ones((30, 3), int), rule="top:1"
    )
    assert (table.decision[0], table.rounds[0], table.outcome[0]) == ("heads", 30, "finished")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rule": ["top:1", "top:15"]}, "from 1 to 10"),
        ({"network": []}, "network must not be empty"),
        ({"seeds": 3}, r"range\(3\)"),
        ({"seeds": range(10**9)}, "the limit is 1,000,000"),
        ({"tune": "best"}, "grid must be one of"),
        ({"tune": "fine", "rounds": 10}, "tune needs until"),
        ({"workers": 0}, "workers"),
    ],
)
def test_a_mistake_shows_before_any_run(tmp_path, change, cause):
    with pytest.raises(ValueError, match=cause):
        cbl.sweep(**GRID | change, store=tmp_path / "runs.sqlite")
    assert not list(tmp_path.iterdir())


def test_an_error_in_one_run_stops_those_that_would_never_end():
    class Failing(Dropout):
        def compress(self, x, rng):
            raise KeyError("its own")

    with pytest.raises(KeyError, match="its own"):
        rules = [cbl.CompressedBeliefs(cbl.TopK(1), 1e-12), Failing()]
        cbl.sweep(network="path:9", hypotheses=50, rule=rules, max_rounds=10**13, workers=2)


def test_different_networks_and_rules_never_share_a_label():
    graphs = [cbl.Network.from_graph(graph) for graph in (nx.path_graph(4), nx.star_graph(3))]
    rules = [cbl.BatchedGossip(5), cbl.BatchedGossip(5, beta=2), *map(cbl.LogLinear, (0.5, 1))]
    rules += [cbl.CompressedBeliefs(cbl.TopK(1), gamma) for gamma in (0.1, 0.2)]
    table = cbl.sweep(network=graphs, rule=rules, hypotheses=5, gap=0.01, rounds=10)
    assert table.network.unique().tolist() == ["graph #1", "graph #2"]
    assert table.rule[:2].tolist() == [f"batched gossip, period 5 #{j}" for j in (1, 2)]
    assert table.rule[4:6].tolist() == ["top:1"] * 2  # γ tells them apart


def test_a_sweep_draws_either_family():
    setting = {"network": "ring:9", "rule": "top:2", "hypotheses": 12, "problem_seed": 3}
    table = cbl.sweep(**setting, family=["close", "planted"], gap=[0.05, 0.1])
    assert table.family.tolist() == ["close", "close", "planted"]
    planted = cbl.Problem.planted(9, 12, seed=3), cbl.Network.ring(9)
    assert (
        table.rounds[2] == cbl.run(*planted, cbl.CompressedBeliefs(cbl.TopK(2)), until=1e-8).rounds
    )
    with pytest.raises(ValueError, match="gap is for close problems"):
        cbl.sweep(**setting, family="planted", gap=0.1)
