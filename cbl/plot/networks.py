"""The picture of a network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from cbl.plot import style

MOST_NAMES = 250  # more would hide one another
MOST_LAID_OUT = 1000  # a layout's cost grows with the square of this


def draw(
    matrix: Any,
    names: Sequence[Any] | None,
    positions: np.ndarray | None,
    title: str,
    values: np.ndarray | None = None,
    meaning: str = "",
) -> style.Picture:
    n = matrix.shape[0]
    points = _layout(matrix) if positions is None else positions
    links = np.column_stack(matrix.nonzero())
    with style.panels(height=3.6 if n < 20 else 5.4) as (figure, ((axes,),)):
        lines: Any = points[links[links[:, 0] < links[:, 1]]]
        axes.add_collection(LineCollection(lines, colors="#999999", linewidths=0.7, zorder=1))
        colour = {"color": style.BLUE} if values is None else {"c": values, **style.BELIEF_SHADES}
        dots = axes.scatter(*points.T, s=np.clip(1500 / n, 2, 60), zorder=2, **colour)
        if values is not None:
            figure.colorbar(dots, ax=axes, shrink=0.6, label=style.escaped(meaning))
        if n <= MOST_NAMES:
            above = {"xytext": (0, 5 if n < 80 else 2), "textcoords": "offset points"}
            for name, point in zip(names or range(n), points, strict=True):
                axes.annotate(
                    style.short_name(name), point, ha="center", size=7 if n < 80 else 4, **above
                )
        axes.set(aspect="equal", adjustable="datalim", title=style.escaped(title))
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
