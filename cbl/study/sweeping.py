"""`sweep`: every combination of networks, problems, rules and seeds, as a table."""

import itertools
import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbl import compress
from cbl.checks import whole
from cbl.compress import Operator
from cbl.network import Network
from cbl.problem import BaseProblem, Problem
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate.running import MAX_ROUNDS, Simulation
from cbl.study.jobs import Job, RandomProblem, Search, Stop, Trial
from cbl.study.tuning import check_grid, omega_of
from cbl.study.workshop import Workshop

if TYPE_CHECKING:
    import pandas as pd

MOST_RUNS = 10**6
TUNING_SEED = 10**6  # tuning takes its seeds from here up, apart from the measured ones
_OUTCOME = ("gamma", "outcome", "rounds", "bits", "bits_per_link", "error")


def sweep(
    *,
    network: Any,
    rule: Any,
    problem: Any = None,
    hypotheses: int | Iterable[int] = 400,
    signals: int | Iterable[int] = 20,
    gap: float | Iterable[float] = 0.025,
    problem_seed: int | Iterable[int] = 0,
    observations: Any = None,
    seeds: Iterable[int] = (0,),
    tune: str | None = None,
    tuning_runs: int = 1,
    until: float | None = None,
    rounds: int | None = None,
    error: str = "belief",
    stay: float = 1,
    max_rounds: int = MAX_ROUNDS,
    store: str | Path | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> "pd.DataFrame":
    """Run every combination once for each seed, and give a table with a row for each run.

    The arguments up to `problem_seed` each take one value or a list. A network is a `Network`, a
    label or a file. A rule is a `Rule`, or an operator or its label for the paper's rule. A
    problem is a problem or a file; without one it is `Problem.random`. With `tune="paper"` or
    `"fine"`, a rule whose γ is not given gets it from `cbl.tune`, on seeds that are not measured.
    Runs stop as in `cbl.run`; with no `rounds`, `until` or `observations`, at an error of 1e-8.

    With a `store`, each finished run is kept in that file, and is never computed again.
    """
    if rounds is not None:
        max_rounds = min(whole("rounds", rounds), whole("max_rounds", max_rounds))
    if until is None and rounds is None and observations is None:
        until = 1e-8
    stop = Stop(until, error, float(stay), whole("max_rounds", max_rounds))
    if not isinstance(seeds, Iterable):
        raise ValueError(f"seeds must be a list or a range, such as range({seeds!r})")
    workshop = Workshop(store, workers, executor, progress)
    random = {
        "hypotheses": hypotheses,
        "signals": signals,
        "gap": gap,
        "problem_seed": problem_seed,
    }
    axes = {"network": network, "rule": rule, "seeds": seeds}
    axes = {name: _listed(name, value) for name, value in (axes | random).items()}
    if (size := math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise ValueError(f"the sweep has at least {size:,} runs, and the limit is {MOST_RUNS:,}")

    problems: list[Any]
    if problem is None:
        problems = [
            RandomProblem(
                whole("hypotheses", m, 2),
                whole("signals", s, 2),
                float(c1),
                whole("problem_seed", draw, 0),
            )
            for m, s, c1, draw in itertools.product(*(axes[name] for name in random))
        ]
    else:
        problems = [_problem(each) for each in _listed("problem", problem)]
    networks = [Network.parse(str(n)) if not isinstance(n, Network) else n for n in axes["network"]]
    rules = [_rule(each) for each in axes["rule"]]
    cells = [Job(n, p, r, stop) for n, p, r in itertools.product(networks, problems, rules)]
    measured = [whole("a seed", seed, least=0) for seed in axes["seeds"]]
    for cell in cells:
        _rehearse(cell, observations, rounds)
    if tune is not None:
        first = max(TUNING_SEED, max(measured) + 1)
        cells = tuned(
            cells, workshop, tune, range(first, first + whole("tuning_runs", tuning_runs))
        )
    trials = [trial(cell, seed, observations=observations) for cell in cells for seed in measured]
    return tabulate(trials, workshop)


def trial(cell: Job, seed: int, **options: Any) -> Trial:
    return Trial(cell.network, cell.problem, cell.rule, cell.stop, seed, **options)


def tuned(
    cells: Sequence[Job],
    workshop: Workshop,
    grid: str,
    seeds: Iterable[int],
    near: Sequence[float | None] | None = None,
) -> list[Job]:
    """The cells, each with its best γ. Where none converges, the rule stays as it was."""
    check_grid(grid)
    searches = {
        i: Search(
            cell.network,
            cell.problem,
            cell.rule,
            cell.stop,
            grid,
            tuple(seeds),
            near[i] if near else None,
        )
        for i, cell in enumerate(cells)
        if getattr(cell.rule, "gamma", 1) is None
    }
    if any(search.stop.until is None for search in searches.values()):
        raise ValueError("tune needs until: it looks for the γ that reaches that error soonest")
    found = workshop.results(list(searches.values()), "tuning")
    result = list(cells)
    for i, best in zip(searches, found, strict=True):
        result[i] = replace(cells[i], rule=replace(cells[i].rule, **best))  # type: ignore[type-var]
    return result


def tabulate(trials: Sequence[Trial], workshop: Workshop, title: str = "runs") -> "pd.DataFrame":
    import pandas as pd

    results = workshop.results(trials, title)
    blank = dict.fromkeys(_OUTCOME, math.nan)
    rows = [_settings(t) | blank | result for t, result in zip(trials, results, strict=True)]
    return pd.DataFrame(rows).astype(dict.fromkeys(("omega", "gamma"), float))


def _settings(run: Trial) -> dict[str, Any]:
    problem, m = run.problem, run.problem.hypotheses
    row = {"network": run.network.label, "agents": run.network.agents, "hypotheses": m}
    if isinstance(problem, RandomProblem):
        row |= {"signals": problem.signals, "gap": problem.gap, "problem_seed": problem.seed}
    else:
        row |= {"problem": problem.fingerprint[:12]}
    rule = {"rule": run.rule.label, "period": run.rule.period, "omega": omega_of(run.rule, m)}
    return row | rule | {"seed": run.seed}


def _rehearse(cell: Job, observations: Any, rounds: int | None) -> None:
    """Set the cell up without running it, so that a mistake shows before any work is done."""
    options = asdict(cell.stop) | {"observations": observations}
    del options["max_rounds"]
    Simulation(cell.built_problem(), cell.network, cell.rule, **options).length(rounds)


def _listed(name: str, value: Any) -> Sequence[Any]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value]
    if not (values := value if isinstance(value, range) else list(value)):
        raise ValueError(f"{name} must not be empty")
    return values


def _rule(given: Any) -> Rule:
    given = compress.parse(given) if isinstance(given, str) else given
    return CompressedBeliefs(given) if isinstance(given, Operator) else given


def _problem(given: Any) -> BaseProblem:
    return given if isinstance(given, BaseProblem) else Problem.read(given)
