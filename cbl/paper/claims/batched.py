"""Batched gossip: the steps of docs/batched-gossip.md that a machine can check."""

from collections.abc import Iterator

import networkx as nx
import numpy as np
import sympy

from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import claim
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    Outcome,
    at_most,
    identity,
    nonnegative,
    vanishes,
)
from cbl.problem import Problem
from cbl.rules import BatchedGossip
from cbl.rules.batched import UPTAKE
from cbl.simulate import run, trace

GROUP = "Beyond the paper: batched gossip (not peer-reviewed)"

z, w, b, t = sympy.symbols("z w b t")
MODES = {w: (0, 1), b: (0, 1)}
POLYNOMIAL = z**2 - (1 + b - w) * z + b * (1 - 3 * w / 10)


def _mode() -> tuple[sympy.Matrix, sympy.Matrix]:
    """How one message moves (L + F, u)/k in a mode w of W/β, and how a rounding error e enters."""
    y, u, e = sympy.symbols("y u e")
    f = -w * (y + e)
    after = sympy.Matrix([y + f + u, b * (u + sympy.Rational(str(UPTAKE)) * f)])
    return after.jacobian([y, u]), after.jacobian([e])


@claim(
    "batched-rule",
    title="The engine's batched gossip is the rule that is analysed",
    group=GROUP,
    statement="Its messages, bits, flows, momentum and beliefs follow the recurrence of "
    "docs/batched-gossip.md.",
    formula=r"u \leftarrow b\,(u + 0.7 f), \qquad "
    r"b = \left(1 - \sqrt{(1-\lambda_2)/\beta}\right)^2",
    assumptions="β and λ₂ are the network's.",
    method="The recurrence is written out in NumPy. Each of the engine's messages must be the "
    "rounding of what the recurrence offers, which then goes on from that message. The quantiser's "
    "cap is the problem's in one run, and low enough to bind in another.",
    recorded=HOLDS,
)
def rule() -> Iterator[Outcome]:
    network, rng = Network.from_graph(nx.lollipop_graph(4, 4)), np.random.default_rng(0)
    tables = rng.dirichlet(np.ones(4), (8, 9)), rng.dirichlet(np.ones(4), 8)
    problem = Problem(*tables, prior=rng.dirichlet(np.ones(9), 8))
    seen = cases.signals(problem, 300)
    for alpha in (None, 0.9):
        yield from _followed(problem, network, BatchedGossip(3, alpha=alpha), seen)


def _followed(
    problem: Problem, network: Network, rule: BatchedGossip, seen: np.ndarray
) -> Iterator[Outcome]:
    A, cap = network.matrix.toarray(), -rule.period * np.log(rule.alpha or problem.alpha)
    b = (1 - np.sqrt((1 - network.lambda2) / network.beta)) ** 2
    totals = np.log(problem.prior) + cases.evidence(problem, seen).cumsum(axis=0)
    F = u = h = Y = np.zeros_like(problem.prior)
    beliefs, levels, bits = [], [], 0
    for k, state in enumerate(trace(problem, network, rule, observations=seen), start=1):
        F, u, h, Y = (k / max(1, k - 1) * each for each in (F, u, h, Y))
        L = totals[k * rule.period - 1]
        d = L - L.mean(axis=1, keepdims=True) + F - h
        D = np.minimum(np.sqrt((d**2).mean(axis=1, keepdims=True)), cap)
        z = np.rint(state.messages / D)
        levels.append(np.maximum(abs(state.messages / D - z), abs(d / D - z) - 1 / 2))
        bits += network.degrees @ (32 + (1 + abs(z) + (z != 0)).sum(axis=1))
        h = h + state.messages
        f, a = (A @ h - h) / network.beta, np.clip(5 / k, 1 / 16, 1)
        Y = (1 - a) * Y + a * (h + f + u)
        F, u = F + f + u, b * (u + 0.7 * f)
        beliefs.append(state.Y - Y)
    yield vanishes("Messages, in steps D", levels, tolerance=1e-3)  # D travels in 32 bits
    yield vanishes("Log-beliefs", beliefs, tolerance=1e-9)
    result = run(problem, network, rule, observations=seen, rounds=len(seen), progress=False)
    yield vanishes("Bits", result.bits - bits, tolerance=0)


@claim(
    "batched-roots",
    title="Batched gossip damps every disagreement",
    group=GROUP,
    statement="With the state divided by the number of messages, each mode w of (I − A)/β has the "
    "polynomial z² − (1 + b − w)z + b(1 − 0.3w), and both its roots lie inside the unit circle.",
    formula=r"z^2 - (1+b-w)z + b(1-0.3w) = 0 \;\Rightarrow\; |z| < 1",
    assumptions="0 < w ≤ 1 and 0 ≤ b < 1.",
    method="The polynomial is derived from the recurrence. A real z² + sz + q has both roots in "
    "the circle exactly when p(1) > 0, p(−1) > 0 and |q| < 1. Each is certified with a margin.",
    recorded=PROVED,
)
def roots() -> Iterator[Outcome]:
    derived = (z * sympy.eye(2) - _mode()[0]).det()
    yield identity("det(zI − M) against the stated polynomial", derived - POLYNOMIAL)
    at_one, at_minus_one, q = (derived.subs(z, point) for point in (1, -1, 0))
    yield nonnegative("p(1) ≥ 0.7w and p(−1) ≥ 1", MODES, at_one - 7 * w / 10, at_minus_one - 1)
    yield nonnegative("0 ≤ q ≤ 1 − 0.3w", MODES, q, 1 - 3 * w / 10 - q)


@claim(
    "batched-gain",
    title="Batched gossip does not amplify its rounding errors",
    group=GROUP,
    statement="At every frequency, a rounding error returns in the next vectors to be sent at most "
    "10 times as large, whatever the network.",
    formula=r"\left|1 + \frac{w(z-1)(z-0.3b)}{p(z)}\right| \le 10 \quad (|z| = 1)",
    assumptions="0 < w ≤ 1 and 0 ≤ b < 1.",
    method="The transfer function is derived from the recurrence. With Re z = 1 − t, the ratio "
    "is at most 9, through the imaginary part of p(z)/z for t ≤ 3/2 and its real part beyond.",
    recorded=PROVED,
)
def gain() -> Iterator[Outcome]:
    M, entry = _mode()
    numerator = w * (z - 1) * (z - 3 * b / 10)
    change = (z - 1) * (z * sympy.eye(2) - M).solve(entry)[0]
    yield identity("The response of d to e", (change - 1) + (1 + numerator / POLYNOMIAL))

    def squared_modulus(polynomial: sympy.Expr) -> sympy.Expr:
        c0, c1, c2 = (sympy.expand(polynomial).coeff(z, power) for power in range(3))
        cosine = 1 - t
        return (
            c0**2 + c1**2 + c2**2 + 2 * c1 * (c0 + c2) * cosine + 2 * c0 * c2 * (2 * cosine**2 - 1)
        )

    q, top, split = POLYNOMIAL.subs(z, 0), squared_modulus(numerator), sympy.Rational(3, 2)
    real, imaginary = ((1 + q) * (1 - t) - (1 + b - w)) ** 2, (1 - q) ** 2 * t * (2 - t)
    yield identity("|p|² as two squares", squared_modulus(POLYNOMIAL) - real - imaginary)
    yield nonnegative("The bound for t ≤ 3/2", {**MODES, t: (0, split)}, 81 * imaginary - top)
    yield nonnegative("The bound for t ≥ 3/2", {**MODES, t: (split, 2)}, 81 * real - top)


@claim(
    "batched-slope",
    title="Batched gossip learns at the slope of Theorem 1",
    group=GROUP,
    statement="Every agent's log-belief in θ_v, against an optimal hypothesis, falls by C_v a "
    "round in the long run. The paper's theorems do not cover this rule.",
    formula=r"\lim_{t\to\infty} \frac1t \log\frac{\mu_i^t(\theta_v)}{\mu_i^t(\theta^*)} = -C_v",
    assumptions="Those of Theorem 1, and any period.",
    method="Runs of the real rule on five networks, with uneven priors. With constant signals the "
    "slope must be exact; with random ones, within 5 standard errors of the network's mean "
    "evidence. The written argument is in docs/batched-gossip.md.",
    recorded=HOLDS,
)
def slope() -> Iterator[Outcome]:
    n, m, rounds = 12, 9, 100_000
    graphs = nx.star_graph(11), nx.barbell_graph(5, 2), nx.complete_bipartite_graph(6, 6)
    networks = [Network.path(n), Network.complete(n), *map(Network.from_graph, graphs)]
    exact, missed, errors = [], [], []
    for seed, network in enumerate(networks):
        rng = np.random.default_rng(seed)
        likelihoods, prior = rng.dirichlet(np.ones(4), (n, m)), rng.dirichlet(np.ones(m), n)
        constant = Problem(likelihoods, np.eye(4)[rng.integers(4, size=n)], prior)
        random = Problem(likelihoods, rng.dirichlet(np.ones(4), n), prior)
        exact.append(_slope_errors(constant, network, rounds, seed))
        missed.append(abs(_slope_errors(random, network, rounds, seed)))
        errors.append(np.tile(_spread(random) / np.sqrt(rounds), (n, 1)))
    yield vanishes("Slope + C_v with constant signals", exact, tolerance=1e-6)
    yield at_most("|Slope + C_v| with random signals", missed, 5 * np.array(errors))


def _slope_errors(problem: Problem, network: Network, rounds: int, seed: int) -> np.ndarray:
    """Each agent's slope plus C_v, once the mean prior is taken out."""
    result = run(problem, network, BatchedGossip(20), rounds=rounds, seed=seed, progress=False)
    learnt = result.log_beliefs - problem.log_prior.mean(axis=0)
    return (learnt - learnt[:, problem.optimal[:1]]) / rounds + problem.gaps


def _spread(problem: Problem) -> np.ndarray:
    """The standard deviation of one round's log-likelihood ratios, averaged over agents."""
    ratios = np.log(problem.likelihoods / problem.likelihoods[:, problem.optimal[:1]])
    truth = np.asarray(problem.truth)
    first, second = (np.einsum("is,ivs->iv", truth, ratios**power) for power in (1, 2))
    return np.sqrt((second - first**2).sum(axis=0)) / problem.agents
