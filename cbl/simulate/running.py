"""`run`."""

import math
import warnings
from typing import Any

from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import Rule
from cbl.simulate.result import Result
from cbl.simulate.simulation import Ending, Simulation
from cbl.simulate.stop import MAX_ROUNDS, STAY, Stop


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
    stubborn: Any = None,
    threads: int | None = None,
    progress: bool = True,
) -> Result:
    """Run a rule until the first of `rounds`, `until` and the end of the `observations`.

    Args:
        problem: A `Problem` or a `ContinuousProblem`.
        network: Its agents are matched to the problem's by name, if both have names.
        rule: Such as `CompressedBeliefs(TopK(20))`.
        rounds: How many to run.
        until: ε. The result is the run as of the first round t from which the error stays below it
            through round `stay` × t.
        observations: [round, agent], in place of draws from the truth. A rule with a period runs on
            past the last, seeing nothing, until its next message.
        seed: Of the observations and the operator, which have separate streams.
        max_rounds: Caps the wait for `until`, and the wait for `settle=True`.
        error: "belief", every agent's belief in every θ ∉ Θ*; or Fig. 2's "distance", the mean over
            agents of ‖μ̃ − μ*‖.
        stay: 1 is the paper's first crossing.
        settle: True follows the last observation with silent rounds, until every agent leads with
            the hypothesis of the pooled evidence. A number asks for that many.
        record_every: Rounds between the history's points at first. It doubles whenever the history
            passes 128 points.
        stubborn: Maps agents, by name or number, to beliefs that they keep: probabilities, their
            logarithms, a hypothesis (to give it 0.99), or a function of the round that gives one
            of those. Errors and decisions then count the others, against their own Θ*.
        threads: The most to use; by default, one for each core. A run takes fewer where it is
            small or the machine is busy. The digits are the same for any number.
        progress: Show a bar on a long run.

    Returns:
        A `Result`.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> rule = cbl.CompressedBeliefs(cbl.TopK(2))
        >>> result = cbl.run(problem, network, rule, until=1e-8)
        >>> result.converged, result.decision in problem.optimal
        (True, True)
    """
    stop = Stop(until, error, stay, max_rounds, rounds, settle)
    options = {"observations": observations, "seed": seed, "record_every": record_every}
    simulation = Simulation(
        problem, network, rule, stop, stubborn=stubborn, threads=threads, **options
    )
    with Progress(simulation.rule.label, None if settle else simulation.length, progress) as bar:
        ending = simulation.finish(bar)
    warn_if_doubtful(simulation, ending)
    return simulation.result(ending)


def warn_if_doubtful(simulation: Simulation, ending: Ending) -> None:
    stop, since, last_round = simulation.stop, ending.met_since, simulation.last_round
    if stop.until is None:
        return
    error, start = f"the error is below {stop.until:g}", max([0, *simulation.problem.changes])
    if ending.converged and ending.rounds == 0:
        doubt = f"{error} under the prior, so the run took no step: ask for a smaller one"
    elif not ending.converged and last_round not in (stop.max_rounds, simulation.length):
        doubt = f"the error has settled by round {last_round:,}, and keeps passing {stop.until:g}"
    elif not ending.converged and since is not None:
        needed = math.ceil(start + stop.stay * (since - start))
        doubt = (
            f"{error} since round {since:,}, but stay = {stop.stay:g} needs it there through "
            f"round {needed:,}, and the run ended at {last_round:,}"
        )
    elif not ending.converged and last_round != simulation.length:
        doubt = f"the error is not yet below {stop.until:g} after max_rounds = {stop.max_rounds:,}"
    else:
        return
    warnings.warn(doubt, stacklevel=3)
