"""Theorems 1 and 2, their corollaries, and Eq. 6."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy
from scipy.special import betaincinv

import theory
from cbl.compress import QSGD, DeterministicQSGD, NearestQSGD, RandK, TopK
from cbl.paper.claims.ledger import PAPER, THEOREMS, claim, shared
from cbl.paper.claims.lemmas import MASS_FUNCTIONS
from cbl.paper.claims.long_runs import (
    CONFIDENCE,
    PAIR,
    below_the_line,
    checkpoints,
    conflicted,
    pair,
    pair_setting,
    slopes,
)
from cbl.paper.claims.outcomes import (
    HOLDS,
    REFUTED,
    UNDECIDED,
    Outcome,
    identity,
    tested,
    tex,
    vanishes,
)
from cbl.rules import CompressedBeliefs
from cbl.simulate import run
from theory import hadamard, symbolic

_EXAMPLE = hadamard.Example()
_DRAWS, _DRAWS_REPAIRED = 300, 40
_SETTING = f"{MASS_FUNCTIONS} Agents observe independently, Θ* ≠ Θ, and γ = γ*."
_HADAMARD = (
    "Two agents, no compression, ρ = 1/2, and 16,383 hypotheses built from the rows of a Hadamard "
    "matrix. The counts of the signals are drawn at the round in question, a fast Walsh–Hadamard "
    "transform gives every hypothesis's evidence, and sharper-agent-gap carries it to each agent."
)
_SAME_EXAMPLE = "The counterexample of theorem-2, whose operator is deterministic."
_T_PRIME = r"T' = \frac{8 (\log\alpha)^2}{n C_1^2} \log\frac{m-1}{\rho}"
_LINE = rf"C_2 - {tex(symbolic.decay)}\, t"


@shared
def _best_rival(rounds: int, draws: int) -> tuple[np.ndarray, float]:
    """S_t of the best wrong hypothesis, and G₂′, within which of it each agent's log-ratio lies."""
    within = theory.sharp_constants(**_EXAMPLE.setting, gamma="paper").G2
    return _EXAMPLE.best_rival(rounds, draws), within


def _surely_exceeds(rounds: int, log_bound: float) -> Outcome:
    """Refuted if a lower confidence bound on the chance of log μ̃ > log_bound is above ρ."""
    rival, within = _best_rival(rounds, _DRAWS)
    # Normalising divides by at most m times the largest belief.
    at_least = np.minimum(rival, 0) - 2 * within - math.log(_EXAMPLE.setting["m"])
    failed = int((at_least > log_bound).sum())
    lower = betaincinv(failed, _DRAWS - failed + 1, 1 - CONFIDENCE) if failed else 0.0
    evidence = (
        f"At t = {rounds:.3g} the bound fails in {failed} of {_DRAWS} draws. With {CONFIDENCE:.1%} "
        f"confidence it fails with probability at least {lower:.3f}, against ρ = {_EXAMPLE.rho}."
    )
    return tested(lower <= _EXAMPLE.rho, evidence, _DRAWS)


def _rarely_exceeds(rounds: int, log_bound: float) -> Outcome:
    """It holds if an upper confidence bound on the chance of log μ̃ > log_bound is below ρ."""
    rival, within = _best_rival(rounds, _DRAWS_REPAIRED)
    failed, draws = int((rival + within > log_bound).sum()), _DRAWS_REPAIRED
    upper = betaincinv(failed + 1, draws - failed, CONFIDENCE) if failed < draws else 1.0
    evidence = (
        f"In the Hadamard example at t = {rounds:.3g} the bound can fail in {failed} of "
        f"{draws} draws: with {CONFIDENCE:.1%} confidence, a probability below {upper:.2f}."
    )
    return Outcome(HOLDS if upper <= _EXAMPLE.rho else UNDECIDED, evidence, draws)


def _line(repaired: bool) -> tuple[int, float]:
    """The first round of the theorem in the Hadamard example, and its bound on log μ̃ there."""
    printed = theory.paper_constants(**_EXAMPLE.setting)
    rounds = math.ceil(theory.sharp_constants(**_EXAMPLE.setting).T if repaired else printed.T)
    return rounds, printed.C2 - rounds * theory.evaluate(symbolic.decay, c1=printed.C1)


@claim(
    "theorem-1",
    title="Theorem 1: wrong beliefs decay at the rate C_v",
    group=THEOREMS,
    source=PAPER,
    statement="For some γ > 0, each agent's log-ratio of a wrong hypothesis to an optimal one "
    "falls with the slope −C_v, almost surely, as it does with no compression.",
    formula=r"\lim_{t\to\infty} \frac{1}{t}\,\mathbb{E}_\zeta \log"
    r"\frac{\tilde\mu_i^t(\theta_v)}{\tilde\mu_i^t(\theta_w)} = -C_v",
    assumptions=f"{MASS_FUNCTIONS} Q meets Eq. 2.",
    method="A ring of six agents with conflicting hypotheses, under top_k, rand_k and qsgd at "
    "γ = 0.9 γ_crit. Each slope is fitted by batch means, and its interval must hold −C_v.",
    meaning="The printed proof rests on Lemma 2. The statement follows from either repair of it, "
    "and by sharper-stability it holds for every γ below γ_crit.",
    recorded=HOLDS,
)
def theorem_1() -> Iterator[Outcome]:
    yield slopes(*(CompressedBeliefs(operator) for operator in (TopK(1), RandK(2), QSGD(2))))


@claim(
    "corollary-1",
    title="Corollary 1: every agent learns the optimal hypothesis",
    group=THEOREMS,
    source=PAPER,
    statement="With a deterministic operator and one optimal hypothesis, every belief in "
    "it tends to 1.",
    formula=r"\lim_{t\to\infty} \tilde\mu_i^t(\theta^*) = 1",
    assumptions=f"{MASS_FUNCTIONS} Q meets Eq. 4, and Θ* = {{θ*}}.",
    method="The ring of theorem-1, on ten seeds, under top_k and both deterministic quantisers.",
    recorded=HOLDS,
)
def corollary_1() -> Iterator[Outcome]:
    problem, network = conflicted()
    results = [
        run(problem, network, CompressedBeliefs(operator), rounds=5000, seed=seed, progress=False)
        for operator in (TopK(1), NearestQSGD(2), DeterministicQSGD(2))
        for seed in range(10)
    ]
    beliefs = np.array([each.beliefs[:, problem.optimal] for each in results])
    yield vanishes("1 − μ̃(θ*) after 5,000 rounds", 1 - beliefs)


@claim(
    "theorem-2",
    title="Theorem 2, from the printed round T(ρ)",
    group=THEOREMS,
    source=PAPER,
    erratum="union-bound",
    statement="With probability at least 1 − ρ, from round T(ρ) on, every agent's expected "
    "log-belief in every wrong hypothesis is at most −tC₁/2 + C₂.",
    formula=rf"\mathbb{{E}}_\zeta \log\tilde\mu_i^t(\theta_v) \le {_LINE} \quad "
    r"\text{for } t \ge T(\rho) = \frac{8 (\log\alpha)^2}{C_1^2} \log\frac{1}{\rho}",
    assumptions=_SETTING,
    method=_HADAMARD,
    meaning="The proof bounds one wrong hypothesis, and the statement speaks of all of them, so "
    "T(ρ) lacks a term in log m. The rate C₁/2 and the constant C₂ are untouched. The theorem is "
    "true as printed for one hypothesis at a time, and for all at once whenever (m − 1)ρⁿ⁻¹ ≤ 1, "
    "which at n = 100 and m = 400 is every ρ ≤ 0.94. The counterexample is extreme: likelihoods "
    "below 10⁻¹⁰⁰, and over 10¹⁵ rounds.",
    recorded=REFUTED,
)
def theorem_2() -> Iterator[Outcome]:
    yield _surely_exceeds(*_line(repaired=False))


@claim(
    "theorem-2-repaired",
    title="Theorem 2, with a union bound",
    group=THEOREMS,
    erratum="union-bound",
    statement="Theorem 2 holds with T′ in place of T(ρ). T′ ≤ T(ρ) exactly when (m − 1)ρⁿ⁻¹ ≤ 1.",
    formula=_T_PRIME,
    assumptions=_SETTING,
    method="It follows from sharper-concentration and sharper-implies-printed. Here it faces the "
    f"example that refutes the printed theorem, and long runs of {PAIR}.",
    meaning="On most networks T′ is the smaller: it gains the factor n that the agents' "
    "independence gives.",
    recorded=HOLDS,
)
def theorem_2_repaired() -> Iterator[Outcome]:
    n, m, rho, T = symbolic.n, symbolic.m, symbolic.rho, symbolic.T
    excess = T / (n * sympy.log(1 / rho)) * (sympy.log(m - 1) + (n - 1) * sympy.log(rho))
    difference = sympy.expand_log(symbolic.T_sharp - T - excess, force=True)
    yield identity("T′ − T as a multiple of log((m − 1)ρⁿ⁻¹)", difference).as_step()
    yield _rarely_exceeds(*_line(repaired=True))
    yield below_the_line(RandK(1))


@claim(
    "corollary-2",
    title="Corollary 2, from the printed round T(ρ)",
    group=THEOREMS,
    source=PAPER,
    erratum="union-bound",
    statement="With probability at least 1 − ρ, from round T(ρ) on, every belief in every wrong "
    "hypothesis is at most exp(−tC₁/2 + C₂).",
    formula=rf"\tilde\mu_i^t(\theta_v) \le \exp\left({_LINE}\right) \quad "
    r"\text{for } t \ge T(\rho)",
    assumptions=f"{_SETTING} Q meets Eq. 4.",
    method=_SAME_EXAMPLE,
    meaning="It inherits Theorem 2's missing union bound, and nothing more. It too is true as "
    "printed at the paper's size, for every ρ ≤ 0.94.",
    recorded=REFUTED,
)
def corollary_2() -> Iterator[Outcome]:
    yield _surely_exceeds(*_line(repaired=False))


@claim(
    "corollary-2-repaired",
    title="Corollary 2, with a union bound",
    group=THEOREMS,
    erratum="union-bound",
    statement="Corollary 2 holds with T′ in place of T(ρ).",
    formula=_T_PRIME,
    assumptions=f"{_SETTING} Q meets Eq. 4.",
    method=f"The example that refutes the printed corollary, and long runs of {PAIR}.",
    recorded=HOLDS,
)
def corollary_2_repaired() -> Iterator[Outcome]:
    yield _rarely_exceeds(*_line(repaired=True))
    yield below_the_line(TopK(1))


def _eq_6(repaired: bool) -> tuple[int, float]:
    """The rounds that Eq. 6 asks for, at the ε that makes its two terms equal; and log ε."""
    _, log_epsilon = _line(repaired)
    values: dict[str, Any] = _EXAMPLE.setting | {"epsilon": sympy.exp(log_epsilon)}
    values["gamma"] = theory.paper_constants(**_EXAMPLE.setting).gamma
    formula = symbolic.eq6.xreplace({symbolic.T: symbolic.T_sharp} if repaired else {})
    rounds = formula.xreplace({x: sympy.sympify(values[x.name]) for x in formula.free_symbols})
    return math.ceil(float(rounds)), log_epsilon


@claim(
    "eq-6",
    title="Eq. 6, with the printed T(ρ)",
    group=THEOREMS,
    source=PAPER,
    erratum="union-bound",
    statement="After this many rounds, every wrong belief is below ε with probability "
    "at least 1 − ρ.",
    formula=r"t \ge \max\left\{\frac{2}{C_1}\left(C_2 + \log\frac{1}{\epsilon}\right), "
    r"T(\rho)\right\}",
    assumptions=f"{_SETTING} Q meets Eq. 4.",
    method=f"{_SAME_EXAMPLE} ε is chosen to make the two terms equal.",
    meaning="It inherits Theorem 2's missing union bound. At the paper's size the first term is "
    "far the larger, and the count does not change.",
    recorded=REFUTED,
)
def eq_6() -> Iterator[Outcome]:
    yield _surely_exceeds(*_eq_6(repaired=False))


@claim(
    "eq-6-repaired",
    title="Eq. 6, with a union bound",
    group=THEOREMS,
    erratum="union-bound",
    statement="Eq. 6 holds with T′ in place of T(ρ).",
    formula=r"t \ge \max\left\{\frac{2}{C_1}\left(C_2 + \log\frac{1}{\epsilon}\right), T'\right\}",
    assumptions=f"{_SETTING} Q meets Eq. 4.",
    method=f"The example that refutes the printed count, and a long run of {PAIR}.",
    recorded=HOLDS,
)
def eq_6_repaired() -> Iterator[Outcome]:
    yield _rarely_exceeds(*_eq_6(repaired=True))
    rule, setting, epsilon = CompressedBeliefs(TopK(1), "paper"), pair_setting(TopK(1)), 1e-5
    asked = theory.paper_constants(**setting, epsilon=epsilon).eq6
    rounds = math.ceil(max(asked, theory.sharp_constants(**setting).T))
    (Y,) = checkpoints(*pair(), rule, rounds, 1)
    log_wrong = (Y[:, 1] - Y[:, 0]).max()
    needed = run(*pair(), rule, rounds=rounds, until=epsilon, stay=1, progress=False).rounds
    evidence = (
        f"For ε = {epsilon:g} it asks the pair for {rounds:,} rounds, when log μ̃ is "
        f"{log_wrong:,.0f}; the run first meets ε in round {needed:,}."
    )
    yield tested(log_wrong <= math.log(epsilon), evidence)
