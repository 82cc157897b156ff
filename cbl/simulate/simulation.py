"""One run, which can be advanced a little at a time."""

import copy
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from cbl.kernel.loop import Block
from cbl.kernel.monitor import (
    BELIEF,
    CONVERGED,
    CROSSED,
    DISTANCE,
    DIVERGED,
    RUNNING,
    Monitor,
    record,
)
from cbl.kernel.streams import COMPRESSION, OBSERVATIONS, agent_keys
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules.base import Rule, Stepper, checked_rule, suited
from cbl.simulate import pooled
from cbl.simulate.feed import Feed
from cbl.simulate.matching import matched
from cbl.simulate.result import Mark, Result, described, normalised
from cbl.simulate.steady import patience
from cbl.simulate.stop import Stop, next_message
from cbl.simulate.stubborn import Stubborn
from cbl.validation import usable_cores, whole

RECORD_EVERY = 32
_BLOCK_SECONDS = 0.05  # compiled code cannot be interrupted, so it runs in blocks this short
_FIRST_BLOCK = 2**15  # entries of state to update; small enough even for a Python operator
# Silent steps, for each agent and hypothesis, in which news may still be on its way.
_GRACE = 10
_HELD_STEPS = 64  # for which stubborn agents' functions are called at once


class DivergenceError(ArithmeticError):
    """The beliefs grew without bound.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> try:
        ...     cbl.run(problem, network, cbl.CompressedBeliefs(cbl.TopK(1), 1.0), rounds=999)
        ... except cbl.DivergenceError as error:
        ...     print("γ = 1 is too large" in str(error))
        True
    """


class Ending(NamedTuple):
    """What some agents have come to."""

    rounds: int
    points: np.ndarray  # the history
    log_weights: np.ndarray
    evidence: np.ndarray  # the sum of all their log-likelihoods
    met_since: int | None  # the round from which the target has held
    converged: bool = False
    silent_rounds: int = 0


class Simulation:
    """The arguments of `cbl.run`, checked, and the state of that run. It begins at first use."""

    def __init__(
        self,
        problem: BaseProblem,
        network: Network,
        rule: Rule,
        stop: Stop | None = None,
        *,
        observations: Any = None,
        seed: int = 0,
        operator_seed: int | None = None,
        record_every: int | None = None,
        stubborn: Any = None,
        threads: int | None = 1,
    ) -> None:
        problem, self.observations = matched(problem, network, observations)
        self.problem, self.stop, self.seed = problem, stop or Stop(), seed
        self.network: Any = network  # None in a share
        self.rule = suited(checked_rule(rule), network).resolved(problem, network)
        n, m = problem.agents, problem.hypotheses
        self.links, self.names = network.links, network.names or problem.agent_names
        self.stubborn = Stubborn.of(stubborn, problem, network)
        honest = self.stubborn.honest
        if not (honest.all() or rule.takes_stubborn):
            raise ValueError(
                f"{rule.label} cannot have stubborn agents: its messages are not made from beliefs "
                "that could be held. For the uncompressed rule, use CompressedBeliefs(Full())"
            )
        self.optima = [_optimal(phase, honest) for phase in problem.phases]
        _check_until(problem, self.stop, self.optima[-1])
        self.patience = patience(problem, network, self.rule, self.stop, self.stubborn)
        self.recoveries: list[int | None] = []  # one for each change of the truth so far
        self._changes, self._recovering = list(problem.changes), False
        self.observation_keys = agent_keys(seed, OBSERVATIONS, n)
        self.keys = agent_keys(seed if operator_seed is None else operator_seed, COMPRESSION, n)
        self.length = self.stop.length(self.feed.evidence.rounds, rule.period)
        self.last_seen = self.feed.last_seen()  # after this round, nobody sees anything
        every = RECORD_EVERY if record_every is None else whole("record_every", record_every)
        self.monitor = Monitor.create(
            m,
            honest,
            stride=-(-every // rule.period),
            prior_peak=-np.log(problem.prior.min()),
            blow_up=self.rule.blow_up(network, m),
        ).following(self.optima[0], m)
        self._await_error()
        self.settings = described(problem, network, self.rule) | {"seed": int(seed)}
        self.settings |= asdict(self.stop)
        self.settings["observations"] = "sampled" if observations is None else "given"
        if not honest.all():
            self.settings["stubborn"] = np.flatnonzero(~honest).tolist()
        self.log_prior_sum = problem.log_prior.sum(axis=0, where=honest[:, None])
        self.evidence_sum = pooled.EvidenceSum(m, (1 - rule.forget) ** rule.period)
        self.rounds, self.threads = 0, usable_cores(threads)
        self._block_steps = max(1, _FIRST_BLOCK // (n * m * rule.period))
        self._crossing: Ending | None = None

    @cached_property
    def feed(self) -> Feed:
        return Feed(self.problem, self.observations, self.observation_keys, self.rule.period)

    @cached_property
    def stepper(self) -> Stepper:
        stepper = self.rule.start(self.network, self.first_beliefs(), self.keys, self.seed)
        stepper.threads = self.threads
        return stepper

    def first_beliefs(self) -> np.ndarray:
        """log μ⁰."""
        log_prior = self.problem.log_prior
        if self.stubborn.beliefs:
            log_prior = log_prior.copy()
            log_prior[~self.stubborn.honest] = self._held([0])[0, :, : self.problem.hypotheses]
        return log_prior

    def _held(self, rounds: Sequence[int]) -> np.ndarray:
        rows = self.stubborn.rows(rounds)
        self.status["step_peak"] = max(self.status["step_peak"], abs(rows).max())
        return rows

    def share(self, agents: np.ndarray) -> Self:
        """Some agents' part of a run that has not begun. It needs a `stepper` of its own."""
        part = copy.copy(self)
        del part.feed
        part.network, part.keys = None, self.keys[agents]
        part.observation_keys = self.observation_keys[agents]
        part.stubborn = self.stubborn.among(agents)
        part.monitor = self.monitor._replace(counted=part.stubborn.honest)
        part.problem = self.problem.for_agents(agents)
        if self.observations is not None:
            part.observations = np.asarray(self.observations)[:, agents]
        return part

    @property
    def status(self) -> Any:
        return self.monitor.status[0]

    @property
    def optimal(self) -> np.ndarray:
        """Θ* of the moment, for the agents who are not stubborn."""
        return self.optima[len(self.recoveries)]

    @property
    def finished(self) -> bool:
        return self.status["outcome"] != RUNNING

    @property
    def last_round(self) -> int:
        settled = np.inf if self.length else max([0, *self.problem.changes]) + self.patience
        return round(min(self.stop.last_round(self.length), settled))

    def finish(self, bar: Progress | None = None) -> Ending:
        """Run to the end: the lasting crossing if there is one, or else the last round."""
        stop, last_round, period = self.stop, self.last_round, self.rule.period
        if stop.settle:  # the last message then carries the rounds that do not fill a period
            self.last_seen = min(self.last_seen, last_round)
        self.advance(next_message(last_round, period) if stop.settle else last_round, bar)
        if self.finished:
            return (self._crossing or self.ending())._replace(converged=True)
        if not stop.settle:
            return self.ending()
        observed, met_since = self.rounds, self.ending().met_since
        self._changes, self._recovering, self.status["target"] = [], False, 0
        if stop.settle is True:
            self._settle(observed + stop.max_rounds, bar)
        else:
            self.advance(next_message(observed + stop.settle, period), bar)
        return self.ending()._replace(met_since=met_since, silent_rounds=self.rounds - observed)

    def _settle(self, last_round: int, bar: Progress | None) -> None:
        """Until all lead with the pooled evidence, or twice the silence brings them no closer."""
        n, m, stepper = self.status["everyone"], self.problem.hypotheses, self.stepper
        posterior = self._log_posterior(stepper.total(self.evidence_sum.total()), self.rounds)
        self.monitor.await_leaders(pooled.leaders(posterior), m)
        stepper.watch(self.monitor)
        start, silence, before = self.rounds, _GRACE * (n + m) * self.rule.period, np.inf
        while not self.finished and self.rounds < last_round:
            self.advance(min(last_round, start + silence), bar)
            log_weights = self.log_weights()[self.stubborn.honest]
            distance = stepper.total(pooled.squared_distance(log_weights, posterior / n))
            if not distance < before * (1 - 1e-9):
                break
            silence, before = 2 * silence, distance

    def _log_posterior(self, evidence: np.ndarray, rounds: int) -> np.ndarray:
        """Gossip averages priors and evidence alike, so there each agent's prior counts."""
        priors = self.settings["agents"] if self.rule.sums_evidence else 1
        kept = self.evidence_sum.kept ** (rounds // self.rule.period)
        return kept * self.log_prior_sum / priors + evidence

    def advance(self, to_round: int, bar: Progress | None = None) -> None:
        """Run up to this round, unless the target is met first."""
        status, period = self.status, self.rule.period
        if self.rounds == 0:
            self.stepper.watch(self.monitor)
            self._keep_crossing()
        while not self.finished and (left := to_round // period - int(status["step"])) > 0:
            began, left = time.perf_counter(), min(left, self._follow_truth())
            count = self._take_steps(min(left, self._block_steps, self.feed.most_steps))
            speed = count / (time.perf_counter() - began + 1e-9)
            self._block_steps = max(1, min(64 * self._block_steps, int(speed * _BLOCK_SECONDS)))
            if bar is not None:
                bar.update(self.rounds, f"round {self.rounds:,}")
        self._check_divergence()
        if not self.finished:
            self.rounds = to_round

    def _follow_truth(self) -> int:
        """Take up any change of Θ* that is due. Returns the steps until the next."""
        step, m = int(self.status["step"]), self.problem.hypotheses
        while self._changes and self._changes[0] // self.rule.period <= step:
            del self._changes[0]
            self.recoveries.append(None)
            self.monitor, self._recovering = self.monitor.following(self.optimal, m), True
            self.monitor.await_leaders(self.optimal, m)
        return self._changes[0] // self.rule.period - step if self._changes else sys.maxsize

    def _await_error(self) -> None:
        """`until` counts only after the last change."""
        stop, criterion = self.stop, DISTANCE if self.stop.error == "distance" else BELIEF
        self.monitor.await_error(criterion, 0 if self._changes else stop.until or 0, stop.stay)

    def _take_steps(self, most: int) -> int:
        status, first = self.status, int(self.status["step"])
        if first * self.rule.period >= self.last_seen:
            self.stepper.settling = True
            self.monitor.hold_limit()
        if self.stubborn.beliefs:
            period, fixed = self.rule.period, self.stubborn.fixed
            most = most if fixed else min(most, _HELD_STEPS)
            rounds = [(first + s + 1) * period for s in range(1 if fixed else most)]
            self.stepper.hold(~self.stubborn.honest, self._held(rounds), first)
        (rows, index), peak = self.feed.steps(first, most, self.last_seen)
        status["step_peak"] = max(status["step_peak"], peak)
        done = 0
        while done < len(index) and not self.finished:
            self.stepper.advance(Block(rows, index[done:]), self.monitor)
            taken = int(status["step"]) - first
            self.evidence_sum.add(Block(rows, index[done:taken]), self.stubborn.honest)
            done, self.rounds = taken, (first + taken) * self.rule.period
            self._keep_crossing()
        return done

    def _keep_crossing(self) -> None:
        """The target has just been met. If it lasts, this is the run's result."""
        if self._recovering and self.status["outcome"] == CONVERGED:
            self.recoveries[-1] = self.rounds - self.problem.changes[len(self.recoveries) - 1]
            self._recovering, self.status["outcome"] = False, RUNNING
            self._await_error()
            self.stepper.watch(self.monitor)
        if self.status["outcome"] == CROSSED:
            self.status["outcome"] = RUNNING
            self._crossing = self.ending()

    def log_weights(self) -> np.ndarray:
        """The log-beliefs before normalising."""
        return self.stepper.beliefs.summed()

    def ending(self) -> Ending:
        """The run as it stands."""
        record(self.monitor, self.stepper.beliefs)
        with np.errstate(invalid="ignore", over="ignore"):
            log_weights = self.log_weights()
            if not np.isfinite(log_weights).all():
                self.status["outcome"] = DIVERGED
        self._check_divergence()
        points = self.monitor.history[: self.status["points"] + 1].copy()
        if points[-2]["step"] == points[-1]["step"]:
            points = points[:-1]
        met = self.status["met_since"]
        met_since = None if met < 0 else int(met) * self.rule.period
        return Ending(self.rounds, points, log_weights, self.evidence_sum.total(), met_since)

    def _check_divergence(self) -> None:
        if self.status["outcome"] == DIVERGED:
            message = f"the run diverged by round {self.rounds:,}"
            if self.rounds - self.rule.period >= self.last_seen:
                message += ", while it settled"
            if self.network is not None:
                message += f": {self.rule.divergence_hint(self.network, self.problem.hypotheses)}"
            raise DivergenceError(message)

    def result(self, ending: Ending) -> Result:
        """From the ending of all the agents."""
        choices = np.delete(ending.log_weights.argmax(axis=1), self.settings.get("stubborn", []))
        hypotheses, points, reason = self.problem.hypothesis_names, ending.points, None
        found = ending.converged and np.isin(choices, self.optimal).all()
        if self.rule.overstates_ties or not found:
            reason = pooled.why_undecided(
                choices,
                self._log_posterior(ending.evidence, ending.rounds),
                hypotheses or range(self.problem.hypotheses),
                ending.silent_rounds if self.stop.settle else None,
            )
        columns = ["bits", "confidence"]
        if self.optimal.size:
            columns += ["belief", "error", "log_worst"]
        end = Mark(ending.rounds, int(points["bits"][-1]), self.links)
        return Result(
            **vars(end),
            log_beliefs=normalised(ending.log_weights),
            converged=None if self.stop.until is None else ending.converged,
            reached=end if ending.converged else None,
            settings=self.settings,
            agent_names=self.names,
            hypothesis_names=hypotheses,
            curves={"round": points["step"] * self.rule.period} | {c: points[c] for c in columns},
            reason=reason,
            silent_rounds=ending.silent_rounds,
            recoveries=tuple(self.recoveries),
        )


def _optimal(problem: BaseProblem, agents: np.ndarray) -> np.ndarray:
    """These agents' Θ*, or nothing where it is unknown or leaves no hypothesis wrong."""
    if problem.has_truth and (gaps := problem.gaps_among(agents)).any():
        return np.flatnonzero(gaps == 0)
    return np.zeros(0, np.int64)


def _check_until(problem: BaseProblem, stop: Stop, optimal: np.ndarray) -> None:
    if stop.until is not None and not optimal.size:
        if problem.has_truth:
            raise ValueError("until has nothing to wait for: every hypothesis is optimal")
        raise ValueError("until needs the problem's truth, to know which hypotheses are wrong")
