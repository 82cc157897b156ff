import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from pandas.testing import assert_frame_equal

import cbl
from cbl.study import identity

BASE = {"network": "path:4", "hypotheses": 10, "gap": 0.1, "rule": "top:2", "seeds": [0, 1]}
OPERATOR = """
import cbl
SCALE = {scale}
def shrink(x):
    return x * SCALE {more}
class Mine(cbl.Operator):
    def __init__(self, size): self.size = size
    def compress(self, x, rng): return shrink(x)
    def omega(self, m): return 0.5
    def bits(self, m): return self.size
"""


@pytest.fixture
def computed(tmp_path):
    """Sweep with one store, and tell how many jobs that took."""

    def sweep(**change):
        submitted = []

        class Counting(ThreadPoolExecutor):
            def submit(self, job):
                submitted.append(job)
                return super().submit(job)

        with Counting(1) as pool:
            table = cbl.sweep(**BASE | change, store=tmp_path / "runs.sqlite", executor=pool)
        assert_frame_equal(table, cbl.sweep(**BASE | change), check_exact=True)
        return len(submitted)

    return sweep


def test_a_repeat_computes_only_what_is_missing(computed):
    assert [computed(), computed(), computed(seeds=range(5))] == [2, 0, 3]
    assert [computed(tune="fine"), computed(tune="fine")] == [3, 0]


def test_a_changed_setting_never_reuses_a_row(computed, monkeypatch):
    Q, lazy = (
        cbl.TopK(2),
        (cbl.Network.path(4).matrix.toarray() + cbl.Network.complete(4).matrix) / 2,
    )
    changes = [
        {},
        {"network": "ring:4"},
        {"network": cbl.Network(lazy, label="path:4")},
        *({key: 11} for key in ("hypotheses", "signals", "problem_seed", "stay", "max_rounds")),
        {"gap": 0.11},
        {"until": 1e-7},
        {"error": "distance"},
        {"rule": "top:2:32"},
        {"rule": "rand:2"},
        *({"rule": cbl.CompressedBeliefs(Q, **{key: True})} for key in ("centre", "normalise")),
        {"rule": cbl.CompressedBeliefs(Q, 0.1)},
        {"rule": cbl.CompressedBeliefs(Q, period=2)},
        *({"problem": cbl.Problem.random(4, 10, seed=seed)} for seed in (5, 6)),
        *({"observations": [[signal] * 4] * 9} for signal in (0, 1)),
    ]
    assert [computed(**change) for change in changes] == [2] * len(changes)
    monkeypatch.setattr(identity, "ENGINE_VERSION", identity.ENGINE_VERSION + 1)
    assert computed() == 2


def test_a_users_operator_is_keyed_by_its_code(computed):
    def with_operator(size=9, scale=0.9, more=""):
        notebook = {"__name__": "__main__"}
        exec(compile(OPERATOR.format(scale=scale, more=more), "cell", "exec"), notebook)
        return computed(rule=notebook["Mine"](size), rounds=20)

    assert [with_operator(), with_operator()] == [2, 0]
    assert [with_operator(size=8), with_operator(scale=0.8), with_operator(more="* 0.9")] == [2] * 3


def test_results_move_only_with_the_engines_version():
    """If this fails, stored runs are stale: raise ENGINE_VERSION, and record the new numbers."""
    rules = [
        "top:2",
        "rand:2",
        "rand:12",
        "qsgd:2",
        "dqsgd:3",
        "sign",
        "rms",
        "full",
        cbl.BatchedGossip(period=10),
    ]
    errors = cbl.sweep(network="torus:9", hypotheses=20, rule=rules, rounds=50).error
    recorded = {
        1: [
            0.801836,
            1.150509,
            0.204189,
            0.902821,
            0.155372,
            1.077399,
            0.080283,
            0.054701,
            0.107354,
        ]
    }
    assert list(errors) == pytest.approx(recorded[identity.ENGINE_VERSION], abs=1e-6)


def test_a_store_of_format_1_opens(tmp_path, computed):
    computed()
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        columns = [row[1] for row in database.execute("PRAGMA table_info(jobs)")]
        assert columns == ["key", "job", "result"]
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="format version 2"):
        computed()


def test_another_file_is_left_alone(tmp_path):
    (text := tmp_path / "notes.txt").write_text("a year of notes\n" * 99)
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE birds (name)")
    for file in (text, other):
        before = file.read_bytes()
        with pytest.raises(ValueError, match="not a store of runs"):
            cbl.sweep(**BASE, store=file)
        assert file.read_bytes() == before
