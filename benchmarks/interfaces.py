"""How long a user waits, through Python and the command line."""

import os
import subprocess
import sys
import tempfile

import networkx as nx

import cbl
import theory
from benchmarks.timing import fastest, heading, row
from cbl.paper import figures, gallery

SMALL_RUN = "run --network torus:9 --hypotheses 20 --compress top:2 --rounds 100"


def command(line, **variables):
    words, environment = [sys.executable, "-m", "cbl", *line.split()], os.environ | variables
    return lambda: subprocess.run(words, check=True, capture_output=True, env=environment)


def show(what, work, calls=1, repeats=3):
    (seconds,) = fastest(lambda: [work() for _ in range(calls)], repeats=repeats)
    seconds /= calls
    row(what, f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms")


def main():
    heading("What", "Time")
    show("`cbl --help`", command("--help"))
    show("a small `cbl run`", command(SMALL_RUN))
    with tempfile.TemporaryDirectory() as empty:
        show(
            "the same, compiling for the first time",
            command(SMALL_RUN, NUMBA_CACHE_DIR=empty),
            repeats=1,
        )
    show("`cbl bounds`", command("bounds --network torus:100 --hypotheses 400 --compress top:20"))
    show("`cbl verify`", command("verify"), repeats=2)

    tiny = cbl.Problem.random(4, 8), cbl.Network.ring(4), cbl.CompressedBeliefs(cbl.TopK(2))
    show("`cbl.run`, 4 agents and 100 rounds", lambda: cbl.run(*tiny, rounds=100), calls=500)
    setting = {
        "n": 100,
        "m": 400,
        "delta": 0.07,
        "beta": 1.6,
        "omega": 0.05,
        "alpha": 1e-3,
        "c1": 0.02,
    }
    show("`theory.paper_constants`", lambda: theory.paper_constants(**setting), calls=2000)
    show("`Problem.random(100, 400)`", lambda: cbl.Problem.random(100, 400))
    show("a path of 2,000, with δ and β", lambda: cbl.Network.path(2000).delta)
    sparse = nx.random_regular_graph(6, 10_000, seed=0)
    show("a random graph of 10,000, with δ and β", lambda: cbl.Network.from_graph(sparse).delta)
    result = cbl.run(*tiny, until=1e-8)
    show("`result.plot()` to PNG", lambda: result.plot().to_bytes("png"))
    table = gallery.read("fig2")
    show("Fig. 2 from its table to PNG", lambda: figures.module("fig2").draw(table).to_bytes("png"))
