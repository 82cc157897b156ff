"""Table I, with each formula beside the length of a real message."""

from typing import Any

import numpy as np
import pandas as pd

from cbl import compress, plot

CAPTION = (
    "Table I at m = 400 and b = 64, with log m rounded up to whole bits. "
    "The last column is the length of an encoded message."
)
_M = 400
_ROWS = {
    "rand:5%": ("sparsification", "k/m", "k(b + log m)"),
    "top:5%": ("sparsification", "k/m", "k(b + log m)"),
    "top:1%": ("sparsification", "k/m", "k(b + log m)"),
    "qsgd:2": ("quantisation", "Eq. 3", "mk + b"),
    "full": ("no compression", "1", "mb"),
}


def table(preset: Any = None, **running: Any) -> pd.DataFrame:
    x = np.random.default_rng(0).standard_normal(_M)
    rows = []
    for label, (kind, omega, bits) in _ROWS.items():
        Q = compress.parse(label)
        rows.append([label, kind, omega, Q.omega(_M), bits, Q.bits(_M), len(Q.encode(x))])
    columns = ["operator", "type", "omega_formula", "omega", "bits_formula", "bits", "bytes"]
    return pd.DataFrame(rows, columns=columns)


def draw(table: pd.DataFrame) -> plot.Picture:
    cells = table.assign(omega=table.omega.map("{:.4g}".format))
    at = f"at m = {_M}"
    heading = ["operator", "type", "ω", f"ω {at}", "bits", f"bits {at}", "bytes sent"]
    with plot.panels(height=1.3) as (figure, ((axes,),)):
        axes.axis("off")
        shown = axes.table(cells.to_numpy(), colLabels=heading, cellLoc="center", bbox=(0, 0, 1, 1))
        shown.auto_set_font_size(False)
        for (row, _), cell in shown.get_celld().items():
            cell.visible_edges = {0: "horizontal", len(table): "B"}.get(row, "open")
    return figure
