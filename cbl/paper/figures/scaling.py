"""What Figs. 3 and 4 share: rounds above and bits below, by ω, with a line for each size."""

from typing import Any

import pandas as pd
from matplotlib.ticker import NullLocator

from cbl import plot
from cbl.paper import cells
from cbl.paper.presets import GAP, PAPER, TOPOLOGIES, Preset
from cbl.study.workshop import Workshop

METHOD = (
    "Mean rounds and bits until every agent's belief in every θ ∉ Θ* is below 1e-8, under top_k "
    "with k = ωm, rounded. Bars are 95% intervals over the observations; each size has one random "
    f"problem, with C₁ = {GAP}. γ comes from a fine search on other seeds. The marks at the right "
    "are full communication. A cross marks a cell with runs that diverged or hit their cap, "
    "and gives their number."
)
_MARKERS = "osD^v"
_SHADES = ("#c9a227", "#35b779", "#21918c", "#3b528b", "#440154")  # ordered, also in grey


def table(size: Preset, sizes: list[tuple[int, int]], **running: Any) -> pd.DataFrame:
    lines = [cells.Series(kind, *nm, size.runs_on(kind)) for kind in TOPOLOGIES for nm in sizes]
    return cells.summarised(cells.runs(lines, Workshop(**running)))


def draw(table: pd.DataFrame, varied: str) -> plot.Picture:
    """`varied` is "agents" or "hypotheses"."""
    letter, other = ("n", "m") if varied == "agents" else ("m", "n")
    fixed = table["hypotheses" if varied == "agents" else "agents"].iloc[0]
    topologies = list(table.groupby("topology", sort=False))
    with plot.panels(2, len(topologies), height=4.3, sharex=True) as (figure, grid):
        for part, (kind, rows), column in zip("abc", topologies, grid.T, strict=False):
            column[0].set_title(f"({part}) {kind}, {rows.runs.min()} runs a cell")
            for axes, name in zip(column, ("rounds", "bits"), strict=True):
                for j, (value, line) in enumerate(rows.groupby(varied)):
                    style = {"color": _SHADES[j % 5], "marker": _MARKERS[j % 5]}
                    error_bars(
                        axes,
                        line[line.omega < 1],
                        "omega",
                        name,
                        label=f"{letter} = {value:,}",
                        **style,
                    )
                    error_bars(axes, line[line.omega == 1], "omega", name, mfc="white", **style)
                axes.set(xscale="log", yscale="log")
                axes.set_xticks(
                    [0.0025, 0.01, 0.05, 0.2, 1], ["0.0025", "0.01", "0.05", "0.2", "full"]
                )
                axes.xaxis.set_minor_locator(NullLocator())
                axes.set_xlim(table.omega.min() / 1.4, 1.4)
                plot.label_short_log_axis(axes)
            column[1].set_xlabel("compression ratio ω")
        grid[0, 0].set_ylabel("rounds")
        grid[1, 0].set_ylabel("bits sent over the network")
        small = fixed != (PAPER.fig3_hypotheses if varied == "agents" else PAPER.fig4_agents)
        figure.legend(
            *grid[0, 0].get_legend_handles_labels(),
            loc="outside upper center",
            ncols=5,
            title=f"{other} = {fixed}" + " (scaled down from the paper's sizes)" * int(small),
        )
    return figure


def error_bars(axes: Any, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """Means with their intervals, and a cross on each cell that has failed runs."""
    spread = rows[y] - rows[f"{y}_low"], rows[f"{y}_high"] - rows[y]
    axes.errorbar(rows[x], rows[y], spread, elinewidth=0.8, linewidth=1, **style)
    failed = rows.capped + rows.diverged
    for at, height, count in zip(rows[x], rows[y], failed, strict=True):
        if count:
            place = "data" if pd.notna(height) else ("data", "axes fraction")
            point = at, height if pd.notna(height) else 0.95
            axes.annotate(f"×{count}", point, (3, 3), place, "offset points", color=plot.VERMILION)
