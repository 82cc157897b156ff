"""The picture of what `cbl.predict` returns."""

from typing import Any

import numpy as np

from cbl import plot

_CAUSES = {
    "gap": ("the gap", plot.GREY),
    "network": ("the network", plot.SKY),
    "step": ("the smaller step", plot.ORANGE),
    "error": ("compression error", plot.VERMILION),
}


def draw(found: Any, times: np.ndarray, stopped: np.ndarray, measured: Any) -> plot.Picture:
    with plot.panels(1, 2, height=2.5) as (figure, ((law, costs),)):
        law.axvspan(found.low, found.high, color=plot.BLUE, alpha=0.12, lw=0, label="5–95% band")
        law.plot(times, stopped, color=plot.BLUE, label="predicted")
        if len(measured):
            law.ecdf(measured, color=plot.BLACK, linewidth=0.9, label=f"{len(measured)} runs")
        width = found.high - found.low
        ends = [max(0, found.low - width / 2), found.high + width / 2, *measured]
        law.set(xlim=(min(ends), max(ends)), xlabel="round", ylabel="share of runs that stopped")
        law.legend(loc="lower right")

        names, colours = zip(*(_CAUSES[cause] for cause in found.costs), strict=True)
        rounds = np.array(list(found.costs.values()))
        bars = costs.barh(names, rounds, left=rounds.cumsum() - rounds, color=colours, zorder=2)
        costs.bar_label(bars, [f"{each:,}" for each in rounds], padding=3)
        costs.set(xlabel="rounds that each cause adds", xlim=(0, 1.18 * rounds.cumsum().max()))
        costs.invert_yaxis()
        figure.suptitle(plot.escaped(found.label))
    return figure
