"""The share of bits that compression needs, as printed and with normalising in place.

Its table holds every measurement behind the verdicts on the paper's numbers.
"""

from typing import Any

import pandas as pd

from cbl import plot
from cbl.paper import cells
from cbl.paper.cells import Series
from cbl.paper.figures import fig2
from cbl.paper.figures.scaling import error_bars
from cbl.paper.presets import GAP, OMEGAS, PAPER, TOPOLOGIES, Preset, preset_of
from cbl.study.sweeping import TUNING_SEED, tabulate, trial, tuned
from cbl.study.workshop import Workshop

CAPTION = (
    "How the saving depends on C₁, which the paper does not give: bits and rounds of top_k on the "
    "torus, as multiples of full communication's, at an error of 1e-8 and with 95% intervals. "
    "Dotted lines are the paper's numbers. Normalising μ in place is not in the printed algorithm."
)
ERROR = 1e-5  # of the claim about Fig. 2
_PRINTED_SHARES = {0.0025: 0.025, 0.1: 0.1}


def table(preset: str | Preset = "quick", **running: Any) -> pd.DataFrame:
    size, workshop = preset_of(preset), Workshop(**running)
    parts = [
        cells.summarised(runs).assign(experiment=experiment)
        for normalise in (False, True)
        for experiment, runs in _experiments(size, workshop, normalise).items()
    ]
    return pd.concat(parts, ignore_index=True)


def _experiments(size: Preset, workshop: Workshop, normalise: bool) -> dict[str, pd.DataFrame]:
    """As printed, "cells" and "long path" are runs of Figs. 3 and 4, which a store gives back."""
    n, m = size.fig4_agents, size.fig3_hypotheses

    def line(kind: str, agents: int = n, hypotheses: int = m) -> Series:
        runs = min(size.runs_on(kind), size.side_runs if normalise else size.runs)
        return Series(kind, agents, hypotheses, runs, GAP, normalise)

    lines = [line(kind) for kind in TOPOLOGIES]
    lines += [line("torus", agents) for agents in size.fig3_agents if agents != n]
    gaps = [Series("torus", n, m, size.side_runs, gap, normalise) for gap in size.gaps]
    long_path = line("path", hypotheses=max(size.fig4_hypotheses))
    return {
        "operators": _operators(size, workshop, normalise),
        "cells": cells.runs(lines, workshop),
        "gaps": cells.runs(gaps, workshop, (0.1, max(min(OMEGAS), 1 / m))),
        "long path": cells.runs(
            [long_path], workshop, (0.1, 0.025, 0.0025) if normalise else OMEGAS
        ),
    }


def _operators(size: Preset, workshop: Workshop, normalise: bool) -> pd.DataFrame:
    """Fig. 2's torus on many sequences of observations, each to its first crossing of 1e-5."""
    jobs = fig2.jobs(f"torus:{size.fig4_agents}", size.fig3_hypotheses, ERROR, normalise)
    jobs = tuned(jobs, workshop, "paper", range(TUNING_SEED, TUNING_SEED + 3))
    runs = tabulate([trial(job, seed) for job in jobs for seed in range(size.runs)], workshop)
    return runs.assign(topology="torus", normalised=normalise)


def draw(table: pd.DataFrame) -> plot.Picture:
    rows = table[(table.experiment == "gaps") & (table.omega < 1)]
    n, m = rows.agents.iloc[0], rows.hypotheses.iloc[0]
    with plot.panels(1, 2, height=2.9) as (figure, ((left, right),)):
        for (omega, normalised), line in rows.groupby(["omega", "normalised"]):
            style = {
                "color": plot.PURPLE if omega < 0.1 else plot.SKY,
                "marker": "o" if omega < 0.1 else "s",
                "linestyle": "--" if normalised else "-",
                "mfc": "white" if normalised else None,
            }
            label = f"ω = {omega:g}, {'normalised' if normalised else 'as printed'}"
            error_bars(left, line, "gap", "bits_ratio", label=label, **style)
            error_bars(right, line, "gap", "rounds_ratio", **style)
            if omega in _PRINTED_SHARES:
                left.axhline(_PRINTED_SHARES[omega], color=style["color"], linestyle=":")
        for axes, name in ((left, "bits"), (right, "rounds")):
            axes.set(xscale="log", yscale="log", xlabel="gap C₁")
            axes.set_ylabel(f"{name} ÷ those of full")
            gaps = sorted(set(rows.gap))
            axes.set_xticks(gaps, [f"{gap:g}" for gap in gaps])
            axes.set_xticks([], minor=True)
            plot.label_short_log_axis(axes)
        small = (n, m) != (PAPER.fig4_agents, PAPER.fig3_hypotheses)
        title = f"torus, n = {n}, m = {m}" + " (scaled down)" * small
        figure.legend(loc="outside upper center", ncols=4, title=title, columnspacing=1.2)
    return figure
