"""Which bounds apply to a setting, at which step sizes, and how its runs compare."""

from dataclasses import replace
from typing import Any, cast

import theory
from cbl.checks import fraction, whole
from cbl.network import Network
from cbl.paper.bounds.measuring import (
    PATHS,
    departure,
    measured,
    omega_of,
    outside_assumptions,
    setting_of,
)
from cbl.paper.bounds.result import Bounds, Side
from cbl.problem import BaseProblem
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate.feed import matched
from theory import inequalities, symbolic
from theory.trajectory import Moments

ROUNDS = 200
MOST_ROUNDS = 10**6  # each one is measured in NumPy, and kept
_ALL_OPTIMAL = "every hypothesis is optimal"


def bounds(
    problem: BaseProblem,
    network: Network,
    rule: Rule,
    *,
    rounds: int = ROUNDS,
    rho: float = 0.05,
    seed: int = 0,
    progress: bool = True,
) -> Bounds:
    """Lemmas 1 to 3 and Theorem 2, as printed and sharper, each beside a run at its own γ.

    The printed bounds are at γ*. The sharper ones are at γ†, or at the rule's γ if it was given
    one that meets their conditions. A rule other than the paper's is refused.
    """
    if reason := departure(rule):
        raise ValueError(f"no bound can be quoted: {reason}")
    rule = cast(CompressedBeliefs, rule)
    rounds, seed = whole("rounds", rounds, most=MOST_ROUNDS), whole("seed", seed, least=0)
    rho = fraction("rho (ρ)", rho, include_one=False)
    problem, _ = matched(problem, network)
    m = problem.hypotheses
    setting = setting_of(network, m, omega_of(rule.operator, m))
    label = f"{network.label}, m = {m}, {rule.label}"
    if reason := outside_assumptions(problem):
        return Bounds(label, setting, 0, Side(reason=reason), Side(reason=reason), [])

    setting |= {"alpha": problem.alpha, "rho": rho}
    if problem.gaps.any():
        setting["c1"] = problem.gap
    notes = [f"Measured over the first {rounds:,} rounds; errors can still grow after them."]
    if not rule.operator.deterministic:
        notes.append(f"𝔼 is the mean of {PATHS} runs on the same observations.")

    def run_at(gamma: float) -> tuple[Moments, dict[str, Any]]:
        run = measured(problem, network, replace(rule, gamma=gamma), rounds, seed, progress)
        return run, setting | {"gamma": gamma}

    if rule.centre:
        printed = Side(reason="the paper does not cover centring")
    else:
        printed = _printed(*run_at(theory.evaluate(symbolic.gamma, **setting)))
        notes.append(
            "Lemma 2's printed η is false in general, though learning runs rarely show it: at γ* "
            f"it promises 1 − η = {printed.constants['rate']:.3g}, "
            f"and the valid rate is {printed.constants['rate_valid']:.3g}."
        )
    gamma = theory.evaluate(symbolic.gamma_dagger, **setting)
    if rule.gamma is not None:
        own = rule.step_size(network, m)
        if own * network.beta <= 1 and theory.evaluate(symbolic.q, gamma=own, **setting) > 0:
            gamma = own
        else:
            notes.append(
                f"No bound applies at the rule's own γ = {own:.4g}: the sharper ones need γβ ≤ 1 "
                "and q > 0, so they are shown at γ†."
            )
    notes.append("The sharper bounds are this package's own, and are not peer-reviewed.")
    return Bounds(label, setting, rounds, printed, _sharper(*run_at(gamma), rule.centre), notes)


def _printed(run: Moments, at: dict[str, Any]) -> Side:
    results = {
        "Lemma 1": inequalities.lemma_1(run, at),
        "Lemma 2": inequalities.lemma_2(run, at),
        "Lemma 3": inequalities.lemma_3(run, at),
        "Theorem 2": inequalities.theorem_2(run, at) if "c1" in at else _ALL_OPTIMAL,
    }
    without_step = {name: value for name, value in at.items() if name != "gamma"}
    return Side(at["gamma"], results, _constants(theory.paper_constants, without_step))


def _sharper(run: Moments, at: dict[str, Any], centred: bool) -> Side:
    contracts = at["gamma"] <= theory.evaluate(symbolic.gamma_contraction, **at)
    results = {
        "Lemma 1": inequalities.increment(run, at, centred),
        "Lemma 2": inequalities.contraction(run, at) if contracts else "it needs γ ≤ ω/8β",
        "Lemma 3": inequalities.lemma_3(run, at, sharper=True),
        "Theorem 2": inequalities.theorem_2(run, at, sharper=True) if "c1" in at else _ALL_OPTIMAL,
    }
    return Side(at["gamma"], results, _constants(theory.sharp_constants, at))


def _constants(kind: Any, setting: dict[str, Any]) -> dict[str, float]:
    """With no gap, the constants that do not depend on one."""
    values = kind(**{"c1": 1.0} | setting).as_dict()
    unknown = () if "c1" in setting else ("C1", "T", "eq6")
    return {name: value for name, value in values.items() if name not in unknown}
