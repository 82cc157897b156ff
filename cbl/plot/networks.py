"""The picture of a network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from scipy import sparse
from scipy.sparse.csgraph import laplacian, shortest_path
from scipy.spatial.distance import cdist

from cbl.plot import style

MOST_NAMES = 250  # more would hide one another
MOST_EDGES = 20_000  # likewise, where there are no positions
MOST_LAID_OUT = 1000  # a layout's cost grows with the square of this
MOST_PANELS = 6
_LAYOUT_STEPS = 100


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
    """Points whose distances are near the hops between them, by stress majorisation."""
    if n > MOST_LAID_OUT:
        raise ValueError(
            f"a network without positions is drawn for at most {MOST_LAID_OUT:,} agents, got {n:,}"
        )
    links = sparse.csr_array((np.ones(ends.shape[1]), ends), (n, n))
    if (links + links.T).nnz >= min(n * (n - 1), 2 * MOST_EDGES):  # no layout would show more
        return np.exp(2j * np.pi * np.arange(n) / n).view(float).reshape(n, 2)
    hops = shortest_path(links, directed=False, unweighted=True)
    closeness, centring = np.divide(1, hops, where=hops > 0, out=0 * hops), np.eye(n) - 1 / n
    # Classical scaling is the start. Noise parts the points that it lays on one another.
    values, vectors = np.linalg.eigh(centring @ hops**2 @ centring / 2)
    points = vectors[:, :2] * np.sqrt(abs(values[:2]))
    points += np.random.default_rng(0).normal(scale=0.05, size=(n, 2))
    inverse = np.linalg.inv(laplacian(closeness**2) + 1 / n)
    for _ in range(_LAYOUT_STEPS):
        pulls = closeness / (cdist(points, points) + 1e-9)
        points = inverse @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    return points
