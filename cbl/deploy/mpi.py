"""`cbl.run` with the agents split over the ranks of an MPI job."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbl.deploy import post, split
from cbl.deploy.rank import RankProcess
from cbl.deploy.team import Team, team
from cbl.kernel.monitor import Monitor, watch
from cbl.kernel.streams import OBSERVATIONS, agent_keys
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import Rule
from cbl.rules.base import RowProcess, RowRule
from cbl.simulate import DivergenceError, Result
from cbl.simulate.feed import Feed
from cbl.simulate.running import MAX_ROUNDS, Ending, Plan, Runner, result_of, warn_if_cut_short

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
    length: int | None
    limit: int


class _Outline(NamedTuple):
    """What else rank 0 keeps, to describe the result."""

    problem: BaseProblem  # rank 0's tables, under everyone's names
    network: Network
    rule: Rule
    settings: dict[str, Any]
    owner: np.ndarray


def run(
    setup: Setup,
    *,
    rounds: int | None = None,
    max_rounds: int = MAX_ROUNDS,
    progress: bool = True,
    **options: Any,
) -> Result | None:
    """Call this on every rank. Rank 0 gets what `cbl.run` would give, and the others get None.

    `setup()` is called on rank 0 alone, and returns the problem, the network, the rule, and the
    observations or None. The keywords are those of `cbl.run`. If anything fails on any rank,
    rank 0 raises the error and the others exit quietly.
    """
    ranks, outline = team(), None
    try:
        with ranks.as_one():
            if ranks.rank == 0:
                share, outline = _deal(ranks, setup, rounds, max_rounds, options)
            else:
                share = [ranks.hand(rank, None) for rank in range(1, ranks.size)][ranks.rank - 1]
            runner = _runner(ranks, share)
            with Progress(share.rule.label, share.length, progress and ranks.rank == 0) as bar:
                runner.advance(share.limit, bar)
            endings = ranks.gather(runner.ending())
    except DivergenceError as error:
        if outline is None:
            raise
        hint = outline.rule.divergence_hint(outline.network, outline.problem.hypotheses)
        raise DivergenceError(f"{error}: {hint}") from None
    if outline is None or endings is None:
        return None
    problem, network, rule, settings, owner = outline
    result = result_of(_merged(endings, owner), problem, network, rule, settings)
    warn_if_cut_short(result, share.length, share.limit)
    return result


def _deal(
    ranks: Team, setup: Setup, rounds: int | None, max_rounds: int, options: dict[str, Any]
) -> tuple[_Share, _Outline]:
    """Check everything and hand out the shares. The whole problem does not outlive this call."""
    given = setup()
    if not (isinstance(given, tuple | list) and len(given) == 4):
        raise ValueError(
            "setup() must return the problem, the network, the rule, and the observations or "
            f"None; got {given!r}"
        )
    problem, network, rule, observations = given
    plan = Plan(problem, network, post.row_rule(rule), observations=observations, **options)
    problem, limits = plan.problem, plan.limits(rounds, max_rounds)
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
            *limits,
        )

    for rank in range(1, ranks.size):
        ranks.hand(rank, share(rank))
    own = share(0)
    named = copy.copy(own.problem)
    named.agent_names = problem.agent_names
    return own, _Outline(named, network, plan.rule, plan.settings, owner)


def _runner(ranks: Team, share: _Share) -> Runner:
    problem, rule, monitor = share.problem, share.rule, share.monitor
    if share.observations is None:
        evidence = problem.sampled(share.observation_keys)
    else:
        evidence = problem.recorded(share.observations)
    feed = Feed(evidence, problem.agents, problem.hypotheses, rule.period)
    own = RowProcess(rule, share.region.weights, problem.log_prior, share.compression_keys)
    if ranks.size == 1:
        watch(monitor, own.state)
        return Runner(problem, own, feed, monitor)
    process = RankProcess(ranks, share.region, own, monitor, share.everyone)
    process.watch(monitor)
    return Runner(problem, process, feed, monitor)


def _merged(endings: list[Ending], owner: np.ndarray) -> Ending:
    """The whole network's ending, from each rank's."""
    rounds, status, points, first_rows = endings[owner[0]]  # the history follows agent 0's belief
    status, points = status.copy(), points.copy()
    for name in ("bits", "bits_when_met"):
        status[name] = sum(ending.status[name] for ending in endings)
    by_rank = np.stack([ending.points for ending in endings])
    points["bits"] = by_rank["bits"].sum(axis=0)
    points["log_worst"] = by_rank["log_worst"].max(axis=0)
    for name in ("error", "confidence"):
        points[name] = np.average(by_rank[name], axis=0, weights=np.bincount(owner))
    log_weights = np.empty((owner.size, first_rows.shape[1]))
    for rank, ending in enumerate(endings):
        log_weights[owner == rank] = ending.log_weights
    return Ending(rounds, status, points, log_weights)
