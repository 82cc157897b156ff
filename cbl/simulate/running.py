"""`run`, and the resumable simulation behind it.

A `Plan` checks the arguments, and a `Runner` takes the steps. `Simulation` joins the two in one
process; under MPI, rank 0 makes the plan and every rank has a runner.
"""

import math
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np

from cbl.checks import whole
from cbl.kernel.monitor import BELIEF, DISTANCE, Monitor
from cbl.kernel.streams import COMPRESSION, agent_keys
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import Rule
from cbl.simulate import pooled
from cbl.simulate.feed import Feed, evidence_for, last_seen, matched
from cbl.simulate.result import Result
from cbl.simulate.runner import Ending, Runner
from cbl.simulate.stop import MAX_ROUNDS, STAY, Stop

RECORD_EVERY = 32
_UNENDING = Stop()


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
    stay: float = STAY,
    settle: bool | int = False,
    record_every: int | None = None,
    progress: bool = True,
) -> Result:
    """Run for `rounds`, `until` an error is reached, or through the given `observations`.

    Given several of these, it stops at whichever comes first. `until=ε` asks for every agent's
    belief in every θ ∉ Θ* to be below ε, or with `error="distance"` for Fig. 2's error, the mean
    over agents of ‖μ̃ − μ*‖. The result is the run as of the first round t from which that held
    through round `stay` × t; `stay=1` is the paper's first crossing. A rule with a period runs on
    past the last observation, seeing nothing, until its next message.

    `settle=True` follows the last observation with silent rounds, until every agent leads with
    the hypothesis of the pooled evidence; a number asks for that many silent rounds. `max_rounds`
    caps the wait for `until`, and the wait for `settle=True`.

    The history has a point every `record_every` rounds at first, and halves its resolution
    whenever it passes 128 points.
    """
    stop = Stop(until, error, stay, max_rounds, rounds, settle)
    options = {"observations": observations, "seed": seed, "record_every": record_every}
    simulation = Simulation(problem, network, rule, stop, **options)
    plan = simulation.plan
    with Progress(plan.rule.label, None if stop.settle else plan.length, progress) as bar:
        ending = simulation.finish(plan.last_round, stop, bar)
    plan.warn_if_doubtful(ending)
    return plan.result(ending)


class Plan:
    """The arguments of `run`, checked, and with every default replaced by its number."""

    def __init__(
        self,
        problem: BaseProblem,
        network: Network,
        rule: Rule,
        stop: Stop,
        *,
        observations: Any = None,
        seed: int = 0,
        record_every: int | None = None,
    ) -> None:
        if not isinstance(rule, Rule):
            raise ValueError(
                f"rule must be a rule, as CompressedBeliefs(TopK(20)) is; got {rule!r}"
            )
        problem, observations = matched(problem, network, observations)
        self.problem, self.network, self.observations = problem, network, observations
        self.stop, self.optimal = stop, _optimal(problem, stop)
        self.evidence = evidence_for(problem, observations, seed)
        self.last_seen = math.inf if observations is None else last_seen(self.evidence)
        self.rule = rule.resolved(problem, network)
        self.length = stop.length(self.evidence.rounds, rule.period)
        self.keys = agent_keys(seed, COMPRESSION, problem.agents)
        self.log_prior_sum = problem.log_prior.sum(axis=0)
        every = RECORD_EVERY if record_every is None else whole("record_every", record_every)
        self.monitor = Monitor.create(
            problem.hypotheses,
            self.optimal,
            target=stop.until or 0.0,
            criterion=DISTANCE if stop.error == "distance" else BELIEF,
            stay=stop.stay,
            stride=-(-every // rule.period),
            prior_peak=-np.log(problem.prior.min()),
            blow_up=self.rule.blow_up(network, problem.hypotheses),
        )
        self.settings: dict[str, Any] = {"seed": int(seed), **asdict(stop)}
        self.settings["observations"] = "sampled" if observations is None else "given"

    @property
    def last_round(self) -> int:
        return self.stop.last_round(self.length)

    def warn_if_doubtful(self, ending: Ending) -> None:
        stop, since = self.stop, ending.met_since
        if stop.until is None:
            return
        error = f"the error is below {stop.until:g}"
        if ending.converged and ending.rounds == 0:
            doubt = f"{error} under the prior, so the run took no step: ask for a smaller one"
        elif not ending.converged and since is not None:
            doubt = (
                f"{error} since round {since:,}, but stay = {stop.stay:g} needs it there through "
                f"round {math.ceil(stop.stay * since):,}, and the run ended at {self.last_round:,}"
            )
        elif not ending.converged and self.last_round != self.length:
            doubt = (
                f"the error is not yet below {stop.until:g} after max_rounds = {stop.max_rounds:,}"
            )
        else:
            return
        warnings.warn(doubt, stacklevel=3)

    def result(self, ending: Ending) -> Result:
        reason, choices = None, ending.log_weights.argmax(axis=1)
        if not (ending.converged and np.isin(choices, self.optimal).all()):
            sums = self.log_prior_sum, ending.evidence
            reason = pooled.why_undecided(
                choices,
                pooled.log_posterior(self.rule, self.network.agents, *sums),
                self.problem.hypothesis_names or range(self.problem.hypotheses),
                ending.silent_rounds if self.stop.settle else None,
            )
        return Result.of(self.problem, self.network, self.rule, ending, reason, self.settings)


def _optimal(problem: BaseProblem, stop: Stop) -> np.ndarray:
    """Θ*, or nothing where it is unknown or leaves no hypothesis wrong."""
    if problem.has_truth and problem.gaps.any():
        return problem.optimal
    if stop.until is None:
        return np.zeros(0, np.int64)
    if problem.has_truth:
        raise ValueError("until has nothing to wait for: every hypothesis is optimal")
    raise ValueError("until needs the problem's truth, to know which hypotheses are wrong")


class Simulation(Runner):
    """A run that can be advanced a little at a time. Its options are those of `Plan`."""

    def __init__(
        self,
        problem: BaseProblem,
        network: Network,
        rule: Rule,
        stop: Stop = _UNENDING,
        **options: Any,
    ) -> None:
        self.plan = plan = Plan(problem, network, rule, stop, **options)
        problem, rule = plan.problem, plan.rule
        feed = Feed(plan.evidence, problem.agents, problem.hypotheses, rule.period, plan.last_seen)
        process = rule.start(network, problem.log_prior, plan.keys)
        super().__init__(problem, rule, process, feed, plan.monitor)

    def _hint(self) -> str:
        return f": {self.rule.divergence_hint(self.plan.network, self.problem.hypotheses)}"

    def result(self) -> Result:
        """The run as it stands."""
        return self.plan.result(self.ending())

    def completed(self, bar: Progress | None = None) -> Result:
        """Run to the end that its `Stop` sets."""
        return self.plan.result(self.finish(self.plan.last_round, self.plan.stop, bar))
