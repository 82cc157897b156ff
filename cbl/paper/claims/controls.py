"""Checks of the checkers: they must reject what is false, and describe their examples truly."""

from collections.abc import Iterator

import numpy as np
import sympy
from scipy.linalg import hadamard as hadamard_matrix

from cbl.compress import Full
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
from theory import hadamard, inequalities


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
