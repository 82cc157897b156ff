"""What one agent is told, checked: its number, weights, likelihoods, observations and rule."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from cbl.problem import BaseProblem, Problem
from cbl.rules import RowRule
from cbl.validation import fraction, real_array, unmasked, whole

MOST_AGENTS = 10**7
# A log-belief beyond this has diverged. It is generous: an agent cannot know the others' evidence.
LARGEST = 1e30
_ROUNDING = 1e-12  # log-beliefs grow with t, and so would an error in the sum of a row of A


def number(value: Any) -> int:
    return whole("an agent's number", value, least=0, most=MOST_AGENTS - 1)


def row_of_weights(i: int, given: Mapping[int, float]) -> dict[int, float]:
    """Row i of A, by rising number: the simulator adds in that order."""
    if not isinstance(given, Mapping) or not given.keys() - {i}:
        raise ValueError(f"weights must map each neighbour's number to its weight, got {given!r}")
    row = {number(j): fraction(f"the weight of agent {j}", weight) for j, weight in given.items()}
    left = 1 - math.fsum(weight for j, weight in row.items() if j != i)
    if left <= 0:
        raise ValueError(f"the neighbours' weights must sum to less than 1, got {1 - left:g}")
    if abs(row.setdefault(i, left) - left) > _ROUNDING:
        raise ValueError(
            f"the weights must sum to 1, got {math.fsum(row.values())!r}; "
            "leave out the agent's own, and it takes what is left"
        )
    return dict(sorted(row.items()))


def model(likelihoods: Any, prior: Any) -> BaseProblem:
    """A problem of one agent, from such a problem, a table, or the number of hypotheses."""
    if isinstance(likelihoods, BaseProblem):
        if likelihoods.agents != 1 or prior is not None:
            raise ValueError(
                "an agent's problem must hold that agent alone, and its prior too: "
                f"got {likelihoods!r}; use problem.for_agents([i])"
            )
        return likelihoods
    if isinstance(likelihoods, Integral):
        m = whole("m, the number of hypotheses,", likelihoods, least=2)
        return _WithoutLikelihoods(np.ones((1, m, 1)), prior=prior)
    table = real_array("likelihoods", likelihoods, "hypothesis", "signal")
    return Problem(table[None], prior=prior)


def model_of(problem: BaseProblem, i: int) -> BaseProblem:
    """Agent i's share of a problem. Of a table it gets neither the truth nor Θ*."""
    own = problem.for_agents(np.array([i]))
    return Problem(**own._parts() | {"truth": None}) if type(own) is Problem else own


class _WithoutLikelihoods(Problem):
    def recorded(self, observations: Any) -> Any:
        raise ValueError("it was built without likelihoods, so pass log_likelihoods=")


def log_likelihoods(own: BaseProblem, signal: Any, reading: Any, row: Any) -> np.ndarray:
    """One round's evidence, from whichever form of it is not None."""
    signal, reading = unmasked(signal, None), unmasked(reading, None)
    m, given = own.hypotheses, [form for form in (signal, reading, row) if form is not None]
    if len(given) > 1:
        raise ValueError("give only one of signal, reading and log_likelihoods")
    if not given:
        return np.zeros(m)
    if row is not None:
        row = real_array("log_likelihoods", row, "hypothesis")
        if row.size != m or not np.abs(row).max() < LARGEST:
            raise ValueError(
                f"log_likelihoods must be {m} finite numbers, within ±{LARGEST:g}; got {row}"
            )
        return row
    try:
        seen = [[signal]] if reading is None else own.observe([[reading]])
        (rows, index), _ = own.recorded(seen).block(0, 1)
    except ValueError as error:
        raise ValueError(f"the agent cannot observe {given[0]!r}: {error}") from None
    return rows[index[0, 0], :m]


def described(rule: RowRule, m: int) -> str:
    """What agents must agree on. Frames and saved files depend on this wording.

    Nine digits allow for machines that compute γ or β with different rounding.
    """
    operator = rule.operator
    constants = " ".join(f"{constant:.9g}" for constant in rule.constants(m))
    return (
        f"{type(rule).__name__}({operator.label}, omega {operator.omega(m):.9g}, "
        f"period {rule.period}, constants {constants}), m = {m}"
    )
