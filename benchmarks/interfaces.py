"""How long a user waits for commands and calls: when small, and at ten times the paper's size."""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir

import networkx as nx
import numpy as np
from scipy import stats

import cbl
import theory
from benchmarks.timing import fastest, heading, row
from cbl.paper import figures, gallery

SIZES = (9, 20), (1000, 400), (100, 4000)
ROUNDS = 200
RULE = cbl.CompressedBeliefs(cbl.TopK(ratio=0.05))


def command(line, **variables):
    words, environment = [sys.executable, "-m", "cbl", *line.split()], os.environ | variables
    return lambda: subprocess.run(words, check=True, capture_output=True, env=environment)


def seconds(work):
    """The least of three, unless the first takes long."""
    (first,) = fastest(work, repeats=1)
    least = first if first > 1.5 else min(first, *fastest(work, repeats=2))
    return np.format_float_positional(least, 2, fractional=False, trim="-")


def calls(n, m):
    """Each call at this size, by name. Runs take `ROUNDS` rounds."""
    rng, network = np.random.default_rng(0), cbl.Network.torus(n)
    problem, graph = cbl.Problem.planted(n, m), nx.gnp_random_graph(n, 0.5, seed=0)
    setting, result = (problem, network, RULE), cbl.run(problem, network, RULE, rounds=ROUNDS)
    samples, signals = rng.normal(size=(5 * m, n)), rng.integers(20, size=(ROUNDS, n))
    means, agents = rng.normal(size=(n, m)), cbl.Agent.all(*setting)

    def run(rule=RULE, on=problem):
        return lambda: cbl.run(on, network, rule, rounds=ROUNDS)

    def exchange():
        messages = [agent.observe(0) for agent in agents]
        for agent in agents:
            agent.receive(*(messages[j] for j in agent.neighbours))

    yield "`Network.path`, with δ and β", lambda: cbl.Network.path(n).delta
    yield "`Network.from_graph`, p = 0.5, likewise", lambda: cbl.Network.from_graph(graph).delta
    yield "a torus's `plot`, to PNG", lambda: network.plot().to_bytes("png")
    yield "a complete graph's", lambda: cbl.Network.complete(n).plot().to_bytes("png")
    yield "`Problem.random`", lambda: cbl.Problem.random(n, m)
    yield "`Problem.from_samples`", lambda: cbl.Problem.from_samples(samples, np.arange(5 * m) % m)
    yield "a problem's `save` and `read`", lambda: (problem.save("p.npz"), problem.read("p.npz"))
    yield "`run`", run()
    yield "`run`, recorded", lambda: cbl.run(*setting, observations=signals)
    yield "`run`, normalising", run(cbl.CompressedBeliefs(RULE.operator, normalise=True))
    yield "`run`, batched gossip", run(cbl.BatchedGossip())
    yield "`run`, `LogLinear`", run(cbl.LogLinear())
    for name, family in (
        ("normal", stats.norm),
        ("Laplace", stats.laplace),
        ("logistic", stats.logistic),
    ):
        models = family(means), family(means[:, 0])
        yield f"`ContinuousProblem`, {name}", lambda models=models: cbl.ContinuousProblem(*models)
        yield f"`run`, {name}", run(on=cbl.ContinuousProblem(*models))
    yield "`trace`", lambda: [state.round for state in cbl.trace(*setting, rounds=ROUNDS)]
    yield "a result's `plot`, to PNG", lambda: result.plot().to_bytes("png")
    yield "its `save` and `load`, as CSV", lambda: (result.save("r.csv"), result.load("r.csv"))
    yield "`tune`", lambda: cbl.tune(*setting)
    yield (
        "`sweep`, 4 runs",
        lambda: cbl.sweep(
            network=network, problem=problem, rule=RULE, rounds=ROUNDS, seeds=range(4)
        ),
    )
    yield "`bounds`", lambda: cbl.bounds(*setting)
    yield "`check`", lambda: cbl.check(*setting)
    yield "`predict`", lambda: cbl.predict(*setting)
    yield "`certify`", lambda: cbl.certify(*setting)
    yield "`plan`", lambda: cbl.plan(problem, network, max_rounds=5000)
    yield "`Agent.all`", lambda: cbl.Agent.all(*setting)
    yield "one round of all the `Agent`s", exchange
    size = f"--network torus:{n} --hypotheses {m} --family planted"
    for words in (f"run --rounds {ROUNDS}", "bounds", "check"):
        yield f"`cbl {words.split()[0]}`", command(f"{words} {size}")


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        heading("Seconds", *(f"n = {n:,}, m = {m:,}" for n, m in SIZES))
        for sizes in zip(*(calls(n, m) for n, m in SIZES), strict=True):
            row(sizes[0][0], *(seconds(work) for _, work in sizes))

        heading("What", "Seconds")
        row("`cbl --help`", seconds(command("--help")))
        first_run = command("run --network torus:9 --hypotheses 20", NUMBA_CACHE_DIR=folder)
        row("a first `cbl run`, which compiles", seconds(first_run))
        row("`cbl verify`", seconds(command("verify")))
        row("`cbl figures table1 1`", seconds(command("figures table1 1")))
        row("`cbl reproduce`", seconds(command("reproduce")))
    table, symbols = (
        gallery.read("fig2"),
        {"delta": 0.07, "beta": 1.6, "omega": 0.05, "alpha": 1e-3},
    )
    row(
        "Fig. 2 from its table to PNG",
        seconds(lambda: figures.module("fig2").draw(table).to_bytes("png")),
    )
    row(
        "`theory.paper_constants`",
        seconds(lambda: theory.paper_constants(n=100, m=400, c1=0.02, **symbols)),
    )
