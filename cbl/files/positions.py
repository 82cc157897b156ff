"""Tables of node positions, linked within a radius."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from cbl.files.graph import Graph
from cbl.files.table import Table, is_number
from cbl.names import is_integer, key, listed
from cbl.validation import fits_in_memory

EARTH_RADIUS = 6371.0  # km
_AXES = {
    "plane": ("x|xpos|posx|easting", "y|ypos|posy|northing", "z|zpos|posz"),
    "degrees": ("lat|latitude", "lon|long|lng|longitude"),
}
# Words beside an axis that leave it a position.
_NEUTRAL = re.compile(r"pos(ition)?|loc(ation)?|coord(inate)?s?|[kcm]?m|met(er|re)s|ft|deg(rees)?")
_NAMES = (r"name|label|id|node|agent|sensor|mote|station|site", r".*(name|label|id)")


def read_positions(
    table: Table,
    radius: float,
    format: str | None,
    columns: Sequence[Any] | None,
    header: bool | None,
) -> Graph:
    if not 0 < radius < np.inf:
        raise ValueError(f"radius must be a positive number, got {radius!r}")
    table = _below_header(table, columns, header)
    said, axes = _axes(table, format, columns)
    points = table.numbers(axes)
    names, order = _nodes(table, axes)
    points, format = points[order], format or said
    if format == "degrees" and len(axes) != 2:
        raise ValueError("degrees need two columns, latitude and then longitude")
    edges = _within(*_on_globe(points, radius)) if format == "degrees" else _within(points, radius)
    if format is None:
        _check_not_degrees(table, axes, points, radius, len(edges))
    unit = " km" if format == "degrees" else ""
    return Graph(
        len(points),
        edges,
        names,
        positions=points[:, ::-1] if format == "degrees" else points[:, :2],
        directed=False,
        doubt="A larger radius may join them",
        basis=f"positions within {radius:g}{unit} in the columns {listed(table.called(axes))}",
    )


def named_axes(header: Sequence[str]) -> list[tuple[str, list[int], bool]]:
    """Each set of columns that the names suggest: its format, and whether the names are exact.

    A set's columns share their other words: x goes before vel_x, and not with z_score.
    """
    words = [re.findall(r"[^\W_]+", key(name)) for name in header]
    found = []
    for format, axes in _AXES.items():
        sets: dict[frozenset[str], list[list[int]]] = {}
        for j, own in enumerate(words):
            for k, axis in enumerate(axes):
                rest = [word for word in own if not re.fullmatch(axis, word)]
                if len(rest) < len(own):
                    others = frozenset(word for word in rest if not _NEUTRAL.fullmatch(word))
                    sets.setdefault(others, [[] for _ in axes])[k].append(j)
        for others, places in sets.items():
            bare = [[j for j in each if len(words[j]) == 1] or each for each in places]
            for first, second in zip(*bare[:2], strict=False):
                third = bare[2][:1] if len(bare) > 2 else []
                found += [(format, [first, second, *third], not others)] if first != second else []
    return [each for each in found if each[2]] or found


def _below_header(table: Table, columns: Sequence[Any] | None, header: bool | None) -> Table:
    if names := [column for column in columns or () if isinstance(column, str)]:
        return table.under(names).filled()
    if header is not False and named_axes(table.commented_header()):
        return table.under_comment()
    first = next((row for row, cells in table.head() if sum(map(is_number, cells)) >= 2), 0)
    for row in reversed(range(0 if header is False else first)):
        if named_axes(table.cells[row]):
            return table.below(row).filled()
    above = table.cells[:first][table.widths[:first] == table.widths[first]]
    if header is not True and any(map(is_number, above[:, 1:].flat)):
        raise ValueError(
            f"a row above line {table.lines[first]} may be a node that lacks a coordinate, or a "
            "header: give it a number in each, or put a header such as name,x,y above it"
        )
    if header is not False and first and table.widths[first - 1] == table.widths[first]:
        return table.below(first - 1).filled()
    return table.below(first).filled() if header else table[first:]


def _axes(
    table: Table, format: str | None, columns: Sequence[Any] | None
) -> tuple[str | None, list[int]]:
    """The format, if the header tells it, and the columns of the coordinates."""
    if columns is not None:
        axes = list(map(table.column, columns))
        found = named_axes([table.header[j] for j in axes] if table.header else [])
        said, order, _ = found[0] if found else (None, [], False)
        return said, [axes[k] for k in order] if said == "degrees" == (format or said) else axes
    numeric = [j for j, cell in enumerate(table.cells[0]) if is_number(cell)]
    if found := named_axes(table.header):
        (said, axes, exact), *_ = found
        choices, others = [each[1] for each in found], [j for j in numeric if j and j not in axes]
        choices += [others[:2]] if not exact and len(found) == 1 and len(others) > 1 else []
        if len(choices) > 1:
            options = " or ".join(f"columns={table.called(each)!r}" for each in choices)
            raise ValueError(
                f"two sets of columns could be the positions: pass {options} (--columns)"
            )
        return said, axes if format in (None, said) else axes[1::-1]  # x is east
    width, start = int(table.widths.max()), table.cells[:, 0]
    named = not is_number(start[0]) or (width > 2 and all(map(is_integer, start)))
    if width - named != 2:  # a third coordinate could be anything
        raise ValueError(
            "cannot tell which columns hold the positions: put a header above them, such as "
            "name,x,y or name,x,y,z or name,latitude,longitude, or pass their names or numbers, "
            "as in columns=(1, 2) (--columns 1,2)"
        )
    return None, [width - 2, width - 1]


def _nodes(table: Table, axes: list[int]) -> tuple[tuple[str, ...] | None, np.ndarray]:
    """The names, if a column holds them, and the row of each node."""
    rest = {j: key(name) for j, name in enumerate(table.header) if j not in axes}
    likely = [j for pattern in _NAMES for j in rest if re.fullmatch(pattern, rest[j])]
    column = likely[0] if likely else 0
    if column in axes or rest.get(column) == "":
        return None, np.arange(len(table))
    names, places = table.names([column], "node")
    if len(names) < len(table):
        again = np.flatnonzero(places == np.bincount(places[:, 0]).argmax())
        raise ValueError(
            f"the node {table.cells[again[0], column]!r} is on lines {table.lines[again[0]]} and "
            f"{table.lines[again[1]]}; a table of positions has one line for each node"
        )
    return tuple(names), places[:, 0].argsort()


def _within(points: np.ndarray, radius: float) -> np.ndarray:
    tree, reach = KDTree(points), radius * (1 + 1e-12)  # 0.4 − 0.1 is within 0.3
    links = tree.count_neighbors(tree, reach)
    fits_in_memory(f"a network of {links:,} links", 100 * links)
    return tree.query_pairs(reach, output_type="ndarray")


def _check_not_degrees(
    table: Table, axes: list[int], points: np.ndarray, radius: float, edges: int
) -> None:
    """Numbers without names may be degrees, if a radius in km would link most of the nodes."""
    for order in (1, -1) if len(axes) == 2 else ():
        degrees = points[:, ::order]
        if (abs(degrees) <= (90, 360)).all():
            linked = _within(*_on_globe(degrees, radius))
            if len(linked) != edges and 2 * len(np.unique(linked)) >= len(points):
                raise ValueError(
                    "the positions may lie in a plane, or be latitudes and longitudes with the "
                    "radius in km: pass format='plane', or format='degrees' with the latitude "
                    f"first, as in columns={table.called(axes[::order])!r} (--format, --columns)"
                )


def _on_globe(degrees: np.ndarray, radius: float) -> tuple[np.ndarray, float]:
    """Points on the unit sphere, and the chord of this many km."""
    if (worst := abs(degrees[:, 0]).max()) > 90:
        raise ValueError(f"a latitude must lie within ±90 degrees, got {worst:g}")
    north, east = np.radians(degrees).T
    points = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return np.column_stack(points), 2 * np.sin(min(radius / EARTH_RADIUS, np.pi) / 2)
