"""A rule that forgets, or a stubborn agent, stops beliefs from sharpening. Is that good enough?"""

import numpy as np
from scipy.special import log_softmax

import theory
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules import Rule
from cbl.simulate.stop import Stop
from cbl.simulate.stubborn import Stubborn

_MEMORIES = 50  # after so many, a run is as near its steady state as it will ever be


class OutOfReach(ValueError):
    """The steady state misses what the run is for."""


def patience(
    problem: BaseProblem, network: Network, rule: Rule, stop: Stop, stubborn: Stubborn
) -> float:
    """The rounds after the last change for which `until` is worth waiting for; ∞ if they go on.

    It refuses a run whose agents would settle on a wrong hypothesis by forgetting, or short of
    `until`. The steady state is that of the mean, without compression.
    """
    settles = rule.forget or (stubborn.beliefs and stop.until)
    if not (settles and rule.linear and stubborn.fixed and problem.has_truth):
        return np.inf
    honest, held = stubborn.honest, stubborn.rows([0])[0, :, : problem.hypotheses]
    forget = 1 - (1 - rule.forget) ** rule.period
    setting = f"with forget = {rule.forget:g} and γ = {rule.gamma:.3g}"
    for phase in problem.phases:
        g, wrong = rule.period * phase.mean_evidence, phase.gaps_among(honest) > 0
        Y, memory = theory.robustness.steady_state(
            network.matrix, g, rule.gamma, forget, honest, held
        )
        if honest.all() and (misled := wrong[Y.argmax(axis=1)].sum()):
            raise OutOfReach(
                f"{setting}, agents forget before they agree: {misled} of {len(Y)} would settle on "
                "a wrong hypothesis. Take a smaller forget, or a larger γ"
            )
    if stop.until is None:
        return np.inf
    errors = np.exp(log_softmax(Y, axis=1)[:, wrong])
    error = errors.max()
    if stop.error == "distance":
        error = np.sqrt(errors.sum(axis=1) ** 2 + (errors**2).sum(axis=1)).mean()
    if error >= stop.until:
        raise OutOfReach(
            f"{setting if honest.all() else 'with these stubborn agents'}, the error settles at "
            f"about {error:.2g}, so until = {stop.until:g} is out of reach: pass rounds instead"
        )
    return _MEMORIES * stop.stay * memory * rule.period
