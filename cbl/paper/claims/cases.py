"""The networks, inputs and operators with which the claims are attacked. No claim is here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import sympy

import theory
from cbl.analysis.measuring import setting_of
from cbl.compress import Full, Operator, RandK, TopK
from cbl.network import Network
from cbl.paper.claims.ledger import shared
from cbl.problem import Problem
from cbl.rules import CompressedBeliefs
from cbl.simulate import replay
from theory import rand_k, trajectory
from theory.trajectory import Errors, Moments

HYPOTHESES, ROUNDS = 4, 100
ALPHA = 1 / 20  # of the extremal inputs
INPUTS = (
    "a random problem, a flat input, the slow eigenvector, and the fast one with alternating "
    "sign, each on a path, a complete graph and K₃,₃"
)
ATTACKS = f"{INPUTS}, under top_k, the worst admissible Q and (with exact moments) rand_k"
Run = tuple[Moments, dict[str, Any]]

# Two close agents and a distant third: δ = 1/40 and β = 1, with the slow mode (1, 1, −2).
LOPSIDED = sympy.Matrix([[119, 119, 2], [119, 119, 2], [2, 2, 236]]) / 240
# Metropolis weights on K₃,₃, whose second eigenvalue in magnitude is negative.
BIPARTITE = sympy.Matrix(6, 6, lambda i, j: int(i == j or (i < 3) != (j < 3))) / 4


@dataclass(frozen=True)
class Overshoot(Operator):
    """Q(x) = (1 + √(1−ω)) x. It meets Eq. 4 with equality, and is the first Q to diverge."""

    ratio: float
    deterministic = True

    def compress(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (1 + (1 - self.ratio) ** 0.5) * x

    def omega(self, m: int) -> float:
        return self.ratio

    def bits(self, m: int) -> int:
        return Full().bits(m)


@dataclass(frozen=True)
class Input:
    """A log prior and log-likelihoods, all in [log α, 0]."""

    network: Network
    Y0: np.ndarray
    G: np.ndarray
    alpha: float

    def errors(self, rule: CompressedBeliefs, N0: np.ndarray | None = None) -> Iterator[Errors]:
        """The engine against Eq. 8, which is given this G and not what the engine says it saw."""
        states = replay(self.Y0, self.G, self.network, rule)
        rounds = (replace(state, G=G) for state, G in zip(states, self.G, strict=True))
        gamma = rule.step_size(self.network, self.Y0.shape[1])
        return trajectory.errors(self.Y0, rounds, self.network.matrix.toarray(), gamma, N0)


def network_of(matrix: sympy.Matrix) -> Network:
    return Network.from_matrix(np.array(matrix, dtype=float))


@shared
def networks() -> list[Network]:
    return [Network.path(9), Network.complete(4), network_of(BIPARTITE)]


def modes(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of W = I − A, rising from zero, and the eigenvectors, one a row."""
    values, vectors = np.linalg.eigh(np.eye(network.agents) - network.matrix.toarray())
    return values, vectors.T


def reference(network: Network, N0: np.ndarray, G: Any, gamma: float, every: int = 1) -> np.ndarray:
    """log ν of Eq. 8, [round, agent, hypothesis], with no help from the engine."""
    return trajectory.uncompressed(N0, G, network.matrix.toarray(), gamma, every)


def signals(problem: Problem, rounds: int, seed: int = 0) -> np.ndarray:
    """Observations, [round, agent], that the engine did not draw."""
    assert problem.truth is not None
    rng = np.random.default_rng(seed)
    return np.array([rng.choice(f.size, rounds, p=f) for f in problem.truth]).T


def evidence(problem: Problem, seen: np.ndarray) -> np.ndarray:
    """G, [round, agent, hypothesis]."""
    return np.log(problem.likelihoods)[np.arange(problem.agents), :, seen]


def drawn(problem: Problem, network: Network, rounds: int) -> Input:
    G = evidence(problem, signals(problem, rounds))
    return Input(network, np.log(problem.prior), G, problem.alpha)


def pattern(network: Network, low: np.ndarray) -> Input:
    """Log α where low[round, agent] is true, and 0 elsewhere. Round 0 is the prior."""
    rows = np.log(ALPHA) * low[:, :, None] * np.ones(HYPOTHESES)
    return Input(network, rows[0], rows[1:], ALPHA)


@shared
def inputs() -> list[Input]:
    found, t = [], np.arange(ROUNDS + 1)[:, None]
    for network in networks():
        _, (_, slow, *_, fast) = modes(network)
        problem = Problem.random(network.agents, HYPOTHESES, signals=3, gap=0.05)
        found.append(drawn(problem, network, ROUNDS))
        for signs in (0 * t + 0 * slow + 1, 0 * t + slow, (-1) ** t * fast):
            found.append(pattern(network, signs > 0))
    return found


def run(case: Input, operator: Operator, step: str | float, N0: np.ndarray | None = None) -> Run:
    """The engine at this step size, a name or a number; or exact moments, for rand_k."""
    network, m = case.network, case.Y0.shape[1]
    A, omega = network.matrix.toarray(), operator.omega(m)
    rule = CompressedBeliefs(operator, step)
    gamma = rule.step_size(network, m)
    if isinstance(operator, RandK):
        moments = rand_k.moments(case.Y0, case.G, A, gamma, omega, N0)
    else:
        moments = trajectory.measure([case.errors(rule, N0)])
    return moments, setting_of(network, m, omega, alpha=case.alpha, gamma=gamma)


def operators() -> list[Operator]:
    return [TopK(1), Overshoot(0.5), RandK(3)]


@shared
def learning(step: str) -> list[Run]:
    """Every input under every operator, from X⁰ = 0 as in the algorithm."""
    return [run(case, operator, step) for case, operator in product(inputs(), operators())]


@shared
def uncompressed() -> list[Run]:
    """Eq. 8 at a small step, and at the largest that has γβ ≤ 1."""
    steps = {case.network: (0.05, min(1, 1 / case.network.beta)) for case in inputs()}
    return [run(case, Full(), step) for case in inputs() for step in steps[case.network]]


def from_eigenvectors(step: Any) -> Iterator[Run]:
    """Eq. 10 with no noise, from the slowest mode and from the fastest. `step` is an expression."""
    for network in [*networks(), network_of(LOPSIDED)]:
        _, vectors = modes(network)
        for mode, operator in product(vectors[[1, -1]], [Full(), *operators()]):
            X0 = np.outer(mode, np.ones(HYPOTHESES))
            at = setting_of(network, HYPOTHESES, operator.omega(HYPOTHESES))
            case = Input(network, X0, np.zeros((20, *X0.shape)), ALPHA)
            yield run(case, operator, min(1.0, theory.evaluate(step, **at)), N0=0 * X0)


def settings(count: int = 400) -> Iterator[dict[str, Any]]:
    """Points of the constants' domain: its corners, then random points spread over decades."""
    rng = np.random.default_rng(0)
    corners = product((1e-6, 1.0), (0.0, 1.0), (1e-4, 0.999, 1.0), (2, 10**6), (2, 10**6))
    scattered = (
        (10 ** -(6 * d), b, 10 ** -(4 * w), int(2 * 500**n), int(2 * 500**m))
        for d, b, w, n, m in rng.random((count, 5)).tolist()
    )
    for delta, position, omega, n, m in (*corners, *scattered):
        beta = delta + position * (2 - 2 * delta)
        yield {"n": n, "m": m, "delta": delta, "beta": beta, "omega": omega, "alpha": 0.5 / m}
