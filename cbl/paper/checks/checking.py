"""Each check of a user's setting, and when it applies."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cbl.checks import fraction, whole
from cbl.compress import Operator
from cbl.network import Network
from cbl.paper.bounds import Bounds, bounds
from cbl.paper.bounds.comparing import MOST_ROUNDS, ROUNDS
from cbl.paper.bounds.measuring import departure, outside_assumptions
from cbl.paper.bounds.result import QUANTITIES, Side
from cbl.paper.checks import exact, omega
from cbl.paper.checks.result import VIOLATED, Check, Checks
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate import DivergenceError, stability
from cbl.simulate.feed import matched

_ASSUMPTION = "assumption-1", "Assumption 1, with ℓ ≤ 1"
_OMEGA = "omega", "The operator keeps to its ω (Eq. 2)"
_STEP = "step-size", "The step size is stable"
_ROUNDING = 1e-9
_TRIALS = 3


def check(
    problem: BaseProblem,
    network: Network,
    rule: Rule,
    *,
    rounds: int = ROUNDS,
    observations: Any = None,
    rho: float = 0.05,
    seed: int = 0,
    progress: bool = True,
) -> Checks:
    """Report each check as satisfied, violated or not applicable, in this setting.

    The identities are checked on a run at the rule's γ, through `observations` if they are given.
    Each bound is checked at its own γ, as in `cbl.bounds`.
    """
    other_rule = departure(rule)
    rounds, seed = whole("rounds", rounds, most=MOST_ROUNDS), whole("seed", seed, least=0)
    rho = fraction("rho (ρ)", rho, include_one=False)
    resolved = rule.resolved(matched(problem, network)[0], network)
    m, outside = problem.hypotheses, outside_assumptions(problem)

    offers: list[np.ndarray] = []
    divergence = None
    if not isinstance(rule, CompressedBeliefs) or rule.normalise:
        identities = exact.skipped("it is an identity of the paper's rule")
    elif not problem.has_truth and observations is None:
        identities = exact.skipped("there is no truth to draw from: pass observations")
    else:
        try:
            run = problem, network, rule, rounds, observations, seed, progress
            identities, offers = exact.checked(*run)
        except DivergenceError as error:
            identities, divergence = exact.skipped("the run diverged"), str(error)
    operator = getattr(resolved, "compressor", getattr(resolved, "operator", None))
    ratio = _omega(operator, m, offers, seed)

    found: Bounds | str | None = other_rule or outside
    if not found and ratio.status == VIOLATED:
        found = "the operator breaks Eq. 2"
    if divergence:
        step = Check.of(*_STEP, False, divergence)
    else:
        step = _step_size(problem, network, resolved, found, seed, progress)
    if not found:
        found = bounds(problem, network, rule, rounds=rounds, rho=rho, seed=seed, progress=progress)
    return Checks([_assumption(problem, outside), ratio, step, *identities, *_bounds(found)])


def _assumption(problem: BaseProblem, outside: str | None) -> Check:
    if outside:
        return Check.skipped(*_ASSUMPTION, outside)
    return Check.of(*_ASSUMPTION, 0 < problem.alpha < 1, f"α = {problem.alpha:.3g}")


def _omega(operator: Operator | None, m: int, offers: list[np.ndarray], seed: int) -> Check:
    if operator is None:
        return Check.skipped(*_OMEGA, "the rule has no compression operator")
    found = omega.attack(operator, m, offers, seed)
    mean = f", as a mean of {found.draws:,} draws" * (found.draws > 1)
    numbers = f"‖Q(x) − x‖²/‖x‖² is {found.error:.6g}{mean}, and 1 − ω is {found.allowed:.6g}"
    if found.broken:
        shown = np.array2string(found.vector, precision=4, threshold=12, separator=", ")
        return Check(
            *_OMEGA, VIOLATED, f"At x = {' '.join(shown.split())}, {numbers}.", found.vector
        )
    chance = ": the excess is within chance" * (found.error > found.allowed + _ROUNDING)
    return Check.of(*_OMEGA, True, f"on the worst of {found.vectors} vectors, {numbers}{chance}")


def _step_size(
    problem: BaseProblem, network: Network, rule: Rule, doubt: Any, seed: int, progress: bool
) -> Check:
    """By the theorem, unless there is a reason to doubt that it applies; or else by trial."""
    m = problem.hypotheses
    if not doubt and isinstance(rule, CompressedBeliefs):
        gamma, limit = rule.step_size(network, m), rule.critical_step(network, m)
        if gamma < limit:
            detail = f"γ = {gamma:.4g} is below γ_crit = {limit:.4g}, so Theorem 1 applies"
            return Check.of(*_STEP, True, detail)
        doubt = f"γ = {gamma:.4g} is not below γ_crit = {limit:.4g}, so nothing is guaranteed"
    if getattr(rule, "gamma", None) is None or not problem.has_truth:
        return Check.skipped(*_STEP, doubt)
    seeds, pushed = range(seed, seed + _TRIALS), stability.with_margin(rule)
    with Progress("trying the step size", show=progress) as bar:
        if divergence := stability.divergence(problem, network, rule, seeds, bar):
            return Check.of(*_STEP, False, divergence)
        tried = f"It lasted through {_TRIALS} runs of {stability.trial_rounds(rule, m):,} rounds"
        if pushed is not rule and stability.divergence(problem, network, pushed, seeds, bar):
            tried += (
                f", but a step {stability.MARGIN - 1:.0%} larger did not: a longer run may fail"
            )
    return Check.skipped(*_STEP, f"{doubt}. {tried}")


def _bounds(found: Bounds | str) -> Iterator[Check]:
    for statement in QUANTITIES:
        for name in ("printed", "sharper"):
            id = statement.lower().replace(" ", "-") + "-sharper" * (name == "sharper")
            side = Side(reason=found) if isinstance(found, str) else found.sides[name]
            yield _bound(id, f"{statement}, {name}", side, statement)


def _bound(id: str, title: str, side: Side, statement: str) -> Check:
    if isinstance(result := side[statement], str):
        return Check.skipped(id, title, result)
    cells = side.cells(statement)
    if statement == "Theorem 2" and result.vacuous:
        return Check.skipped(id, title, f"it {cells['note']}")
    detail = "at γ = {gamma:.3g}, {measured:.6g} against a bound of {bound:.6g}".format(**cells)
    detail += f"; vacuous: it {cells['note']}" * result.vacuous
    holds = (result.measured <= result.bound * (1 + _ROUNDING)).all()
    if id == "lemma-2" and not holds:
        detail += ". The printed lemma is known to be false: see `cbl verify lemma-2`"
    return Check.of(id, title, holds, detail)
