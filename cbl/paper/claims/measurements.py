"""What a run reports, worked out again from its log-beliefs in each round."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from cbl.compress import QSGD, Full, Operator, RandK, ScaledSign, TopK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import MEASUREMENTS, claim, shared
from cbl.paper.claims.outcomes import HOLDS, Outcome, vanishes
from cbl.problem import Problem
from cbl.rules import BatchedGossip, CompressedBeliefs, LogLinear, Rule
from cbl.simulate import DivergenceError, replay, run, trace
from cbl.study import sweep, tune

_N, _M, _ROUNDS, _EPSILON = 7, 11, 600, 1e-3
_SEEDS = range(3)
_RUNS = "on a path of seven agents, under the paper's rule, the log-linear rule and batched gossip"


class Traced(NamedTuple):
    rule: Rule
    seed: int
    rounds: np.ndarray
    beliefs: np.ndarray  # μ̃, [step, agent, hypothesis]

    @property
    def worst(self) -> np.ndarray:
        """The largest belief of any agent in any θ ∉ Θ*."""
        return self.beliefs[:, :, _setting()[0].gaps > 0].max(axis=(1, 2))

    @property
    def distance(self) -> np.ndarray:
        return np.linalg.norm(self.beliefs - (_setting()[0].gaps == 0), axis=2).mean(axis=1)


@shared
def _setting() -> tuple[Problem, Network]:
    return Problem.random(_N, _M, signals=4, gap=0.15), Network.path(_N)


@shared
def _traces() -> list[Traced]:
    found = []
    rules = CompressedBeliefs(TopK(4), 0.3), CompressedBeliefs(QSGD(3)), LogLinear()
    for rule, seed in product((*rules, BatchedGossip(3)), _SEEDS):
        states = list(trace(*_setting(), rule, rounds=_ROUNDS, seed=seed))
        beliefs = softmax([each.Y for each in states], axis=2)
        found.append(Traced(rule, seed, np.array([each.round for each in states]), beliefs))
    return found


@claim(
    "measure-stopping",
    title="A run stops when every agent is accurate",
    group=MEASUREMENTS,
    statement="A run to ε ends in the first round t from which the error is below ε through round "
    "stay × t. The error is that of Figs. 3 and 4, over all agents, or else that of Fig. 2.",
    formula=r"\max_i \max_{\theta \notin \Theta^*} \tilde\mu_i^t(\theta) < \epsilon",
    assumptions="stay = 1 is the paper's first crossing.",
    method=f"The round is found again from every agent's beliefs in every round, {_RUNS}.",
    recorded=HOLDS,
)
def stopping() -> Iterator[Outcome]:
    missed = []
    for each, error, stay in product(_traces(), ("belief", "distance"), (1, 2)):
        t, met = each.rounds, (each.worst if error == "belief" else each.distance) < _EPSILON
        lasting = (first for first in t if met[(first <= t) & (t <= stay * first)].all())
        options: dict[str, Any] = {
            "until": _EPSILON,
            "error": error,
            "stay": stay,
            "seed": each.seed,
        }
        result = run(*_setting(), each.rule, rounds=_ROUNDS, **options, progress=False)
        missed.append(result.rounds - next(lasting, np.inf))
    yield vanishes("The round at which a run stops", missed, tolerance=0)


@claim(
    "measure-error",
    title="The curves of Fig. 2 are the paper's",
    group=MEASUREMENTS,
    statement="A run's history has the mean over agents of ‖μ̃ − μ*‖, the first agent's belief in "
    "θ*, and the largest wrong belief; its final beliefs are those of Eq. 5c.",
    formula=r"\frac{1}{n} \sum_i \|\tilde\mu_i^t - \mu^*\|",
    assumptions="Θ* = {θ*}, and μ* is 1 there and 0 elsewhere.",
    method=f"Each is worked out again from the log-beliefs, {_RUNS}.",
    recorded=HOLDS,
)
def error() -> Iterator[Outcome]:
    gaps, (best,) = [], _setting()[0].optimal
    for each in _traces():
        result = run(*_setting(), each.rule, rounds=60, seed=each.seed, record_every=1)
        history = result.history.iloc[1:]
        at = np.searchsorted(each.rounds, history["round"])
        gaps += [
            history.error - each.distance[at],
            history.belief - each.beliefs[at, 0, best],
            np.exp(history.log_worst) - each.worst[at],
            (result.beliefs - each.beliefs[at[-1]]).ravel(),
        ]
    yield vanishes("Reported against recomputed", np.concatenate(gaps))


@claim(
    "measure-bits",
    title="Every message is counted once on every link",
    group=MEASUREMENTS,
    statement="A run's bits are Table I's size of a message, times the messages sent, times the "
    "directed links. So are those of its history, and of a run that stops at ε.",
    formula=r"\mathrm{bits} = t \cdot \mathrm{size} \cdot \sum_i d_i",
    assumptions="An agent's message to itself is free. batched-rule counts messages that vary.",
    method="For every operator of Table I, the log-linear rule and a rule with a period.",
    recorded=HOLDS,
)
def bits() -> Iterator[Outcome]:
    links, index_bits, missed = 2 * (_N - 1), 4, []
    sizes: list[tuple[Rule, int]] = [
        (CompressedBeliefs(TopK(4)), 4 * (64 + index_bits)),
        (CompressedBeliefs(TopK(4), period=3), 4 * (64 + index_bits)),
        (CompressedBeliefs(RandK(6)), 6 * (64 + index_bits)),
        (CompressedBeliefs(QSGD(3)), 3 * _M + 64),
        (CompressedBeliefs(Full()), 64 * _M),
        (LogLinear(), 64 * _M),
    ]
    for rule, size in sizes:
        for result in (
            run(*_setting(), rule, rounds=100, progress=False),
            run(*_setting(), rule, rounds=10_000, until=_EPSILON, progress=False),
        ):
            per_link, history = result.rounds // rule.period * size, result.history
            missed += [result.bits_per_link - per_link, result.bits - links * per_link]
            missed += list(history.bits - history["round"] // rule.period * size * links)
    yield vanishes("Reported against recounted", missed, tolerance=0)


@claim(
    "measure-normalise",
    title="The option `normalise` is Eq. 5 with μ̃ in place of μ",
    group=MEASUREMENTS,
    statement="The other reading of the algorithm, which the empirical verdicts also try, "
    "normalises μ after every round and changes nothing else.",
    formula=r"Y^{t+1} = \log\mathrm{softmax}\left(Y^t - \gamma (I - A) H^{t+1} + G^{t+1}\right)",
    assumptions="Y = log μ, H = log μ̂, and G holds the round's log-likelihoods.",
    method="Each round of the engine is redone from the one before.",
    recorded=HOLDS,
)
def normalise() -> Iterator[Outcome]:
    case, operator, gamma, gaps = cases.drawn(*_setting(), 50), TopK(4), 0.3, []
    A, rule = case.network.matrix.toarray(), CompressedBeliefs(operator, gamma, normalise=True)
    Y, H = case.Y0 * np.linspace(1, 2, _M), 0 * case.Y0  # an uneven start keeps ties away
    for state, G in zip(replay(Y, case.G, case.network, rule), case.G, strict=True):
        H = H + [operator(row) for row in Y - H]
        gaps += [state.H - H, state.Y - log_softmax(Y + gamma * (A @ H - H) + G, axis=1)]
        Y, H = state.Y, state.H
    yield vanishes("The engine against the formula", gaps)


@claim(
    "measure-sweep",
    title="A row of a sweep is the run that it names",
    group=MEASUREMENTS,
    statement="Each row of the tables behind the figures has the rounds and bits of `cbl.run` with "
    "that row's problem, operator and seed.",
    formula=r"(\mathrm{rounds}, \mathrm{bits})_{\mathrm{sweep}} = "
    r"(\mathrm{rounds}, \mathrm{bits})_{\mathrm{run}}",
    assumptions="One process and no store.",
    method="Two problems, two operators and two seeds, with Fig. 2's error and stay = 1.",
    recorded=HOLDS,
)
def rows() -> Iterator[Outcome]:
    network, operators = _setting()[1], {"top:4": TopK(4), "rand:6": RandK(6)}
    options: dict[str, Any] = {"until": _EPSILON, "error": "distance", "stay": 1}
    options |= {"max_rounds": 10_000, "progress": False}
    drawn: dict[str, Any] = {"hypotheses": _M, "signals": 4, "gap": 0.1, "problem_seed": (0, 1)}
    table = sweep(network=network, rule=operators, seeds=(0, 1), workers=1, **drawn, **options)
    missed = []
    for row in table.itertuples():
        problem = Problem.random(_N, _M, signals=4, gap=0.1, seed=row.problem_seed)
        rule = CompressedBeliefs(operators[row.rule])
        result = run(problem, network, rule, seed=row.seed, **options)
        missed += [row.rounds - result.rounds, row.bits - result.bits]
        missed.append(row.bits_per_link - result.bits_per_link)
    yield vanishes("The table against single runs", missed, tolerance=0)


@claim(
    "measure-tuning",
    title="Tuning finds the fastest step of the paper's grid",
    group=MEASUREMENTS,
    statement="The race behind `cbl.tune` picks the step that trying each one in full would pick.",
    formula=r"\gamma \in \{\omega/4, \omega/2, \omega, 2\omega, 4\omega\}",
    assumptions="The fastest step is stable, as it is here.",
    method="Every step of the grid is run to its end, under three operators.",
    recorded=HOLDS,
)
def tuning() -> Iterator[Outcome]:
    options: dict[str, Any] = {"until": _EPSILON, "stay": 1, "rounds": 2000, "progress": False}

    def rounds(operator: Operator, gamma: float) -> float:
        try:
            return run(*_setting(), CompressedBeliefs(operator, min(1, gamma)), **options).rounds
        except DivergenceError:
            return np.inf

    lost = []
    for operator in (ScaledSign(), RandK(3), QSGD(2)):
        grid = operator.omega(_M) * np.array([1 / 4, 1 / 2, 1, 2, 4])
        chosen = tune(*_setting(), operator, grid="paper", **options)
        lost.append(rounds(operator, chosen) - min(rounds(operator, gamma) for gamma in grid))
    yield vanishes("Rounds beyond the fewest", lost, tolerance=0)
