"""The paper's shares of bits beside ours. Its table holds every measurement behind a verdict."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.ticker import NullLocator

from cbl import plot
from cbl.paper import experiment
from cbl.paper.experiment import Point, Setting
from cbl.paper.figures import fig2
from cbl.paper.presets import (
    ABSTRACT_SHARES,
    FIG2_ERROR,
    FIG2_SHARES,
    GAP,
    OMEGAS,
    PAPER,
    PAPER_SHARES,
    TOPOLOGIES,
    Preset,
    preset_of,
    size_label,
)
from cbl.study.scheduler import Scheduler

CAPTION = (
    "Bits needed, with 95% intervals over the problems. The paper does not give its problems, so "
    "these are ours. We chose the planted family because it comes near the paper: it shows what is "
    "attainable, not what the authors did. Normalising μ in place is not in the printed algorithm."
)
FAMILY_COLOURS = {"planted": plot.BLUE, "close": plot.GREY}


def least_omega(m: int) -> float:
    return min(omega for omega in OMEGAS if omega * m >= 1)


def table(preset: str | Preset = "quick", **running: Any) -> pd.DataFrame:
    """As printed, its planted points under top_k are runs of Figs. 3 and 4, which a store has."""
    size, scheduler = preset_of(preset), Scheduler(**running)
    variants = list(product((None, GAP), (False, True)))
    tori = [Setting("torus", size.agents, size.hypotheses, *variant) for variant in variants]
    operators = [point for torus in tori for point in fig2.operators(torus, FIG2_ERROR)]
    parts = {
        "operators": experiment.measured(operators, size, scheduler, "paper"),
        "cells": experiment.measured(list(_top_k(size, tori)), size, scheduler),
    }
    summaries = [
        experiment.summarised(runs).assign(experiment=name) for name, runs in parts.items()
    ]
    return pd.concat(summaries, ignore_index=True)


def _top_k(size: Preset, tori: list[Setting]) -> Iterable[Point]:
    """The points of Figs. 3 and 4 that the paper's text speaks of."""
    least, longest = least_omega(size.hypotheses), max(size.fig4_hypotheses)
    for torus in tori:
        for kind in TOPOLOGIES:
            omegas = (0.1, 0.05, least) if kind == "torus" else (0.05, least)
            yield from experiment.top_k([torus._replace(topology=kind)], omegas)
        others = [torus._replace(agents=n) for n in size.fig3_agents if n != size.agents]
        yield from experiment.top_k(others, (0.1, least))
        long_path = torus._replace(topology="path", hypotheses=longest)
        yield from experiment.top_k([long_path], [least_omega(longest)])


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """The points, as printed, for which the paper's text gives one number. That is in `paper`."""
    keys = ["topology", "hypotheses", "omega"]
    paper = pd.Series(PAPER_SHARES, name="paper").rename_axis(keys).reset_index()
    return paper.merge(table[(table.agents == PAPER.agents) & ~table.normalised], on=keys)


def on_new_problems(table: pd.DataFrame, runs: int = 20, **running: Any) -> pd.DataFrame:
    """The planted points of `headline` again, at the table's γ, on seeds that it did not use."""
    chosen: dict[tuple[Setting, float], Point] = {}
    for row in headline(table).query("family == 'planted'").itertuples():
        setting = Setting(row.topology, row.agents, row.hypotheses)
        full, point = experiment.top_k([setting], [row.omega])
        chosen[setting, 1] = full
        chosen[setting, row.omega] = point.at_step(row.gamma)
    first = experiment.FIRST_SEED + table.runs.max()
    seeds = [range(first, first + runs)] * len(chosen)
    return headline(
        experiment.summarised(experiment.run(list(chosen.values()), seeds, Scheduler(**running)))
    )


def draw(table: pd.DataFrame) -> plot.Picture:
    rows = _compared(table)
    with plot.panels(width=4.8, height=3.7) as (figure, ((axes,),)):
        for y, (_, shares, _) in enumerate(rows):
            axes.plot(shares, [y] * len(shares), **plot.PAPER_MARK | {"linestyle": "-"})
        axes.plot([], [], **plot.PAPER_MARK, label="the paper")
        ours = pd.concat([own.assign(y=y) for y, (_, _, own) in enumerate(rows)])
        for (family, normalised), own in ours.groupby(["family", "normalised"], sort=False):
            axes.errorbar(
                own.bits_ratio,
                own.y + (0.2 if normalised else -0.2),
                xerr=(own.bits_ratio - own.bits_ratio_low, own.bits_ratio_high - own.bits_ratio),
                fmt="o" if family == "planted" else "s",
                color=FAMILY_COLOURS[family],
                mfc="white" if normalised else None,
                elinewidth=0.8,
                markeredgewidth=0.8,
                label=f"{family}, {'normalised' if normalised else 'as printed'}",
            )
        ticks = 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1
        axes.set(xscale="log", ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel(f"share of full communication's bits\n{_size(table)}")
        axes.set_xticks(ticks, [f"{tick:.0%}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_yticks(range(len(rows)), [name for name, _, _ in rows])
        axes.tick_params(axis="y", length=0)
        axes.grid(False, axis="y")
        for y in range(0, len(rows), 2):
            axes.axhspan(y - 0.5, y + 0.5, color="#f3f3f3", lw=0, zorder=0)
        handles, labels = axes.get_legend_handles_labels()
        order = [1, 2, 3, 4, 0]  # a column for each family
        figure.legend(
            [handles[i] for i in order],
            [labels[i] for i in order],
            loc="outside upper center",
            ncols=3,
            columnspacing=1,
            handletextpad=0.3,
        )
    return figure


def _size(table: pd.DataFrame) -> str:
    return size_label(n=table.agents.iloc[0], m=table.hypotheses.iloc[0])


def _compared(table: pd.DataFrame) -> list[tuple[str, tuple[float, ...], pd.DataFrame]]:
    """Each row of the picture: its name, the paper's share or range, and our four points."""
    n, m, longest = table.agents.iloc[0], table.hypotheses.iloc[0], table.hypotheses.max()
    least = least_omega(m)

    def point(kind: str, m: int, omega: float) -> pd.DataFrame:
        same = (table.topology == kind) & (table.hypotheses == m) & (table.omega == omega)
        return table[same & (table.agents == n) & (table.experiment == "cells")]

    top_1, tenth, long_path = PAPER_SHARES.values()
    rows = [
        ("Fig. 3: torus, top_1", (top_1,), point("torus", m, least)),
        ("Fig. 3: torus, top 10%", (tenth,), point("torus", m, 0.1)),
        (
            f"Fig. 4: path, m = {longest:,}",
            (long_path,),
            point("path", longest, least_omega(longest)),
        ),
        ("Abstract: path, top_1", ABSTRACT_SHARES, point("path", m, least)),
        ("Abstract: complete, top_1", ABSTRACT_SHARES, point("complete", m, least)),
    ]
    operators = table[(table.experiment == "operators") & (table.omega < 1)]
    by_rule = operators.groupby(operators.rule.str.removesuffix(", normalised"), sort=False)
    return rows + [(f"Fig. 2: torus, {rule}", FIG2_SHARES, own) for rule, own in by_rule]
