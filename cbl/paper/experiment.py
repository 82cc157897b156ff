"""The Monte Carlo experiment behind every figure: tune γ, then run on other problems."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import pandas as pd
from scipy import stats

from cbl.analysis.arrays import as_arrays
from cbl.analysis.predict import FEW_DRAWS, largest_validated_step, predicted
from cbl.compress import Full, Operator, TopK, parse
from cbl.network import Network
from cbl.paper.presets import EPSILON, GAP, OMEGAS, SIGNALS, Preset
from cbl.problem import Problem
from cbl.problem.drawn import RandomProblem
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate import Stop
from cbl.study.jobs import Job
from cbl.study.scheduler import Scheduler
from cbl.study.sweeping import TUNING_SEED, tabulate, trial, tuned
from theory.prediction import Model

FIRST_SEED = 1000  # the planted family was chosen on small seeds, so none of those is measured
THIN = ("path", "ring")
SETTING = ["family", "topology", "agents", "hypotheses", "gap", "normalised"]

# Close problems on thin graphs are tuned on one problem, climbing from this multiple of ω.
_FIRST_MULTIPLE = 2**2.5
# At the default gap their rounds grow as 1/ω, so a smaller ω takes the γ/ω of this one.
_LEAST_TUNED_OMEGA = 0.01

_network = cache(Network.parse)


class Setting(NamedTuple):
    """One line of a figure. Its problems are close ones with this gap, or else planted."""

    topology: str
    agents: int
    hypotheses: int
    gap: float | None = None
    normalise: bool = False

    @property
    def family(self) -> str:
        return "planted" if self.gap is None else "close"

    @property
    def slow(self) -> bool:
        return self.family == "close" and self.topology in THIN

    def runs(self, size: Preset) -> int:
        if self.family == "planted":
            return size.runs
        return size.slow_runs if self.slow else size.side_runs


class Point(NamedTuple):
    """One point of a figure."""

    setting: Setting
    rule: Rule
    stop: Stop
    omega: float | None = None  # as the figure names it, before k = ωm is rounded

    def at_step(self, gamma: float | None) -> Point:
        return self._replace(rule=self.rule.at_step(gamma))

    def job(self, seed: int = 0) -> Job:
        at = self.setting
        problem = RandomProblem(at.hypotheses, SIGNALS, at.gap, seed, at.family)
        return Job(_network(f"{at.topology}:{at.agents}"), problem, self.rule, self.stop)


def printed(setting: Setting, Q: Operator, until: float = EPSILON, error: str = "belief") -> Point:
    """Eq. 5 to its first crossing, as in the paper. Full communication is the rule of [26]."""
    omega = Q.omega(setting.hypotheses)
    rule = CompressedBeliefs(Q, normalise=setting.normalise)
    stop = Stop(until, error, stay=1, max_rounds=cap(setting, omega))
    return Point(setting, CompressedBeliefs(Q, 1.0) if omega == 1 else rule, stop, omega)


def cap(setting: Setting, omega: float) -> int:
    """Many times the rounds of any run that works."""
    per_unit = 200 if setting.gap is None else 50 / min(setting.gap, GAP)
    return round(per_unit * (8 if setting.topology in THIN else 1) * (10 + 1 / omega))


def top_k(settings: Iterable[Setting], omegas: Sequence[float] = OMEGAS) -> list[Point]:
    """Full communication, and top_k at each ω ≥ 1/m."""
    return [
        printed(setting, Full() if omega == 1 else TopK(ratio=omega))._replace(omega=omega)
        for setting in settings
        for omega in (1.0, *omegas)
        if omega * setting.hypotheses >= 1
    ]


def with_steps(
    points: Sequence[Point], size: Preset, scheduler: Scheduler, grid: str
) -> list[Point]:
    """The points, each with the γ that is fastest on problems that are not measured.

    As in the paper, that γ need not stay stable after the target is reached.
    """
    found = list(points)
    for slow in (False, True):
        chosen = [
            i
            for i, point in enumerate(points)
            if point.setting.slow == slow and point.rule.tunable and point.rule.gamma is None
        ]
        searched: list[Any] = [_cheaper(points[i]) for i in chosen]
        near = [min(1.0, _FIRST_MULTIPLE * _omega(point)) for point in searched] if slow else None
        seeds = range(TUNING_SEED, TUNING_SEED + (1 if slow else size.tuning_runs))
        jobs = [point.job() for point in searched]
        best: list[Any] = tuned(
            jobs, scheduler, grid, seeds, near, fresh_problems=True, confirm=False
        )
        for i, point, job in zip(chosen, searched, best, strict=True):
            gamma = job.rule.gamma
            if gamma and point is not points[i]:
                gamma *= _omega(points[i]) / _omega(point)
            found[i] = points[i].at_step(gamma)
    return found


def _cheaper(point: Point) -> Point:
    """The point to search in this one's place."""
    costly = point.setting.slow and point.setting.gap == GAP and _omega(point) < _LEAST_TUNED_OMEGA
    if costly and isinstance(point.rule, CompressedBeliefs):
        return point._replace(rule=replace(point.rule, operator=TopK(ratio=_LEAST_TUNED_OMEGA)))
    return point


def _omega(point: Any) -> float:
    return point.rule.omega(point.setting.hypotheses)


def run(
    points: Sequence[Point], seeds: Sequence[Iterable[int]], scheduler: Scheduler, **options: Any
) -> pd.DataFrame:
    """A row for each run, on each point's seeds. A seed draws a problem and its observations."""
    plan = [(i, seed) for i, own in enumerate(seeds) for seed in own]
    jobs = {(i, seed): points[i].job(seed) for i, seed in plan}
    # Runs on one problem are adjacent, so that it is built once.
    plan.sort(key=lambda key: (jobs[key].network.agents, repr(jobs[key].problem)))
    table = tabulate([trial(jobs[key], key[1], **options) for key in plan], scheduler)
    table = table.assign(
        point=[i for i, _ in plan],
        topology=[points[i].setting.topology for i, _ in plan],
        gap=pd.Series([points[i].setting.gap for i, _ in plan], dtype=float),
        normalised=[points[i].setting.normalise for i, _ in plan],
        omega=[points[i].omega for i, _ in plan],
    )
    return table.sort_values(["point", "seed"], ignore_index=True)


def measured(
    points: Sequence[Point], size: Preset, scheduler: Scheduler, grid: str = "fine", **options: Any
) -> pd.DataFrame:
    """Tune the points and run them: a row for each run."""
    seeds = [range(FIRST_SEED, FIRST_SEED + point.setting.runs(size)) for point in points]
    return run(with_steps(points, size, scheduler, grid), seeds, scheduler, **options)


def with_predictions(table: pd.DataFrame, problems: int) -> pd.DataFrame:
    """Add `cbl.predict`'s median to each row of Fig. 3 or 4, as a mean over its first problems.

    It is at the row's γ or, where that is beyond the validated range, at the largest γ within it.
    """
    rows = []
    for (topology, n, m), cells in table.groupby(["topology", "agents", "hypotheses"]):
        network, rules = _network(f"{topology}:{n}"), {}
        for cell in cells.dropna(subset="gamma").itertuples():
            rule = CompressedBeliefs(parse(cell.rule))
            rules[cell.Index] = rule.at_step(
                min(cell.gamma, largest_validated_step(rule, network, m))
            )
        for seed in range(FIRST_SEED, FIRST_SEED + problems):
            problem = Problem.planted(n, m, SIGNALS, seed)
            arrays = as_arrays(problem, network, CompressedBeliefs(Full()), "predict")
            model = Model(arrays, EPSILON, lasting=False, draws=FEW_DRAWS)
            for index, rule in rules.items():
                found = predicted(model, network, rule, Stop(EPSILON, stay=1))
                rows.append((index, found.gamma, found.rounds, found.bits))
    columns = ["row", "predicted_gamma", "predicted_rounds", "predicted_bits"]
    by_row = pd.DataFrame(rows, columns=columns, dtype=float).groupby("row")
    return table.join(by_row.agg(dict(zip(columns[1:], ("first", "mean", "mean"), strict=True))))


def counts(runs: pd.DataFrame) -> dict[str, int]:
    failed = {name: (runs.outcome == name).sum() for name in ("capped", "diverged")}
    return {"runs": len(runs), "problems": runs.problem_seed.nunique(), **failed}


def summarised(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each point, with 95% intervals over its runs, and so over their problems.

    `rounds` and `bits` are means. `rounds_ratio` and `bits_ratio` divide them by those of full
    communication on the same seeds. A capped run counts at its cap. A diverged run has no number
    of rounds, and is counted apart.
    """
    rows = []
    for setting, together in table.groupby(SETTING, sort=False, dropna=False):
        full = together[together.omega == 1].set_index("seed")
        for (rule, omega), point in together.groupby(["rule", "omega"], sort=False):
            row = dict(zip(SETTING, setting, strict=True)) | {"rule": rule, "omega": omega}
            row |= {"gamma": point.gamma.iloc[0], **counts(point)}
            ended = point[point.outcome != "diverged"].set_index("seed")
            for name in ("rounds", "bits"):
                row |= _ratio(name, ended[name], pd.Series(1.0, ended.index))
                row |= _ratio(f"{name}_ratio", ended[name], full[name][ended.index])
            rows.append(row)
    return pd.DataFrame(rows)


def _ratio(name: str, y: pd.Series, x: pd.Series) -> dict[str, float]:
    """mean(y)/mean(x) for paired runs, with Student's interval for its log by the delta method."""
    ratio = y.mean() / x.mean()
    spread = math.exp(stats.t.ppf(0.975, len(y) - 1) * (y - ratio * x).sem() / y.mean())
    return {name: ratio, f"{name}_low": ratio / spread, f"{name}_high": ratio * spread}
