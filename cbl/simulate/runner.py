"""Taking some agents through their evidence, and then through silent rounds."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbl.kernel.loop import Block
from cbl.kernel.monitor import CROSSED, DIVERGED, RUNNING, Monitor, record
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules.base import Process, Rule
from cbl.simulate import pooled
from cbl.simulate.feed import Feed
from cbl.simulate.stop import Stop, next_message

_BLOCK_SECONDS = 0.05  # compiled code cannot be interrupted, so it runs in blocks this short
_FIRST_BLOCK = 2**15  # entries of state to update; small enough even for a Python operator
# Silent steps, for each agent and hypothesis, in which news may still be on its way.
_GRACE = 10


class DivergenceError(ArithmeticError):
    """The beliefs grew without bound."""


class Ending(NamedTuple):
    """What some agents have come to."""

    rounds: int
    points: np.ndarray  # the history
    log_weights: np.ndarray
    evidence: np.ndarray  # the sum of all their log-likelihoods
    met_since: int | None  # the round from which the target has held
    converged: bool = False
    silent_rounds: int = 0


class Runner:
    """Takes some agents through their evidence, under the eye of a monitor.

    Where they are only some of a network's agents, `total` sums a value over all the runners.
    """

    def __init__(
        self,
        problem: BaseProblem,
        rule: Rule,
        process: Process,
        feed: Feed,
        monitor: Monitor,
        total: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        self.problem, self.rule, self.process, self.feed = problem, rule, process, feed
        self.monitor, self.status, self.total = monitor, monitor.status[0], total
        self.rounds = 0
        self.evidence = pooled.EvidenceSum(feed.width)
        entries = problem.agents * problem.hypotheses * rule.period
        self._block_steps = max(1, _FIRST_BLOCK // entries)
        self._crossing: Ending | None = None
        process.watch(monitor)
        self._keep_crossing()

    @property
    def finished(self) -> bool:
        return self.status["outcome"] != RUNNING

    def finish(self, last_round: int, stop: Stop, bar: Progress | None = None) -> Ending:
        """Run to the end: the lasting crossing if there is one, or else the last round."""
        period = self.rule.period
        if stop.settle:  # the last message then carries the rounds that do not fill a period
            self.feed.end = min(self.feed.end, last_round)
        self.advance(next_message(last_round, period) if stop.settle else last_round, bar)
        if self.finished:
            return (self._crossing or self.ending())._replace(converged=True)
        if not stop.settle:
            return self.ending()
        observed, met_since = self.rounds, self.ending().met_since
        self.status["target"] = 0
        if stop.settle is True:
            self._settle(observed + stop.max_rounds, bar)
        else:
            self.advance(next_message(observed + stop.settle, period), bar)
        return self.ending()._replace(met_since=met_since, silent_rounds=self.rounds - observed)

    def _settle(self, last_round: int, bar: Progress | None) -> None:
        """Until all lead with the pooled evidence, or twice the silence brings them no closer."""
        n, m = self.total(self.problem.agents), self.problem.hypotheses
        log_prior = self.total(self.problem.log_prior.sum(axis=0))
        evidence = self.total(self.evidence.total()[:m])
        posterior = pooled.log_posterior(self.rule, n, log_prior, evidence)
        self.monitor.await_leaders(pooled.leaders(posterior), m)
        self.process.watch(self.monitor)
        start, silence, before = self.rounds, _GRACE * (n + m) * self.rule.period, np.inf
        while not self.finished and self.rounds < last_round:
            self.advance(min(last_round, start + silence), bar)
            distance = self.total(pooled.squared_distance(self.log_weights(), posterior / n))
            if not distance < before * (1 - 1e-9):
                break
            silence, before = 2 * silence, distance

    def advance(self, to_round: int, bar: Progress | None = None) -> None:
        """Run up to this round, unless the target is met first."""
        status, period = self.status, self.rule.period
        while not self.finished and (left := to_round // period - int(status["step"])) > 0:
            began = time.perf_counter()
            count = self._take_steps(min(left, self._block_steps, self.feed.most_steps))
            speed = count / (time.perf_counter() - began + 1e-9)
            self._block_steps = max(1, min(16 * self._block_steps, int(speed * _BLOCK_SECONDS)))
            if bar is not None:
                bar.update(self.rounds, f"round {self.rounds:,}")
        self._check_divergence()
        if not self.finished:
            self.rounds = to_round

    def _take_steps(self, most: int) -> int:
        status, first = self.status, int(self.status["step"])
        if first * self.rule.period >= self.feed.end:
            self.process.settle()
            self.monitor.hold_limit()
        (rows, index), peak = self.feed.steps(first, most)
        status["step_peak"] = max(status["step_peak"], peak)
        done = 0
        while done < len(index) and not self.finished:
            self.process.advance(Block(rows, index[done:]), self.monitor)
            taken = int(status["step"]) - first
            self.evidence.add(Block(rows, index[done:taken]))
            done, self.rounds = taken, (first + taken) * self.rule.period
            self._keep_crossing()
        return done

    def _keep_crossing(self) -> None:
        """The target has just been met. If it lasts, this is the run's result."""
        if self.status["outcome"] == CROSSED:
            self.status["outcome"] = RUNNING
            self._crossing = self.ending()

    def log_weights(self) -> np.ndarray:
        """The log-beliefs before normalising."""
        state, m = self.process.state, self.problem.hypotheses
        return state[:, 0, :m] + state[:, 1, :m]

    def ending(self) -> Ending:
        """The run as it stands."""
        record(self.monitor, self.process.state)
        with np.errstate(invalid="ignore", over="ignore"):
            log_weights = self.log_weights()
            if not np.isfinite(log_weights).all():
                self.status["outcome"] = DIVERGED
        self._check_divergence()
        points = self.monitor.history[: self.status["points"] + 1].copy()
        if points[-2]["step"] == points[-1]["step"]:
            points = points[:-1]
        evidence, met = self.evidence.total()[: self.problem.hypotheses], self.status["met_since"]
        met_since = None if met < 0 else int(met) * self.rule.period
        return Ending(self.rounds, points, log_weights, evidence, met_since)

    def _check_divergence(self) -> None:
        if self.status["outcome"] == DIVERGED:
            silent = self.rounds - self.rule.period >= self.feed.end
            when = f"by round {self.rounds:,}{', while it settled' if silent else ''}"
            raise DivergenceError(f"the run diverged {when}{self._hint()}")

    def _hint(self) -> str:
        return ""
