"""A store gives a row back to the same code in a new process, and never to edited code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cbl

MINE = """
import functools
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import cbl
lazy import outer
from cbl.compress import sign
from cbl.kernel.jit import compiled
from cbl.kernel.messages import DENSE
from constants import SHARE

@functools.cache
def cached():
    return 0.91

@dataclass(frozen=True)
class Scaled(cbl.Operator):
    size: int = 64
    options: tuple[int, ...] = field(default=())
    deterministic = True
    def compress(self, x, rng): return x * self.factor(x)
    def omega(self, m): return 0.5
    def bits(self, m): return self.size

class Cached(Scaled):
    def factor(self, x): return cached()

class Importing(Scaled):
    def factor(self, x):
        import late
        return late.FACTOR

class Indirect(Scaled):
    def factor(self, x): return outer.factor()

class Reading(Scaled):
    def factor(self, x): return float(Path("factor.txt").read_text())

class ReadingLate(Scaled):
    def factor(self, x): return float(Path("factor.txt").read_text()) if abs(x).max() > 50 else 0.5

@compiled
def _shrink(x, m, settings, key, indices, values, notes):
    for j in range(x.size):
        values[j] = SHARE * x[j]
    return DENSE

class Compiled(sign.ScaledSign):
    row_function = staticmethod(_shrink)

@dataclass(frozen=True)
class LateRule(cbl.ArrayRule):
    def begin(self, network, log_prior):
        steps = []
        def step(G):
            import late
            steps.append(1)
            log_prior[:] += G * (late.FACTOR * cached() if len(steps) > 90 else 1)
            return log_prior, 0
        return step
"""
FILES = {
    "mine.py": MINE,
    "late.py": "FACTOR = 0.91",
    "outer.py": "lazy from inner import factor as own\ndef factor(): return own()",
    "inner.py": "def factor(): return 0.91",
    "factor.txt": "0.91",
    "constants.py": "SHARE = 0.91",
}
SWEEP = """
import sys
from concurrent.futures import ThreadPoolExecutor
import cbl, mine

class Counting(ThreadPoolExecutor):
    def submit(self, job):
        print(name)
        return super().submit(job)

for name in sys.argv[1:]:
    rule = getattr(mine, name)() if hasattr(mine, name) else name
    setting = dict(network="path:4", hypotheses=10, gap=0.1, rule=rule, rounds=100)
    with Counting(1) as pool:
        assert cbl.sweep(**setting, store="runs.sqlite", executor=pool).equals(cbl.sweep(**setting))
"""
NAMES = ["Cached", "Importing", "Indirect", "Reading", "ReadingLate", "Compiled", "LateRule"]


def computed(folder, names):
    """Which of these rules a new process has to run. Its table is always that of a fresh sweep."""
    command = [sys.executable, "-B", "-W", "error::UserWarning", "-c", SWEEP, *names]
    path = os.pathsep.join([str(folder), str(Path(cbl.__file__).parents[1])])
    output = subprocess.check_output(command, cwd=folder, env=os.environ | {"PYTHONPATH": path})
    return output.decode().split()


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def edit(file, old="0.91", new="0.72"):
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new), encoding="utf-8")


def test_a_users_edits_recompute_the_runs_that_they_change_and_no_others(folder):
    assert [computed(folder, NAMES), computed(folder, NAMES)] == [NAMES, []]
    for name in ("mine.py", "factor.txt", "constants.py"):
        edit(folder / name)
    assert computed(folder, NAMES) == ["Cached", "Reading", "ReadingLate", "Compiled", "LateRule"]
    for name in ("late.py", "inner.py"):
        edit(folder / name)
    assert computed(folder, NAMES) == ["Importing", "Indirect", "LateRule"]


def test_an_edit_to_this_package_recomputes(folder):
    shutil.copytree(Path(cbl.__file__).parent, folder / "cbl")
    assert [computed(folder, ["top:2"]), computed(folder, ["top:2"])] == [["top:2"], []]
    edit(folder / "cbl/rules/compressed.py", "min(1.0, 0.9 *", "min(1.0, 0.8 *")
    assert computed(folder, ["top:2"]) == ["top:2"]
