"""The tables of docs/robustness.md: speed against NumPy, what clipping stops, and recovery."""

import networkx as nx
import numpy as np
from scipy import sparse

import cbl
from benchmarks import baseline
from benchmarks.timing import fastest, heading, row
from cbl.simulate.steady import OutOfReach
from theory import robustness

SIZES = ("torus:100", 400), ("er-log:100", 400), ("path:400", 100)
Q = cbl.TopK(ratio=0.05)
CASES = {
    "clipping": (cbl.ClippedBeliefs(Q, clip=2.0), None),
    "forgetting": (cbl.CompressedBeliefs(Q, forget=1e-6), None),
    "a stubborn agent": (cbl.CompressedBeliefs(Q), {0: 0}),
    "social sampling": (cbl.SocialSampling(), None),
}


def numpy_run(network, rule, stubborn, table, signals):
    """Each recurrence on all agents at once, with no stopping test and no history."""
    (n, _, m), rng = table.shape, np.random.default_rng(0)
    compress, agents, links = (
        baseline.numpy_operator(Q, m),
        np.arange(n),
        sparse.triu(network.matrix, 1),
    )
    step = rule.gamma * (network.matrix - sparse.eye_array(n))
    ends, places = np.r_[links.row, links.col], np.tile(np.arange(links.nnz), 2)
    inflow = sparse.csr_array((np.r_[links.data, -links.data], (ends, places)))
    Y, H = np.zeros((n, m)), np.zeros((n, m))
    for seen in signals:
        if isinstance(rule, cbl.SocialSampling):
            D = Y - H
            D -= D.max(axis=1, keepdims=True)
            sums = np.exp(D.clip(-50, out=D), out=D).cumsum(axis=1)
            H[agents, (sums > rng.random((n, 1)) * sums[:, -1:]).argmax(axis=1)] += rule.weight
        else:
            H += compress(Y - H, rng)
        if isinstance(rule, cbl.ClippedBeliefs):  # once for each edge, as flows are opposite
            Y += inflow @ (rule.gamma * (H[links.col] - H[links.row])).clip(-rule.clip, rule.clip)
        else:
            Y += step @ H
        if rule.forget:
            Y *= 1 - rule.forget
            H *= 1 - rule.forget
        Y += table[agents, seen]
        if stubborn:
            Y[0] = 0


def gain(problem, network, rule, stubborn, rounds=2000):
    rule, table = rule.resolved(problem, network), baseline.log_table(problem)
    table -= table.mean(axis=2, keepdims=True)
    signals = np.random.default_rng(0).integers(problem.signals, size=(rounds // 8, problem.agents))
    ours, numpy = fastest(
        lambda: cbl.run(problem, network, rule, rounds=rounds, stubborn=stubborn, threads=1),
        lambda: numpy_run(network, rule, stubborn, table, signals),
    )
    return 8 * numpy / ours


def speeds():
    heading("× NumPy", *CASES)
    for name, m in SIZES:
        network = cbl.Network.parse(name)
        problem = cbl.Problem.planted(network.agents, m)
        row(
            f"{name}, m = {m}", *(f"{gain(problem, network, *case):.1f}" for case in CASES.values())
        )


def right_of_10(network, gap, rule, lying):
    """On how many problems all the honest agents end with their own optimum first."""
    right = 0
    for seed in range(10):
        problem = cbl.Problem.random(network.agents, 20, gap=gap, seed=seed)
        honest = problem.without([0]) if lying else problem
        runner_up = np.argsort(honest.gaps)[1]
        lie = np.where(np.arange(20) == runner_up, 0, -1e7)
        result = cbl.run(
            problem, network, rule, rounds=50_000, stubborn={0: lie} if lying else None
        )
        right += (result.log_beliefs[result.honest].argmax(axis=1) == honest.optimal[0]).all()
    return str(right)


def defences():
    rules = [cbl.CompressedBeliefs(cbl.TopK(2), centre=True)]
    rules += [cbl.ClippedBeliefs(cbl.TopK(2), clip=clip) for clip in (0.5, 1, 2, 4)]
    heading("Network", "C₁", "Liar", "No clip", "0.5", "1", "2", "4")
    torus, star = cbl.Network.torus(49), cbl.Network.from_graph(nx.star_graph(48))
    for name, network, gap in (("torus", torus, 0.1), ("torus", torus, 0.025), ("star", star, 0.1)):
        for lying in (False, True):
            cells = (right_of_10(network, gap, rule, lying) for rule in rules)
            row(name, str(gap), "yes" if lying else "no", *cells)


def recoveries(at=10_000, gap=0.1):
    network, everyone = cbl.Network.torus(16), np.ones(16, bool)
    heading("ε", "Formula", "With the lag", "Full", "top_2, γ = 0.2")
    for forget in (0, 0.001, 0.003, 0.01):
        found = []
        for seed in range(30):
            old = cbl.Problem.random(16, 20, gap=gap, seed=seed)
            pair, swapped = np.argsort(old.gaps)[:2], np.arange(20)
            swapped[pair] = pair[::-1]
            new = cbl.Problem(old.likelihoods[:, swapped], old.truth)
            g = new.mean_evidence[:, pair]
            Y, _ = robustness.steady_state(network.matrix, g, 1, forget or 1e-6, everyone, g[:0])
            lags = 0, np.diff(Y).mean() - np.diff(Y).min()
            found.append([robustness.recovery_rounds(at, gap, gap, forget, lag) for lag in lags])
            for operator, gamma in ((cbl.Full(), 1.0), (cbl.TopK(2), 0.2)):
                rule = cbl.CompressedBeliefs(operator, gamma, centre=True, forget=forget)
                try:
                    result = cbl.run(old.then(new, at=at), network, rule, rounds=3 * at, seed=seed)
                    found[-1].append(result.recoveries[0] or np.inf)
                except OutOfReach:
                    found[-1].append(np.inf)
        row(str(forget), *(f"{x:,.0f}" for x in np.median(found, axis=0)))


def main():
    speeds()
    defences()
    recoveries()
