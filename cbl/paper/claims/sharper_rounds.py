"""Theorems A to C, which `cbl.certify` rests on, and the prediction. See docs/rounds.md."""

from collections.abc import Iterator
from itertools import islice, product, repeat

import numpy as np
from scipy.special import logsumexp

from cbl.analysis.arrays import as_arrays
from cbl.analysis.certify import certify, variance_constants
from cbl.analysis.predict import predict
from cbl.compress import QSGD, Full, Operator, RandK, TopK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import SHARPER, claim
from cbl.paper.claims.outcomes import HOLDS, Outcome, at_most
from cbl.problem import Problem
from cbl.rules import CompressedBeliefs
from cbl.simulate import run
from theory import compression_error, rand_k
from theory.certified import Chernoff
from theory.setting import Setting

INDEPENDENT = "Observations are independent draws from the truth, γ ≤ 1, and θ_w is optimal."


class Undershoot(cases.Overshoot):
    """Q(x) = (1 − √(1−ω)) x. It meets Eq. 4 with equality, and leaves the most unsent."""

    def compress(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (1 - (1 - self.ratio) ** 0.5) * x


def _extreme(network: Network) -> Problem:
    """Rare signals that carry much evidence, and a prior that is far from uniform."""
    rng, n = np.random.default_rng(0), network.agents
    likelihoods, truth, prior = (rng.dirichlet([0.3] * 3, size) for size in ((n, 3), n, n))
    return Problem(likelihoods, truth, prior)


def _steady(network: Network, Y0: np.ndarray, G: np.ndarray) -> Setting:
    """The same G in every round."""
    A = network.matrix.toarray()
    return Setting(G[:, None], np.ones((len(A), 1)), Y0, A, np.array([G.shape[1] - 1]))


def _cumulants(setting: Setting, gamma: float, tilts: np.ndarray) -> Iterator[np.ndarray]:
    """For t = 0, 1, …: log 𝔼 exp(λ(N_iv − N_iw)), exactly, as [tilt, agent, hypothesis]."""
    B = (1 - gamma) * np.eye(setting.n) + gamma * setting.A
    power, total = np.eye(setting.n), np.zeros(1)
    while True:
        yield total + tilts[:, None] * (power @ setting.r0)
        exponents = np.einsum("lv,ij,jsv->lijsv", tilts, power, setting.R)
        total = total + logsumexp(exponents, axis=3, b=setting.truth[:, :, None]).sum(axis=2)
        power = power @ B


@claim(
    "sharper-tail",
    title="Theorem A: the tail of Eq. 8, in a given setting",
    group=SHARPER,
    statement="The chance that an uncompressed log-ratio reaches y in any round from T on is at "
    "most a Chernoff bound, which is computed from the likelihoods and the powers of B.",
    formula=r"\mathbb{P}\left(\exists t \ge T: N_{iv}^t - N_{iw}^t \ge y\right) \le "
    r"\frac{\exp(\Lambda_{iv} - \lambda y)}{1 - \exp(-\eta)}",
    assumptions=f"{INDEPENDENT} λ > 0 and η > 0.",
    method="The bound is set against the exact moment generating function, summed over rounds T "
    "to 200, on tables with rare and decisive signals and a lopsided prior.",
    recorded=HOLDS,
)
def tail() -> Iterator[Outcome]:
    excess = []
    for network, gamma in product(cases.networks(), (1.0, 0.1)):
        setting = as_arrays(_extreme(network), network, CompressedBeliefs(Full()), "verify")
        bound = Chernoff(setting, gamma)
        exact = np.array(list(islice(_cumulants(setting, gamma, bound.tilts[:12]), 201)))
        for T in (1, 6, 25, 100):
            difference = logsumexp(exact[T:], axis=0) - bound.exponents(T)[:12]
            excess.extend(difference[np.isfinite(difference)])
    yield at_most("The exact sum ÷ its bound", np.exp(np.minimum(excess, 99)), 1.0)


def _attack(case: cases.Input, operator: Operator, gamma: float) -> tuple[float, float]:
    """The engine's largest X_iv − X_iw, and Theorem B's bound for the increments that it met."""
    path = list(case.errors(CompressedBeliefs(operator, gamma)))
    setting, m = _steady(case.network, case.Y0, case.G[0]), case.Y0.shape[1]
    Z = abs(np.stack([each.Z for each in path], axis=1))
    if isinstance(operator, TopK):
        bound = compression_error.top_k(setting, gamma, operator.nonzeros(m), Z)
    else:
        bound = compression_error.deterministic(setting, gamma, operator.omega(m), Z)
    return max(np.ptp(each.X, axis=1).max() for each in path), bound.size


def _hidden(spike: float) -> cases.Input:
    """Ten hypotheses fall by 1 a round, and take all of top_1's messages. On the other two, the
    agents hold opposite evidence that is just too small ever to be sent."""
    G = np.zeros((1500, 2, 12))
    G[:, :, :10] = -1
    G[20:30, :, 10:] = 0.99 * np.array([[1, -1], [-1, 1]])
    G[0, :, 0] = -spike
    return cases.Input(Network.complete(2), 0 * G[0], G, cases.ALPHA)


@claim(
    "sharper-worst-error",
    title="Theorem B: the most that a deterministic Q can move a log-ratio",
    group=SHARPER,
    statement="If the loop's gain is below 1, bounds on the increments Z give a bound x on "
    "X_iv − X_iw in all rounds. With Theorem A, that certifies all rounds from T to 10¹⁵ at once.",
    formula=r"|X_{iv}^t - X_{iw}^t| \le x",
    assumptions=f"{INDEPENDENT} Q is top_k, or meets Eq. 4.",
    method="The engine is fed evidence that top_k never sends; a steady disagreement, under the Q "
    f"that sends the least; and {cases.INPUTS}. The sums over powers of B are set against direct "
    "ones, and the bounds on Z against runs on rare and decisive signals.",
    recorded=HOLDS,
)
def worst_error() -> Iterator[Outcome]:
    pair, Z = Network.complete(2), np.array([[1.0, -1], [-1, 1]])
    growing = Z * (1 + 0.01 * np.arange(1, 601))[:, None, None]  # so that N gains Z in each round
    attacks = [_attack(_hidden(spike), TopK(1), 0.003) for spike in (1, 3)]
    attacks.append(_attack(cases.Input(pair, Z, growing, cases.ALPHA), Undershoot(0.5), 0.01))
    for case in cases.inputs():
        attacks += [_attack(case, TopK(1), 0.05), _attack(case, cases.Overshoot(0.5), 0.05)]
    yield at_most("X_iv − X_iw", *np.transpose([each for each in attacks if each[1] < np.inf]))

    sums, bounds, increments = [], [], []
    for network, gamma in product(cases.networks(), (1.0, 0.1, 1e-4)):
        problem, rule = _extreme(network), CompressedBeliefs(Full(), gamma)
        setting = as_arrays(problem, network, rule, "verify")
        path = cases.drawn(problem, network, cases.ROUNDS).errors(rule)
        largest = np.max([abs(each.Z) for each in path], axis=0)
        increments.append(largest / compression_error.increments(setting, gamma, 0.05).max(axis=1))
        if gamma >= 0.1:
            step = gamma * (np.eye(setting.n) - setting.A)
            powers = [np.linalg.matrix_power(np.eye(setting.n) - step, k) for k in range(500)]
            for p, F in compression_error.filter_norms(setting, gamma)[1].items():
                sums.append(abs(np.linalg.matrix_power(step, p) @ powers).sum(axis=(0, 2)).max())
                bounds.append(F)
    yield at_most("The sums", sums, bounds)
    yield at_most("|Z| ÷ its bound", np.concatenate(increments), 1.0)


def _exact_second_moments(setting: Setting, gamma: float, omega: float) -> np.ndarray:
    """Under rand_k and a steady G, the most of Σ_i 𝔼(X_iv − X_iw)², at the worst correlation."""
    n, m, A, G, N = setting.n, setting.m, setting.A, setting.G[:, 0], setting.Y0
    columns = [rand_k.states(N[:, [v]], repeat(G[:, [v]]), A, gamma, omega) for v in range(m)]
    found = []
    for states in islice(zip(*columns, strict=True), 300):
        X = np.hstack([mean[:n] for mean, _, _ in states]) - N
        spread = np.array([covariance[:n, :n].trace() for _, covariance, _ in states])
        pairs = (spread[setting.wrong] + spread[setting.w]) * m / (m - 1)
        found.append((setting.ratios(X) ** 2).sum(axis=0) + pairs)
        N = N + gamma * (A @ N - N) + G
    return np.max(found, axis=0)


@claim(
    "sharper-mean-square-error",
    title="Theorem C: how far rand_k and qsgd move a log-ratio, in mean square",
    group=SHARPER,
    statement="If the loop's gain is below 1, the second moment of X_iv − X_iw, summed over "
    "agents, is at most V_v in every round. With Theorem A, that certifies each round from T on.",
    formula=r"\sum_i \mathbb{E}\left(X_{iv}^t - X_{iw}^t\right)^2 \le V_v",
    assumptions=f"{INDEPENDENT} Q is rand_k or qsgd.",
    method="The bound is set against rand_k's exact moments, under a common drift, a steady "
    "disagreement and a disagreeing prior; and against the engine's mean over 1,500 rounds of "
    "noisy evidence. qsgd's exact variance is set against c₁ and c₂, on flat and peaked vectors.",
    recorded=HOLDS,
)
def mean_square_error() -> Iterator[Outcome]:
    exact, bounds = [], []
    for network, gamma in product(cases.networks(), (0.03, 0.15)):
        flat = -np.ones((network.agents, 4))
        split = np.outer(cases.modes(network)[1][:, -1], [1, 0, 0, -1])
        for Y0, G in ((0 * flat, flat), (0 * flat, split), (split, 0 * flat)):
            setting = _steady(network, Y0, G)
            exact.append(_exact_second_moments(setting, gamma, 0.25))
            constants = variance_constants(RandK(1), 4)
            bounds.append(compression_error.unbiased(setting, gamma, 0.25, *constants).size)
    yield at_most("The exact moment", exact, np.array(bounds))

    ratios, pair = [], Network.complete(2)
    noisy = Problem([[[0.9, 0.1], [0.1, 0.9]] * 2] * 2, [[0.51, 0.49]] * 2)
    for Q in (RandK(1), QSGD(2), QSGD(3)):
        rule = CompressedBeliefs(Q, centre=True).resolved(noisy, pair)
        setting, case = as_arrays(noisy, pair, rule, "verify"), cases.drawn(noisy, pair, 1500)
        centred = cases.Input(pair, setting.Y0, case.G - case.G.mean(axis=2, keepdims=True), 0.1)
        X = np.array([setting.ratios(each.X) for each in centred.errors(rule)])
        step, constants = rule.step_size(pair, 4), variance_constants(Q, 4)
        V = compression_error.unbiased(setting, step, Q.omega(4), *constants).size
        ratios.append((X**2).sum(axis=1).mean(axis=0) / V)
    yield at_most("The engine's mean ÷ V", ratios, 1.0)

    variances, allowed = [], []
    for Q, m, peak in product(map(QSGD, (2, 3, 5)), (2, 36, 400), (1, 1.5, 3, 10)):
        x, (c1, c2) = np.r_[peak, np.ones(m - 1)], variance_constants(Q, m)
        level = np.linalg.norm(x) / Q.levels
        up = x / level % 1  # the chance of rounding up
        variances.extend((Q.omega(m) * level) ** 2 * up * (1 - up))
        allowed.extend(c1 * x**2 + c2 * np.mean(x**2))
    yield at_most("qsgd's variance", variances, np.array(allowed))


def _rules() -> list[CompressedBeliefs]:
    operators = TopK(3), RandK(3), QSGD(3)
    return [
        CompressedBeliefs(Full()),
        *(CompressedBeliefs(Q, 0.03, centre=True) for Q in operators),
    ]


@claim(
    "sharper-certified-rounds",
    title="A certified round is missed no more often than ρ allows",
    group=SHARPER,
    statement="In the round that `cbl.certify` gives, every belief in every wrong hypothesis is "
    "below ε with probability at least 1 − ρ.",
    formula=r"\mathbb{P}\left(\max_{i,\ \theta \notin \Theta^*} \tilde\mu_i^T(\theta) \ge "
    r"\epsilon\right) \le \rho",
    assumptions=f"{INDEPENDENT} Theorem A, B or C applies.",
    method="20 runs for each of the paper's operators, on a ring, at ρ = 1/4.",
    meaning="Unlike Eq. 6, it uses the actual problem and network. `cbl bounds` compares the two.",
    recorded=HOLDS,
)
def certified_rounds() -> Iterator[Outcome]:
    problem, network, missed = Problem.random(6, 12, 4, gap=0.1), Network.ring(6), []
    for rule in _rules():
        T = certify(problem, network, rule, rho=0.25).rounds
        ends = [run(problem, network, rule, rounds=T, seed=seed).beliefs for seed in range(20)]
        missed.append(np.mean([end[:, problem.gaps > 0].max() >= 1e-8 for end in ends]))
    yield at_most("The share of runs that miss ε", missed, 0.25)


@claim(
    "sharper-prediction",
    title="The predicted rounds are near the measured ones (measured only)",
    group=SHARPER,
    statement="The median that `cbl.predict` gives is within 20% of the measured one, in these "
    "settings. This is a measurement of a model, and nothing about it is proved.",
    formula=r"\left|\frac{T_{\mathrm{predicted}}}{T_{\mathrm{measured}}} - 1\right| \le 0.2",
    assumptions="The range that docs/rounds.md gives.",
    method="The first crossing in 25 runs for each of the paper's operators, on a close and a "
    "planted problem on a ring. docs/rounds.md has a much wider trial.",
    recorded=HOLDS,
)
def prediction() -> Iterator[Outcome]:
    problems, errors = (Problem.random(16, 30, gap=0.1), Problem.planted(16, 30)), []
    for problem, rule in product(problems, _rules()):
        setting = problem, Network.ring(16), rule
        stops = [run(*setting, until=1e-8, stay=1, seed=seed).rounds for seed in range(25)]
        errors.append(abs((predict(*setting, stay=1).rounds or 0) / np.median(stops) - 1))
    yield at_most("The median's relative error", errors, 0.2)
