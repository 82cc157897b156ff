"""A sweep's table as a picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from scipy import stats

from cbl.plot.style import Picture, escaped, label_short_log_axis, panels

_SETTINGS = "network family problem hypotheses signals gap rule period gamma"


def sweep(
    table: Any, x: str, y: str = "bits_per_link", by: str | Sequence[str] = "rule"
) -> Picture:
    """Draw the mean of a sweep's column, with Student's 95% interval over the runs of each point.

    Runs that were capped or diverged have no cost, so they are left out, and counted beside
    their point. Different settings are never averaged: `x` and `by` must tell them apart.

    Args:
        table: What `cbl.sweep` returned, or its CSV file as pandas reads it.
        x: The column along the horizontal axis.
        y: The column to average.
        by: One or more columns, with a line for each of their values.

    Returns:
        A Matplotlib figure.

    Example:
        >>> table = cbl.sweep(network="ring:5", hypotheses=[9, 30], rule="top:1", seeds=range(4))
        >>> cbl.plot.sweep(table, x="hypotheses", y="rounds").axes[0].get_ylabel()
        'rounds'
    """
    by = [by] if isinstance(by, str) else list(by)
    if absent := [name for name in (x, y, *by, "outcome") if name not in table]:
        raise ValueError(f"the table has no column {absent[0]!r}; it has {', '.join(table)}")
    keys = list(dict.fromkeys([*by, x]))
    draws = table.columns.intersection(["problem_seed"])  # each may have a tuned γ of its own
    points = table.groupby([*keys, *draws], dropna=False)
    for name in _SETTINGS.split():
        if name in table and points[name].nunique(dropna=False).max() > 1:
            raise ValueError(
                f"runs with different {name} would share a point: add {name!r} to by=, "
                "or select the table's rows"
            )
    failed = table.outcome.isin(["capped", "diverged"])
    runs = table.assign(value=table[y].mask(failed), failed=failed)
    means = runs.groupby(keys, sort=False, dropna=False, as_index=False).agg(
        value=("value", "mean"),
        sem=("value", "sem"),
        n=("value", "count"),
        failed=("failed", "sum"),
    )
    means["margin"] = stats.t.ppf(0.975, means.n - 1) * means["sem"]
    with panels(width=5.5, height=3.2) as (figure, ((axes,),)):
        lines = list(means.groupby(by, sort=False, dropna=False))
        bars = _draw(axes, [line for _, line in lines], table[x].drop_duplicates())
        if np.nanmax([0, *means.value]) >= 5 * means.value.min() > 0:
            axes.set_yscale("log")
            label_short_log_axis(axes)
        axes.set(xlabel=x, ylabel=y.replace("_", " "))
        labels = [escaped(", ".join(map(str, key))) for key, _ in lines]
        figure.legend(bars, labels, loc="outside right upper", title=", ".join(by))
    return figure


def _draw(axes: Any, lines: list[Any], values: Any) -> list[Any]:
    """Numbers along the axis are joined by lines. At a name, the points stand side by side."""
    numeric, bars = values.dtype.kind in "iuf", []
    ticks = {value: value if numeric else j for j, value in enumerate(values)}
    for j, line in enumerate(lines):
        shift = 0 if numeric else 0.5 * ((j + 0.5) / len(lines) - 0.5)
        line = line.assign(place=line[values.name].map(ticks) + shift).sort_values("place")
        style: dict[str, Any] = {
            "marker": "osD^v"[j % 5],
            "linestyle": "-" if numeric else "",
            "capsize": 2,
        }
        bars.append(axes.errorbar(line.place, line.value, line.margin, **style))
        style = {"color": bars[-1][0].get_color(), "size": 6.5, "ha": "center"}
        for point in line[line.failed > 0].itertuples():
            at = point.place, 0.96 - 0.04 * j
            axes.text(*at, f"{point.failed} failed", transform=axes.get_xaxis_transform(), **style)
    if numeric and values.max() >= 10 * values.min() > 0:
        axes.set_xscale("log")
    if not numeric or len(ticks) <= 10:
        axes.set_xticks(
            list(ticks.values()),
            [f"{v:.3g}" if isinstance(v, float) else escaped(v) for v in ticks],
        )
        axes.set_xticks([], minor=True)
    axes.margins(x=0.1)
    return bars
