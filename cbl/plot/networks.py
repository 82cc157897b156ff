"""The picture of a network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from cbl.plot import style

MOST_NAMES = 250  # more would hide one another
MOST_EDGES = 20_000  # likewise, where there are no positions
MOST_LAID_OUT = 1000  # a layout's cost grows with the square of this
MOST_PANELS = 6


def draw(
    n: int,
    ends: np.ndarray,
    present: np.ndarray | None,
    positions: np.ndarray | None,
    title: str,
    names: Sequence[Any] | None,
    values: np.ndarray | None = None,
    meaning: str = "",
) -> style.Picture:
    """`ends` are the links' receivers and senders, and `present` is a schedule's [link, graph]."""
    points = _layout(n, ends) if positions is None else positions
    panels = {"": ends}
    if present is not None:
        turns = enumerate(present.T[: MOST_PANELS - 1], start=1)
        panels = {"the union": ends} | {f"graph {k}": ends[:, live] for k, live in turns}
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    rows = -(-len(panels) // columns)
    height = 2.6 * rows if columns > 1 else 3.6 if n < 20 else 5.4
    colour = {"color": style.BLUE} if values is None else {"c": values, **style.BELIEF_SHADES}
    with style.panels(rows, columns, height=height) as (figure, grid):
        figure.suptitle(style.escaped(title))
        for axes in grid.flat[len(panels) if positions is not None else 0 :]:
            axes.set_axis_off()
        for axes, (heading, links) in zip(grid.flat, panels.items(), strict=False):
            note = _draw_links(axes, points, links, MOST_EDGES if positions is None else links.size)
            dots = axes.scatter(*points.T, s=np.clip(1500 / n / columns, 2, 60), zorder=2, **colour)
            if n * len(panels) <= MOST_NAMES:
                _draw_names(axes, points, names or range(n))
            axes.set_title(", ".join(filter(None, (heading, note))))
            axes.set(aspect="equal", adjustable="datalim")
            axes.grid(False)
            axes.margins(0.08)
        if values is not None:
            figure.colorbar(dots, ax=grid, shrink=0.6, label=style.escaped(meaning))
    return figure


def _draw_links(axes: Any, points: np.ndarray, ends: np.ndarray, most: int) -> str:
    """A line for each edge, with an arrow if it is one-way. Returns a note if any are left out."""
    pairs = np.sort(ends, axis=0).T @ [len(points), 1]
    _, first, ways = np.unique(pairs, return_index=True, return_counts=True)
    shown = np.random.default_rng(0).permutation(first.size)[:most]
    heads, tails = points[ends[:, first[shown]]]
    width = np.clip(500 / max(1, shown.size), 0.03 if first.size > most else 0.2, 0.7)
    lines: Any = np.stack([tails, heads], axis=1)
    axes.add_collection(LineCollection(lines, colors="#999999", linewidths=width, zorder=1))
    if (one_way := (ways[shown] == 1) & (heads != tails).any(axis=1)).any():
        along = (heads - tails)[one_way]
        shape = {"headwidth": 5, "headlength": 7, "headaxislength": 6, "pivot": "tip"}
        size = {"units": "inches", "width": width / 60, "scale_units": "inches", "scale": 8 / width}
        tips, unit = tails[one_way] + 0.65 * along, along.T / np.hypot(*along.T)
        axes.quiver(*tips.T, *unit, color=style.GREY, angles="xy", zorder=1, **shape, **size)
    return f"{most:,} of its {first.size:,} edges, at random" if first.size > most else ""


def _draw_names(axes: Any, points: np.ndarray, names: Sequence[Any]) -> None:
    few = len(points) < 80
    above = {"xytext": (0, 5 if few else 2), "textcoords": "offset points"}
    for name, point in zip(names, points, strict=True):
        axes.annotate(style.short_name(name), point, ha="center", size=7 if few else 4, **above)


def _layout(n: int, ends: np.ndarray) -> np.ndarray:
    import networkx as nx

    if n > MOST_LAID_OUT:
        raise ValueError(
            f"a network without positions is drawn for at most {MOST_LAID_OUT:,} agents, got {n:,}"
        )
    nodes, links = nx.empty_graph(n), sparse.csr_array((np.ones(ends.shape[1]), ends), (n, n))
    if (links + links.T).nnz >= min(n * (n - 1), 2 * MOST_EDGES):  # no layout would show more
        return np.array(list(nx.circular_layout(nodes).values()))
    hops = shortest_path(links, directed=False, unweighted=True).tolist()
    distances = {i: dict(enumerate(row)) for i, row in enumerate(hops)}
    return np.array(list(nx.kamada_kawai_layout(nodes, distances).values()))
