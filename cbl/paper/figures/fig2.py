"""Fig. 2: five operators on six topologies, on one fixed sequence of observations."""

from typing import Any

import numpy as np
import pandas as pd

from cbl import compress, plot
from cbl.network import Network
from cbl.paper.presets import EPSILON, GAP, PAPER, SIGNALS, Preset, preset_of
from cbl.rules import CompressedBeliefs
from cbl.study.jobs import Job, RandomProblem, Stop
from cbl.study.sweeping import tabulate, trial, tuned
from cbl.study.workshop import Workshop

CAPTION = (
    "Fig. 2. The first agent's belief in θ* by round, and the error, the mean of ‖μ̃ − μ*‖, by bits "
    "sent over the network. All curves of a topology share one sequence of observations, and γ is "
    "the fastest of ω/4, ω/2, ω, 2ω and 4ω on it. Random operators are means of 10 repeats. "
    "Under compression a single belief flickers between 0 and 1, so on the left the dots are "
    "measurements and each line is their moving mean over up to 11 points. "
    f"The problem is random, with C₁ = {GAP}."
)
_OBSERVATIONS = 0  # their seed; repeats of a random operator take seeds 1, 2, ...
_WINDOW = 11
_MAX_ROUNDS = 2_000_000
_TITLES = {"er-log": "ER, p = 2 log(n)/n", "er-sqrt": "ER, p = 2/√n"}


def jobs(network: str, m: int, until: float, normalise: bool = False) -> list[Job]:
    """A job for each operator, with γ yet to be tuned. Full communication is the rule of [26]."""
    rules = [
        CompressedBeliefs(compress.parse(label), normalise=normalise)
        if label != "full"
        else CompressedBeliefs(compress.Full(), 1.0)
        for label in plot.OPERATORS
    ]
    setting = Network.parse(network), RandomProblem(m, SIGNALS, GAP)
    return [Job(*setting, rule, Stop(until, "distance", max_rounds=_MAX_ROUNDS)) for rule in rules]


def table(preset: str | Preset = "quick", **running: Any) -> pd.DataFrame:
    """A row for each point of each curve."""
    size, workshop = preset_of(preset), Workshop(**running)
    cells = [
        job for name in size.fig2_networks for job in jobs(name, size.fig2_hypotheses, EPSILON)
    ]
    cells = tuned(cells, workshop, "paper", [_OBSERVATIONS])
    kinds = [name.partition(":")[0] for name in size.fig2_networks for _ in plot.OPERATORS]
    plan = [
        (kind, trial(cell, 1 + repeat, observation_seed=_OBSERVATIONS, history=True))
        for kind, cell in zip(kinds, cells, strict=True)
        for repeat in range(1 if compress.parse(cell.rule.label).deterministic else size.repeats)
    ]
    runs = tabulate([run for _, run in plan], workshop, "Fig. 2")
    runs["topology"] = [kind for kind, _ in plan]
    keys = ["topology", "agents", "hypotheses", "rule", "gamma"]
    curves = runs.groupby(keys, sort=False)[["outcome", "history"]].apply(_mean_curve)
    return curves.reset_index(keys).reset_index(drop=True)


def _mean_curve(repeats: pd.DataFrame) -> pd.DataFrame:
    """On the rounds of the longest repeat. One that has ended stays at its last values."""
    counts = {name: (repeats.outcome == name).sum() for name in ("capped", "diverged")}
    histories = list(repeats.history.dropna())
    blank = {"round": [0], "bits": [0]}
    longest = max(histories, key=lambda history: history["round"][-1], default=blank)
    means = {
        name: np.mean([np.interp(longest["round"], h["round"], h[name]) for h in histories], axis=0)
        for name in ("belief", "error")
        if histories
    }
    axes = {name: longest[name] for name in blank}
    return pd.DataFrame({"runs": len(repeats), **counts, **axes, **means})


def draw(table: pd.DataFrame) -> plot.Picture:
    topologies = list(table.groupby(["topology", "agents", "hypotheses"], sort=False))
    with plot.panels(len(topologies), 2, height=0.6 + 1.42 * len(topologies)) as (figure, grid):
        for letter, ((kind, n, m), curves), (left, right) in zip(
            "abcdefghijkl", topologies, grid, strict=False
        ):
            for label, curve in curves.groupby("rule", sort=False):
                later = curve[curve["round"] > 0]
                style = plot.OPERATORS[label]
                smooth = _moving_mean(later.belief.to_numpy())
                left.scatter(later["round"], later.belief, 2, style["color"], alpha=0.35, lw=0)
                left.plot(later["round"], smooth, label=label, **style)
                right.plot(later.bits, later.error, **style)
            small = (n, m) != (PAPER.fig4_agents, PAPER.fig2_hypotheses)
            title = f"({letter}) {_TITLES.get(kind, kind)}, n = {n}, m = {m}"
            left.set_title(title + " (scaled down)" * small, loc="left")
            right.set_title(_failures(curves), loc="right", color=plot.VERMILION)
            ends = curves.groupby("rule")[["round", "bits"]].max()
            left.set(xscale="log", xlim=ends["round"].min() / 30, ylabel="belief in θ*")
            right.set(xscale="log", xlim=ends.bits.min() / 8, ylabel="error")
            right.set(yscale="log", ylim=(EPSILON, 4), yticks=[1, 1e-4, 1e-8])
        left.set_xlabel("round")
        right.set_xlabel("bits sent over the network")
        figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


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
