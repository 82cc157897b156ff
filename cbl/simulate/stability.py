"""Whether a step size that no theorem covers is stable, by trial."""

import copy
import math
from collections.abc import Iterable

from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import CompressedBeliefs, RobustBeliefs, Rule
from cbl.simulate.simulation import DivergenceError, Simulation
from cbl.simulate.stop import Stop

# Just past the edge of stability a run can last for very long. This much further it fails soon.
MARGIN = 2 ** (1 / 8)
_CYCLES, _LEAST_STEPS = 150, 2000  # a cycle is 1/ω steps, in which each entry is sent about once


def trial_rounds(rule: Rule, m: int) -> int:
    cycle = 1 / (rule.omega(m) or 1)
    return rule.period * max(_LEAST_STEPS, math.ceil(_CYCLES * cycle))


def with_margin(rule: Rule) -> Rule:
    """The paper's rule, or its robust form, at a γ that is larger by `MARGIN`, also beyond 1."""
    if isinstance(rule, CompressedBeliefs | RobustBeliefs) and isinstance(rule.gamma, float):
        rule = copy.copy(rule)
        vars(rule)["gamma"] *= MARGIN
    return rule


def divergence(
    problem: BaseProblem,
    network: Network,
    rule: Rule,
    seeds: Iterable[int],
    bar: Progress,
    settling: bool = False,
    threads: int | None = None,
) -> str | None:
    """How a resolved rule diverged in a long run on one of these seeds, if it did.

    top_k bears a larger step under evidence than in silence, so `settling` tries both.
    """
    rounds = trial_rounds(rule, problem.hypotheses)
    stops = [Stop(rounds=rounds)]
    if settling:
        stops.append(Stop(rounds=rounds // _CYCLES, settle=rounds))
    try:
        for seed in seeds:
            for stop in stops:
                Simulation(problem, network, rule, stop, seed=seed, threads=threads).finish(bar)
    except DivergenceError as error:
        return str(error)
    return None
