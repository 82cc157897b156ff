"""`RobustBeliefs`: its rounds and speed under loss, and a stress run of its default γ.

python -m benchmarks.links [rounds] [speed] [stress] prints the tables of docs/links.md.
"""

import sys
import tracemalloc
from itertools import product
from statistics import geometric_mean

import networkx as nx
import numpy as np
from scipy import sparse

import cbl
from benchmarks import baseline
from benchmarks.timing import fastest, heading, row
from cbl.compress import parse
from cbl.simulate import Simulation

N = 16
_RING = [(i, (i + 1) % N) for i in range(N)]
GRAPHS = {
    "torus": nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4, periodic=True)),
    "ring": nx.cycle_graph(N),
    "path": nx.path_graph(N),
    "star": nx.star_graph(N - 1),
    "complete": nx.complete_graph(N),
    "bipartite": nx.complete_bipartite_graph(N // 2, N // 2),
    "barbell": nx.barbell_graph(6, 4),
    "directed ring": nx.DiGraph(_RING),
    "exponential": nx.DiGraph((i, (i + 2**k) % N) for i in range(N) for k in range(4)),
    "random digraph": nx.DiGraph(
        _RING + np.random.default_rng(0).integers(N, size=(N, 2)).tolist()
    ),
    "reporting chain": nx.DiGraph(_RING + [(i, 0) for i in range(1, N)]),
    "broadcasting hub": nx.DiGraph(_RING + [(0, i) for i in range(1, N)]),
}
# The graphs in turn, the rounds for which each is held, and the arguments of `lossy`.
OUTAGES = {
    "loss 0.01": (1, 1, 0.01),
    "loss 0.1": (1, 1, 0.1),
    "loss 0.3": (1, 1, 0.3),
    "loss 0.5": (1, 1, 0.5),
    "loss 0.8": (1, 1, 0.8),
    "loss 0.3, symmetric": (1, 1, 0.3, 1, True),
    "loss 0.3, burst 10": (1, 1, 0.3, 10),
    "loss 0.3, burst 50": (1, 1, 0.3, 50),
    "loss 0.8, burst 20, symmetric": (1, 1, 0.8, 20, True),
    "loss 0.05, burst 50": (1, 1, 0.05, 50),
    "loss 0.02, burst 200": (1, 1, 0.02, 200),
    "2 graphs in turn": (2, 1, 0),
    "4 graphs in turn": (4, 1, 0),
    "4 graphs, each held 50 rounds": (4, 50, 0),
    "3 graphs, each held 5 rounds, loss 0.3": (3, 5, 0.3),
}
STRESS = list(product(GRAPHS, OUTAGES, ["top:2", "rand:2", "qsgd:2"]))
ROUNDS = [
    ("torus:100", "top:20", "planted", 3),
    ("torus:100", "top:20", "close", 3),
    ("torus:100", "rand:20", "planted", 3),
    ("torus:100", "qsgd:2", "planted", 3),
    ("er-log:100", "top:20", "planted", 3),
    ("er-log:100", "top:20", "close", 1),
    ("ring:100", "top:20", "planted", 3),
    ("complete:100", "top:20", "planted", 1),
    ("complete:100", "top:20", "close", 1),
    ("torus:100", "full", "planted", 3),
]


def unreliable(graph, turns, hold, *loss):
    """The graph's edges are dealt out to disjoint graphs."""
    edges = list(graph.edges)
    parts = [type(graph)(edges[k::turns]) for k in range(turns)]
    return cbl.Network.schedule(parts, hold).lossy(*loss)


def slope_error(case, rounds=200_000):
    """The worst relative error of any agent's slope in any θ_v, over the second half of a run."""
    graph, outage, operator = STRESS[case]
    problem = cbl.Problem.random(N, 20, gap=0.1, seed=case)
    network, rule = unreliable(GRAPHS[graph], *OUTAGES[outage]), cbl.RobustBeliefs(parse(operator))
    simulation = Simulation(problem, network, rule, seed=case)
    marks = []
    for t in (rounds // 2, rounds):
        simulation.advance(t)
        marks.append((Y := simulation.log_weights()) - Y[:, problem.optimal[:1]])
    slopes, wrong = (marks[1] - marks[0]) / (rounds / 2), problem.gaps > 0
    return abs(slopes[:, wrong] / problem.gaps[wrong] + 1).max()


def stress():
    errors = np.array([slope_error(case) for case in range(len(STRESS))])
    heading("Outage", "Runs", "Median error", "Largest error")
    for outage in OUTAGES:
        own = errors[[each == outage for _, each, _ in STRESS]]
        row(outage, str(own.size), f"{np.median(own):.1%}", f"{own.max():.1%}")


def rounds_to_learn(label, operator, family, seed):
    """On reliable links, and at 30% loss."""
    problem = {"planted": cbl.Problem.planted, "close": cbl.Problem.random}[family]
    problem, network = problem(100, 400, seed=seed), cbl.Network.parse(label)
    rule = cbl.RobustBeliefs(parse(operator))
    return [
        cbl.run(problem, each, rule, until=1e-8, seed=seed, threads=1, progress=False).rounds
        for each in (network, network.lossy(0.3))
    ]


def rounds():
    heading("Network", "Operator", "Family", "Problems", "Reliable", "30% loss", "Largest ratio")
    for *setting, count in ROUNDS:
        found = np.array([rounds_to_learn(*setting, seed) for seed in range(count)])
        means = (f"{geometric_mean(each):,.0f}" for each in found.T.tolist())
        row(*setting, str(count), *means, f"{max(found[:, 1] / found[:, 0]):.2f}")


def numpy_run(problem, network, rule, table, signals):
    """The rule in place on all links at once, with no stopping test and no history."""
    (n, m), (i, j), rng = problem.prior.shape, network.ends, np.random.default_rng(0)
    compress, agents = baseline.numpy_operator(rule.operator, m), np.arange(n)
    weights = rule.gamma * network.matrix[i, j]
    inflow = sparse.csr_array((weights, (i, np.arange(i.size))))
    outflow = inflow.sum(axis=1)[:, None]
    Y, (H, R, before) = problem.log_prior, np.zeros((3, n, m))
    h, rho = np.zeros((2, i.size, m))
    for seen in signals:
        q = compress(Y - H, rng)
        H += q
        R += H
        arrived = np.flatnonzero(rng.random(i.size) >= network.outages.loss)
        senders = j[arrived]
        h[arrived] += q[senders]
        rho += h
        entries = (rng.integers(m, size=(n, 1)) + np.arange(rule.refresh))[senders] % m
        h[arrived[:, None], entries] = H[senders[:, None], entries]
        rho[arrived[:, None], entries] = R[senders[:, None], entries]
        Y -= before
        Y += (before := inflow @ rho)
        Y -= outflow * H
        Y += table[agents, seen]
    return Y


def speed(count=300):
    heading("Network", "Operator", "µs a round", "NumPy's", "Ratio", "Bytes ÷ (links × m)")
    problem = cbl.Problem.random(100, 400)
    table = baseline.log_table(problem)
    table -= table.mean(axis=2, keepdims=True)
    signals = np.random.default_rng(0).integers(20, size=(count, 100))
    operators = "top:20", "top:1", "rand:20", "qsgd:2"
    for label, operator in product(("torus:100", "path:100", "er-log:100"), operators):
        network = cbl.Network.parse(label).lossy(0.3)
        rule = cbl.RobustBeliefs(parse(operator)).resolved(problem, network)

        def compiled(rounds=10 * count, network=network, rule=rule):
            cbl.run(problem, network, rule, rounds=rounds, threads=1, progress=False)

        ours, theirs = fastest(
            compiled, lambda at=network, rule=rule: numpy_run(problem, at, rule, table, signals)
        )
        tracemalloc.start()
        compiled(rounds=10)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        times = 1e5 * ours / count, 1e6 * theirs / count
        ratios = times[1] / times[0], peak / network.links / 400
        row(label, operator, *(f"{t:,.0f}" for t in times), *(f"{x:.1f}" for x in ratios))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("rounds", "speed", "stress"):
        {"rounds": rounds, "speed": speed, "stress": stress}[part]()
