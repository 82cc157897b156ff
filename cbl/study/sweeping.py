"""`sweep`: every combination of networks, problems, rules and seeds, as a table."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbl import compress
from cbl.checks import whole
from cbl.compress import Operator
from cbl.identity import Description, Opaque
from cbl.network import Network
from cbl.problem import BaseProblem, Problem
from cbl.problem.drawn import RandomProblem
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate import Simulation, Stop
from cbl.simulate.stop import MAX_ROUNDS, STAY
from cbl.study.jobs import Job, Search, Trial
from cbl.study.keys import ENGINE
from cbl.study.tuning import check_search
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
    family: str | Iterable[str] = "close",
    hypotheses: int | Iterable[int] = 400,
    signals: int | Iterable[int] = 20,
    gap: float | Iterable[float] | None = None,
    problem_seed: int | Iterable[int] = 0,
    observations: Any = None,
    seeds: Iterable[int] = (0,),
    tune: bool | str | None = None,
    tuning_runs: int = 1,
    until: float | None = None,
    rounds: int | None = None,
    error: str = "belief",
    stay: float = STAY,
    max_rounds: int = MAX_ROUNDS,
    settle: bool | int | None = None,
    store: str | Path | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> "pd.DataFrame":
    """Run every combination once for each seed, and give a table with a row for each run.

    The arguments up to `problem_seed` each take one value or a list. A network is a `Network`, a
    label or a file. A rule is a `Rule`, or an operator or its label for the paper's rule. A
    problem is a problem or a file; without one it is random, of the `family` "close"
    (`Problem.random`) or "planted". With `tune=True`, or a grid's name, a rule whose γ is not given
    gets it from `cbl.tune`, on seeds that are not measured. Runs stop as in `cbl.run`, except that
    `observations` settle by default, and that with no other end they stop at an error of 1e-8.

    With a `store`, each finished run is kept in that file, and is not computed again.
    """
    ends = {"until": until, "error": error, "stay": stay, "max_rounds": max_rounds}
    stop = Stop.with_defaults(observations is not None, rounds=rounds, settle=settle, **ends)
    if not isinstance(seeds, Iterable):
        raise ValueError(f"seeds must be a list or a range, such as range({seeds!r})")
    workshop = Workshop(store, workers, executor, progress)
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
    if problem is None:
        close = "close" in axes["family"]  # then the gaps are for that family alone
        draws = (
            RandomProblem(m, s, None if close and kind != "close" else c1, draw, kind)
            for kind, m, s, c1, draw in itertools.product(*(axes[name] for name in random))
        )
        problems = list(dict.fromkeys(draws))
    else:
        problems = [_problem(each) for each in _listed("problem", problem)]
    networks = [Network.parse(str(n)) if not isinstance(n, Network) else n for n in axes["network"]]
    rules = [_rule(each) for each in axes["rule"]]
    given = cells = [Job(n, p, r, stop) for n, p, r in itertools.product(networks, problems, rules)]
    measured = [whole("a seed", seed, least=0) for seed in axes["seeds"]]
    for cell in cells:  # so that a mistake shows before any work is done
        Simulation(cell.built_problem(), cell.network, cell.rule, stop, observations=observations)
    if tune:
        first = max(TUNING_SEED, max(measured) + 1)
        unmeasured = range(first, first + whole("tuning_runs", tuning_runs))
        cells = tuned(cells, workshop, None if tune is True else tune, unmeasured)
    table = tabulate(
        [trial(cell, seed, observations=observations) for cell in cells for seed in measured],
        workshop,
    )
    for name in ("network", "rule"):
        table[name] = _distinct_labels([getattr(cell, name) for cell in given for _ in measured])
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


def trial(cell: Job, seed: int, **options: Any) -> Trial:
    return Trial(cell.network, cell.problem, cell.rule, cell.stop, seed, **options)


def tuned(
    cells: Sequence[Job],
    workshop: Workshop,
    grid: str | None,
    seeds: Iterable[int],
    near: Sequence[float | None] | None = None,
    **options: Any,
) -> list[Job]:
    """The cells, each with its best γ. Where none converges, the rule stays as it was.

    The options are those of `Search`.
    """
    searches = {}
    for i, cell in enumerate(cells):
        check_search(grid, cell.stop)
        if getattr(cell.rule, "gamma", 1) is None:
            setting = cell.network, cell.problem, cell.rule, cell.stop
            searches[i] = Search(*setting, grid, tuple(seeds), near[i] if near else None, **options)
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
    table = pd.DataFrame(rows)
    if "decision" in table:  # beside a None, pandas would turn whole numbers into floats
        table["decision"] = pd.Series([row.get("decision") for row in rows], dtype=object)
    real = {"gap", "omega", "gamma", "confidence"}.intersection(table)
    return table.astype(dict.fromkeys(real, float))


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


def _rule(given: Any) -> Rule:
    given = compress.parse(given) if isinstance(given, str) else given
    return CompressedBeliefs(given) if isinstance(given, Operator) else given


def _problem(given: Any) -> BaseProblem:
    return given if isinstance(given, BaseProblem) else Problem.read(given)
