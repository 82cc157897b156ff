"""The Monte Carlo experiment behind Figs. 3 and 4: top_k at each ω, with a tuned γ."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from scipy import stats

from cbl.compress import Full, TopK
from cbl.network import Network
from cbl.paper.presets import EPSILON, GAP, OMEGAS, SIGNALS
from cbl.rules import CompressedBeliefs
from cbl.study.jobs import Job, RandomProblem, Stop
from cbl.study.sweeping import TUNING_SEED, tabulate, trial, tuned
from cbl.study.workshop import Workshop

_LINE = ["topology", "agents", "hypotheses", "gap", "normalised"]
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
        omega=[omega for _, omega, _ in plan],
    )


def summarised(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell, with 95% intervals over its runs.

    `rounds` and `bits` are means. `rounds_ratio` and `bits_ratio` divide them by those of full
    communication on the same seeds. A capped run counts at its cap. A diverged run has no number
    of rounds, and is counted apart.
    """
    rows = []
    for line, together in table.groupby(_LINE, sort=False):
        full = together[together.omega == 1].set_index("seed")
        for (rule, omega), cell in together.groupby(["rule", "omega"], sort=False):
            row = dict(zip(_LINE, line, strict=True)) | {"rule": rule, "omega": omega}
            row |= {"gamma": cell.gamma.iloc[0], "runs": len(cell)}
            row |= {name: (cell.outcome == name).sum() for name in ("capped", "diverged")}
            ended = cell[cell.outcome != "diverged"].set_index("seed")
            for name in ("rounds", "bits"):
                row |= _ratio(name, ended[name], pd.Series(1.0, ended.index))
                row |= _ratio(f"{name}_ratio", ended[name], full[name][ended.index])
            rows.append(row)
    return pd.DataFrame(rows)


def _ratio(name: str, y: pd.Series, x: pd.Series) -> dict[str, float]:
    """mean(y)/mean(x) for paired runs, with Student's interval by the delta method."""
    ratio = y.mean() / x.mean()
    margin = stats.t.ppf(0.975, len(y) - 1) * (y - ratio * x).sem() / x.mean()
    return {name: ratio, f"{name}_low": ratio - margin, f"{name}_high": ratio + margin}
