"""The step size γ that converges in the fewest rounds."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from cbl.checks import fraction, whole
from cbl.compress import Operator
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate.running import MAX_ROUNDS, DivergenceError, Simulation

GRIDS = ("paper", "fine")
_OCTAVE = 4  # the grid is γ = min(1, ω 2^(e/4)), for whole e
_PAPER = range(-2 * _OCTAVE, 2 * _OCTAVE + 1, _OCTAVE)  # ω/4, ω/2, ω, 2ω, 4ω
_LOWEST = -12 * _OCTAVE


class NoStepFound(ArithmeticError):
    """Every step size that was tried diverged or ran out of rounds."""


def tune(
    problem: BaseProblem,
    network: Network,
    rule: Operator | Rule,
    *,
    grid: str = "paper",
    near: float | None = None,
    seed: int | Sequence[int] = 0,
    until: float = 1e-8,
    error: str = "belief",
    stay: float = 1,
    max_rounds: int = MAX_ROUNDS,
    progress: bool = True,
) -> float:
    """The γ that reaches `until` soonest, for an operator or a rule; over several seeds, in sum.

    The paper's grid is ω/4, ω/2, ω, 2ω and 4ω, capped at 1. The fine grid takes every doubling
    from ω/4 to 1, then climbs from the best in steps of √2 and of 2^¼; with `near`, it climbs
    from that γ in steps of 2^¼ alone. Candidates race, so that none runs much longer than the
    winner. The winner may be close to diverging: measure it on other seeds.
    """
    rule = CompressedBeliefs(rule) if isinstance(rule, Operator) else rule
    check_grid(grid)
    if not hasattr(rule, "gamma"):
        raise ValueError(f"{rule!r} has no step size gamma to tune")
    seeds, cap = np.atleast_1d(seed).tolist(), whole("max_rounds", max_rounds)
    if not seeds:
        raise ValueError("tuning needs at least one seed")
    omega = omega_of(rule, problem.hypotheses) or 1.0
    top = math.ceil(-_OCTAVE * math.log2(omega))
    stop: dict[str, Any] = {"until": fraction("until", until), "error": error, "stay": stay}

    @cache
    def runner(e: int) -> _Runner:
        gamma = min(1.0, omega * 2 ** (e / _OCTAVE))
        tried = replace(rule, gamma=gamma)  # type: ignore[type-var]
        return _Runner(gamma, [Simulation(problem, network, tried, seed=s, **stop) for s in seeds])

    with Progress(f"tuning {rule.label}", show=progress) as bar:

        def fastest(exponents: Iterable[int]) -> int:
            field = sorted({min(max(e, _LOWEST), top) for e in exponents})
            while not runner(leader := min(field, key=lambda e: runner(e).spent)).done:
                runner(leader).advance(cap, bar)
            return leader

        if grid == "paper":
            best = fastest(_PAPER)
        elif near is None:
            best = fastest(range(_PAPER[0], top + _OCTAVE, _OCTAVE))
            best = _climb(fastest, best, [_OCTAVE, 2, 1])
        else:
            best = _climb(fastest, round(_OCTAVE * math.log2(fraction("near", near) / omega)), [1])
    if runner(best).spent == math.inf:
        raise NoStepFound(
            f"no step size on the {grid} grid brings {rule.label} to an error of {until:g} "
            f"within {cap:,} rounds"
        )
    return runner(best).gamma


def omega_of(rule: Rule, m: int) -> float | None:
    operator = getattr(rule, "operator", None)
    return None if operator is None else operator.omega(m)


def check_grid(grid: str) -> None:
    if grid not in GRIDS:
        raise ValueError(f"the grid must be one of {GRIDS}, got {grid!r}")


def _climb(fastest: Callable[[Iterable[int]], int], best: int, strides: list[int]) -> int:
    """Ties go to the smaller step, so the climb descends while every candidate fails."""
    for stride in strides:
        while (better := fastest([best - stride, best, best + stride])) != best:
            best = better
    return best


class _Runner:
    """One candidate. `spent` is a lower bound on its rounds, and exact once it is done."""

    def __init__(self, gamma: float, runs: list[Simulation]) -> None:
        self.gamma, self.runs = gamma, runs
        self.spent: float = 0

    @property
    def done(self) -> bool:
        return not self.runs

    def advance(self, cap: int, bar: Progress) -> None:
        run = self.runs[0]
        before = run.rounds
        try:
            run.advance(min(cap, before + max(64, before // 16)), bar)
            failed = not run.finished and run.rounds == cap
        except DivergenceError:
            failed = True
        self.spent += math.inf if failed else run.rounds - before
        if failed or run.finished:
            self.runs = [] if failed else self.runs[1:]
