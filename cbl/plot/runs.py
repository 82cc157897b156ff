"""Pictures of one run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cbl.plot.style import BELIEF_SHADES, GREY, OPERATORS, Picture, escaped, panels, short_name

_MOST_TICKS, _MOST_HYPOTHESES = 60, 8


def history(curves: Mapping[str, np.ndarray], label: str, changes: Sequence[int]) -> Picture:
    """Belief by round and error by bits or, where no truth is known, confidence by both."""
    known = "error" in curves
    style = OPERATORS.get(label, {})
    with panels(1, 2) as (figure, ((left, right),)):
        left.plot(curves["round"], curves["belief" if known else "confidence"], **style)
        for at in changes:
            left.axvline(at, color=GREY, linestyle=":", linewidth=0.8)
        confidence = "largest belief, mean over agents"
        left.set(xlabel="round", ylim=(-0.03, 1.03))
        left.set_ylabel("first agent's belief in Θ*" if known else confidence)
        right.plot(curves["bits"], curves["error" if known else "confidence"], **style)
        right.set_xlabel("bits sent over the network")
        right.set_ylabel("error, mean of ‖μ̃ − μ*‖" if known else confidence)
        if known and (curves["error"] > 0).any():
            right.set_yscale("log", nonpositive="mask")
        figure.suptitle(escaped(label))
    return figure


def history_and_beliefs(
    curves: Mapping[str, np.ndarray],
    label: str,
    changes: Sequence[int],
    beliefs: np.ndarray,
    agents: Sequence[Any],
    hypotheses: Sequence[Any],
    honest: np.ndarray,
) -> Picture:
    """`history`, and under it each agent's final belief in the leading hypotheses."""
    leading = np.argsort(-beliefs[honest].mean(axis=0), kind="stable")[:_MOST_HYPOTHESES]
    ticks = range(0, len(agents), -(-len(agents) // _MOST_TICKS))
    figure = history(curves, label, changes)
    names = [
        short_name(name) + ("" if own else " (stubborn)")
        for name, own in zip(agents, honest, strict=True)
    ]
    with panels():  # for its style
        figure.set_figheight(5)
        grid = figure.add_gridspec(2, 2, height_ratios=(3, 2))
        for column, upper in enumerate(figure.axes):
            upper.set_subplotspec(grid[0, column])
        axes = figure.add_subplot(grid[1, :])
        image = axes.imshow(
            beliefs[:, leading].T, aspect="auto", interpolation="none", **BELIEF_SHADES
        )
        axes.set_xticks(ticks, [names[i] for i in ticks], rotation=90 * (len(ticks) > 6))
        axes.set_yticks(range(len(leading)), [short_name(hypotheses[v]) for v in leading])
        axes.set(xlabel="agent", ylabel="hypothesis")
        axes.grid(False)
        figure.colorbar(image, cax=axes.inset_axes((1.01, 0, 0.015, 1)), label="final belief")
    return figure
