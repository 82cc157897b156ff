"""The stable step size γ that converges in the fewest rounds."""

import math
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from cbl.compress import Operator
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress, stoppable_threads
from cbl.rules import Rule
from cbl.rules.names import with_operator
from cbl.simulate import DivergenceError, Simulation, Stop, stability
from cbl.simulate.steady import OutOfReach
from cbl.simulate.stop import UNTIL
from cbl.validation import fraction, usable_cores

GRIDS = ("paper", "fine")
_OCTAVE = 4  # the grid is γ = min(1, ω 2^(e/4)), for whole e
_PAPER = range(-2 * _OCTAVE, 2 * _OCTAVE + 1, _OCTAVE)  # ω/4, ω/2, ω, 2ω, 4ω
_LOWEST = -12 * _OCTAVE
_FRESH_SEEDS = 2
_LEAST_SIZE, _SECONDS = 4000, 0.005  # n × m from which threads pay, and how long they run at once


class NoStepFound(ArithmeticError):
    """Every step size that was tried diverged or ran out of rounds."""


def tune(
    problem: BaseProblem,
    network: Network,
    rule: Operator | Rule,
    *,
    grid: str | None = None,
    near: float | None = None,
    seed: int | Sequence[int] = 0,
    stubborn: Any = None,
    threads: int | None = None,
    progress: bool = True,
    **ending: Any,
) -> float:
    """Find the stable γ that reaches `until` soonest.

    Candidates race, so that none runs much longer than the winner. Unless it is proved stable, the
    winner must survive long runs on fresh seeds, the paper's rule at a step 9% larger; with
    `settle`, silent rounds too. If it does not, a smaller one wins.

    Args:
        problem, network: As in `cbl.run`.
        rule: One with a `gamma`, or an operator for the paper's rule or its robust form.
        grid: "paper" is ω/4, ω/2, ω, 2ω and 4ω, capped at 1. By default the search goes on doubling
            or halving past its edge. "fine" takes every doubling from ω/4 to 1, then climbs from
            the best in steps of √2 and of 2^¼.
        near: A γ to climb from, in steps of 2^¼ alone.
        seed: One, or several whose rounds are summed.
        stubborn: As in `cbl.run`.
        threads: The most to use; by default, one for each core. γ is the same for any number.
        progress: Show a bar on a long search.
        ending: The keywords that end `cbl.run`. `until` is 1e-8 by default.

    Returns:
        γ.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> cbl.tune(problem, network, cbl.TopK(2), grid="paper") in (0.025, 0.05, 0.1, 0.2, 0.4)
        True
    """
    rule = with_operator(rule, network) if isinstance(rule, Operator) else rule
    stop = Stop(ending.pop("until", UNTIL), **ending)
    runs = [(problem, each) for each in np.atleast_1d(seed).tolist()]
    with Progress(f"tuning {rule.label}", show=progress) as bar:
        return Race(runs, network, rule, stop, bar, threads, stubborn).winner(grid, near)


def check_search(grid: str | None, stop: Stop) -> None:
    if grid is not None and grid not in GRIDS:
        raise ValueError(f"the grid must be one of {GRIDS}, got {grid!r}")
    if stop.until is None:
        raise ValueError("tune needs until: it looks for the γ that reaches that error soonest")


class Race:
    """Step sizes, by their exponents e, on the same pairs of problem and seed."""

    def __init__(
        self,
        runs: Sequence[tuple[BaseProblem, int]],
        network: Network,
        rule: Rule,
        stop: Stop,
        bar: Progress,
        threads: int | None = 1,
        stubborn: Any = None,
    ) -> None:
        if not rule.tunable:
            raise ValueError(f"{rule!r} has no step size gamma to tune")
        if not runs:
            raise ValueError("tuning needs at least one seed")
        self.runs, self.network, self.rule, self.stop, self.bar = runs, network, rule, stop, bar
        self.stubborn = stubborn
        self.m = runs[0][0].hypotheses
        self.omega = rule.omega(self.m) or 1.0
        self.top = math.ceil(-_OCTAVE * math.log2(self.omega))
        self.unstable = self.top + 1  # from here up
        self.threads = usable_cores(threads) if rule.frees_interpreter else 1
        self.candidates: dict[int, _Candidate] = {}

    def winner(self, grid: str | None, near: float | None, confirm: bool = True) -> float:
        """Without `confirm` it is the paper's choice: the fastest, even if it diverges later."""
        check_search(grid, self.stop)
        while self._spent(best := self._search(grid, near)) < math.inf:
            if not confirm or self._is_stable(best):
                return self._gamma(best)
            self.unstable = best
        raise NoStepFound(
            f"no step size on the {grid or 'default'} grid is stable and brings {self.rule.label} "
            f"to an error of {self.stop.until:g} within {self.stop.last_round(self.stop.rounds):,} "
            "rounds"
        )

    def _search(self, grid: str | None, near: float | None) -> int:
        if grid == "paper":
            return self._fastest(_PAPER)
        if near is not None:
            start = round(_OCTAVE * math.log2(fraction("near", near) / self.omega))
            return self._climb(start, [1])
        if grid is None:
            return self._climb(self._fastest(_PAPER), [_OCTAVE])
        best = self._fastest(range(_PAPER[0], self.top + _OCTAVE, _OCTAVE))
        return self._climb(best, [_OCTAVE, 2, 1])

    def _climb(self, best: int, strides: list[int]) -> int:
        """To a neighbour that is faster, or downward while every candidate fails."""
        for stride in strides:
            while (better := self._fastest([best - stride, best, best + stride])) != best:
                if self._spent(better) == self._spent(best) < math.inf:
                    break
                best = better
        return best

    def _fastest(self, exponents: Iterable[int]) -> int:
        field = sorted({min(max(e, _LOWEST), self.top) for e in exponents})
        with stoppable_threads(self.threads) as pool:
            while self._spent(leader := min(field, key=self._spent)) < math.inf:
                candidate = self.candidates[leader]
                if not candidate.laps and candidate.runs:
                    self._run_ahead(field, leader, pool)
                if not candidate.laps:
                    break
                candidate.spent += candidate.laps.popleft()
                self.bar.update(0, f"round {candidate.spent:,}")
        return leader

    def _run_ahead(self, field: list[int], leader: int, pool: Executor) -> None:
        """Run the leader further, and on other threads those that are likely to lead next."""
        first = self.candidates[leader]
        if self.threads == 1 or self.network.agents * self.m < _LEAST_SIZE:
            return first.laps.extend(first.run(0))
        others = (self.candidates[e] for e in field if e != leader and e < self.unstable)
        waiting = sorted((c for c in others if c.runs), key=lambda c: c.spent + sum(c.laps))
        chosen = [first, *waiting[: self.threads - 1]]
        for each, laps in zip(chosen, pool.map(lambda c: c.run(_SECONDS), chosen), strict=True):
            each.laps += laps

    def _spent(self, e: int) -> float:
        if e >= self.unstable:
            return math.inf
        if e not in self.candidates:
            setting = self.network, self._rule(e), self.stop
            try:
                runs = [
                    Simulation(p, *setting, seed=s, stubborn=self.stubborn) for p, s in self.runs
                ]
            except OutOfReach:
                runs = []
            self.candidates[e] = _Candidate(runs)
        return self.candidates[e].spent

    def _is_stable(self, e: int) -> bool:
        rule, fresh = self._rule(e), 1 + max(seed for _, seed in self.runs)
        return rule.proved_stable(self.network, self.m) or not stability.divergence(
            self.runs[0][0],
            self.network,
            stability.with_margin(rule),
            range(fresh, fresh + _FRESH_SEEDS),
            self.bar,
            settling=bool(self.stop.settle),
            threads=self.threads,
        )

    def _gamma(self, e: int) -> float:
        return min(1.0, self.omega * 2 ** (e / _OCTAVE))

    def _rule(self, e: int) -> Rule:
        return self.rule.at_step(self._gamma(e))


class _Candidate:
    """One step size. `spent` is a lower bound on its rounds, and exact once its runs have ended.

    The race adds its `laps` to that one at a time, so running ahead does not change the winner.
    """

    def __init__(self, runs: list[Simulation]) -> None:
        self.runs, self.spent = runs, 0 if runs else math.inf
        self.laps: deque[float] = deque()

    def run(self, seconds: float) -> list[float]:
        """The rounds of each further lap, or ∞ if it fails: one lap, and more in these seconds."""
        end, laps = time.perf_counter() + seconds, list[float]()
        while self.runs and not (laps and time.perf_counter() > end):
            run = self.runs[0]
            before, cap = run.rounds, run.last_round
            try:
                run.advance(min(cap, before + max(64, before // 16)), Progress("", show=False))
                failed = not run.finished and run.rounds == cap
            except DivergenceError:
                failed = True
            laps.append(math.inf if failed else run.rounds - before)
            if failed or run.finished:
                self.runs = [] if failed else self.runs[1:]
        return laps
