"""`cbl.run` on one thread and by default, against vectorised NumPy and against the floor."""

from statistics import geometric_mean

import networkx as nx
import numpy as np

import cbl
from benchmarks import baseline
from benchmarks.timing import fastest, heading, row
from cbl.compress import parse
from cbl.kernel.lanes import aligned_zeros

TABLE_1 = [
    "top:1",
    "top:1%",
    "top:5%",
    "top:20%",
    "top:50%",
    "rand:1%",
    "rand:5%",
    "rand:50%",
    "qsgd:2",
    "qsgd:8",
    "full",
]
OPERATORS = [*TABLE_1, "dqsgd:2", "sign", "rms"]
PAPER_SIZES = [
    ("path:100", 400),
    ("torus:100", 400),
    ("er-sqrt:100", 400),
    ("complete:100", 400),
    ("torus:25", 400),
    ("complete:200", 400),
    ("torus:100", 100),
    ("path:100", 2000),
]
OTHER_SIZES = [("torus:9", 30), ("path:1000", 64), ("er-log:150", 777), ("torus:400", 1000)]
FROM_NETWORKX = {
    "NetworkX complete:80": (nx.complete_graph(80), 450),
    "NetworkX G(120, 0.5)": (nx.gnp_random_graph(120, 0.5, seed=0), 300),
}


def speeds(problem, network, Q, updates=8e7):
    """Seconds a round for `cbl.run` on one thread and by default, with its sampling, stopping test
    and history; and for NumPy and the floor, without them."""
    n, m = problem.agents, problem.hypotheses
    rule = cbl.CompressedBeliefs(Q).resolved(problem, network)
    rounds = int(np.clip(updates / (n * m), 300, 10_000))
    signals = np.random.default_rng(0).integers(problem.signals, size=(rounds, n))
    few = signals[: rounds // 8]
    table, D, pull = aligned_zeros(n, problem.signals, m), aligned_zeros(n, m), aligned_zeros(n, m)
    table[...], pull[...] = baseline.log_table(problem), 1

    def ours(threads, rounds=rounds):
        result = cbl.run(problem, network, rule, rounds=rounds, until=1e-300, threads=threads)
        assert result.rounds == rounds

    ours(1, rounds=1)
    baseline.floor_run(D, pull, table, few)
    times = fastest(
        lambda: ours(1),
        lambda: ours(None),
        lambda: baseline.numpy_run(problem, network, rule, table, few),
        lambda: baseline.floor_run(D, pull, table, few),
    )
    return np.array(times) / [rounds, rounds, len(few), len(few)]


def main():
    settings = [(name, cbl.Network.parse(name), m) for name, m in PAPER_SIZES + OTHER_SIZES]
    settings += [(name, cbl.Network.from_graph(g), m) for name, (g, m) in FROM_NETWORKX.items()]
    alone, default = {}, {}
    heading("× NumPy, one thread", *OPERATORS, "Least ÷ floor", "Most ÷ floor")
    for name, network, m in settings:
        problem, above, name = cbl.Problem.random(network.agents, m), [], f"{name}, m = {m}"
        for label in OPERATORS:
            one, many, numpy, floor = speeds(problem, network, parse(label))
            alone[name, label], default[name, label] = numpy / one, numpy / many
            above.append(one / floor)
        gains = [alone[name, label] for label in OPERATORS]
        row(name, *(f"{x:.1f}" for x in (*gains, min(above), max(above))))

    compressing = [cell for cell in alone if cell[1] in TABLE_1 and cell[1] != "full"]
    heading("× NumPy", "Operators", "Geometric mean", "Worst", "Where")
    for threads, gain in (("one thread", alone), ("default threads", default)):
        for which, cells in (("top_k, rand_k and qsgd", compressing), ("all", list(gain))):
            worst, mean = min(cells, key=gain.get), geometric_mean(map(gain.get, cells))
            row(threads, which, f"{mean:.1f}", f"{gain[worst]:.1f}", f"{worst[1]}, {worst[0]}")

    heading("Default threads ÷ one", "Geometric mean", "Least", "Most")
    for name in dict.fromkeys(name for name, _ in alone):
        gains = [default[name, label] / alone[name, label] for label in OPERATORS]
        row(name, *(f"{x:.2f}" for x in (geometric_mean(gains), min(gains), max(gains))))
