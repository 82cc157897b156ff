"""Each check of a user's setting, and when it applies."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbl.analysis import clipping, measuring, omega
from cbl.analysis.bounds import QUANTITIES, Bounds, Side, bounds
from cbl.analysis.listing import Listing
from cbl.compress import Operator
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import ClippedBeliefs, CompressedBeliefs, Rule
from cbl.rules.base import checked_rule, suited
from cbl.simulate import DivergenceError, stability, trace
from cbl.simulate.matching import matched
from cbl.simulate.stubborn import Stubborn
from theory import identities, trajectory

SATISFIED, VIOLATED, NOT_APPLICABLE = "satisfied", "violated", "not applicable"
_ASSUMPTION = "assumption-1", "Assumption 1, with ℓ ≤ 1"
_OMEGA = "omega", "The operator keeps to its ω (Eq. 2)"
_STEP = "step-size", "The step size is stable"
_IDENTITIES = {
    "mean": "The columns of X have mean zero",
    "recursion": "Xᵗ⁺¹ = B Xᵗ + γW Eᵗ",
    "contraction": "Each message keeps to Eq. 4",
    "sparsity": "Each message has k nonzeros",
}
_CLIP = {
    ("clip-bound", "The clip is small enough to stop liars"): clipping.stops_liars,
    ("clip-agreement", "The clip is large enough for agreement"): clipping.allows_agreement,
}
_ROUNDING, _TRIALS, _OFFERS = 1e-9, 3, 8


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    status: str
    detail: str
    vector: np.ndarray | None = field(default=None, compare=False)  # one that shows a violation

    @classmethod
    def of(cls, id: str, title: str, holds: Any, detail: str) -> Check:
        return cls(id, title, SATISFIED if holds else VIOLATED, _sentence(detail))

    @classmethod
    def skipped(cls, id: str, title: str, reason: str) -> Check:
        return cls(id, title, NOT_APPLICABLE, _sentence(reason))

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"vector": None if self.vector is None else self.vector.tolist()}

    def __repr__(self) -> str:
        return f"<{self.id}: {self.status}. {self.detail}>"


def _sentence(text: str) -> str:
    first = text[0].upper() if text[0].isascii() else text[0]  # γ is not Γ
    return f"{first}{text[1:].rstrip('.')}."


class Report(Listing[Check]):
    columns = ("id", "status", "title", "detail")

    @property
    def violated(self) -> list[Check]:
        return [each for each in self if each.status == VIOLATED]

    def summary(self) -> str:
        counts = Counter(each.status for each in self)
        statuses = (SATISFIED, VIOLATED, NOT_APPLICABLE)
        return ", ".join(f"{counts[status]} {status}" for status in statuses) + "."


def check(
    problem: BaseProblem,
    network: Network,
    rule: Rule,
    *,
    rounds: int = measuring.ROUNDS,
    observations: Any = None,
    stubborn: Any = None,
    rho: float = 0.05,
    seed: int = 0,
    progress: bool = True,
) -> Report:
    """Report each check as satisfied, violated or not applicable, in this setting.

    The identities are checked on a run at the rule's γ, and each bound at its own γ.

    Args:
        problem, network, rule: The setting, as in `cbl.run`.
        rounds, rho, seed, progress: As in `cbl.bounds`.
        observations: Those on which to check the identities.
        stubborn: As in `cbl.run`. Under `ClippedBeliefs`, the clip is checked against these liars.

    Returns:
        A list of checks, which takes an id as its index, and has `violated` and `summary()`.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> rule = cbl.CompressedBeliefs(cbl.TopK(2))
        >>> cbl.check(problem, network, rule, rounds=20)["omega"].status
        'satisfied'
    """
    rounds, rho, seed = measuring.checked(rounds, rho, seed)
    in_order, _ = matched(problem, network)
    resolved = suited(checked_rule(rule), network).resolved(in_order, network)
    honest = Stubborn.of(stubborn, in_order, network).honest
    other = measuring.outside_model(network) or measuring.departure(rule)
    if not (other or honest.all()):
        other = "the theorems are about agents who all follow the rule, and some are stubborn"
    m, outside = problem.hypotheses, measuring.outside_assumptions(problem)

    offers: list[np.ndarray] = []
    divergence = None
    if not isinstance(rule, CompressedBeliefs) or rule.normalise or rule.forget:
        exact = _no_identities("it is an identity of the paper's rule")
    elif not problem.has_truth and observations is None:
        exact = _no_identities("there is no truth to draw from: pass observations")
    else:
        try:
            run = problem, network, rule, rounds, observations, seed, progress
            exact, offers = _identities(*run)
        except DivergenceError as error:
            exact, divergence = _no_identities("the run diverged"), str(error)
    ratio = _omega(resolved.operator, m, offers, seed)

    found: Bounds | str | None = other or outside
    if not found and ratio.status == VIOLATED:
        found = "the operator breaks Eq. 2"
    if divergence:
        step = Check.of(*_STEP, False, divergence)
    else:
        step = _step_size(problem, network, resolved, found, seed, progress)
    if not found:
        found = bounds(problem, network, rule, rounds=rounds, rho=rho, seed=seed, progress=progress)
    clip = _clip(in_order, network, rule.clip, honest) if isinstance(rule, ClippedBeliefs) else ()
    return Report([_assumption(problem, outside), ratio, step, *clip, *exact, *_bounds(found)])


def _assumption(problem: BaseProblem, outside: str | None) -> Check:
    if outside:
        return Check.skipped(*_ASSUMPTION, outside)
    return Check.of(*_ASSUMPTION, 0 < problem.alpha < 1, f"α = {problem.alpha:.3g}")


def _omega(operator: Operator | None, m: int, offers: list[np.ndarray], seed: int) -> Check:
    if operator is None:
        return Check.skipped(*_OMEGA, "the rule has no compression operator")
    if operator.omega(m) == 0:
        return Check.skipped(*_OMEGA, "its messages are bounded, so they have no ω")
    found = omega.attack(operator, m, offers, seed)
    mean = f", as a mean of {found.draws:,} draws" if found.draws > 1 else ""
    numbers = f"‖Q(x) − x‖²/‖x‖² is {found.error:.6g}{mean}, and 1 − ω is {found.allowed:.6g}"
    if found.broken:
        shown = np.array2string(found.vector, precision=4, threshold=12, separator=", ")
        return Check(
            *_OMEGA, VIOLATED, f"At x = {' '.join(shown.split())}, {numbers}.", found.vector
        )
    chance = ": the excess is within chance" if found.error > found.allowed + _ROUNDING else ""
    return Check.of(*_OMEGA, True, f"on the worst of {found.vectors} vectors, {numbers}{chance}")


def _clip(
    problem: BaseProblem, network: Network, clip: float, honest: np.ndarray
) -> Iterator[Check]:
    for name, test in _CLIP.items():
        if problem.has_truth and not problem.changes:
            holds, detail = test(problem, network, clip, honest)
        else:
            holds, detail = None, "it takes a problem with one known truth"
        yield Check.skipped(*name, detail) if holds is None else Check.of(*name, holds, detail)


def _no_identities(reason: str) -> list[Check]:
    return [Check.skipped(f"identity-{name}", title, reason) for name, title in _IDENTITIES.items()]


def _identities(
    problem: BaseProblem,
    network: Network,
    rule: CompressedBeliefs,
    steps: int,
    observations: Any,
    seed: int,
    progress: bool,
) -> tuple[list[Check], list[np.ndarray]]:
    """The four exact identities on a run, and some of the vectors that the run compressed worst."""
    m, operator = problem.hypotheses, rule.operator
    ratio = measuring.omega_for_bounds(operator, m)
    gamma, k = rule.step_size(network, m), operator.nonzeros(m)
    problem, observations = matched(problem, network, observations)
    if observations is not None:
        steps = max(1, min(steps, (problem.recorded(observations).rounds or 0) // rule.period))
    rounds = steps * rule.period
    states = trace(problem, network, rule, rounds=rounds, observations=observations, seed=seed)
    Y0, offers = rule.initial(problem.log_prior), []

    def watched(bar: Progress) -> Iterator[trajectory.Errors]:
        for t, now in enumerate(trajectory.errors(Y0, states, network.matrix, gamma)):
            if t % -(-steps // _OFFERS) == 0:
                offered, kept = (np.linalg.norm(each, axis=1) for each in (now.D, now.E))
                offers.append(now.D[np.argmax(kept / (offered + 1e-300))].copy())
            bar.update(t)
            yield now

    with Progress("identities", steps, progress) as bar:
        found = identities.residuals(watched(bar), network.matrix, gamma, ratio, k)

    def check(name: str, title: str) -> Check:
        id, worst = f"identity-{name}", getattr(found, name).max()
        if name == "contraction" and not operator.deterministic:
            return Check.skipped(id, title, "the operator is random")
        detail = f"The largest residual in {steps:,} steps is {worst:.2g}."
        if name == "sparsity":
            if k is None:
                return Check.skipped(id, title, "the operator is not a sparsifier")
            messages = steps * network.agents
            detail = f"{found.sparsity.sum():,.0f} of {messages:,} messages miss k = {k}."
        return Check.of(id, title, worst <= identities.TOLERANCE, detail)

    return [check(*each) for each in _IDENTITIES.items()], offers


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
    if rule.gamma is None or not problem.has_truth:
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
        for name, suffix in (("printed", ""), ("sharper", "-sharper")):
            id = statement.lower().replace(" ", "-") + suffix
            side = Side(reason=found) if isinstance(found, str) else found.sides[name]
            yield _bound(id, f"{statement}, {name}", side, statement)


def _bound(id: str, title: str, side: Side, statement: str) -> Check:
    if isinstance(result := side[statement], str):
        return Check.skipped(id, title, result)
    row = side.tightest(statement)
    if statement == "Theorem 2" and result.vacuous:
        return Check.skipped(id, title, f"it {row['note']}")
    detail = "at γ = {gamma:.3g}, {measured:.6g} against a bound of {bound:.6g}".format(**row)
    if result.vacuous:
        detail += f"; vacuous: it {row['note']}"
    holds = (result.measured <= result.bound * (1 + _ROUNDING)).all()
    if id == "lemma-2" and not holds:
        detail += ". The printed lemma is known to be false: see `cbl verify lemma-2`"
    return Check.of(id, title, holds, detail)
