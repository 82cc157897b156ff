"""Checks of the checkers: they must reject what is false, and describe their examples truly."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import sympy
from scipy.linalg import hadamard as hadamard_matrix

from cbl.compress import Full, RandK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import CONTROLS, claim
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    Outcome,
    at_most,
    compared,
    identity,
    nonnegative,
    tested,
    vanishes,
)
from cbl.problem import Problem
from cbl.rules import Round
from theory import hadamard, inequalities, trajectory


@claim(
    "control-checkers",
    title="Each kind of check rejects a narrow falsehood",
    group=CONTROLS,
    statement="No kind of check passes a statement that is false by a small margin.",
    formula=r"\left(x^2 - \frac{1}{2}\right)^2 - 10^{-200} \not\ge 0",
    assumptions="A check in floats allows only for rounding.",
    method="The certificates get a polynomial that is negative only on a sliver that they cannot "
    "find. The comparison with runs gets the printed Lemma 2, on the three agents of lemma-2.",
    recorded=HOLDS,
)
def checkers() -> Iterator[Outcome]:
    x, tiny = sympy.Symbol("x"), sympy.Rational(1, 10**200)
    X0 = np.outer([1.0, 1, -2], [1, 1])
    slow = cases.Input(cases.network_of(cases.LOPSIDED), X0, np.zeros((2, 3, 2)), cases.ALPHA)
    falsehoods = [
        nonnegative("a certificate", {x: (0, 1)}, (x**2 - sympy.Rational(1, 2)) ** 2 - tiny),
        identity("an identity", (x + tiny) ** 2 - x**2),
        at_most("a bound", [1, 1 + 1e-8], 1),
        vanishes("a residual", [0, 1e-9]),
        compared("Lemma 2", [inequalities.lemma_2(*cases.run(slow, Full(), "paper", N0=0 * X0))]),
    ]
    passed = [each.evidence for each in falsehoods if each.verdict in (PROVED, HOLDS)]
    evidence = f"{len(passed)} of {len(falsehoods)} false statements pass."
    yield tested(not passed, " ".join([evidence, *passed]), len(falsehoods))


@claim(
    "control-errors",
    title="What is set against the lemmas is what they speak of",
    group=CONTROLS,
    statement="The left sides of Lemmas 1 to 3 are measured as the paper defines them, both from "
    "paths and from the exact moments of rand_k.",
    formula=r"e_t = \mathbb{E}_\zeta \sum_i "
    r"\left(\|x_i^t\|^2 + \|x_i^t - \hat x_i^{t+1}\|^2\right)",
    assumptions="x = log(μ/ν) and x̂ = log(μ̂/ν̂), with ν̂ᵗ⁺¹ = νᵗ.",
    method="A measurement that is too small passes every bound. So each is worked out again, over "
    "all 64 paths of two agents under rand_1 for three rounds.",
    recorded=HOLDS,
)
def errors() -> Iterator[Outcome]:
    network, gamma = Network.complete(2), 0.4
    A, rows = network.matrix.toarray(), -np.random.default_rng(0).random((4, 2, 2))
    case = cases.Input(network, rows[0], rows[1:], np.exp(-1))

    def path(choices: tuple[int, ...]) -> Iterator[Round]:
        Y, H = case.Y0, 0 * case.Y0
        for t, kept in enumerate(np.reshape(choices, (3, 2))):
            H = H + np.eye(2)[kept] * (Y - H)
            Y = Y + gamma * (A @ H - H) + case.G[t]
            yield Round(t + 1, Y, case.G[t], H)

    paths = [list(path(choices)) for choices in product((0, 1), repeat=6)]
    N = np.array([case.Y0, *cases.reference(network, case.Y0, case.G[:2], gamma)])
    X = np.array([[state.Y for state in each[:2]] for each in paths]) - N[1:]
    next_X_hat = np.array([[state.H for state in each[1:]] for each in paths]) - N[1:]
    defined: dict[Callable[..., inequalities.Comparison], np.ndarray] = {
        inequalities.lemma_1: np.linalg.norm(np.diff(N, axis=0), axis=(1, 2)),
        inequalities.lemma_2: (X**2 + (X - next_X_hat) ** 2).sum(axis=(2, 3)).mean(axis=0),
        inequalities.lemma_3: abs(X.mean(axis=0)).max(axis=(1, 2)),
    }
    exact, setting = cases.run(case, RandK(1), gamma)
    averaged = trajectory.measure([trajectory.errors(case.Y0, each, A, gamma) for each in paths])
    gaps = [
        lemma(moments, setting).measured - values
        for (lemma, values), moments in product(defined.items(), (exact, averaged))
    ]
    yield vanishes("Measured against defined", gaps)


@claim(
    "control-hadamard",
    title="The counterexample to Theorem 2 is the problem that it is said to be",
    group=CONTROLS,
    statement="The closed forms of that example's α, C₁ and evidence are those of its likelihoods.",
    formula=r"\ell(x \mid v) = \frac{1 + (2p - 1)\, h_v(x)}{K}",
    assumptions="h_v is a row of the Sylvester–Hadamard matrix of order K.",
    method="With K = 16 its tables are written out, and given to cbl.Problem.",
    recorded=HOLDS,
)
def hadamard_example() -> Iterator[Outcome]:
    example, p = hadamard.Example(signals=16, log_odds=np.log(9), tilt=0.1), 0.9
    table = (1 + (2 * p - 1) * hadamard_matrix(16)[1:]) / 16
    problem = Problem([table] * 2, [example.truth] * 2)
    seen = cases.signals(problem, 50)
    totals = cases.evidence(problem, seen).mean(axis=1).sum(axis=0)
    (evidence,) = example.evidence(np.bincount(seen.ravel(), minlength=16)[None])
    facts = {"n": 2, "m": problem.hypotheses, "alpha": problem.alpha, "c1": problem.gap}
    yield vanishes("The setting", [example.setting[name] - x for name, x in facts.items()])
    yield vanishes("The evidence", evidence - (totals[1:] - totals[problem.optimal]))
