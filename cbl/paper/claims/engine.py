"""The algorithm's exact identities: as algebra, and as tests of this package's engine."""

from collections.abc import Iterator

import numpy as np
import sympy

from cbl.compress import QSGD, DeterministicQSGD, Full, Operator, RandK, TopK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import ENGINE, PAPER, claim, shared
from cbl.paper.claims.outcomes import HOLDS, PROVED, Outcome, identity, tested, vanishes
from cbl.problem import Problem
from cbl.rules import CompressedBeliefs, LogLinear
from cbl.rules.literal import algorithm_1
from cbl.simulate import replay
from theory import identities, rand_k

_M, _ROUNDS = 12, 30
_NOTATION = (
    "Y = log μ, H = log μ̂, N = log ν of Eq. 8, X = Y − N, D = Y − H, Eᵗ = Yᵗ − Hᵗ⁺¹, W = I − A."
)
_ON_THE_ENGINE = (
    "Computed from the engine's Y and H in every round, on a path, a torus and a complete graph, "
    "with N computed apart from the engine."
)
# Matrices, which do not commute. Nothing is assumed of Q.
A, Y, H, N, N_hat, G, c = sympy.symbols("A Y H N N_hat G c", commutative=False)
Q, gamma = sympy.Function("Q", commutative=False), sympy.Symbol("gamma")


@shared
def _inputs() -> list[cases.Input]:
    """A random prior keeps ties away."""
    found = []
    for network in (Network.path(5), Network.torus(12), Network.complete(4)):
        table = Problem.random(network.agents, _M, signals=5)
        prior = np.random.default_rng(0).dirichlet(np.ones(_M), network.agents)
        problem = Problem(table.likelihoods, table.truth, prior)
        found.append(cases.drawn(problem, network, _ROUNDS))
    return found


@shared
def _residuals(operator: Operator) -> list[identities.Residuals]:
    found = []
    for case in _inputs():
        rule, matrix = CompressedBeliefs(operator), case.network.matrix.toarray()
        step = rule.step_size(case.network, _M)
        omega, k = operator.omega(_M), operator.nonzeros(_M)
        found.append(identities.residuals(case.errors(rule), matrix, step, omega, k))
    return found


def _residual(name: str, *operators: Operator) -> Outcome:
    values = [getattr(each, name) for operator in operators for each in _residuals(operator)]
    labels = ", ".join(operator.label for operator in operators)
    return vanishes(f"Under {labels}", np.concatenate(values), identities.TOLERANCE)


@claim(
    "identity-mean",
    title="Compression leaves the network's average alone",
    group=ENGINE,
    statement="In every round, each column of X = log μ − log ν has mean zero over the agents.",
    formula=r"\mathbf{1}^\top X^t = 0",
    assumptions=f"A is doubly stochastic. {_NOTATION}",
    method=_ON_THE_ENGINE,
    recorded=HOLDS,
)
def mean() -> Iterator[Outcome]:
    yield _residual("mean", TopK(3), RandK(3), QSGD(2))


@claim(
    "identity-recursion",
    title="The error is driven by what was not sent",
    group=ENGINE,
    statement="X follows the uncompressed rule, with the unsent part E as its only input.",
    formula=r"X^{t+1} = B X^t + \gamma W E^t",
    assumptions=f"B = I − γW. {_NOTATION}",
    method=_ON_THE_ENGINE,
    recorded=HOLDS,
)
def recursion() -> Iterator[Outcome]:
    yield _residual("recursion", TopK(3), RandK(3), QSGD(2))


@claim(
    "identity-contraction",
    title="Every message shrinks its agent's error",
    group=ENGINE,
    statement="In every round, what an agent leaves unsent keeps to Eq. 4.",
    formula=r"\|E_i^t\|^2 \le (1-\omega)\,\|D_i^t\|^2",
    assumptions=f"Q is deterministic. {_NOTATION}",
    method=_ON_THE_ENGINE,
    recorded=HOLDS,
)
def contraction() -> Iterator[Outcome]:
    yield _residual("contraction", TopK(3), TopK(_M - 1), DeterministicQSGD(3))


@claim(
    "identity-sparsity",
    title="A sparse message has exactly k entries",
    group=ENGINE,
    statement="In every round, exactly k entries of each agent's public estimate H change.",
    formula=r"\|H_i^{t+1} - H_i^t\|_0 = k",
    assumptions="Q is top_k or rand_k, and no entry of D = Y − H is zero.",
    method="Counted from the engine's H. A residual is the number of wrong messages in a round.",
    recorded=HOLDS,
)
def sparsity() -> Iterator[Outcome]:
    yield _residual("sparsity", TopK(3), RandK(3))


@claim(
    "algorithm-2",
    title="Algorithm 1 = Algorithm 2",
    group=ENGINE,
    source=PAPER,
    statement="One running average c of the neighbours' estimates gives the same beliefs as a "
    "copy of each estimate, and both compute Eq. 5.",
    formula=r"\log c^t = A H^t",
    assumptions="The rows of A sum to 1. Neither algorithm normalises μ in place.",
    method="SymPy checks the induction step on matrices. The compiled kernel, which is "
    "Algorithm 2, is then compared with a literal Algorithm 1 that makes the same random draws.",
    recorded=PROVED,
)
def algorithm_2() -> Iterator[Outcome]:
    q = Q(Y - H)
    next_c, next_H = (c + A * q).subs(c, A * H), H + q
    first, second = Y + gamma * (A - 1) * next_H + G, Y + gamma * (next_c - next_H) + G
    yield identity("The induction step", next_c - A * next_H, first - second)
    gaps = []
    for operator in (TopK(3), RandK(3), QSGD(2), Full()):
        for case in _inputs():
            arguments = case.Y0, case.G, case.network, CompressedBeliefs(operator)
            for ours, literal in zip(replay(*arguments), algorithm_1(*arguments), strict=True):
                gaps.append(max(abs(ours.Y - literal.Y).max(), abs(ours.H - literal.H).max()))
    yield vanishes("The kernel against Algorithm 1", gaps)


@claim(
    "eq-8",
    title="With no compression it is the log-linear rule",
    group=ENGINE,
    source=PAPER,
    statement="At ω = 1, Eq. 5 is Eq. 7, which is Eq. 8. At γ = 1 too, it is the rule of [26].",
    formula=r"N^{t+1} = B N^t + G^{t+1}, \qquad B = (1-\gamma) I + \gamma A",
    assumptions="Q(x) = x, and G holds the round's log-likelihoods.",
    method="SymPy, on matrices; then the kernel and cbl.LogLinear against Eq. 8 in closed form.",
    recorded=PROVED,
)
def eq_8() -> Iterator[Outcome]:
    next_H = (H + Q(Y - H)).replace(Q, lambda x: x)
    compressed, plain = Y + gamma * (A - 1) * next_H + G, (1 - gamma + gamma * A) * Y + G
    yield identity("Eq. 5 at ω = 1 and Eq. 8", next_H - Y, compressed - plain)
    gaps = []
    for operator, step in ((Full(), 1.0), (Full(), 0.3), (TopK(_M), 0.3), (RandK(_M), 0.3)):
        for case in _inputs():
            N = cases.reference(case.network, case.Y0, case.G, step)
            for rule in (CompressedBeliefs(operator, step), LogLinear(step)):
                Y_by_round = [each.Y for each in replay(case.Y0, case.G, case.network, rule)]
                gaps += list(abs(Y_by_round - N).max(axis=(1, 2)))
    yield vanishes("The engine against Eq. 8", gaps)


@claim(
    "eq-12",
    title="The error obeys noisy compressed gossip (Eq. 10 to 12)",
    group=ENGINE,
    source=PAPER,
    statement="X = log(μ/ν) and X̂ = log(μ̂/ν̂) follow Eq. 10 and Eq. 11, with the increments Z of "
    "log ν as the noise.",
    formula=r"\hat X^{t+1} = \hat X^t + Q(X^t - \hat X^t + Z^t) - Z^t, \quad "
    r"X^{t+1} = X^t + \gamma (A - I) \hat X^{t+1}",
    assumptions="ν̂⁰ = 1, which the paper leaves unsaid; so Z⁰ = log ν⁰.",
    method="SymPy, on matrices and for any Q. It also checks the recursions for X and for "
    "Dᵗ⁺¹ = Eᵗ + γW(Eᵗ − Xᵗ) + Zᵗ⁺¹, on which the other proofs rest.",
    recorded=PROVED,
)
def eq_12() -> Iterator[Outcome]:
    W = 1 - A
    next_H = H + Q(Y - H)
    next_Y, next_N = Y - gamma * W * next_H + G, N - gamma * W * N + G
    X, X_hat, Z, E = Y - N, H - N_hat, N - N_hat, Y - next_H
    next_X, next_X_hat = next_Y - next_N, next_H - N
    yield identity(
        "Eq. 11, and the recursions for X and D",
        next_X_hat - (X_hat + Q(X - X_hat + Z) - Z),
        next_X - (X - gamma * W * next_X_hat),
        next_X - ((1 - gamma * W) * X + gamma * W * E),
        next_Y - next_H - (E + gamma * W * (E - X) + next_N - N),
    )


@claim(
    "rand-k-moments",
    title="Under rand_k the engine has the exact moments",
    group=ENGINE,
    statement="The mean and variance of Y under rand_k are those of a linear recursion, which "
    "other entries use in place of sampling.",
    formula=r"\Sigma' = M \Sigma M^\top + \omega(1-\omega)\, P\, "
    r"\mathrm{diag}(\mathbb{E} D^2) P^\top",
    assumptions="Agents draw their k entries independently.",
    method="One run with 30,000 identical columns, each a sample. Every agent's mean and "
    "variance in every round must lie within 5 standard errors.",
    recorded=HOLDS,
)
def rand_k_moments() -> Iterator[Outcome]:
    network, m, step = Network.path(3), 30_000, 0.25
    column = -np.random.default_rng(0).uniform(1, 3, (6, 3, 1))
    exact = list(rand_k.states(column[0], column[1:], network.matrix.toarray(), step, 1 / 3))
    rows, scores = column * np.ones(m), []
    states = replay(rows[0], rows[1:], network, CompressedBeliefs(RandK(m // 3), step))
    for state, (centre, covariance, _) in zip(states, exact[1:], strict=True):
        spread = state.Y - centre[:3]
        for sample in (spread, spread**2 - covariance.diagonal()[:3, None]):
            scores += list(abs(sample.mean(axis=1)) / (sample.std(axis=1) / m**0.5))
    evidence = f"The largest of {len(scores)} deviations is {max(scores):.2f} standard errors."
    yield tested(max(scores) < 5, evidence, len(scores))
