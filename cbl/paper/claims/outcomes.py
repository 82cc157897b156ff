"""The kinds of evidence that a claim's check can yield. Each computes its own verdict."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy

from theory import certificates
from theory.inequalities import Comparison

PROVED, HOLDS, REFUTED = "proved", "holds", "refuted"
UNDECIDED = "undecided"  # a check that could not finish; never on record
ROUNDING = 1e-9  # relative; an inequality that is tight may miss by this much
_SIDES = ("measured", "bound")


@dataclass(frozen=True)
class Outcome:
    verdict: str
    evidence: str  # one sentence, with its numbers
    inputs: int | None = None
    slack: float | None = None  # the least bound ÷ measurement
    vacuous: bool = False  # on every input, the bound was too large to say anything

    def as_step(self) -> Outcome:
        """This proves one step of an argument, which does not make the whole claim `proved`."""
        return replace(self, verdict=HOLDS) if self.verdict == PROVED else self


def combined(outcomes: list[Outcome]) -> Outcome:
    """One counterexample overrides any number of passes."""
    if not outcomes:
        return Outcome(UNDECIDED, "The check gave no evidence.")
    verdicts = {each.verdict for each in outcomes}
    slacks = [each.slack for each in outcomes if each.slack is not None]
    verdict = next(each for each in (REFUTED, UNDECIDED, PROVED, HOLDS) if each in verdicts)
    return Outcome(
        verdict,
        " ".join(each.evidence for each in outcomes),
        sum(each.inputs or 0 for each in outcomes) or None,
        min(slacks, default=None),
        verdict == HOLDS and {each.vacuous for each in outcomes if each.inputs} == {True},
    )


def tex(expression: Any) -> str:
    """For a claim's formula, so that what is shown is the expression that is checked."""
    return sympy.latex(expression, order="rev-lex")


def identity(what: str, *differences: Any) -> Outcome:
    """Each difference, an expression or a matrix of them, must simplify to zero."""
    for difference in differences:
        for entry in difference if hasattr(difference, "shape") else [difference]:
            if sympy.expand(entry) != 0 and (rest := sympy.simplify(entry)) != 0:
                verdict = REFUTED if rest.equals(0) is False else UNDECIDED
                return Outcome(verdict, f"{what}: the two sides differ by {str(rest)[:120]}.")
    return Outcome(PROVED, f"{what}: the two sides are identical.")


def nonnegative(what: str, box: certificates.Box, *expressions: Any) -> Outcome:
    """Each expression, a rational function, must be ≥ 0 on the box: an exact certificate."""
    coefficients, boxes = 0, 0
    for expression in expressions:
        found = certificates.nonnegative(expression, box)
        if not found:
            negative = (
                f"{found.negative} of {found.coefficients} Bernstein coefficients are negative"
            )
            if found.counterexample is None:
                return Outcome(UNDECIDED, f"{what}: {negative}, and subdivision settled nothing.")
            point = ", ".join(
                f"{sympy.pretty(name, use_unicode=True)} = {x}"
                for name, x in found.counterexample.items()
            )
            return Outcome(REFUTED, f"{what} fails at {point}; {negative}.")
        coefficients, boxes = coefficients + found.coefficients, boxes + found.boxes
    if boxes > len(expressions):
        return Outcome(PROVED, f"{what}: nonnegative Bernstein coefficients, in {boxes} boxes.")
    return Outcome(PROVED, f"{what}: all {coefficients} Bernstein coefficients are nonnegative.")


def at_most(what: str, measured: Any, bound: Any) -> Outcome:
    """measured ≤ bound, entry by entry, up to rounding. NaN is a violation."""
    measured, bound = (
        each.ravel() for each in np.broadcast_arrays(np.asarray(measured, float), bound)
    )
    if not measured.size:
        return Outcome(UNDECIDED, f"{what}: there were no inputs.")
    broken = ~(measured <= bound + ROUNDING * abs(bound))
    positive = measured > 0
    with np.errstate(over="ignore"):
        slack = float((bound[positive] / measured[positive]).min()) if positive.any() else None
    if broken.any():
        j = np.flatnonzero(broken)[np.argmax((measured - bound)[broken])]
        count = f", and {broken.sum():,} of {broken.size:,} inputs fail" if broken.size > 1 else ""
        evidence = f"{what}: {measured[j]:.6g} exceeds the bound {bound[j]:.6g}{count}."
        return Outcome(REFUTED, evidence, measured.size, slack)
    least = "" if slack is None else f", least slack {_ratio(slack)}"
    inputs = f"{measured.size:,} input{'s' * (measured.size > 1)}"
    return Outcome(HOLDS, f"{what}: no violation in {inputs}{least}.", measured.size, slack)


def compared(what: str, comparisons: Iterable[Comparison]) -> Outcome:
    """Every round of several runs. It says how many ended before their bound said anything."""
    runs = list(comparisons)
    measured, bound = (np.concatenate([getattr(each, key) for each in runs]) for key in _SIDES)
    outcome = at_most(f"{what}, over {len(runs)} run{'s' * (len(runs) > 1)}", measured, bound)
    if vacuous := sum(each.vacuous for each in runs):
        how_many = "all" if vacuous == len(runs) else vacuous
        evidence = f"{outcome.evidence} The bound is vacuous throughout {how_many} of them."
        return replace(outcome, evidence=evidence, vacuous=vacuous == len(runs))
    return outcome


def _ratio(slack: float) -> str:
    if abs(slack - 1) <= ROUNDING:
        return "1 (equality)"
    return f"1 + {slack - 1:.1g}" if 1 < slack < 1.005 else f"{slack:.3g}"


def vanishes(what: str, residuals: Any, tolerance: float = 1e-10) -> Outcome:
    """Every residual of an identity, computed in floats, must be within the tolerance of zero."""
    residuals = abs(np.asarray(residuals, float))
    if not residuals.size:
        return Outcome(UNDECIDED, f"{what}: there were no inputs.")
    which = f"largest of {residuals.size:,} residuals" if residuals.size > 1 else "residual"
    allowance = f", against {tolerance:g} for rounding" if tolerance else ""
    evidence = f"{what}: the {which} is {residuals.max():.2g}{allowance}."
    return Outcome(HOLDS if residuals.max() <= tolerance else REFUTED, evidence, residuals.size)


def tested(passed: Any, evidence: str, inputs: int = 1) -> Outcome:
    """Any other test of the claim on some inputs, such as a counterexample in exact arithmetic."""
    return Outcome(HOLDS if passed else REFUTED, evidence, inputs)
