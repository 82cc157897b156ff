"""The numbered steps in the body of the paper: Eq. 9 and Eq. 13 to 19."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy

import theory
from cbl.analysis.measuring import setting_of
from cbl.compress import RandK, TopK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import PAPER, STEPS, claim
from cbl.paper.claims.lemmas import MASS_FUNCTIONS, contracts
from cbl.paper.claims.long_runs import PAIR, LongRun, conflicted, long_run, uncompressed_slopes
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    REFUTED,
    Outcome,
    at_most,
    compared,
    identity,
    nonnegative,
    tested,
    tex,
    vanishes,
)
from cbl.problem import Problem
from cbl.rules import CompressedBeliefs
from cbl.simulate import run as simulate
from cbl.simulate import trace
from theory import inequalities, rand_k, symbolic

_AT_THE_PRINTED_STEP = f"{MASS_FUNCTIONS} Q meets Eq. 2, and γ = γ*."
_INNER = r"e_t \le \eta^t e_0 + L \sum_{k=1}^t \eta^{t-k} z_k"
_LONG = f"Long runs, under top_k and rand_k, of {PAIR}."


def _long_runs() -> list[LongRun]:
    return [long_run(TopK(1)), long_run(RandK(1))]


@claim(
    "eq-9",
    title="Uncompressed beliefs decay at the rate C_v",
    group=STEPS,
    source=PAPER,
    statement="Under Eq. 8, each agent's log-ratio of a wrong hypothesis to an optimal one falls "
    "with the slope −C_v, almost surely.",
    formula=r"\lim_{t\to\infty} \frac{1}{t} \log\frac{\nu_i^t(\theta_v)}{\nu_i^t(\theta_w)} = -C_v",
    assumptions=MASS_FUNCTIONS,
    method="As in theorem-1, on Eq. 8 at γ = 1 and γ = 0.1.",
    recorded=HOLDS,
)
def eq_9() -> Iterator[Outcome]:
    yield uncompressed_slopes(1.0, 0.1)


@claim(
    "eq-13",
    title="The error stays bounded (Eq. 13, outer bound)",
    group=STEPS,
    source=PAPER,
    statement="In a learning run the error never exceeds the right-hand side of Eq. 13.",
    formula=r"e_t \le \eta^t e_0 + \frac{L R^2 (1 - \eta^t)}{1 - \eta}",
    assumptions=_AT_THE_PRINTED_STEP,
    method=f"On {cases.ATTACKS}.",
    meaning="This is the part of Eq. 13 that the paper goes on to use. It follows from "
    "sharper-implies-printed, which does not need Lemma 2.",
    recorded=HOLDS,
)
def eq_13() -> Iterator[Outcome]:
    yield compared("Eq. 13", (inequalities.eq_13(*run) for run in cases.learning("paper")))


def _unrolled(what: str, factor: sympy.Expr) -> Outcome:
    measured, bounds = [], []
    for run, at in cases.learning("paper"):
        eta, L = theory.evaluate(factor, **at), theory.evaluate(symbolic.L, **at)
        powers = eta ** np.arange(len(run.z))
        measured.append((run.x + run.e)[1:])
        bounds.append(powers[1:] * (run.e[0] + L * np.cumsum(run.z[1:] / powers[1:])))
    return at_most(what, measured, bounds)


@claim(
    "eq-13-inner",
    title="Lemma 2, unrolled (Eq. 13, inner bound)",
    group=STEPS,
    source=PAPER,
    erratum="rate",
    statement="In a learning run, the error obeys Lemma 2 applied t times, with the printed η.",
    formula=_INNER,
    assumptions=_AT_THE_PRINTED_STEP,
    method="A path of 30 agents has a uniform prior on two hypotheses, and uses rand_1. Everyone "
    "always sees one signal, whose likelihood is 1 under the true hypothesis and exp(−C₁) under "
    "the other, so z_k = nC₁². The first random messages excite the slow mode, and the variance "
    "that they alone cause is a lower bound on eₜ: a power of a 2×2 matrix, taken to 40 digits.",
    meaning="This is Lemma 2's rate again, and no further fault. From the algorithm's own start "
    "the counterexample is extreme: a gap C₁ of 10⁻¹⁵, and over a billion rounds. On ordinary runs "
    "the inequality holds, and the paper goes on to use only the outer bound.",
    recorded=REFUTED,
)
def eq_13_inner() -> Iterator[Outcome]:
    t, n, omega, gap = 15 * 10**8, 30, sympy.Rational(1, 2), sympy.Rational(1, 10**15)
    delta, beta = (2 * (1 + sign * sympy.cos(sympy.pi / n)).evalf(40) / 3 for sign in (-1, 1))
    at = {symbolic.delta: delta, symbolic.beta: beta, symbolic.omega: omega}
    gamma, eta, L = (each.subs(at) for each in (symbolic.gamma, symbolic.eta, symbolic.L))
    e_0 = (1 - omega) * 2 * n * sympy.log(2).evalf(40) ** 2
    at_least = e_0 * rand_k.share_left_by_first_messages(t, n, gamma * delta, omega)
    promised = eta**t * e_0 + L * n * gap**2 * (1 - eta**t) / (1 - eta)
    evidence = (
        f"With C₁ = {float(gap):g}, at t = {t:.2g}, eₜ ≥ {float(at_least):.2g}, against a bound of "
        f"{float(promised):.2g}."
    )
    yield tested(at_least <= promised, evidence)
    yield _unrolled("Ordinary learning", symbolic.eta)


@claim(
    "eq-13-inner-repaired",
    title="Lemma 2, unrolled with the valid rate",
    group=STEPS,
    erratum="rate",
    statement="The inner bound of Eq. 13 holds with η = 1 − δ³ω/164.",
    formula=_INNER,
    assumptions=_AT_THE_PRINTED_STEP,
    method="Induction on lemma-2-repaired-rate, whose certificate is checked.",
    recorded=PROVED,
)
def eq_13_inner_repaired() -> Iterator[Outcome]:
    yield contracts(symbolic.gamma, symbolic.eta_valid)
    yield _unrolled("The engine", symbolic.eta_valid)


def _per_round(what: str, errors: list[np.ndarray], multiple: int = 1) -> Outcome:
    """The long runs' errors, [checkpoint, ...], over t, against a multiple of G₁/t."""
    runs = _long_runs()
    rates = [abs(error).T / run.rounds for error, run in zip(errors, runs, strict=True)]
    limits = [multiple * run.constants.G1 / run.rounds + 0 * rates[0] for run in runs]
    last = max(each[..., -1].max() for each in rates)
    return at_most(f"{what}, which ends at {last:.2g}", rates, limits)


@claim(
    "eq-14",
    title="The error is o(t)",
    group=STEPS,
    source=PAPER,
    statement="Each agent's expected distance from its uncompressed log-beliefs, over "
    "t, tends to 0.",
    formula=r"\lim_{t\to\infty} \frac{1}{t}\,\mathbb{E}_\zeta \|x_i^t - \bar x\| = 0",
    assumptions=_AT_THE_PRINTED_STEP,
    method=f"The bound in Eq. 13 makes it at most G₁/t, which is what is checked. {_LONG}",
    recorded=HOLDS,
)
def eq_14() -> Iterator[Outcome]:
    errors = [np.linalg.norm(run.X, axis=3).mean(axis=0) for run in _long_runs()]
    yield _per_round("𝔼‖x_i‖/t", errors)


@claim(
    "eq-15",
    title="Each entry's mean error is o(t)",
    group=STEPS,
    source=PAPER,
    statement="The mean error in each log-belief is at most its mean magnitude, which is o(t).",
    formula=r"\frac{1}{t}\left|\mathbb{E}_\zeta "
    r"\log\frac{\mu_i^t(\theta)}{\nu_i^t(\theta)}\right| \le "
    r"\frac{1}{t}\,\mathbb{E}_\zeta"
    r"\left|\log\frac{\mu_i^t(\theta)}{\nu_i^t(\theta)}\right| < \epsilon",
    assumptions=f"{_AT_THE_PRINTED_STEP} t is large enough.",
    method=f"The first step is Jensen's inequality. The second is checked with ε = G₁/t. {_LONG}",
    recorded=HOLDS,
)
def eq_15() -> Iterator[Outcome]:
    yield _per_round("𝔼|X|/t", [abs(run.X).mean(axis=0) for run in _long_runs()])


def _ratio_errors() -> list[np.ndarray]:
    return [np.diff(run.Y).mean(axis=0) - np.diff(run.N) for run in _long_runs()]


@claim(
    "eq-16",
    title="Compressed and uncompressed log-ratios have the same slope",
    group=STEPS,
    source=PAPER,
    statement="The two log-ratios, each divided by t, come within 2ε of each other.",
    formula=r"\left|\frac{1}{t}\,\mathbb{E}_\zeta "
    r"\log\frac{\mu_i^t(\theta_v)}{\mu_i^t(\theta_w)} - "
    r"\frac{1}{t}\log\frac{\nu_i^t(\theta_v)}{\nu_i^t(\theta_w)}\right| < 2\epsilon",
    assumptions=f"{_AT_THE_PRINTED_STEP} t is large enough.",
    method=f"With ε = G₁/t. {_LONG}",
    recorded=HOLDS,
)
def eq_16() -> Iterator[Outcome]:
    yield _per_round("The difference of slopes", _ratio_errors(), multiple=2)


@claim(
    "eq-17",
    title="The log-ratios differ by at most 2G₁",
    group=STEPS,
    source=PAPER,
    statement="An agent's expected log-ratio of two hypotheses is within 2G₁ of its "
    "uncompressed value.",
    formula=r"\left|\mathbb{E}_\zeta \log\frac{\mu_i^t(\theta_v)}{\mu_i^t(\theta_w)} - "
    r"\log\frac{\nu_i^t(\theta_v)}{\nu_i^t(\theta_w)}\right| \le 2 G_1",
    assumptions=_AT_THE_PRINTED_STEP,
    method=f"It is Lemma 3 twice, by an identity of logarithms. {_LONG}",
    meaning="In the middle of the printed line, the second θ_v is meant as θ_w.",
    recorded=HOLDS,
)
def eq_17() -> Iterator[Outcome]:
    mu_v, mu_w, nu_v, nu_w = sympy.symbols("mu_v mu_w nu_v nu_w", positive=True)
    log = sympy.log
    regrouped = log(mu_v / mu_w) - log(nu_v / nu_w) - (log(mu_v / nu_v) - log(mu_w / nu_w))
    yield identity("Regrouping the logarithms", regrouped).as_step()
    limits = [[[[2 * run.constants.G1]]] for run in _long_runs()]
    yield at_most("The engine", np.abs(_ratio_errors()), limits)


@claim(
    "eq-18",
    title="The expected uncompressed log-ratio",
    group=STEPS,
    source=PAPER,
    statement="Over the observations, the uncompressed log-ratio has mean at most −tC₁ + G₂.",
    formula=r"\mathbb{E} \log\frac{\nu_i^t(\theta_v)}{\nu_i^t(\theta_w)} \le -t C_1 + G_2, \qquad "
    f"G_2 = {tex(symbolic.G2)}",
    assumptions=f"{MASS_FUNCTIONS} n ≥ 2, since one agent has no δ.",
    method="Eq. 8 is linear, so it gives the exact mean when it is fed the expected "
    "log-likelihoods. The problems are random, and one has half its agents misled.",
    recorded=HOLDS,
)
def eq_18() -> Iterator[Outcome]:
    offsets, bounds = [], []
    for network, gamma in product([Network.complete(2), *cases.networks()], (1.0, 0.2)):
        n = network.agents
        coins = np.tile([[0.9, 0.1], [0.1, 0.9]], (n, 1, 1))
        heads = np.where(np.arange(n) < n // 2, 0.01, 1.0)
        misled = Problem(coins, np.c_[heads, 1 - heads], prior=[0.1, 0.9])
        for problem in (misled, Problem.random(n, 4, signals=3, gap=0.01)):
            G = np.einsum("is,ivs->iv", np.array(problem.truth), np.log(problem.likelihoods))
            at = setting_of(network, problem.hypotheses, 1.0, alpha=problem.alpha, gamma=gamma)
            for t, N in enumerate(cases.reference(network, problem.log_prior, [G] * 100, gamma), 1):
                ratios = N[:, problem.gaps > 0] - N[:, problem.optimal]
                offsets.append(ratios.max() + t * problem.gap)
            bounds += [theory.evaluate(symbolic.G2, **at)] * 100
    yield at_most("The mean plus tC₁, against G₂", offsets, bounds)


@claim(
    "eq-19",
    title="A belief is at most its ratio to another",
    group=STEPS,
    source=PAPER,
    statement="A normalised belief is at most its ratio to any other, which normalising "
    "does not change.",
    formula=r"\log\tilde\mu(\theta_v) \le \log\frac{\tilde\mu(\theta_v)}{\tilde\mu(\theta_w)} "
    r"= \log\frac{\mu(\theta_v)}{\mu(\theta_w)}",
    assumptions="Beliefs are positive. It holds on every path, and so in expectation.",
    method="A certificate, on unnormalised beliefs scaled to at most 1; then the engine's beliefs.",
    recorded=PROVED,
)
def eq_19() -> Iterator[Outcome]:
    v, w, rest = sympy.symbols("v w rest")
    box = dict.fromkeys((v, w, rest), (0, 1))
    yield nonnegative("v/(v + w + rest) ≤ v/w", box, v / w - v / (v + w + rest))
    arguments = *conflicted(), CompressedBeliefs(TopK(1))
    *_, last = trace(*arguments, rounds=50)
    normalised = simulate(*arguments, rounds=50, progress=False).log_beliefs
    yield vanishes("Ratios before and after normalising", np.diff(normalised) - np.diff(last.Y))
