"""The tables of docs/rounds.md: python -m benchmarks.predictions [PART ...]."""

import math
import sys
import time
import warnings

import networkx as nx
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import cbl
from benchmarks.timing import fastest, heading, row

FRESH = range(10_000, 10_160)  # the model and the plan were designed on seeds below 3,000
MORE = range(20_000, 20_210)  # for the plans, as only half are quick enough for a grid
RUNS, RHOS = 40, (0.05, 0.5)
UPDATES = 8 * 10**7  # a setting whose pilot run updates more entries than this is left out
QUIET = {"threads": 1, "progress": False}
GRAPHS = {
    "path": lambda n, seed: cbl.Network.path(n),
    "ring": lambda n, seed: cbl.Network.ring(n),
    "torus": lambda n, seed: cbl.Network.torus(n),
    "complete": lambda n, seed: cbl.Network.complete(n),
    "random": lambda n, seed: cbl.Network.erdos_renyi(n, 2 * math.log(n) / n, seed),
    "star": lambda n, seed: nx.star_graph(n - 1),
    "tree": lambda n, seed: nx.random_labeled_tree(n, seed=seed),
    "small-world": lambda n, seed: nx.connected_watts_strogatz_graph(n, 4, 0.2, seed=seed),
    "scale-free": lambda n, seed: nx.barabasi_albert_graph(n, 2, seed=seed),
    "barbell": lambda n, seed: nx.barbell_graph(n // 3, n - 2 * (n // 3)),
}
OPERATORS = ("full", "top", "rand", "qsgd")


def drawn(seed):
    """A setting and its ε. Any 40 seeds in a row have each kind of graph with each operator."""
    rng = np.random.default_rng(seed)

    def pick(*values):
        return values[rng.integers(len(values))]

    kind, name = list(GRAPHS)[seed % 10], OPERATORS[seed // 10 % 4]
    n, m, signals = pick(9, 16, 25, 36, 49, 64, 100), pick(20, 50, 100, 200, 400), pick(5, 20)
    network = GRAPHS[kind](n, seed)
    network = cbl.Network.from_graph(network) if isinstance(network, nx.Graph) else network
    network.label = f"{kind}:{n}"
    if pick(True, False):
        problem = cbl.Problem.planted(n, m, signals, seed)
    else:
        problem = cbl.Problem.random(n, m, signals, pick(0.025, 0.05, 0.1), seed)
    share, bits = pick(1, 2, 5, 10, 25, 50), pick(2, 2, 3, 4, 6)
    label = {"full": name, "qsgd": f"qsgd:{bits}"}.get(name, f"{name}:{share}%")
    rule = cbl.CompressedBeliefs(cbl.compress.parse(label), centre=pick(False, False, True))
    multiples = {"full": (0.1, 0.3, 1, 1), "top": (0.25, 1, 2, 4.4)}.get(name, (0.25, 0.5, 1, 1.65))
    gamma = min(1.0, pick(*multiples) * rule.step_size(network, m))
    return problem, network, rule.at_step(gamma), pick(1e-4, 1e-8, 1e-12)


def stop(problem, network, rule, seed, **ending):
    """The stopping round, which is infinite if the run diverges or does not end."""
    try:
        with warnings.catch_warnings(action="ignore"):
            result = cbl.run(problem, network, rule, seed=seed, **QUIET, **ending)
    except cbl.DivergenceError:
        return math.inf
    return result.rounds if result.converged else math.inf


def affordable(problem):
    return UPDATES // (problem.agents * (problem.hypotheses + 30))


def compared(seed):
    """For one setting: a record for each prediction, and one for each certificate."""
    *setting, until = drawn(seed)
    problem, _, rule = setting
    cap, operator = affordable(problem), rule.label.partition(":")[0].partition(",")[0]
    if stop(*setting, RUNS, until=until, stay=1, max_rounds=cap) == math.inf:
        return [], []

    predictions, certificates, stops = [], [], {}
    for stay in (1, 2):
        if (found := cbl.predict(*setting, until=until, stay=stay)).rounds:
            ending = {"until": until, "stay": stay, "max_rounds": 40 * cap}
            stops[stay] = rounds = np.array([stop(*setting, s, **ending) for s in range(RUNS)])
            error = abs(found.rounds / np.median(rounds) - 1)
            held = np.mean((found.low <= rounds) & (rounds <= found.high))
            predictions.append((seed, stay, operator, error, held))
    for rho in RHOS:
        if T := (found := cbl.certify(*setting, until=until, rho=rho)).rounds:
            # A and B also forbid a lasting crossing after T. Where it is cheap, T itself is tried.
            broken = stops[2] > T if 2 in stops and found.theorem != "C" else None
            if 2 * cap >= T:
                ends = [cbl.run(*setting, rounds=T, seed=s, **QUIET).beliefs for s in range(RUNS)]
                at_T = np.max(np.array(ends)[:, :, problem.gaps > 0], axis=(1, 2)) >= until
                broken = at_T if broken is None else at_T | broken
            ratio = T / np.quantile(stops[1], 0.95) if 1 in stops else math.nan
            share = math.nan if broken is None else broken.mean()
            certificates.append((seed, found.theorem, rho, share, ratio))
    return predictions, certificates


def accuracy(seeds=FRESH):
    found = [compared(seed) for seed in seeds]
    print(f"\n{sum(map(any, found))} of {len(seeds)} settings were quick enough to measure.")
    columns = ["seed", "stay", "operator", "error", "held"]
    table = pd.DataFrame([r for each, _ in found for r in each], columns=columns)
    heading(
        "Crossing", "Operator", "Settings", "Within 20%", "Median error", "Worst", "In the band"
    )
    for stay, rows in table.groupby("stay"):
        for name, part in [("all", rows), *rows.groupby("operator")]:
            shares = (part.error <= 0.2).mean(), part.error.median(), part.error.max()
            shown = (f"{share:.0%}" for share in (*shares, part.held.mean()))
            row("first" if stay == 1 else "lasting", name, str(len(part)), *shown)

    columns = ["seed", "theorem", "rho", "broken", "ratio"]
    table = pd.DataFrame([r for _, each in found for r in each], columns=columns)
    heading("Theorem", "ρ", "Certified", "Tested", "Most broken", "Median ratio", "Largest ratio")
    for (theorem, rho), part in table.groupby(["theorem", "rho"]):
        counts = theorem, rho, len(part), part.broken.count()
        ratios = (f"{x:,.1f}" for x in (part.ratio.median(), part.ratio.max()))
        row(*map(str, counts), f"{part.broken.max():.1%}", *ratios)


def paper():
    """At the paper's size, to the first crossing."""
    problem = cbl.Problem.random(100, 400)
    topologies = "path", "ring", "er-log", "torus", "er-sqrt", "complete"
    cases = [(kind, "full", False, 1) for kind in topologies]
    cases += [("torus", "top:20", False, share) for share in (1, 0.5, 0.25)]
    cases += [("torus", "rand:20", True, 1), ("torus", "rand:20", False, 1)]
    cases += [("torus", "qsgd:2", False, 1)]
    points = "5%", "median", "95%"
    columns = [f"{source} {point}" for source in ("Predicted", "Measured") for point in points]
    heading("Network", "Rule", "γ ÷ default", *columns, "Certified", "Ratio")
    for kind, label, centre, share in cases:
        network = cbl.Network.parse(f"{kind}:100")
        rule = cbl.CompressedBeliefs(cbl.compress.parse(label), centre=centre)
        setting = problem, network, rule.at_step(share * rule.step_size(network, 400))
        found, T = cbl.predict(*setting, stay=1), cbl.certify(*setting).rounds
        rounds = [stop(*setting, seed, until=1e-8, stay=1) for seed in range(RUNS)]
        measured = np.quantile(rounds, [0.05, 0.5, 0.95])
        shown = (f"{x:,.0f}" for x in (found.low, found.rounds, found.high, *measured, T))
        row(kind, rule.label, f"{share:g}", *shown, f"{T / measured[2]:.1f}")


def grid(m):
    """The paper's operators, with k and γ in steps of √2, and γ from ω/8 to 1."""
    ks = sorted({round(2 ** (j / 2)) for j in range(math.ceil(2 * math.log2(m)))})
    for Q in [*map(cbl.TopK, ks), *map(cbl.QSGD, range(2, 11)), cbl.Full(), *map(cbl.RandK, ks)]:
        for j in range(int(2 * math.log2(8 / Q.omega(m))) + 1):
            yield cbl.CompressedBeliefs(Q, 2 ** (-j / 2))


def best_on_grid(problem, network, until, limit):
    """By the median of 5 runs. A run is cut short only where it can no longer win."""
    best, least = None, math.inf
    for rule in grid(problem.hypotheses):
        bits, rounds = rule.operator.bits(problem.hypotheses), []
        cap = int(min(limit, least / bits))
        while len(rounds) < 5 and rounds.count(math.inf) < 3:
            seed = 100 + len(rounds)
            rounds.append(stop(problem, network, rule, seed, until=until, max_rounds=2 * cap + 1))
        if (median := sorted(rounds)[-3 if len(rounds) < 5 else 2]) <= cap:
            best, least = rule, bits * median
    return best


def planned(seed):
    """On new runs: the plan's bits ÷ the grid's best, and the rounds of each ÷ the limit."""
    problem, network, _, until = drawn(seed)
    cap = affordable(problem) // 16
    pilot = stop(
        problem, network, cbl.CompressedBeliefs(cbl.Full()), 99, until=until, max_rounds=cap
    )
    if pilot == math.inf:
        return None
    limit = (2, 4, 10)[seed % 3] * pilot
    rules = cbl.plan(problem, network, until=until, max_rounds=limit, **QUIET).rule
    rules = rules, best_on_grid(problem, network, until, limit)
    ending = {"until": until, "max_rounds": 20 * limit}
    stops = [[stop(problem, network, r, s, **ending) for s in range(200, 221)] for r in rules]
    rounds = np.median(stops, axis=1)
    bits = rounds * [rule.operator.bits(problem.hypotheses) for rule in rules]
    return bits[0] / bits[1], *rounds / limit, stops[0].count(math.inf)


def plans(seeds=MORE):
    found = np.array([each for seed in seeds if (each := planned(seed))])
    print(f"\n{len(found)} settings. {found[:, 3].sum():.0f} runs of a planned rule failed.")
    heading("Ratio", "Median", "90% point", "Largest", "Above 1", "Above 1.25")
    names = (
        "planned bits ÷ the grid's",
        "planned rounds ÷ the limit",
        "the grid's rounds ÷ the limit",
    )
    for name, ratios in zip(names, found.T, strict=False):
        points = (f"{x:.2f}" for x in np.quantile(ratios, [0.5, 0.9, 1]))
        row(name, *points, *(str((ratios > x).sum()) for x in (1, 1.25)))


def cell_seconds(problem, network, rule, limit):
    began = time.process_time()
    stop(problem, network, rule, 0, until=1e-8, max_rounds=2 * limit)
    return time.process_time() - began


def speed(limit=5000):
    """On the paper's torus."""
    problem, network = cbl.Problem.random(100, 400), cbl.Network.torus(100)
    setting = problem, network, cbl.CompressedBeliefs(cbl.TopK(20))
    works = {
        "a run of top_20, to its first crossing": lambda: stop(*setting, 0, until=1e-8, stay=1),
        "a run of top_20, to its lasting crossing": lambda: stop(*setting, 0, until=1e-8),
        "`predict`": lambda: cbl.predict(*setting),
        "`predict`, with `costs`": lambda: cbl.predict(*setting).costs,
        "`certify`": lambda: cbl.certify(*setting),
    }
    heading("Work", "Seconds")
    for name, seconds in zip(works, fastest(*works.values()), strict=True):
        row(name, f"{seconds:.2f}")
    began = time.process_time()
    cbl.plan(problem, network, max_rounds=limit, **QUIET)
    row(f"`plan`, within {limit:,} rounds", f"{time.process_time() - began:.1f}")
    cells = [cell_seconds(problem, network, rule, limit) for rule in grid(400)]
    row(f"one run in each of the grid's {len(cells)} cells", f"{sum(cells):.0f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, paper, plans, speed)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"unknown part {min(unknown)!r}; choose from {', '.join(parts)}")
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
