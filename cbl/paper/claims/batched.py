"""Batched gossip: the steps of docs/batched-gossip.md that a machine can check."""

from collections.abc import Iterator

import networkx as nx
import numpy as np
import sympy

from cbl.network import Network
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
from cbl.simulate import run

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
