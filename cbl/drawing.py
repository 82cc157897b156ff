"""Pictures that carry the names of agents and hypotheses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from cbl import plot

MOST_NAMES = 250  # more would hide one another
MOST_LAID_OUT = 1000  # a layout's cost grows with the square of this
_MOST_TICKS, _MOST_HYPOTHESES, _LONGEST_NAME = 60, 8, 24
_SHADES: dict[str, Any] = {"cmap": "cividis", "vmin": 0}  # up to the largest belief shown


def network(
    matrix: Any,
    names: Sequence[Any] | None,
    positions: np.ndarray | None,
    title: str,
    values: np.ndarray | None = None,
    meaning: str = "",
) -> plot.Picture:
    n = matrix.shape[0]
    points = _layout(matrix) if positions is None else positions
    links = np.column_stack(matrix.nonzero())
    with plot.panels(height=3.6 if n < 20 else 5.4) as (figure, ((axes,),)):
        lines: Any = points[links[links[:, 0] < links[:, 1]]]
        axes.add_collection(LineCollection(lines, colors="#999999", linewidths=0.7, zorder=1))
        colour = {"color": plot.BLUE} if values is None else {"c": values, **_SHADES}
        dots = axes.scatter(*points.T, s=np.clip(1500 / n, 2, 60), zorder=2, **colour)
        if values is not None:
            figure.colorbar(dots, ax=axes, shrink=0.6, label=plot.plain(meaning))
        if n <= MOST_NAMES:
            above = {"xytext": (0, 5 if n < 80 else 2), "textcoords": "offset points"}
            for name, point in zip(names or range(n), points, strict=True):
                axes.annotate(_short(name), point, ha="center", size=7 if n < 80 else 4, **above)
        axes.set(aspect="equal", adjustable="datalim", title=plot.plain(title))
        axes.grid(False)
        if positions is None:
            axes.set_axis_off()
    return figure


def _layout(matrix: Any) -> np.ndarray:
    import networkx as nx

    if (n := matrix.shape[0]) > MOST_LAID_OUT:
        raise ValueError(
            f"a network without positions is drawn for at most {MOST_LAID_OUT:,} agents, got {n:,}"
        )
    graph = nx.from_scipy_sparse_array(matrix)
    places = nx.kamada_kawai_layout(graph, weight=None)
    return np.array([places[i] for i in range(n)])


def history_and_beliefs(
    curves: Mapping[str, np.ndarray],
    label: str,
    beliefs: np.ndarray,
    agents: Sequence[Any],
    hypotheses: Sequence[Any],
) -> plot.Picture:
    """`plot.history`, and under it each agent's final belief in the leading hypotheses."""
    leading = np.argsort(-beliefs.mean(axis=0), kind="stable")[:_MOST_HYPOTHESES]
    ticks = range(0, len(agents), -(-len(agents) // _MOST_TICKS))
    figure = plot.history(curves, label)
    with plot.panels():  # for its style
        figure.set_figheight(5)
        grid = figure.add_gridspec(2, 2, height_ratios=(3, 2))
        for column, upper in enumerate(figure.axes):
            upper.set_subplotspec(grid[0, column])
        axes = figure.add_subplot(grid[1, :])
        image = axes.imshow(beliefs[:, leading].T, aspect="auto", interpolation="none", **_SHADES)
        axes.set_xticks(ticks, [_short(agents[i]) for i in ticks], rotation=90 * (len(ticks) > 6))
        axes.set_yticks(range(len(leading)), [_short(hypotheses[v]) for v in leading])
        axes.set(xlabel="agent", ylabel="hypothesis")
        axes.grid(False)
        figure.colorbar(image, cax=axes.inset_axes((1.01, 0, 0.015, 1)), label="final belief")
    return figure


def _short(name: Any) -> str:
    text = str(name)
    return plot.plain(text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…")
