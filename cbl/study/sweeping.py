"""`sweep`: every combination of networks, problems, rules and seeds, as a table."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy import pandas as pd

from cbl import compress
from cbl.compress import Operator
from cbl.identity import Description, Opaque
from cbl.network import Network
from cbl.problem import BaseProblem, Problem
from cbl.problem.changing import with_changes
from cbl.problem.drawn import RandomProblem
from cbl.rules import Rule
from cbl.rules.names import with_operator
from cbl.simulate import Simulation, Stop
from cbl.simulate.steady import OutOfReach
from cbl.simulate.stop import with_defaults
from cbl.study.jobs import Job, Search, Trial
from cbl.study.keys import ENGINE
from cbl.study.scheduler import Scheduler
from cbl.study.tuning import check_search
from cbl.validation import whole

MOST_RUNS = 10**6
TUNING_SEED = 10**6  # tuning takes its seeds from here up, apart from the measured ones
_OUTCOME = ("gamma", "outcome", "rounds", "bits", "bits_per_link", "error")


def sweep(
    *,
    network: Any,
    rule: Any,
    problem: Any = None,
    family: str | Iterable[str] = "close",
    hypotheses: int | Iterable[int] = 400,
    signals: int | Iterable[int] = 20,
    gap: float | Iterable[float] | None = None,
    problem_seed: int | Iterable[int] = 0,
    then: str | Iterable[str] = (),
    seeds: Iterable[int] = (0,),
    tune: bool | str | None = None,
    tuning_runs: int = 1,
    store: str | Path | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    **keywords: Any,
) -> pd.DataFrame:
    """Run every combination once for each seed, on all cores.

    The arguments up to `problem_seed` each take one value or a list.

    Args:
        network: A `Network`, a label or a file.
        rule: A `Rule`, or an operator or its label for the paper's rule; for `RobustBeliefs`, if
            any network's links fail.
        problem: A problem or a file. Without one it is random.
        family: "close" (`Problem.random`) or "planted".
        hypotheses, signals, gap, problem_seed: Of the random problem.
        then: Changes to every problem. After round 1000, "3@1000" makes hypothesis 3 the truth.
        seeds: Of the runs.
        tune: True, or a grid's name. A rule whose γ is not given then gets it from `cbl.tune`.
        tuning_runs: The number of seeds for that, none of which is measured.
        store: A file that keeps each finished run, so that it is not computed again.
        workers, executor: How many cores to use, or a `concurrent.futures.Executor`.
        progress: Show a bar on a long sweep.
        keywords: Any others of `cbl.run`. `observations` settle by default, and runs with no other
            end stop at an error of 1e-8.

    Returns:
        A DataFrame with a row for each run.

    Example:
        >>> table = cbl.sweep(network="ring:5", hypotheses=9, rule=["top:1", "full"], seeds=[0, 1])
        >>> table.outcome.tolist()
        ['converged', 'converged', 'converged', 'converged']
    """
    if "seed" in keywords:
        raise ValueError("a sweep takes seeds, such as seeds=[3], and no seed")
    stop, options = Stop.split(with_defaults(keywords))
    if not isinstance(seeds, Iterable):
        raise ValueError(f"seeds must be a list or a range, such as range({seeds!r})")
    scheduler = Scheduler(store, workers, executor, progress)
    random = {
        "family": family,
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
    changes = (then,) if isinstance(then, str) else tuple(then)
    if problem is None:
        close = "close" in axes["family"]  # then the gaps are for that family alone
        draws = (
            RandomProblem(m, s, None if close and kind != "close" else c1, draw, kind, changes)
            for kind, m, s, c1, draw in itertools.product(*(axes[name] for name in random))
        )
        problems = list(dict.fromkeys(draws))
    else:
        problems = [with_changes(_problem(each), changes) for each in _listed("problem", problem)]
    networks = [Network.parse(str(n)) if not isinstance(n, Network) else n for n in axes["network"]]
    rules = [_rule(each, networks) for each in axes["rule"]]
    combinations = itertools.product(networks, problems, rules)
    given = jobs = [Job(n, p, r, stop, options=options) for n, p, r in combinations]
    measured = [whole("a seed", seed, least=0) for seed in axes["seeds"]]
    for job in jobs:  # so that a mistake shows before any work is done
        with suppress(*[OutOfReach] if tune and job.rule.gamma is None else []):
            Simulation(job.built_problem(), job.network, job.rule, stop, **options).advance(0)
    if tune:
        first = max(TUNING_SEED, max(measured) + 1)
        unmeasured = range(first, first + whole("tuning_runs", tuning_runs))
        jobs = tuned(jobs, scheduler, None if tune is True else tune, unmeasured)
    table = tabulate(
        [trial(job, seed) for job in jobs for seed in measured],
        scheduler,
    )
    for name in ("network", "rule"):
        table[name] = _distinct_labels([getattr(job, name) for job in given for _ in measured])
    if any(each.outages.loss for each in networks):
        table.insert(1, "loss", [job.network.outages.loss for job in given for _ in measured])
    return table


def _distinct_labels(things: Sequence[Any]) -> list[str]:
    """Where different networks or rules share a label, each gets a number too: graph #2."""
    namesakes: defaultdict[str, list[Any]] = defaultdict(list)
    for thing in {id(thing): thing for thing in things}.values():
        namesakes[thing.label].append(thing)
    labels = {}
    for label, group in namesakes.items():
        contents = [_beside_gamma(thing) if len(group) > 1 else "" for thing in group]
        numbers = {content: j for j, content in enumerate(dict.fromkeys(contents), start=1)}
        for thing, content in zip(group, contents, strict=True):
            labels[id(thing)] = f"{label} #{numbers[content]}" if len(numbers) > 1 else label
    return [labels[id(thing)] for thing in things]


def _beside_gamma(thing: Network | Rule) -> str:
    """What tells it from another, apart from γ, which has a column of its own."""
    if isinstance(thing, Network):
        return thing.fingerprint
    try:
        return Description([type(thing), vars(thing) | {"gamma": None}], ENGINE).text
    except Opaque:
        return str(id(thing))


def trial(job: Job, seed: int, history: bool = False) -> Trial:
    return Trial(**vars(job), seed=seed, history=history)


def tuned(
    jobs: Sequence[Job],
    scheduler: Scheduler,
    grid: str | None,
    seeds: Iterable[int],
    near: Sequence[float | None] | None = None,
    **options: Any,
) -> list[Job]:
    """The jobs, each with its best γ. Where none converges, the rule stays as it was.

    The options are those of `Search`.
    """
    searches = {}
    for i, job in enumerate(jobs):
        check_search(grid, job.stop)
        if job.rule.tunable and job.rule.gamma is None:
            setting = job.network, job.problem, job.rule, job.stop
            searches[i] = Search(
                *setting,
                grid,
                tuple(seeds),
                near[i] if near else None,
                options=job.options,
                **options,
            )
    found = scheduler.results(list(searches.values()), "tuning")
    result = list(jobs)
    for i, best in zip(searches, found, strict=True):
        result[i] = replace(jobs[i], rule=jobs[i].rule.at_step(best["gamma"]))
    return result


def tabulate(trials: Sequence[Trial], scheduler: Scheduler, title: str = "runs") -> pd.DataFrame:
    results = scheduler.results(trials, title)
    blank = dict.fromkeys(_OUTCOME, math.nan)
    rows = [_settings(t) | blank | result for t, result in zip(trials, results, strict=True)]
    table = pd.DataFrame(rows)
    if "decision" in table:  # beside a None, pandas would turn whole numbers into floats
        table["decision"] = pd.Series([row.get("decision") for row in rows], dtype=object)
    floats = {"gap", "omega", "gamma", "confidence"}.intersection(table)
    return table.astype(dict.fromkeys(floats, float))


def _settings(run: Trial) -> dict[str, Any]:
    problem, m = run.problem, run.problem.hypotheses
    row = {"network": run.network.label, "agents": run.network.agents, "hypotheses": m}
    if isinstance(problem, RandomProblem):
        row |= {"family": problem.family, "signals": problem.signals, "gap": problem.gap}
        row |= {"problem_seed": problem.seed}
    else:
        row |= {"problem": problem.fingerprint[:12]}
    rule = {"rule": run.rule.label, "period": run.rule.period, "omega": run.rule.omega(m)}
    return row | rule | {"seed": run.seed}


def _listed(name: str, value: Any) -> Sequence[Any]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value]
    if not (values := value if isinstance(value, range) else list(value)):
        raise ValueError(f"{name} must not be empty")
    return values


def _rule(given: Any, networks: Sequence[Network]) -> Rule:
    given = compress.parse(given) if isinstance(given, str) else given
    return with_operator(given, *networks) if isinstance(given, Operator) else given


def _problem(given: Any) -> BaseProblem:
    return given if isinstance(given, BaseProblem) else Problem.read(given)
