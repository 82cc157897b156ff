"""`cbl.run` with the agents split over the ranks of an MPI job."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cbl.deploy import payloads
from cbl.deploy.mpi import partition
from cbl.deploy.mpi.communicator import world
from cbl.deploy.mpi.stepper import RankStepper
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import Rule
from cbl.simulate import DivergenceError, Result, Simulation, Stop
from cbl.simulate.running import warn_if_doubtful
from cbl.simulate.simulation import Ending

Setup = Callable[[], tuple[BaseProblem, Network, Rule, Any]]


def run(setup: Setup, *, progress: bool = True, **options: Any) -> Result | None:
    """`cbl.run` over the ranks of an MPI job. Call it on every rank.

    If anything fails on any rank, rank 0 raises the error and the others exit quietly.

    Args:
        setup: Called on rank 0 alone. It returns the problem, the network, the rule, and the
            observations or None.
        progress, options: The keywords of `cbl.run`.

    Returns:
        On rank 0, what `cbl.run` would give; on the others, None.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> rule = cbl.CompressedBeliefs(cbl.TopK(2))
        >>> run(lambda: (problem, network, rule, None), rounds=10).bits_per_link
        1380
    """
    ranks, network = world(), None
    try:
        with ranks.failing_together():
            if ranks.rank == 0:
                share, network, owner = _scatter(setup, options)
            else:
                received = [ranks.send(rank, None) for rank in range(1, ranks.size)]
                share, region = received[ranks.rank - 1]
                share.stepper = RankStepper(share, region)
            length = None if share.stop.until or share.stop.settle else share.last_round
            with Progress(share.rule.label, length, progress and ranks.rank == 0) as bar:
                endings = ranks.gather(share.finish(bar))
    except DivergenceError as error:
        if network is None or ranks.size == 1:
            raise
        hint = share.rule.divergence_hint(network, share.problem.hypotheses)
        raise DivergenceError(f"{error}: {hint}") from None
    if endings is None:
        return None
    ending = _merged(endings, owner, np.delete(owner, share.settings.get("stubborn", [])))
    warn_if_doubtful(share, ending)
    return share.result(ending)


def _scatter(setup: Setup, keywords: dict[str, Any]) -> tuple[Simulation, Network, np.ndarray]:
    """Check everything and send out the shares. The whole problem does not outlive this call."""
    (stop, options), given, ranks = Stop.split(keywords), setup(), world()
    if not (isinstance(given, tuple | list) and len(given) == 4):
        raise ValueError(
            "setup() must return the problem, the network, the rule, and the observations or "
            f"None; got {given!r}"
        )
    problem, network, rule, options["observations"] = given
    whole = Simulation(problem, network, payloads.row_rule(rule), stop, **options)
    if ranks.size > network.agents:
        raise ValueError(
            f"there are {ranks.size} ranks but only {network.agents} agents; each rank needs one"
        )
    owner = partition.owners(network.matrix + network.matrix.T, ranks.size)
    if ranks.size == 1:
        return whole, network, owner
    for rank in (*range(1, ranks.size), 0):
        region = partition.region(network, owner, rank)
        share = whole.share(region.agents)
        if rank:
            ranks.send(rank, (share, region))
    share.stepper = RankStepper(share, region)
    return share, network, owner


def _merged(endings: list[Ending], owner: np.ndarray, counted: np.ndarray) -> Ending:
    """The whole network's ending. `counted` has the owner of each agent who is not stubborn."""
    first = endings[counted[0]]  # the history follows the first one's belief
    points = first.points.copy()
    by_rank = np.stack([ending.points for ending in endings])
    points["bits"] = by_rank["bits"].sum(axis=0)
    points["log_worst"] = by_rank["log_worst"].max(axis=0)
    for name in ("error", "confidence"):
        points[name] = np.average(
            by_rank[name], axis=0, weights=np.bincount(counted, minlength=len(endings))
        )
    log_weights = np.empty((owner.size, first.log_weights.shape[1]))
    for rank, ending in enumerate(endings):
        log_weights[owner == rank] = ending.log_weights
    evidence = np.sum([ending.evidence for ending in endings], axis=0)
    return first._replace(points=points, log_weights=log_weights, evidence=evidence)
