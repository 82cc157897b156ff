"""Each check of a user's setting, and when it applies."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import theory
from cbl.checks import fraction, whole
from cbl.compress import Operator
from cbl.network import Network
from cbl.paper.bounds import Bounds, bounds
from cbl.paper.bounds.comparing import MOST_ROUNDS, ROUNDS
from cbl.paper.bounds.measuring import departure, outside_assumptions
from cbl.paper.bounds.result import QUANTITIES
from cbl.paper.checks import omega
from cbl.paper.checks.result import NOT_APPLICABLE, SATISFIED, VIOLATED, Check, Checks
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate import DivergenceError, trace
from cbl.simulate.feed import matched
from theory import identities, trajectory

IDENTITIES = {
    "mean": "The columns of X have mean zero",
    "recursion": "Xᵗ⁺¹ = B Xᵗ + γW Eᵗ",
    "contraction": "Each message keeps to Eq. 4",
    "sparsity": "Each message has k nonzeros",
}
_OMEGA, _STEP = "The operator keeps to its ω (Eq. 2)", "The step size is stable"
_OFFERS = 8  # vectors from the run, on which the operator is attacked too
_ROUNDING = 1e-9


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
    aligned, _ = matched(problem, network)
    operator = getattr(
        rule.resolved(aligned, network), "compressor", getattr(rule, "operator", None)
    )
    outside = outside_assumptions(problem)

    offers: list[np.ndarray] = []
    exact, divergence = _skipped_identities("it is an identity of the paper's rule"), None
    if isinstance(rule, CompressedBeliefs) and not rule.normalise:
        if problem.has_truth or observations is not None:
            try:
                exact = _identities(
                    problem, network, rule, rounds, observations, seed, progress, offers
                )
            except DivergenceError as error:
                exact, divergence = _skipped_identities("the run diverged"), str(error)
        else:
            exact = _skipped_identities("there is no truth to draw from: pass observations")
    ratio = _omega(operator, problem.hypotheses, offers, seed)

    reason = other_rule or outside or ("the operator breaks Eq. 2" * (ratio.status == VIOLATED))
    if divergence:
        step = Check("step-size", _STEP, VIOLATED, _sentence(divergence))
    elif reason or not isinstance(rule, CompressedBeliefs):
        step = _skipped("step-size", _STEP, reason)
    else:
        step = _step_size(network, rule, problem.hypotheses)
    found = reason or bounds(
        problem, network, rule, rounds=rounds, rho=rho, seed=seed, progress=progress
    )
    return Checks([_assumption(problem, outside), ratio, step, *exact, *_bounds(found)])


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def _skipped(id: str, title: str, reason: str) -> Check:
    return Check(id, title, NOT_APPLICABLE, _sentence(reason))


def _assumption(problem: BaseProblem, outside: str | None) -> Check:
    title = "Assumption 1, with ℓ ≤ 1"
    if outside:
        return _skipped("assumption-1", title, outside)
    return Check("assumption-1", title, SATISFIED, f"It holds with α = {problem.alpha:.3g}.")


def _omega(operator: Operator | None, m: int, offers: list[np.ndarray], seed: int) -> Check:
    if operator is None:
        return _skipped("omega", _OMEGA, "the rule has no compression operator")
    found = omega.attack(operator, m, offers, seed)
    mean = f", as a mean of {found.draws:,} draws" * (found.draws > 1)
    numbers = f"‖Q(x) − x‖²/‖x‖² is {found.error:.6g}{mean}, and 1 − ω is {found.allowed:.6g}"
    if found.broken:
        shown = np.array2string(found.vector, precision=4, threshold=12, separator=", ")
        detail = f"At x = {' '.join(shown.split())}, {numbers}."
        return Check("omega", _OMEGA, VIOLATED, detail, found.vector)
    noise = ": within chance" * (found.error > found.allowed + _ROUNDING)
    return Check(
        "omega", _OMEGA, SATISFIED, f"On the worst of {found.vectors} vectors, {numbers}{noise}."
    )


def _step_size(network: Network, rule: CompressedBeliefs, m: int) -> Check:
    gamma, ratio = rule.step_size(network, m), rule.operator.omega(m)
    limit = theory.step_size("critical", delta=network.delta, beta=network.beta, omega=ratio)
    if gamma < limit:
        detail = f"γ = {gamma:.4g} is below γ_crit = {limit:.4g}, so Theorem 1 applies."
        return Check("step-size", _STEP, SATISFIED, detail)
    detail = (
        f"γ = {gamma:.4g} is not below γ_crit = {limit:.4g}, so nothing is guaranteed. "
        "The operator may bear it: the run did not diverge in the rounds checked."
    )
    return Check("step-size", _STEP, NOT_APPLICABLE, detail)


def _skipped_identities(reason: str) -> list[Check]:
    return [_skipped(f"identity-{name}", title, reason) for name, title in IDENTITIES.items()]


def _identities(
    problem: BaseProblem,
    network: Network,
    rule: CompressedBeliefs,
    rounds: int,
    observations: Any,
    seed: int,
    progress: bool,
    offers: list[np.ndarray],
) -> list[Check]:
    """It also adds to `offers` some of the vectors that the run compresses."""
    m, operator = problem.hypotheses, rule.operator
    gamma, steps = rule.step_size(network, m), rounds
    if observations is not None:
        steps = min(steps, len(observations) // rule.period) or 1
    states = trace(
        problem, network, rule, rounds=steps * rule.period, observations=observations, seed=seed
    )
    Y0 = rule.initial(matched(problem, network)[0].log_prior)

    def watched() -> Iterator[trajectory.Errors]:
        with Progress("identities", steps, progress) as bar:
            for t, now in enumerate(trajectory.errors(Y0, states, network.matrix, gamma)):
                if t % -(-steps // _OFFERS) == 0:
                    offers.append(now.D[np.argmax(np.square(now.E).sum(axis=1))].copy())
                bar.update(t)
                yield now

    k = operator.nonzeros(m)
    found = identities.residuals(watched(), network.matrix, gamma, operator.omega(m), k)
    checks = []
    for name, title in IDENTITIES.items():
        id, worst = f"identity-{name}", getattr(found, name).max()
        if name == "contraction" and not operator.deterministic:
            checks.append(_skipped(id, title, "the operator is random"))
        elif name == "sparsity" and k is None:
            checks.append(_skipped(id, title, "the operator is not a sparsifier"))
        else:
            detail = f"The largest residual in {steps:,} steps is {worst:.2g}."
            if name == "sparsity":
                detail = f"{found.sparsity.sum():,.0f} of {steps * network.agents:,} miss k = {k}."
            checks.append(Check(id, title, _status(worst <= identities.TOLERANCE), detail))
    return checks


def _status(holds: Any) -> str:
    return SATISFIED if holds else VIOLATED


def _bounds(found: Bounds | str) -> Iterator[Check]:
    for statement in QUANTITIES:
        for name in ("printed", "sharper"):
            id = statement.lower().replace(" ", "-") + "-sharper" * (name == "sharper")
            title = f"{statement}, {name}"
            result = found if isinstance(found, str) else found.sides[name][statement]
            if isinstance(found, str) or isinstance(result, str):
                yield _skipped(id, title, str(result))
                continue
            cells = found.sides[name].cells(statement)
            if statement == "Theorem 2" and result.vacuous:
                yield _skipped(id, title, f"it {cells['note']}")
                continue
            detail = "At γ = {gamma:.3g}, {measured:.6g} against a bound of {bound:.6g}".format(
                **cells
            )
            detail += f"; vacuous: it {cells['note']}." if result.vacuous else "."
            holds = (result.measured <= result.bound * (1 + _ROUNDING)).all()
            if id == "lemma-2" and not holds:
                detail += " This is the known erratum: see `cbl verify lemma-2`."
            yield Check(id, title, _status(holds), detail)
