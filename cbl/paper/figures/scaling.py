"""What Figs. 3 and 4 share: rounds above and bits below, by ω, with a line for each size."""

from typing import Any

import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from cbl import plot
from cbl.paper import experiment
from cbl.paper.presets import PAPER, PAPER_SHARES, TOPOLOGIES, Preset, size_label
from cbl.study.scheduler import Scheduler

PREDICTED = 10  # problems
METHOD = (
    "Mean rounds and bits until every agent's belief in every θ ∉ Θ* first falls below 1e-8, under "
    "the algorithm as printed and top_k with k = ωm, rounded. Each run is on a planted problem of "
    "its own, so the bars, which are 95% intervals, cover the draw of the problem. γ comes from a "
    "fine search on other problems. Open marks are full communication. A star is a share of bits "
    "that the paper reports, applied to our full communication at n = 100. The lines are "
    f"cbl.predict's medians, averaged over {PREDICTED} of the problems. That model is only "
    "measured, and one of its constants was fitted on Fig. 3. Where the tuned γ is beyond its "
    "validated range, the line is dotted, and is for the largest γ within it."
)
_MARKERS = "osD^v"
_SHADES = ("#c9a227", "#35b779", "#21918c", "#3b528b", "#440154")  # ordered, also in grey


def table(size: Preset, sizes: list[tuple[int, int]], **running: Any) -> pd.DataFrame:
    settings = [experiment.Setting(kind, n, m) for kind in TOPOLOGIES for n, m in sizes]
    runs = experiment.measured(experiment.top_k(settings), size, Scheduler(**running))
    return experiment.with_predictions(experiment.summarised(runs), min(size.runs, PREDICTED))


def draw(table: pd.DataFrame, varied: str) -> plot.Picture:
    """`varied` is "agents" or "hypotheses"."""
    letter, other = ("n", "m") if varied == "agents" else ("m", "n")
    fixed = table["hypotheses" if varied == "agents" else "agents"].iloc[0]
    topologies = list(table.groupby("topology", sort=False))
    with plot.panels(2, len(topologies), height=4.3, sharex=True) as (figure, grid):
        for part, (kind, rows), column in zip("abc", topologies, grid.T, strict=False):
            column[0].set_title(f"({part}) {kind}\n{sample(rows)}")
            for axes, name in zip(column, ("rounds", "bits"), strict=True):
                for j, (value, line) in enumerate(rows.groupby(varied)):
                    style = {"color": _SHADES[j % 5], "marker": _MARKERS[j % 5]}
                    if "predicted_rounds" in table:
                        _prediction(axes, line, name, style["color"])
                        style["linestyle"] = ""
                    label = f"{letter} = {value:,}"
                    error_bars(axes, line[line.omega < 1], "omega", name, label=label, **style)
                    error_bars(axes, line[line.omega == 1], "omega", name, mfc="white", **style)
                axes.set(xscale="log", yscale="log")
                axes.set_xticks(
                    [0.0025, 0.01, 0.05, 0.2, 1], ["0.0025", "0.01", "0.05", "0.2", "full"]
                )
                axes.xaxis.set_minor_locator(NullLocator())
                axes.set_xlim(table.omega.min() / 1.4, 1.4)
                plot.label_short_log_axis(axes)
            _mark_papers_shares(column[1], rows)
            column[1].set_xlabel("compression ratio ω")
        if "predicted_rounds" in table:
            _explain_lines(grid[0, 0], table)
        grid[0, 0].set_ylabel("rounds")
        grid[1, 0].set_ylabel("bits sent over the network")
        figure.legend(
            *grid[0, 0].get_legend_handles_labels(),
            loc="outside upper center",
            ncols=5,
            title=f"{table.family.iloc[0]} problems, {size_label(**{other: fixed})}",
        )
    return figure


def _at_own_step(rows: pd.DataFrame) -> pd.Series:
    return rows.predicted_gamma > rows.gamma * (1 - 1e-5)  # a table keeps six digits of the first


def _prediction(axes: Any, rows: pd.DataFrame, name: str, colour: str) -> None:
    values = rows[f"predicted_{name}"]
    axes.plot(rows.omega, values, ":", color=colour, linewidth=0.8)
    axes.plot(rows.omega, values.where(_at_own_step(rows)), color=colour, linewidth=0.8)


def _explain_lines(axes: Any, table: pd.DataFrame) -> None:
    texts: dict[Any, str] = {"-": "predicted"}
    if not _at_own_step(table).all():
        texts[":"] = "predicted at the largest\nvalidated γ, below the run's"
    lines = [Line2D([], [], linestyle=dash, color=plot.GREY, linewidth=0.8) for dash in texts]
    axes.legend(lines, texts.values(), loc="upper right", fontsize=6, handlelength=1.5)


def sample(rows: pd.DataFrame) -> str:
    runs, problems = rows.runs.min(), rows.problems.min()
    return f"{runs} runs a cell, on {'one problem' if problems == 1 else f'{problems} problems'}"


def _mark_papers_shares(axes: Any, rows: pd.DataFrame) -> None:
    full = rows[(rows.omega == 1) & (rows.agents == PAPER.agents)]
    full_bits = full.set_index(["topology", "hypotheses"]).bits.to_dict()
    marks = [
        (omega, share * full_bits[kind, m], f"{100 * share:g}%", m)
        for (kind, m, omega), share in PAPER_SHARES.items()
        if (kind, m) in full_bits
    ]
    if marks:
        omegas, bits, shares, (m, *_) = zip(*marks, strict=True)
        text = f"the paper's {' and '.join(shares)}\nat n = {PAPER.agents}, m = {m:,}"
        stars = axes.plot(omegas, bits, **plot.PAPER_MARK)
        axes.legend(stars, [text], loc="upper left", fontsize=6, handlelength=0.8, frameon=True)


def error_bars(axes: Any, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """Means with their intervals, and a note on each point whose runs were capped or diverged."""
    spread = rows[y] - rows[f"{y}_low"], rows[f"{y}_high"] - rows[y]
    axes.errorbar(rows[x], rows[y], spread, elinewidth=0.8, linewidth=1, **style)
    failed = rows.capped + rows.diverged
    for at, height, count in zip(rows[x], rows[y], failed, strict=True):
        if count:
            place = "data" if pd.notna(height) else ("data", "axes fraction")
            point = at, height if pd.notna(height) else 0.95
            style = {"color": plot.VERMILION, "size": 6.5}
            axes.annotate(f"{count} failed", point, (3, 3), place, "offset points", **style)
