import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from pandas.testing import assert_frame_equal

import cbl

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


def test_a_changed_setting_never_reuses_a_row(computed):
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
        {"family": "planted", "gap": None},
        {"rounds": 11, "settle": True},
        {"rounds": 11, "settle": 1},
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


def test_a_users_operator_is_keyed_by_its_code(computed):
    def with_operator(size=9, scale=0.9, more=""):
        notebook = {"__name__": "__main__"}
        exec(compile(OPERATOR.format(scale=scale, more=more), "cell", "exec"), notebook)
        return computed(rule=notebook["Mine"](size), rounds=20)

    assert [with_operator(), with_operator()] == [2, 0]
    assert [with_operator(size=8), with_operator(scale=0.8), with_operator(more="* 0.9")] == [2] * 3


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "runs.sqlite", isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def test_a_later_format_is_refused(tmp_path, computed):
    computed()
    sql(tmp_path, "PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="format version 2"):
        computed()


@pytest.mark.parametrize("byte", [b"9", b"}", b"\xff"])
def test_a_row_with_a_changed_byte_is_computed_again(tmp_path, computed, byte):
    computed()
    data = bytearray((file := tmp_path / "runs.sqlite").read_bytes())
    place = data.rindex(b'"bits": ') + len(b'"bits": ')
    data[place : place + 1] = byte if data[place : place + 1] != byte else b"8"
    file.write_bytes(data)
    assert [computed(), computed()] == [1, 0]


def test_a_row_under_another_key_is_not_believed(tmp_path, computed):
    computed()
    sql(tmp_path, "UPDATE jobs SET result = (SELECT min(result) FROM jobs)")
    assert computed() == 1


def test_rows_are_strict_json(tmp_path, computed):
    problem = cbl.Problem(cbl.Problem.random(4, 10).likelihoods)
    computed(problem=problem, observations=[[0] * 4] * 9)
    texts = [text for row in sql(tmp_path, "SELECT job, result FROM jobs") for text in row]
    assert len([json.loads(text, parse_constant=pytest.fail) for text in texts]) == 4


def test_an_open_reader_neither_holds_up_a_sweep_nor_loses_its_rows(tmp_path, computed):
    computed()
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM jobs").fetchone()
        assert [computed(seeds=range(4)), computed(seeds=range(4))] == [2, 0]
    assert computed(seeds=range(4)) == 0
    assert sql(tmp_path, "SELECT count(*) FROM jobs") == [(4,)]
    assert [file.name for file in tmp_path.iterdir()] == ["runs.sqlite"]


def test_a_store_that_cannot_even_be_read_is_named(tmp_path, computed, monkeypatch):
    computed()
    monkeypatch.setattr("cbl.study.store._TRIES", 1)
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(OSError, match="another program has locked the store"):
            computed()


def test_what_cannot_be_inspected_is_computed_every_time(computed):
    class Guarded(cbl.TopK):
        lock = threading.Lock()

    with pytest.warns(UserWarning, match="are not stored"):
        assert [computed(rule=Guarded(2)), computed(rule=Guarded(2))] == [2, 2]


def test_another_file_is_left_alone(tmp_path):
    (text := tmp_path / "notes.txt").write_text("a year of notes\n" * 99)
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE birds (name)")
    for file in (text, other):
        before = file.read_bytes()
        with pytest.raises(ValueError, match="not a store of runs"):
            cbl.sweep(**BASE, store=file)
        assert file.read_bytes() == before
