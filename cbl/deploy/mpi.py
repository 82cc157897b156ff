"""`cbl.run` with the agents split over the ranks of an MPI job."""

import copy
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from cbl.deploy import post, split
from cbl.deploy.rank import RankProcess
from cbl.deploy.team import Team, team
from cbl.kernel.monitor import Monitor
from cbl.kernel.streams import OBSERVATIONS, agent_keys
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import Rule
from cbl.rules.base import RowProcess, RowRule
from cbl.simulate import DivergenceError, Result, Stop
from cbl.simulate.feed import Feed
from cbl.simulate.runner import Ending, Runner
from cbl.simulate.running import Plan

Setup = Callable[[], tuple[BaseProblem, Network, Rule, Any]]


class _Share(NamedTuple):
    """All that one rank keeps."""

    problem: BaseProblem
    observations: np.ndarray | None
    region: split.Region
    observation_keys: np.ndarray
    compression_keys: np.ndarray
    rule: RowRule
    monitor: Monitor
    everyone: int
    stop: Stop
    last_round: int
    last_seen: float


def run(setup: Setup, *, progress: bool = True, **options: Any) -> Result | None:
    """Call this on every rank. Rank 0 gets what `cbl.run` would give, and the others get None.

    `setup()` is called on rank 0 alone, and returns the problem, the network, the rule, and the
    observations or None. The keywords are those of `cbl.run`. If anything fails on any rank,
    rank 0 raises the error and the others exit quietly.
    """
    ranks, plan = team(), None
    try:
        with ranks.as_one():
            if ranks.rank == 0:
                share, plan, owner = _deal(ranks, setup, options)
            else:
                share = [ranks.hand(rank, None) for rank in range(1, ranks.size)][ranks.rank - 1]
            runner, stop = _runner(ranks, share), share.stop
            length = None if stop.until or stop.settle else share.last_round
            with Progress(share.rule.label, length, progress and ranks.rank == 0) as bar:
                endings = ranks.gather(runner.finish(share.last_round, stop, bar))
    except DivergenceError as error:
        if plan is None:
            raise
        hint = plan.rule.divergence_hint(plan.network, plan.problem.hypotheses)
        raise DivergenceError(f"{error}: {hint}") from None
    if plan is None or endings is None:
        return None
    ending = _merged(endings, owner)
    plan.warn_if_doubtful(ending)
    return plan.result(ending)


def _deal(ranks: Team, setup: Setup, options: dict[str, Any]) -> tuple[_Share, Plan, np.ndarray]:
    """Check everything and hand out the shares. The whole problem does not outlive this call."""
    stop = Stop(**{key.name: options.pop(key.name) for key in fields(Stop) if key.name in options})
    given = setup()
    if not (isinstance(given, tuple | list) and len(given) == 4):
        raise ValueError(
            "setup() must return the problem, the network, the rule, and the observations or "
            f"None; got {given!r}"
        )
    problem, network, rule, observations = given
    plan = Plan(problem, network, post.row_rule(rule), stop, observations=observations, **options)
    problem, last_round = plan.problem, plan.last_round
    if ranks.size > problem.agents:
        raise ValueError(
            f"there are {ranks.size} ranks but only {problem.agents} agents; each rank needs one"
        )
    owner = split.owners(network.matrix, ranks.size)
    keys = agent_keys(plan.settings["seed"], OBSERVATIONS, problem.agents)

    def share(rank: int) -> _Share:
        region = split.region(network.matrix, owner, rank)
        own = region.agents
        return _Share(
            problem.for_agents(own) if ranks.size > 1 else problem,
            None if observations is None else np.asarray(plan.observations)[:, own],
            region,
            keys[own],
            plan.keys[own],
            post.row_rule(plan.rule),
            plan.monitor,
            problem.agents,
            stop,
            last_round,
            plan.last_seen,
        )

    for rank in range(1, ranks.size):
        ranks.hand(rank, share(rank))
    own = share(0)
    plan.problem = copy.copy(own.problem)  # rank 0's tables, under everyone's names
    plan.problem.agent_names = problem.agent_names
    del plan.evidence, plan.observations
    return own, plan, owner


def _runner(ranks: Team, share: _Share) -> Runner:
    problem, rule = share.problem, share.rule
    if share.observations is None:
        evidence = problem.sampled(share.observation_keys)
    else:
        evidence = problem.recorded(share.observations)
    feed = Feed(evidence, problem.agents, problem.hypotheses, rule.period, share.last_seen)
    own = RowProcess(rule, share.region.weights, problem.log_prior, share.compression_keys)
    process = own if ranks.size == 1 else RankProcess(ranks, share.region, own, share.everyone)
    return Runner(problem, rule, process, feed, share.monitor, ranks.total)


def _merged(endings: list[Ending], owner: np.ndarray) -> Ending:
    """The whole network's ending, from each rank's."""
    first = endings[owner[0]]  # the history follows agent 0's belief
    points = first.points.copy()
    by_rank = np.stack([ending.points for ending in endings])
    points["bits"] = by_rank["bits"].sum(axis=0)
    points["log_worst"] = by_rank["log_worst"].max(axis=0)
    for name in ("error", "confidence"):
        points[name] = np.average(by_rank[name], axis=0, weights=np.bincount(owner))
    log_weights = np.empty((owner.size, first.log_weights.shape[1]))
    for rank, ending in enumerate(endings):
        log_weights[owner == rank] = ending.log_weights
    evidence = np.sum([ending.evidence for ending in endings], axis=0)
    return first._replace(points=points, log_weights=log_weights, evidence=evidence)
