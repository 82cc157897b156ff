"""`run`, and the resumable simulation behind it.

A `Plan` checks the arguments, and a `Runner` takes the steps. `Simulation` joins the two in one
process; under MPI, rank 0 makes the plan and every rank has a runner.
"""

import time
import warnings
from typing import Any, NamedTuple

import numpy as np

from cbl.checks import fraction, whole
from cbl.kernel import monitor as watching
from cbl.kernel.monitor import CONVERGED, DIVERGED, RUNNING, Monitor
from cbl.kernel.streams import COMPRESSION, agent_keys
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import Rule
from cbl.rules.base import Process
from cbl.simulate.feed import Feed, evidence_for, matched
from cbl.simulate.result import Mark, Result

MAX_ROUNDS = 10**8
RECORD_EVERY = 32
ERRORS = ("belief", "distance")
_BLOCK_SECONDS = 0.05  # compiled code cannot be interrupted, so it runs in blocks this short
_FIRST_BLOCK = 2**15  # entries of state to update; small enough even for a Python operator


class DivergenceError(ArithmeticError):
    """The beliefs grew without bound."""


def run(
    problem: BaseProblem,
    network: Network,
    rule: Rule,
    *,
    rounds: int | None = None,
    until: float | None = None,
    observations: Any = None,
    seed: int = 0,
    max_rounds: int = MAX_ROUNDS,
    error: str = "belief",
    stay: float = 1,
    record_every: int | None = None,
    progress: bool = True,
) -> Result:
    """Run for `rounds`, `until` an error is reached, or through the given `observations`.

    Given several of these, it stops at whichever comes first. `until=ε` stops at the first round
    in which every agent's belief in every θ ∉ Θ* is below ε. With `error="distance"` it tests
    Fig. 2's error instead, the mean over agents of ‖μ̃ − μ*‖. With `stay=2`, an error first met
    at round t must hold through round 2t. A rule with a period runs on past the last observation,
    seeing nothing, until its next message.

    The history has a point every `record_every` rounds at first, and halves its resolution
    whenever it passes 128 points.
    """
    simulation = Simulation(
        problem,
        network,
        rule,
        until=until,
        observations=observations,
        seed=seed,
        error=error,
        stay=stay,
        record_every=record_every,
    )
    length, limit = simulation.plan.limits(rounds, max_rounds)
    with Progress(simulation.rule.label, length, progress) as bar:
        simulation.advance(limit, bar)
    result = simulation.result()
    warn_if_cut_short(result, length, limit)
    return result


def warn_if_cut_short(result: Result, length: int | None, limit: int) -> None:
    if result.converged is False and limit != length:
        until = result.settings["until"]
        warnings.warn(
            f"the error is not yet below {until:g} after max_rounds = {limit:,}", stacklevel=3
        )


def monitor_for(
    problem: BaseProblem, until: float | None, error: str, stay: float, stride: int
) -> Monitor:
    m = problem.hypotheses
    optimal = problem.optimal if problem.has_truth else np.zeros(0, np.int64)
    if until is not None:
        until = fraction("until", until, include_one=False)
        if not problem.has_truth:
            raise ValueError("until needs the problem's truth, to know which hypotheses are wrong")
        if optimal.size == m:
            raise ValueError("until has nothing to wait for: every hypothesis is optimal")
    if error not in ERRORS:
        raise ValueError(f"error must be one of {ERRORS}, got {error!r}")
    if not 1 <= stay < np.inf:
        raise ValueError(f"stay must be at least 1, got {stay!r}")
    return Monitor.create(
        m,
        optimal if optimal.size < m else optimal[:0],
        target=until or 0.0,
        by_distance=error == "distance",
        stay=stay,
        stride=stride,
        prior_peak=-np.log(problem.prior.min()),
    )


class Ending(NamedTuple):
    """What some agents have come to: a monitor's status and history, and their log-weights."""

    rounds: int
    status: np.void
    points: np.ndarray
    log_weights: np.ndarray


class Plan:
    """The arguments of `run`, checked, and with every default replaced by its number."""

    def __init__(
        self,
        problem: BaseProblem,
        network: Network,
        rule: Rule,
        *,
        until: float | None = None,
        observations: Any = None,
        seed: int = 0,
        error: str = "belief",
        stay: float = 1,
        record_every: int | None = None,
    ) -> None:
        if not isinstance(rule, Rule):
            raise ValueError(
                f"rule must be a rule, as CompressedBeliefs(TopK(20)) is; got {rule!r}"
            )
        problem, observations = matched(problem, network, observations)
        every = RECORD_EVERY if record_every is None else whole("record_every", record_every)
        self.monitor = monitor_for(problem, until, error, stay, -(-every // rule.period))
        self.evidence = evidence_for(problem, observations, seed)
        self.problem, self.network, self.observations = problem, network, observations
        self.rule = rule.resolved(problem, network)
        self.keys = agent_keys(seed, COMPRESSION, problem.agents)
        self.settings: dict[str, Any] = {"seed": int(seed), "until": until, "error": error}
        self.settings["stay"] = stay
        self.settings["observations"] = "sampled" if observations is None else "given"

    def length(self, rounds: int | None) -> int | None:
        """The rounds asked for, or else up to the message that has the last observation."""
        available, period = self.evidence.rounds, self.rule.period
        if available is not None:
            available += -available % period
        length = available if rounds is None else whole("rounds", rounds, least=0)
        if length is not None and available is not None and length > available:
            raise ValueError(
                f"rounds = {length}, but the observations hold only {self.evidence.rounds}"
            )
        if length is not None and 0 < length < period:
            raise ValueError(
                f"{length} rounds are fewer than the period, {period}: no step is taken"
            )
        return length

    def limits(self, rounds: int | None, max_rounds: int) -> tuple[int | None, int]:
        """The run's length if it has one, and the last round that it may reach."""
        length, limit = self.length(rounds), whole("max_rounds", max_rounds)
        if self.settings["until"] is not None:
            return length, limit if length is None else min(length, limit)
        if length is None:
            raise ValueError("say how long to run: pass rounds=, until= or observations=")
        return length, length


class Runner:
    """Takes some agents through their evidence, under the eye of a monitor."""

    def __init__(
        self, problem: BaseProblem, process: Process, feed: Feed, monitor: Monitor
    ) -> None:
        self.problem, self.process, self.feed, self.monitor = problem, process, feed, monitor
        self.status = monitor.status[0]
        self.rounds = 0
        entries = problem.agents * problem.hypotheses * feed.period
        self._block_steps = max(1, _FIRST_BLOCK // entries)

    @property
    def finished(self) -> bool:
        return self.status["outcome"] != RUNNING

    def advance(self, to_round: int, bar: Progress | None = None) -> None:
        """Run up to this round, unless the target is met first."""
        status, period = self.status, self.feed.period
        while not self.finished and (left := to_round // period - int(status["step"])) > 0:
            began = time.perf_counter()
            count = min(left, self._block_steps, self.feed.most_steps)
            block, peak = self.feed.steps(int(status["step"]), count)
            status["step_peak"] = max(status["step_peak"], peak)
            self.process.advance(block, self.monitor)
            speed = count / (time.perf_counter() - began + 1e-9)
            self._block_steps = max(1, min(16 * self._block_steps, int(speed * _BLOCK_SECONDS)))
            if bar is not None:
                done = int(status["step"]) * period
                bar.update(done, f"round {done:,}")
        self.rounds = int(status["step"]) * period if self.finished else to_round
        self._check_divergence()

    def log_weights(self) -> np.ndarray:
        """The log-beliefs before normalising."""
        state, m = self.process.state, self.problem.hypotheses
        return state[:, 0, :m] + state[:, 1, :m]

    def ending(self) -> Ending:
        watching.record(self.monitor, self.process.state)
        with np.errstate(invalid="ignore", over="ignore"):
            log_weights = self.log_weights()
            if not np.isfinite(log_weights).all():
                self.status["outcome"] = DIVERGED
        self._check_divergence()
        points = self.monitor.history[: self.status["points"] + 1].copy()
        if points[-2]["step"] == points[-1]["step"]:
            points = points[:-1]
        return Ending(self.rounds, self.status, points, log_weights)

    def _check_divergence(self) -> None:
        if self.status["outcome"] == DIVERGED:
            raise DivergenceError(f"the run diverged by round {self.rounds:,}{self._hint()}")

    def _hint(self) -> str:
        return ""


class Simulation(Runner):
    """A run that can be advanced a little at a time. Its options are those of `Plan`."""

    def __init__(self, problem: BaseProblem, network: Network, rule: Rule, **options: Any) -> None:
        self.plan = plan = Plan(problem, network, rule, **options)
        problem = plan.problem
        self.network, self.rule, self.settings = network, plan.rule, plan.settings
        feed = Feed(plan.evidence, problem.agents, problem.hypotheses, rule.period)
        process = self.rule.start(network, problem.log_prior, plan.keys)
        super().__init__(problem, process, feed, plan.monitor)
        watching.watch(self.monitor, self.process.state)

    def length(self, rounds: int | None) -> int | None:
        return self.plan.length(rounds)

    def _hint(self) -> str:
        return f": {self.rule.divergence_hint(self.network, self.problem.hypotheses)}"

    def result(self) -> Result:
        return result_of(self.ending(), self.problem, self.network, self.rule, self.settings)


def result_of(
    ending: Ending, problem: BaseProblem, network: Network, rule: Rule, settings: dict[str, Any]
) -> Result:
    status = ending.status
    met = int(status["met_since"]) * rule.period, int(status["bits_when_met"]), network.links
    return Result.of(
        problem,
        network,
        rule,
        ending.log_weights,
        end=Mark(ending.rounds, int(status["bits"]), network.links),
        reached=Mark(*met) if status["outcome"] == CONVERGED else None,
        points=ending.points,
        settings=settings,
    )
