"""Fig. 1: three agents on a path, and what each keeps."""

from typing import Any

import pandas as pd

from cbl import plot
from cbl.network import Network

CAPTION = (
    "Three agents on a path. Each sees its own signal s and sends one compressed message q. "
    "Under Algorithm 1 it keeps an estimate of every neighbour's beliefs; "
    "under Algorithm 2, only their weighted geometric mean c."
)


def table(preset: Any = None, **running: Any) -> pd.DataFrame:
    """A row for each estimate that an agent keeps under Algorithm 1, with its weight A_ij."""
    A = Network.path(3).matrix.tocoo()
    return pd.DataFrame({"agent": A.row + 1, "estimates": A.col + 1, "weight": A.data})


def draw(table: pd.DataFrame) -> plot.Picture:
    with plot.panels(width=plot.COLUMN_WIDTH, height=1.75) as (figure, ((axes,),)):
        axes.set(xlim=(0.1, 3.4), ylim=(-1.12, 0.78))
        axes.axis("off")

        def write(x: float, y: float, text: str, **style: Any) -> None:
            axes.text(x, y, text, ha="center", va="center", **style)

        def arrow(start: tuple[float, float], end: tuple[float, float], colour: str) -> None:
            axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": colour})

        for y, name in ((-0.55, "Alg. 1"), (-0.93, "Alg. 2")):
            write(0.3, y, name, color=plot.GREY)
        for i, kept in table.groupby("agent").estimates:
            disc = {"boxstyle": "circle,pad=0.6", "facecolor": "#dcecf7", "edgecolor": plot.BLUE}
            write(i, 0, str(i), bbox=disc, fontsize=10)
            write(i, 0.68, f"$s_{i}$")
            arrow((i, 0.6), (i, 0.23), plot.GREY)
            box = {"boxstyle": "round", "facecolor": "white", "edgecolor": plot.GREY, "lw": 0.6}
            estimates = ",".join(rf"\hat\mu_{j}" for j in sorted(kept))
            write(i, -0.55, rf"$\mu_{i},{estimates}$", bbox=box)
            write(i, -0.93, rf"$\mu_{i},\hat\mu_{i},c_{i}$", bbox=box)
            for j in kept[kept != i]:
                side = j - i
                arrow((i + 0.19 * side, 0.06 * side), (j - 0.19 * side, 0.06 * side), plot.BLUE)
                write((i + j) / 2, 0.2 * side, f"$q_{i}$")
    return figure
