"""Runs long enough for the theorems to say something. No claim is here."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax, stdtrit

import theory
from cbl.analysis.measuring import setting_of
from cbl.compress import Operator
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import shared
from cbl.paper.claims.outcomes import UNDECIDED, Outcome, at_most, tested
from cbl.problem import Problem
from cbl.rules import CompressedBeliefs
from cbl.simulate import Simulation
from theory import symbolic

PAIR = (
    "two agents who favour different hypotheses, a setting small enough to reach the rounds in "
    "which the bound says something (for rand_k, 𝔼 is a mean of three paths)"
)
CONFIDENCE = 0.999
_PATHS, _CHECKPOINTS = 3, 40
_BEYOND = 5  # by then a bound that fell faster than 1.1 C₁ a round would be broken
_BATCH, _BATCHES = 3000, 30
_WIDEST = 0.1  # an interval for a slope, as a share of it, that still tests something


def pair() -> tuple[Problem, Network]:
    """Alone, the second agent would learn the wrong hypothesis."""
    coins = np.array([[0.8, 0.2], [0.6, 0.5]])
    truth = np.array([[0.95, 0.05], [0.5, 0.5]])
    return Problem(np.stack([coins, 1 - coins], axis=2), truth), Network.complete(2)


def pair_setting(operator: Operator, rho: float = 0.05) -> dict[str, Any]:
    problem, network = pair()
    return setting_of(network, 2, operator.omega(2), alpha=problem.alpha, c1=problem.gap, rho=rho)


def conflicted() -> tuple[Problem, Network]:
    return Problem.random(6, 5, signals=4, gap=0.1), Network.ring(6)


def checkpoints(
    problem: Problem, network: Network, rule: CompressedBeliefs, every: int, count: int, **run: Any
) -> np.ndarray:
    """Y after each `every` rounds, [checkpoint, agent, hypothesis]."""
    simulation, states = Simulation(problem, network, rule, **run), []
    for t in range(every, every * count + 1, every):
        simulation.advance(t)
        states.append(simulation.log_weights())
    return np.array(states)


@dataclass(frozen=True)
class LongRun:
    """The pair, to five times the round at which Theorem 2 first says something."""

    constants: Any
    rounds: np.ndarray
    Y: np.ndarray  # [path, checkpoint, agent, hypothesis]; the paths share their observations
    N: np.ndarray  # Eq. 8, computed apart from the engine

    @property
    def X(self) -> np.ndarray:
        return self.Y - self.N

    @property
    def log_wrong(self) -> np.ndarray:
        """𝔼 log μ̃ of the wrong hypothesis, [checkpoint, agent]."""
        return log_softmax(self.Y, axis=3).mean(axis=0)[:, :, 1]


@shared
def long_run(operator: Operator, step: str = "paper", seed: int = 0) -> LongRun:
    problem, network = pair()
    kind: Any = theory.paper_constants if step == "paper" else theory.sharp_constants
    constants = kind(**pair_setting(operator))
    last = _BEYOND * max(constants.T, constants.C2 / _decay())
    if last > 10**7:
        raise ValueError(f"the constants ask for {last:.2g} rounds")
    every = math.ceil(last / _CHECKPOINTS)
    seen = cases.signals(problem, every * _CHECKPOINTS, seed)
    rule = CompressedBeliefs(operator, constants.gamma)
    Y = [
        checkpoints(problem, network, rule, every, _CHECKPOINTS, observations=seen, seed=path)
        for path in range(1 if operator.deterministic else _PATHS)
    ]
    G = cases.evidence(problem, seen)
    N = cases.reference(network, np.log(problem.prior), G, constants.gamma, every)
    return LongRun(constants, every * np.arange(1, _CHECKPOINTS + 1), np.array(Y), N)


def _decay() -> float:
    return theory.evaluate(symbolic.decay, c1=pair()[0].gap)


def below_the_line(operator: Operator, step: str = "paper", seeds: int = 1) -> Outcome:
    """The pair's wrong belief against −tC₁/2 + C₂, in the rounds where that is negative."""
    promised, reached = [], []
    for found in (long_run(operator, step, seed) for seed in range(seeds)):
        line = found.constants.C2 - found.rounds * _decay()
        late = (line < 0) & (found.rounds >= found.constants.T)
        promised.append(-line[late])
        reached.append(-found.log_wrong[late].max(axis=1))
    span = f"rounds {found.rounds[late][0]:,} to {found.rounds[-1]:,}"
    return at_most(f"The bound under {operator.label}, in {span}", promised, reached)


def slopes(*rules: CompressedBeliefs) -> Outcome:
    return _fitted([checkpoints(*conflicted(), rule, _BATCH, _BATCHES + 1) for rule in rules])


def uncompressed_slopes(*steps: float) -> Outcome:
    case = cases.drawn(*conflicted(), _BATCH * (_BATCHES + 1))
    return _fitted([cases.reference(case.network, case.Y0, case.G, step, _BATCH) for step in steps])


def _fitted(runs: list[np.ndarray]) -> Outcome:
    """Each agent's slope for each wrong hypothesis, by batch means, against −C_v.

    The first batch is left to settle.
    """
    problem, Y = conflicted()[0], np.array(runs)
    wrong = problem.gaps > 0
    batches = np.diff(Y[..., wrong] - Y[..., problem.optimal], axis=1) / _BATCH
    fitted, expected = batches.mean(axis=1), -problem.gaps[wrong]
    quantile = stdtrit(_BATCHES - 1, 1 - (1 - CONFIDENCE) / (2 * fitted.size))
    margin = quantile * batches.std(axis=1, ddof=1) / math.sqrt(_BATCHES)
    j = np.unravel_index(np.argmax(abs(fitted - expected) / margin), fitted.shape)
    evidence = (
        f"Of {fitted.size} slopes over {_BATCH * _BATCHES:,} rounds, the worst fit is "
        f"{fitted[j]:.4f} ± {margin[j]:.4f} ({CONFIDENCE:.1%}, for all at once), and −C_v is "
        f"{expected[j[-1]]:.4f}."
    )
    inside = (abs(fitted - expected) <= margin).all()
    if inside and (margin > _WIDEST * abs(expected)).any():
        return Outcome(UNDECIDED, f"{evidence} An interval is too wide to test anything.")
    return tested(inside, evidence, fitted.size)
