"""Fig. 2: five operators on six topologies."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cbl import compress, plot
from cbl.paper import experiment
from cbl.paper.experiment import Point, Setting
from cbl.paper.figures.scaling import sample
from cbl.paper.presets import (
    EPSILON,
    FIG2_ERROR,
    FIG2_SHARES,
    PAPER,
    SIX_TOPOLOGIES,
    Preset,
    preset_of,
    size_label,
)
from cbl.study.scheduler import Scheduler

CAPTION = (
    "Fig. 2. The first agent's belief in θ* by round, and the error, the mean of ‖μ̃ − μ*‖, by bits "
    "sent over the network. The paper shows one sequence of observations; here each run has its "
    "own planted problem and sequence, which all five operators share. On the left, dots are means "
    "over the runs and lines are their moving means. On the right, lines are medians and bands are "
    "their 95% intervals. A run stops when its error first falls below 1e-8, and then counts at "
    "its last values. γ is the fastest of ω/4, ω/2, ω, 2ω and 4ω on other problems."
)
_POINTS, _WINDOW = 61, 5
_TITLES = {"er-log": "ER, p = 2 log(n)/n", "er-sqrt": "ER, p = 2/√n"}


def operators(setting: Setting, until: float) -> list[Point]:
    return [
        experiment.printed(setting, compress.parse(label), until, "distance")
        for label in plot.OPERATORS
    ]


def table(preset: str | Preset = "quick", **running: Any) -> pd.DataFrame:
    """A row for each point of each curve."""
    size = preset_of(preset)
    settings = [Setting(kind, size.agents, size.hypotheses) for kind in SIX_TOPOLOGIES]
    chosen = [point for setting in settings for point in operators(setting, EPSILON)]
    runs = experiment.measured(chosen, size, Scheduler(**running), "paper", history=True)
    keys = ["family", "topology", "agents", "hypotheses", "rule", "gamma"]
    curves = runs.groupby(keys, sort=False)[["outcome", "problem_seed", "history"]].apply(curve)
    return curves.reset_index(keys).reset_index(drop=True)


def curve(runs: pd.DataFrame) -> pd.DataFrame:
    """Until four runs in five have ended. One that has ended stays at its last values."""
    histories = list(runs.history.dropna())
    if not histories:
        return pd.DataFrame([experiment.counts(runs)])
    last = np.quantile([history["round"][-1] for history in histories], 0.8, method="higher")
    rounds = np.unique(np.linspace(0, last, _POINTS).round().astype(int))
    beliefs = [np.interp(rounds, h["round"], h["belief"]) for h in histories]
    # Between two recorded rounds an error falls geometrically.
    logs = [np.interp(rounds, h["round"], np.log(np.fmax(h["error"], 1e-300))) for h in histories]
    errors = np.sort(np.exp(logs), axis=0)
    rank = max(1, int(stats.binom.ppf(0.025, len(histories), 0.5)))  # of the median's lower limit
    columns = {
        "round": rounds,
        "bits": rounds * (histories[0]["bits"][-1] / histories[0]["round"][-1]),
        "belief": np.mean(beliefs, axis=0),
        "error": np.median(errors, axis=0),
        "error_low": errors[rank - 1],
        "error_high": errors[-rank],
    }
    return pd.DataFrame(experiment.counts(runs) | columns)


def draw(table: pd.DataFrame) -> plot.Picture:
    topologies = list(table.groupby(["topology", "agents", "hypotheses"], sort=False))
    with plot.panels(len(topologies), 2, height=0.8 + 1.35 * len(topologies)) as (figure, grid):
        for letter, ((kind, n, m), curves), (left, right) in zip(
            "abcdefghijkl", topologies, grid, strict=False
        ):
            for label, points in curves[curves["round"] > 0].groupby("rule", sort=False):
                _draw_curve(left, right, points, label)
            left.set_title(
                f"({letter}) {_TITLES.get(kind, kind)}, {size_label(n=n, m=m)}", loc="left"
            )
            right.set_title(_failures(curves), loc="right", color=plot.VERMILION)
            if (kind, n, m) == ("torus", PAPER.agents, PAPER.hypotheses):
                _mark_papers_shares(right, curves[curves.rule == "full"])
            ends = curves.groupby("rule")[["round", "bits"]].max()
            left.set(xscale="log", xlim=ends["round"].min() / 30, ylabel="belief in θ*")
            right.set(xscale="log", xlim=ends.bits.min() / 8, ylabel="error")
            right.set(yscale="log", ylim=(EPSILON, 4), yticks=[1, 1e-4, 1e-8])
        left.set_xlabel("round (dots are means over the runs, lines their moving means)")
        right.set_xlabel("bits sent over the network")
        figure.legend(
            *left.get_legend_handles_labels(),
            loc="outside upper center",
            ncols=5,
            title=f"{table.family.iloc[0]} problems, {sample(table)}",
        )
    return figure


def _draw_curve(left: Any, right: Any, points: pd.DataFrame, label: str) -> None:
    style = plot.OPERATORS[label]
    left.scatter(points["round"], points.belief, 2, style["color"], alpha=0.35, lw=0)
    left.plot(points["round"], _moving_mean(points.belief.to_numpy()), label=label, **style)
    right.plot(points.bits, points.error, **style)
    band = points.error_low, points.error_high
    right.fill_between(points.bits, *band, color=style["color"], alpha=0.2, lw=0)


def _mark_papers_shares(axes: Any, full: pd.DataFrame) -> None:
    bits = np.interp(-np.log(FIG2_ERROR), -np.log(full.error), full.bits)
    low, high = FIG2_SHARES
    axes.plot([low * bits, high * bits], [FIG2_ERROR] * 2, **plot.PAPER_MARK | {"linestyle": "-"})
    text = f"stars: the paper's {100 * low:g}–{high:.0%} of full's bits, at an error of 1e-5"
    axes.set_title(text, loc="left", color=plot.VERMILION, size=7)


def _moving_mean(values: np.ndarray) -> list[float]:
    """Its window narrows at both ends, so that the line ends on the last measurement."""
    reaches = (min(_WINDOW // 2, j, values.size - 1 - j) for j in range(values.size))
    return [values[j - reach : j + reach + 1].mean() for j, reach in enumerate(reaches)]


def _failures(curves: pd.DataFrame) -> str:
    return "; ".join(
        f"{row.rule}: {getattr(row, name)} of {row.runs} {name}"
        for row in curves.drop_duplicates("rule").itertuples()
        for name in ("capped", "diverged")
        if getattr(row, name)
    )
