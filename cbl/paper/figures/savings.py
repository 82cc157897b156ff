"""How the saving depends on C₁, in the two points for which the paper reports its least bits."""

from typing import Any

import pandas as pd

from cbl import plot
from cbl.paper import experiment
from cbl.paper.experiment import Setting
from cbl.paper.figures.numbers import FAMILY_COLOURS, least_omega
from cbl.paper.figures.scaling import error_bars
from cbl.paper.presets import GAP, PAPER, PAPER_SHARES, Preset, preset_of, size_label
from cbl.study.scheduler import Scheduler

CAPTION = (
    "How the saving depends on the gap C₁, which the paper does not give: the share of full "
    "communication's bits that top_k needs, with 95% intervals over the problems. Close problems "
    "can have any gap; planted ones stand at their mean gap. Normalising μ in place is not in the "
    "printed algorithm."
)
_GAPS = {"torus": (0.00625, GAP, 0.1, 0.25, 0.5), "path": (GAP, 0.1, 0.25, 0.5)}


def table(preset: str | Preset = "quick", **running: Any) -> pd.DataFrame:
    size, scheduler = preset_of(preset), Scheduler(**running)
    parts = []
    for kind, m in (("torus", size.hypotheses), ("path", max(size.fig4_hypotheses))):
        settings = [
            Setting(kind, size.agents, m, gap, normalise)
            for normalise in (False, True)
            for gap in (*_GAPS[kind], None)
        ]
        chosen = experiment.top_k(settings, [least_omega(m)])
        seeds = range(experiment.FIRST_SEED, experiment.FIRST_SEED + size.runs)
        planted_gap = sum(chosen[-1].job(seed).built_problem().gap for seed in seeds) / len(seeds)
        summary = experiment.summarised(experiment.measured(chosen, size, scheduler))
        parts.append(summary.fillna({"gap": planted_gap}))
    return pd.concat(parts, ignore_index=True).assign(experiment="gaps")


def draw(table: pd.DataFrame) -> plot.Picture:
    keys = ["topology", "agents", "hypotheses", "omega"]
    shown = list(table[(table.experiment == "gaps") & (table.omega < 1)].groupby(keys, sort=False))
    with plot.panels(1, len(shown), height=2.9, sharey=True) as (figure, (row,)):
        for axes, ((kind, n, m, omega), rows) in zip(row, shown, strict=True):
            for (family, normalised), line in rows.groupby(["family", "normalised"]):
                error_bars(
                    axes,
                    line,
                    "gap",
                    "bits_ratio",
                    color=FAMILY_COLOURS[family],
                    marker="o" if family == "planted" else "s",
                    linestyle="--" if normalised else "-",
                    mfc="white" if normalised else None,
                    label=f"{family}, {'normalised' if normalised else 'as printed'}",
                )
            if n == PAPER.agents and (share := PAPER_SHARES.get((kind, m, omega))):
                axes.axhline(share, color=plot.VERMILION, linestyle=":", label="the paper")
            axes.set(xscale="log", yscale="log", xlabel="gap C₁")
            axes.set_title(f"{kind}, ω = {omega:g}, m = {m:,}, {size_label(n=n)}")
            gaps = sorted(set(rows.gap[rows.family == "close"]))
            axes.set_xticks(gaps, [f"{gap:g}" for gap in gaps])
            axes.set_xticks([], minor=True)
        plot.label_short_log_axis(row[0])
        row[0].yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        row[0].set_ylabel("share of full communication's bits")
        legend = row[0].get_legend_handles_labels()
        figure.legend(
            *legend, loc="outside upper center", ncols=5, columnspacing=1, handletextpad=0.4
        )
    return figure
