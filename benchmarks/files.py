"""CPU time to read large files.

`python -m benchmarks.files FOLDER` compares with the version of the package in that folder.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cbl
from benchmarks.timing import heading, row

NODES, EDGES = 250_000, 1_000_000
TIMED = """
import sys, time
from cbl import Network, Problem, read_observations
path, problem = sys.argv[1], Problem.random(100, 2)
began = time.process_time()
{}
print(time.process_time() - began)
"""


def cases():
    """What each is called, its table, how that is saved, and the call that reads it."""
    rng = np.random.default_rng(0)
    path = np.arange(NODES - 1)[:, None] + [0, 1]
    ends = rng.permutation(np.vstack([path, rng.integers(NODES, size=(EDGES - len(path), 2))]))
    edges, bare = pd.DataFrame(ends, columns=["source", "target"]), {"sep": " ", "header": False}
    weighted = edges.assign(weight=rng.integers(1, 100, EDGES))
    yield "1 million edges, `u v`", edges, bare, "Network.read(path)"
    yield "the same, `u v weight`", weighted, bare, "Network.read(path)"
    yield "the same, CSV of short names", edges.map("n{}".format), {}, "Network.read(path)"
    long_names = edges.map("sensor-{}".format)
    yield "the same, long names in quotes", long_names, {"quoting": 1}, "Network.read(path)"
    table = cbl.Problem.random(100, 400).likelihoods
    places = np.indices(table.shape).reshape(3, -1).T
    long = pd.DataFrame(places, columns=["agent", "hypothesis", "signal"])
    long["likelihood"] = table.ravel()
    yield "100 × 400 × 20 likelihoods, long CSV", long, {}, "Problem.read(path)"
    signals = pd.DataFrame(rng.integers(20, size=(50_000, 100)))
    yield "50,000 rounds × 100 agents", signals, {}, "read_observations(path, problem)"


def seconds(call, file, version):
    """In a new process, so that the imports which the call needs count too."""
    words = [sys.executable, "-c", TIMED.format(call), file]
    environment = os.environ | {"PYTHONPATH": str(version), "OMP_NUM_THREADS": "1"}
    return float(subprocess.check_output(words, cwd=version, env=environment))


def main(other=None, repeats=3):
    versions = [Path(cbl.__file__).parents[1], *([Path(other).resolve()] if other else [])]
    heading("File", "CPU seconds", *(["Other version", "Ratio"] if other else []))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.csv"
        for what, table, how, call in cases():
            table.to_csv(file, index=False, **how)
            turns = [[seconds(call, file, each) for each in versions] for _ in range(repeats)]
            least = np.min(turns, axis=0)
            ratio = [least[0] / least[1]] if other else []
            row(what, *(f"{figure:.2f}" for figure in (*least, *ratio)))


if __name__ == "__main__":
    main(*sys.argv[1:2])
