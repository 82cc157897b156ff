"""Runs long enough for the theorems to say something. No claim is here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax, stdtrit

import theory
from cbl.compress import Full, Operator
from cbl.network import Network
from cbl.paper.bounds.measuring import setting_of
from cbl.paper.claims.ledger import shared
from cbl.paper.claims.outcomes import UNDECIDED, Outcome, at_most, tested
from cbl.problem import BaseProblem, Problem
from cbl.rules import CompressedBeliefs
from cbl.simulate import Simulation
from cbl.simulate.feed import with_fixed_observations

PAIR = (
    "two agents who favour different hypotheses, a setting small enough to reach the rounds in "
    "which the bound says something (for rand_k, 𝔼 is a mean of three paths)"
)
CONFIDENCE = 0.999
_PATHS, _CHECKPOINTS, _BATCHES = 3, 40, 30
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
    problem: BaseProblem,
    network: Network,
    rule: CompressedBeliefs,
    rounds: Iterable[int],
    seed: int = 0,
) -> np.ndarray:
    """Y, [checkpoint, agent, hypothesis]."""
    simulation, states = Simulation(problem, network, rule, seed=seed), []
    for t in rounds:
        simulation.advance(int(t))
        states.append(simulation.log_weights())
    return np.array(states)


@dataclass(frozen=True)
class LongRun:
    """The pair, to a quarter beyond the round at which Theorem 2 first says something."""

    constants: Any
    rounds: np.ndarray
    Y: np.ndarray  # [path, checkpoint, agent, hypothesis]; the paths share their observations
    N: np.ndarray  # with no compression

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
    last = 1.25 * max(constants.T, 2 * constants.C2 / constants.C1)
    if last > 10**7:
        raise ValueError(f"the constants ask for {last:.2g} rounds")
    rounds = np.linspace(0, last, _CHECKPOINTS + 1)[1:].astype(int)
    fixed, gamma = with_fixed_observations(problem, seed), constants.gamma
    Y = [
        checkpoints(fixed, network, CompressedBeliefs(operator, gamma), rounds, path)
        for path in range(1 if operator.deterministic else _PATHS)
    ]
    N = checkpoints(fixed, network, CompressedBeliefs(Full(), gamma), rounds)
    return LongRun(constants, rounds, np.array(Y), N)


def below_the_line(operator: Operator, step: str = "paper", seeds: int = 1) -> Outcome:
    """The pair's wrong belief against −tC₁/2 + C₂, in the rounds where that is negative."""
    promised, reached = [], []
    for found in (long_run(operator, step, seed) for seed in range(seeds)):
        line = -found.rounds * found.constants.C1 / 2 + found.constants.C2
        late = (line < 0) & (found.rounds >= found.constants.T)
        promised.append(-line[late])
        reached.append(-found.log_wrong[late].max(axis=1))
    span = f"rounds {found.rounds[late][0]:,} to {found.rounds[-1]:,}"
    return at_most(f"The bound under {operator.label}, in {span}", promised, reached)


def slopes(*rules: CompressedBeliefs) -> Outcome:
    """Each agent's slope for each wrong hypothesis, fitted by batch means, against −C_v."""
    problem, network = conflicted()
    length, wrong = 3000, problem.gaps > 0
    rounds = length * np.arange(1, _BATCHES + 2)  # the first batch is left to settle
    Y = np.array([checkpoints(problem, network, rule, rounds) for rule in rules])
    batches = np.diff(Y[..., wrong] - Y[..., problem.optimal], axis=1) / length
    fitted, expected = batches.mean(axis=1), -problem.gaps[wrong]
    quantile = stdtrit(_BATCHES - 1, 1 - (1 - CONFIDENCE) / (2 * fitted.size))
    margin = quantile * batches.std(axis=1, ddof=1) / math.sqrt(_BATCHES)
    j = np.unravel_index(np.argmax(abs(fitted - expected) / margin), fitted.shape)
    evidence = (
        f"Of {fitted.size} slopes over {rounds[-1]:,} rounds, the worst fit is {fitted[j]:.4f} ± "
        f"{margin[j]:.4f} ({CONFIDENCE:.1%}, for all at once), and −C_v is {expected[j[-1]]:.4f}."
    )
    inside = (abs(fitted - expected) <= margin).all()
    if inside and (margin > _WIDEST * abs(expected)).any():
        return Outcome(UNDECIDED, f"{evidence} An interval is too wide to test anything.")
    return tested(inside, evidence, fitted.size)
