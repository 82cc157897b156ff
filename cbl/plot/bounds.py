"""Pictures of what `cbl.bounds` returns."""

from typing import Any

import numpy as np

import theory
from cbl import plot

_COLOURS = {"printed": plot.VERMILION, "sharper": plot.BLUE}
_CONSTANTS = {"R": "R (Lemma 1)", "G1": "G₁ (Lemma 3)", "C2": "C₂ (Theorem 2)"}
_LEMMAS = {
    "Lemma 1": r"$\Vert Z^t \Vert$",
    "Lemma 2": "squared error",
    "Lemma 3": r"largest $|\mathbb{E} \log \mu - \log \nu|$",
}
_POINTS = 60


def over_omega_and_delta(found: Any) -> plot.Picture:
    """One of ω and δ varies, and the rest of the setting stays; γ* and γ† follow them."""
    setting = {"c1": 1.0} | found.setting
    widest = min(setting["beta"], 2 - setting["beta"])
    grids = {
        "omega": np.geomspace(min(1 / setting["m"], setting["omega"]), 1, _POINTS),
        "delta": np.geomspace(min(setting["delta"], widest / 1000), widest, _POINTS),
    }
    kinds: dict[str, Any] = {"printed": theory.paper_constants, "sharper": theory.sharp_constants}
    steps = {"printed": "γ*", "sharper": "γ†"}
    with plot.panels(2, 3, height=4.4, sharey="col") as (figure, rows):
        for row, (name, grid) in zip(rows, grids.items(), strict=True):
            for side, constants in kinds.items():
                if found.sides[side].reason:
                    continue
                values = [constants(**setting | {name: x}) for x in grid]
                for axes, key in zip(row, _CONSTANTS, strict=True):
                    curve = np.array([getattr(each, key) for each in values])
                    label = f"{side}, at {steps[side]}"
                    axes.plot(grid[curve > 0], curve[curve > 0], color=_COLOURS[side], label=label)
            for axes, title in zip(row, _CONSTANTS.values(), strict=True):
                axes.axvline(setting[name], color=plot.GREY, linestyle=":", label="this setting")
                xlabel = "compression ratio ω" if name == "omega" else "spectral gap δ"
                axes.set(xscale="log", yscale="log", xlabel=xlabel, ylabel=title)
        figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
        figure.suptitle(plot.escaped(found.label))
    return figure


def by_round(found: Any) -> plot.Picture:
    with plot.panels(1, 3, height=2.9) as (figure, (row,)):
        for axes, (statement, quantity) in zip(row, _LEMMAS.items(), strict=True):
            for name, side in found.sides.items():
                if isinstance(result := side[statement], str):
                    continue
                curves: list[tuple[np.ndarray, str, dict[str, Any]]] = [
                    (result.bound, f"{name} bound", {"linestyle": "--"}),
                    (result.measured, f"measured at γ = {side.gamma:.3g}", {"alpha": 0.6}),
                ]
                for values, label, style in curves:
                    shown = np.where(values > 0, values, np.nan)
                    axes.plot(result.rounds, shown, color=_COLOURS[name], label=label, **style)
            if any(np.isfinite(line.get_ydata()).any() for line in axes.lines):
                axes.set(xscale="log", yscale="log")
            else:
                axes.set(xticks=[], yticks=[])
                axes.text(0.5, 0.5, "zero throughout", ha="center", transform=axes.transAxes)
            axes.set(xlabel="round", ylabel=quantity, title=statement)
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        figure.suptitle(plot.escaped(found.label))
    return figure
