"""The Monte Carlo experiment behind Figs. 3 and 4: top_k at each ω, with a tuned γ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from cbl.compress import Full, TopK
from cbl.network import Network
from cbl.paper.presets import EPSILON, GAP, OMEGAS, SIGNALS
from cbl.rules import CompressedBeliefs
from cbl.study.jobs import Job, RandomProblem, Stop
from cbl.study.sweeping import TUNING_SEED, tabulate, trial, tuned
from cbl.study.workshop import Workshop

CELL = ["topology", "agents", "hypotheses", "omega"]
# A smaller ω costs more rounds, so its search starts from the best γ/ω of the one before.
_LAST_WIDE_SEARCH = 0.1


class Series(NamedTuple):
    """One line of a figure."""

    topology: str
    agents: int
    hypotheses: int
    runs: int
    gap: float = GAP
    normalise: bool = False


def job(series: Series, omega: float, gamma: float | None = None) -> Job:
    """ω = 1 is full communication, the rule of [26]. The cap is far above any run that works."""
    rule = CompressedBeliefs(TopK(ratio=omega), gamma, normalise=series.normalise)
    per_unit = (4e4 if series.topology in ("path", "ring") else 2e3) * max(1, GAP / series.gap)
    return Job(
        Network.parse(f"{series.topology}:{series.agents}"),
        RandomProblem(series.hypotheses, SIGNALS, series.gap),
        CompressedBeliefs(Full(), 1.0) if omega == 1 else rule,
        Stop(EPSILON, max_rounds=round(per_unit * (10 + 1 / omega))),
    )


def runs(
    lines: Sequence[Series], workshop: Workshop, omegas: Sequence[float] = OMEGAS
) -> pd.DataFrame:
    """A row for each run, at each ω ≥ 1/m and with full communication."""
    cells = {(line, 1.0): job(line, 1.0) for line in lines}
    multiples: dict[Series, float] = {}
    for omega in omegas:
        for costly in (False, True):
            group = [
                line
                for line in lines
                if omega * line.hypotheses >= 1 and (line.topology == "path") == costly
            ]
            jobs = [job(line, omega) for line in group]
            ratios = [TopK(ratio=omega).omega(line.hypotheses) for line in group]
            near = [
                min(1.0, multiples[line] * ratio) if line in multiples else None
                for line, ratio in zip(group, ratios, strict=True)
            ]
            seeds = range(TUNING_SEED, TUNING_SEED + (1 if costly else 3))
            best = tuned(jobs, workshop, "fine", seeds, near)
            for line, ratio, cell in zip(group, ratios, best, strict=True):
                cells[line, omega] = cell
                if omega <= _LAST_WIDE_SEARCH and (gamma := getattr(cell.rule, "gamma", None)):
                    multiples[line] = gamma / ratio

    order = [(line, omega) for line in lines for omega in (1.0, *omegas) if (line, omega) in cells]
    plan = [(line, omega, seed) for line, omega in order for seed in range(line.runs)]
    table = tabulate([trial(cells[line, omega], seed) for line, omega, seed in plan], workshop)
    return table.assign(
        topology=[line.topology for line, _, _ in plan],
        normalised=[line.normalise for line, _, _ in plan],
        k=(table.omega * table.hypotheses).round().astype(int),
        omega=[omega for _, omega, _ in plan],
    )


def summarised(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell, with means and 95% intervals.

    A capped run counts at its cap. A diverged run has no number of rounds, and is counted apart.
    """
    rows = []
    for cell, group in table.groupby(CELL, sort=False):
        row = dict(zip(CELL, cell, strict=True))
        row |= {"k": group.k.iloc[0], "gamma": group.gamma.iloc[0], "runs": len(group)}
        row |= {name: int((group.outcome == name).sum()) for name in ("capped", "diverged")}
        for name in ("rounds", "bits"):
            mean, margin = _mean_and_margin(group[name][group.outcome != "diverged"])
            row |= {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
        rows.append(row)
    return pd.DataFrame(rows)


def _mean_and_margin(values: pd.Series) -> tuple[float, float]:
    if len(values) < 2:
        return values.mean(), np.nan
    return values.mean(), stats.t.ppf(0.975, len(values) - 1) * values.sem()
