"""Tables of node positions, linked within a radius."""

import re
from pathlib import Path

import numpy as np

from cbl.checks import fits_in_memory
from cbl.files.graph import Graph
from cbl.files.names import is_integer, key
from cbl.files.table import Table, is_number

EARTH_RADIUS = 6371.0  # km
_PLANE = ("x|xpos|posx|easting", "y|ypos|posy|northing", "z|zpos|posz")
_GLOBE = ("lon|long|lng|longitude", "lat|latitude")
_NAME = re.compile(r".*(name|label|id)|node|agent|sensor|mote|station|site")


def read_positions(file: Path, radius: float) -> Graph:
    from scipy.spatial import KDTree

    if not 0 < radius < np.inf:
        raise ValueError(f"radius must be a positive number, got {radius!r}")
    table, name, axes = _columns(Table.read(file).filled())
    points = drawn = table.numbers(axes)
    if table.header and axes == _find(table.header, _GLOBE):
        points, radius = _on_globe(points), 2 * np.sin(min(radius / EARTH_RADIUS, np.pi) / 2)
    names = None
    if name is not None:
        different, places = table.names([name], "node")
        if len(different) < len(table):
            again = np.flatnonzero(places == np.bincount(places[:, 0]).argmax())
            raise ValueError(
                f"the node {table.cells[again[0], name]!r} is on lines {table.lines[again[0]]} and "
                f"{table.lines[again[1]]}; a table of positions has one line for each node"
            )
        order = places[:, 0].argsort()
        names, points, drawn = tuple(different), points[order], drawn[order]
    tree, reach = KDTree(points), radius * (1 + 1e-12)  # 0.4 − 0.1 is within 0.3
    links = tree.count_neighbors(tree, reach)
    fits_in_memory(f"a network of {links:,} links", 100 * links)
    edges = tree.query_pairs(reach, output_type="ndarray")
    return Graph(
        len(points), edges, names, positions=drawn[:, :2], doubt="A larger radius may join them"
    )


def coordinate_columns(header: list[str]) -> list[int]:
    """The columns of x, y and any z, or else of longitude and latitude."""
    return _find(header, _PLANE) or _find(header, _GLOBE)


def _find(header: list[str] | tuple[str, ...], axes: tuple[str, ...]) -> list[int]:
    words = [set(re.findall(r"[a-z]+", key(name))) for name in header]
    found = [[j for j, w in enumerate(words) if w & set(axis.split("|"))] for axis in axes]
    columns = [places[0] for places in found if places]
    return columns if all(found[:2]) and len(set(columns)) == len(columns) else []


def _columns(table: Table) -> tuple[Table, int | None, list[int]]:
    """The rows of positions, the column of names if there is one, and those of the coordinates."""
    first = next((row for row, cells in table.head() if _has_position(cells)), 0)
    for row in reversed(range(first)):
        if axes := coordinate_columns(header := table.cells[row].tolist()):
            rest = [j for j, name in enumerate(header) if j not in axes and name]
            likely = [j for j in rest if _NAME.fullmatch(key(header[j]))]
            name = next(iter(likely or [j for j in rest if j == 0]), None)
            return table.below(row), name, axes
    above, table = table[:first], table[first:]
    width, start = int(table.widths.max()), table.cells[:, 0]
    named = not is_number(start[0]) or (width > 2 and all(map(is_integer, start)))
    # A third coordinate could be anything, and a row above that has a number could be a node.
    if width - named != 2 or any(map(is_number, above.cells[above.widths >= 2, 1:].flat)):
        raise ValueError(
            "cannot tell which columns hold the positions: put a header above them, such as "
            "name,x,y or name,x,y,z or name,latitude,longitude, and a number in each coordinate"
        )
    return table, 0 if named else None, [width - 2, width - 1]


def _has_position(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) >= 2


def _on_globe(degrees: np.ndarray) -> np.ndarray:
    if (worst := abs(degrees[:, 1]).max()) > 90:
        raise ValueError(f"a latitude must lie within ±90 degrees, got {worst:g}")
    east, north = np.radians(degrees).T
    return np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
