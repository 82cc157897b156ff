"""Five answers to how many rounds a setting needs, and what a better step would save."""

import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import theory
from cbl.analysis.arrays import OutOfScope, as_arrays
from cbl.analysis.bounds import Bounds, Side
from cbl.analysis.certify import certify
from cbl.analysis.predict import (
    FEW_DRAWS,
    checked_stop,
    fastest_step,
    largest_validated_step,
    predict,
    predicted,
)
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate import DivergenceError, Stop, run
from cbl.simulate.stop import STAY
from theory import symbolic
from theory.prediction import Model

_MOST_UPDATES = 2 * 10**9  # of one agent's entry, in the measured run: a few seconds
_QUICK_AGENTS, _QUICK_TABLE = 200, 2 * 10**6  # up to which advice costs a run nothing to speak of
_WORTH_SAYING = 1.25


class Answer(NamedTuple):
    source: str
    gamma: float | None
    rounds: float | None
    note: str


def overview(
    found: Bounds,
    problem: BaseProblem,
    network: Network,
    rule: CompressedBeliefs,
    until: float,
    seed: int = 0,
) -> list[Answer]:
    """The rounds to `until`: printed, sharper, certified, predicted and measured, each at its γ."""
    checked_stop(until, STAY)
    if "c1" not in found.setting:
        return []
    at, gamma = found.setting | {"epsilon": until}, rule.step_size(network, problem.hypotheses)

    def eq6(source: str, side: Side, formula: Any) -> Answer:
        if side.reason:
            return Answer(source, None, None, side.reason)
        rounds = theory.evaluate(formula, gamma=side.gamma, **at)
        return Answer(source, side.gamma, rounds, "Eq. 6, at its own γ")

    answers = [eq6("printed", found.printed, symbolic.eq6)]
    answers.append(eq6("sharper", found.sharper, symbolic.eq6_sharp))
    try:
        answers += [_certified(problem, network, rule, until, at["rho"])]
        answers += [_predicted(problem, network, rule, until)]
    except OutOfScope as error:
        answers += [Answer(each, None, None, str(error)) for each in ("certified", "predicted")]
    return [*answers, Answer("measured", gamma, *_measured(problem, network, rule, until, seed))]


def _certified(
    problem: BaseProblem, network: Network, rule: Rule, until: float, rho: float
) -> Answer:
    found, note = certify(problem, network, rule, until=until, rho=rho), ""
    if found.largest_gamma:
        note = f"; none above γ = {found.largest_gamma:g}"
        smaller = rule.at_step(found.largest_gamma / 2)
        found = certify(problem, network, smaller, until=until, rho=rho)
    note = found.reason or f"Theorem {found.theorem} at ρ = {rho:g}{note}"
    return Answer("certified", found.gamma, found.rounds, note)


def _predicted(problem: BaseProblem, network: Network, rule: Rule, until: float) -> Answer:
    found = predict(problem, network, rule, until=until)
    note = found.reason or f"a model; 5–95%: {found.low:,} to {found.high:,}"
    return Answer("predicted", found.gamma, found.rounds, note)


def _measured(
    problem: BaseProblem, network: Network, rule: Rule, until: float, seed: int
) -> tuple[int | None, str]:
    m = problem.hypotheses
    # A round costs something for each agent and link, however few the hypotheses.
    cap = max(1, _MOST_UPDATES // ((problem.agents + network.links // 20) * (m + 100)))
    try:
        with warnings.catch_warnings(action="ignore"):
            result = run(problem, network, rule, until=until, seed=seed, max_rounds=cap)
    except DivergenceError:
        return None, "the run diverged"
    if result.converged:
        return result.rounds, f"one run, seed {seed}"
    return None, f"not ended in {cap:,} rounds: `cbl run` waits longer"


def advice(problem: BaseProblem, network: Network, rule: Any, stop: Stop) -> str | None:
    """What the best validated step would save over the default one, if that is much and quick."""
    n, m = problem.agents, problem.hypotheses
    if n > _QUICK_AGENTS or n * m * getattr(problem, "signals", 0) > _QUICK_TABLE:
        return None
    if stop.until is None or stop.error != "belief" or rule.gamma is not None:
        return None
    with suppress(ValueError, ArithmeticError, MemoryError):  # it must not cost a run its result
        setting = as_arrays(problem, network, rule, "predict")
        model = Model(setting, stop.until, stop.stay > 1, FEW_DRAWS)
        if default := predicted(model, network, rule, stop).rounds:
            largest = largest_validated_step(rule, network, m)
            gamma, rounds = fastest_step(model, rule.operator, largest)
            if default > _WORTH_SAYING * rounds:
                return (
                    f"At γ = {gamma:.2g}, a run is predicted to take {1 - rounds / default:.0%} "
                    "fewer rounds and bits. `cbl plan` finds and tests a step."
                )
    return None
