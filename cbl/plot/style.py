"""Colours, panels and labels."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import Bbox

PAGE_WIDTH, COLUMN_WIDTH = 7.16, 3.5  # inches, in the paper's journal

# Okabe and Ito's palette, without its yellow, which is faint on white.
BLACK, ORANGE, SKY, GREEN = "#000000", "#E69F00", "#56B4E9", "#009E73"
BLUE, VERMILION, PURPLE, GREY = "#0072B2", "#D55E00", "#CC79A7", "#777777"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, GREY)

# One colour and dash for each of the paper's operators, wherever it appears.
OPERATORS: dict[str, dict[str, Any]] = {
    "full": {"color": BLACK, "linestyle": "-"},
    "qsgd:2": {"color": GREEN, "linestyle": "--"},
    "rand:5%": {"color": ORANGE, "linestyle": ":"},
    "top:5%": {"color": BLUE, "linestyle": "-"},
    "top:1%": {"color": VERMILION, "linestyle": "-."},
}
BELIEF_SHADES: dict[str, Any] = {"cmap": "cividis", "vmin": 0}  # up to the largest shown
# A number that the paper reports.
PAPER_MARK: dict[str, Any] = {
    "color": VERMILION,
    "marker": "*",
    "markersize": 8,
    "markeredgewidth": 0,
    "linestyle": "",
    "zorder": 5,
}

_SIDES = (1, 1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1)
_STYLE: Any = {
    **dict.fromkeys(("font.size", "axes.titlesize", "axes.labelsize", "legend.fontsize"), 8),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), 7),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    **dict.fromkeys(("xtick.minor.size", "ytick.minor.size"), 1.2),
    "figure.titlesize": 9,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.grid": True,
    "axes.linewidth": 0.6,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
}


class Picture(Figure):
    """A figure that a notebook shows by itself. It needs no pyplot, and so no window."""

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png", dpi=130)

    def to_bytes(self, format: str, dpi: float = 200) -> bytes:
        """The same picture gives the same bytes: no date is stamped, and fonts are embedded."""
        buffer, metadata = io.BytesIO(), {"CreationDate": None} if format == "pdf" else None
        with matplotlib.rc_context({**_STYLE, "pdf.fonttype": 42}):
            self.savefig(buffer, format=format, dpi=dpi, metadata=metadata)
        return buffer.getvalue()


@contextmanager
def panels(
    rows: int = 1,
    columns: int = 1,
    *,
    width: float = PAGE_WIDTH,
    height: float = 2.6,
    **sharing: Any,
) -> Iterator[tuple[Picture, np.ndarray]]:
    """Begin a figure in the package's style. Draw inside the block, where the style holds.

    Args:
        rows, columns: Of the grid of axes.
        width, height: In inches.
        sharing: `sharex` and `sharey`, as in Matplotlib.

    Yields:
        The figure, and its axes as [row, column].

    Example:
        >>> with cbl.plot.panels(1, 2) as (figure, ((left, right),)):
        ...     _ = left.plot([1, 2, 4])
    """
    with matplotlib.rc_context(_STYLE):
        figure = Picture(figsize=(width, height), layout="constrained")
        yield figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def label_points(axes: Any, points: np.ndarray, texts: list[str], colours: list[str]) -> None:
    """Put each text on the side of its point that is clearest of other points and texts.

    The figure must be laid out already. A point with an empty text is only kept clear of.
    """
    places = axes.transData.transform(points)
    taken = [Bbox([place, place]).padded(3 * axes.figure.dpi / 72) for place in places]
    for point, text, colour in zip(points, texts, colours, strict=True):
        if text:
            note = axes.annotate(text, point, (0, 0), textcoords="offset points", size=6)
            note.set_color(colour)
            note.set_in_layout(False)
            clashes = [_clashes(_place(note, side), taken, axes) for side in _SIDES]
            taken.append(_place(note, _SIDES[np.argmin(clashes)]))


def _place(note: Any, side: tuple[int, int]) -> Bbox:
    x, y = side
    note.xyann = (3.2 * x, 3.2 * y) if x and y else (5.5 * x, 5.5 * y)
    note.set(ha=("center", "left", "right")[x], va=("center", "bottom", "top")[y])
    return note.get_window_extent()


def _clashes(box: Bbox, taken: list[Bbox], axes: Any) -> int:
    outside = not all(axes.bbox.contains(*corner) for corner in box.corners())
    return box.count_overlaps(taken) + outside


def label_short_log_axis(axes: Any) -> None:
    """Where a logarithmic y-axis spans few decades, put its labels at 1, 2 and 5."""
    low, high = axes.get_ylim()
    if high < 100 * low:
        subs = (1, 2, 5) if high > 5 * low else (1, 1.5, 2, 3, 4, 5, 6, 8)
        axes.yaxis.set_major_locator(LogLocator(subs=subs))
        axes.yaxis.set_major_formatter(lambda value, _: _short(value))
        axes.yaxis.set_minor_formatter(NullFormatter())


def _short(value: float) -> str:
    if value < 1e6:
        return f"{value:,.6g}"
    mantissa, exponent = f"{value:.1e}".split("e")
    return rf"${float(mantissa):g}{{\times}}10^{{{int(exponent)}}}$"


def escaped(text: object) -> str:
    """A user's text, which Matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def short_name(name: object, longest: int = 24) -> str:
    text = str(name)
    return escaped(text if len(text) <= longest else text[: longest - 1] + "…")
