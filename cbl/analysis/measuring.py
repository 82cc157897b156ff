"""Runs of the engine, turned into what the bounds speak of."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cbl.compress import Operator
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import CompressedBeliefs, Rule
from cbl.rules.base import checked_rule
from cbl.simulate import trace
from cbl.validation import fits_in_memory, fraction, whole
from theory import trajectory

ROUNDS, _MOST_ROUNDS = 200, 10**6  # each one is measured in NumPy, and kept
PATHS = 5  # averaged for a random operator
_ARRAYS_A_PATH = 24


def checked(rounds: int, rho: float, seed: int) -> tuple[int, float, int]:
    rho = fraction("rho (ρ)", rho, include_one=False)
    return whole("rounds", rounds, most=_MOST_ROUNDS), rho, whole("seed", seed, least=0)


def departure(rule: Rule) -> str | None:
    """How a rule leaves the ground that the theorems cover, if it does."""
    checked_rule(rule)
    if type(rule) is not CompressedBeliefs:
        return f"the theorems are about the paper's rule, and {rule.label} is another rule"
    if rule.normalise:
        return "the theorems are about the paper's rule, which does not normalise in place"
    if rule.period > 1:
        return f"the theorems are about a message in every round, not a period of {rule.period}"
    if rule.forget:
        return "the theorems are about the paper's rule, which does not forget"
    return None


def outside_model(network: Network) -> str | None:
    """How a network differs from the paper's, if it does."""
    if network.directed:
        return f"the theorems do not apply to a directed network, as {network.label} is"
    if not network.reliable:
        return f"the theorems do not apply where links fail or change, as on {network.label}"
    return None


def outside_assumptions(problem: BaseProblem) -> str | None:
    """Why Assumption 1 cannot be relied on, if it cannot."""
    if problem.outside_assumptions:
        return problem.outside_assumptions
    if not problem.has_truth:
        return "the problem has no truth, which Assumption 1 and C₁ refer to"
    return None


def omega_for_bounds(operator: Operator, m: int) -> float:
    """At ω = 1 the bounds allow no error at all, so an ω that only rounds to 1 is lowered."""
    omega = fraction(f"the ω of {operator.label}", operator.omega(m))
    x = np.sqrt(np.arange(2, m + 2))
    return omega if omega < 1 or np.array_equal(operator(x), x) else 1 - 2.0**-52


def setting_of(network: Network, m: int, omega: float, **more: float) -> dict[str, Any]:
    spectrum = {"delta": network.delta, "beta": network.beta}
    return {"n": network.agents, "m": m, **spectrum, "omega": omega, **more}


def measured(
    problem: BaseProblem,
    network: Network,
    rule: CompressedBeliefs,
    rounds: int,
    seed: int,
    progress: bool,
) -> trajectory.Moments:
    """Rounds 0 to `rounds` of the engine. The last E needs one round more."""
    n, m = problem.agents, problem.hypotheses
    count = 1 if rule.operator.deterministic else PATHS
    what = f"measuring {n:,} agents and {m:,} hypotheses"
    fits_in_memory(what, 8 * n * m * count * _ARRAYS_A_PATH)
    gamma = rule.step_size(network, m)

    def path(number: int, bar: Progress) -> Iterator[trajectory.Errors]:
        seeds = {"seed": seed, "operator_seed": seed + number}
        states = trace(problem, network, rule, rounds=rounds + 1, **seeds)
        Y0 = rule.initial(problem.log_prior)
        for t, errors in enumerate(trajectory.errors(Y0, states, network.matrix, gamma)):
            bar.update(t)
            yield errors

    with Progress(f"measuring at γ = {gamma:.3g}", rounds, progress) as bar:
        wrong = problem.gaps > 0
        paths = [path(number, bar) for number in range(count)]
        return trajectory.measure(paths, wrong if wrong.any() else None)
