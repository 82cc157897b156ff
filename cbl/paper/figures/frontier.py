"""Bits against rounds: the paper's rule at its cheapest, batched gossip, and their rivals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cbl import compress, plot
from cbl.paper import experiment
from cbl.paper.experiment import Point, Setting
from cbl.paper.presets import EPSILON, GAP, SIX_TOPOLOGIES, Preset, preset_of, size_label
from cbl.rules import BatchedGossip, CompressedBeliefs, Rule, rivals
from cbl.simulate import Stop
from cbl.study.scheduler import Scheduler

CAPTION = (
    "Bits per link against rounds, until every wrong belief is below 1e-8 and stays there through "
    "twice as many rounds. Points are medians over problems that were not used in tuning, and bars "
    "span all of them. Numbers are periods; c means centred, and n normalised. Titles give batched "
    "gossip's gain in bits over the circled baseline: the cheapest entry for the paper's rule, "
    "with 64-bit values and a message every round. The spanning tree needs a root and routing."
)
LONG, SHORT = 200, 20  # the periods for which gains are given

_HOPELESS, _PATIENCE = ("alone", "partial"), 2000  # kinds not expected to learn, and their rounds
_COLUMNS = ["family", "topology", "agents", "hypotheses", "kind", "rule", "period", "gamma"]
_COLUMNS += ["seed", "outcome", "rounds", "bits_per_link", "error"]


def contestants(setting: Setting) -> Iterator[tuple[str, Rule]]:
    """Each rule with its kind. One whose step size is not given has it tuned later."""
    yield "full", CompressedBeliefs(compress.Full(), 1.0)
    yield from _compressed(setting)
    for period in (5, SHORT, 60, LONG):
        yield "batched", BatchedGossip(period)
        yield "tree", rivals.SpanningTree(period)
    yield "adapt-combine", rivals.AdaptThenCombine(gamma=1.0)
    yield "central", rivals.CentralBayes()
    if setting.topology in ("torus", "complete"):
        for period in (SHORT, LONG):
            yield "sign", CompressedBeliefs(compress.ScaledSign(), centre=True, period=period)
            yield "float16", rivals.PeriodicFloat16(period)
    if setting.topology == "torus":
        yield "alone", rivals.NoCommunication()
        yield "partial", rivals.PartialSharing()
        yield "partial", rivals.PartialSharing(self_aware=True)


def _compressed(setting: Setting) -> Iterator[tuple[str, Rule]]:
    """The likely baselines, and the likeliest with 16-bit values."""
    printed, centred, normalised = "top:20", "top:1 top:1:16", "top:1"
    if setting.topology == "torus":
        printed, centred = "top:20 top:1", "qsgd:2 top:1 top:1:16"
    elif setting.slow and setting.topology == "path":  # there, bits hardly depend on k
        printed, centred, normalised = "top:20 top:4 top:20:16", "top:4", ""
    elif setting.slow:
        centred, normalised = "top:1 top:4:16", "top:4"
    variants: Any = (printed, {}), (centred, {"centre": True}), (normalised, {"normalise": True})
    for labels, options in variants:
        for label in labels.split():
            kind = "narrow" if label.endswith(":16") else "paper"
            yield kind, CompressedBeliefs(compress.parse(label), **options)


def table(preset: str | Preset = "quick", **running: Any) -> pd.DataFrame:
    """A row for each run. With one seed, all rules see the same problem and observations."""
    size, scheduler = preset_of(preset), Scheduler(**running)
    size = replace(size, runs=size.frontier_runs, side_runs=size.frontier_runs, tuning_runs=2)
    parts = [
        _runs(Setting(kind, size.agents, size.hypotheses, gap), size, scheduler)
        for gap in (None, GAP)
        for kind in SIX_TOPOLOGIES
    ]
    return pd.concat(parts, ignore_index=True)[_COLUMNS]


def _runs(setting: Setting, size: Preset, scheduler: Scheduler) -> pd.DataFrame:
    entries, parts = list(contestants(setting)), []
    # The fine search would go on descending among step sizes of which none converges.
    for hopeless, grid in ((False, "fine"), (True, "paper")):
        most = _PATIENCE if hopeless else experiment.cap(setting, 1 / setting.hypotheses)
        stop = Stop(EPSILON, stay=2, max_rounds=most)
        if group := [(kind, rule) for kind, rule in entries if (kind in _HOPELESS) == hopeless]:
            chosen = [Point(setting, rule, stop) for _, rule in group]
            runs = experiment.measured(chosen, size, scheduler, grid)
            parts.append(runs.assign(kind=[group[i][0] for i in runs.point]))
    return pd.concat(parts)


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each family, topology and rule, with medians over the runs that converged."""
    done = table.outcome == "converged"
    costs = table.assign(
        converged=done, rounds=table.rounds.where(done), bits=table.bits_per_link.where(done)
    )
    spans = {
        f"{name}{suffix}": (name, how)
        for name in ("rounds", "bits")
        for suffix, how in (("", "median"), ("_low", "min"), ("_high", "max"))
    }
    keys = ["family", "topology", "kind", "rule", "period"]
    return costs.groupby(keys, sort=False, as_index=False).agg(
        runs=("seed", "size"), converged=("converged", "sum"), **spans
    )


def gains(table: pd.DataFrame) -> pd.DataFrame:
    """Batched gossip against the cheapest of the paper's rules, at periods 200 and 20.

    `gain` is the baseline's bits over batched gossip's, as a geometric mean over the problems,
    with its 95% interval. `rounds` and `rounds_full` are batched gossip's rounds over those of the
    baseline and of full communication. `narrow_gain` is over top_k with 16-bit values.
    """
    rows = []
    for (family, topology), own in table.groupby(["family", "topology"], sort=False):
        medians = summary(own)
        baseline, narrow = _cheapest(medians, "full", "paper"), _cheapest(medians, "narrow")
        for period in (LONG, SHORT):
            gain, low, high = _gain(own, "bits_per_link", period, baseline)
            row = {"family": family, "topology": topology, "period": period}
            row |= {"runs": own.seed.nunique(), "baseline": baseline}
            row |= {"gain": gain, "gain_low": low, "gain_high": high}
            for name, other in (("rounds", baseline), ("rounds_full", _cheapest(medians, "full"))):
                row[name] = 1 / (_gain(own, "rounds", period, other)[0] or np.nan)
            rows.append(row | {"narrow_gain": _gain(own, "bits_per_link", period, narrow)[0]})
    return pd.DataFrame(rows)


def _cheapest(medians: pd.DataFrame, *kinds: str) -> str:
    return medians[medians.kind.isin(kinds)].sort_values("bits").rule.iloc[0]


def _gain(runs: pd.DataFrame, cost: str, period: int, other: str) -> tuple[float, float, float]:
    """The other rule's cost over batched gossip's. No failed run counts in the latter's favour."""
    costs = runs.assign(cost=runs[cost].where(runs.outcome == "converged"))
    by_seed = costs.pivot(index="seed", columns="rule", values="cost")
    batched = by_seed[BatchedGossip(period).label]
    if batched.isna().any():
        return 0.0, 0.0, 0.0
    logs = np.log(by_seed[other] / batched).dropna()
    margin = stats.t.ppf(0.975, len(logs) - 1) * logs.sem()
    return tuple(np.exp(logs.mean() + np.array([0, -margin, margin])))


# Each kind's legend, colour and marker.
_LOOKS = {
    "full": ("uncompressed", plot.BLACK, "s"),
    "paper": ("the paper's rule, compressed", plot.BLUE, "o"),
    "narrow": ("top_k with 16-bit values", plot.SKY, "D"),
    "sign": ("the paper's rule, sign, with a period", plot.PURPLE, "v"),
    "batched": ("batched gossip", plot.VERMILION, "o"),
    "adapt-combine": ("adapt-then-combine", plot.GREY, "x"),
    "float16": ("periodic float16 gossip", plot.ORANGE, "^"),
    "tree": ("float16 sums on a spanning tree", plot.GREEN, "P"),
}


def draw(table: pd.DataFrame) -> plot.Picture:
    medians = summary(table)
    medians = medians[(medians.converged > 0) & medians.kind.isin(_LOOKS)]
    medians = medians.query("kind != 'tree' or period >= 60")  # shorter ones stretch the axes
    shown = list(medians.groupby(["family", "topology"], sort=False))
    gained = gains(table).query("period == @LONG").set_index(["family", "topology"])
    rows = -(-len(shown) // 3)
    with plot.panels(rows, 3, height=1 + 2.2 * rows) as (figure, grid):
        legend: dict[str, Any] = {}
        for axes, ((family, topology), own) in zip(grid.flat, shown, strict=False):
            gain = gained.loc[family, topology]
            _panel(axes, own, gain.baseline)
            axes.set_title(f"{family}, {topology}: {gain.gain:.0f}×")
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        for axes in grid[:, 0]:
            axes.set_ylabel("bits per link")
        for axes in grid[-1]:
            axes.set_xlabel("rounds")
        title = size_label(n=table.agents.iloc[0], m=table.hypotheses.iloc[0])
        title += f"; titles give batched gossip's gain in bits at period {LONG}"
        figure.legend(
            list(legend.values()), list(legend), loc="outside upper center", ncols=3, title=title
        )
        converged = (table.outcome == "converged").groupby(table.rule, sort=False).any()
        if never := "; ".join(converged.index[~converged]):
            figure.supxlabel(f"Converged in no run: {never}.", fontsize=7)
        figure.draw_without_rendering()
        for axes, (_, points) in zip(grid.flat, shown, strict=False):
            texts = [_short_name(point) for point in points.itertuples()]
            colours = [_LOOKS[kind][1] for kind in points.kind]
            plot.label_points(axes, points[["rounds", "bits"]].to_numpy(), texts, colours)
    return figure


def _short_name(point: Any) -> str:
    """What tells a point from the others of its kind."""
    if point.period > 1:
        return str(point.period)
    if point.kind not in ("paper", "narrow"):
        return ""
    return point.rule.replace(":16", "").replace(", centred", " c").replace(", normalised", " n")


def _panel(axes: Any, medians: pd.DataFrame, baseline: str) -> None:
    for kind, (label, colour, marker) in _LOOKS.items():
        points = medians[medians.kind == kind].sort_values("period")
        axes.errorbar(
            points.rounds,
            points.bits,
            xerr=(points.rounds - points.rounds_low, points.rounds_high - points.rounds),
            yerr=(points.bits - points.bits_low, points.bits_high - points.bits),
            color=colour,
            marker=marker,
            linestyle="-" if (points.period > 1).all() else "",
            linewidth=1.5 if kind == "batched" else 0.7,
            elinewidth=0.4,
            label=label,
        )
    best = medians[medians.rule == baseline]
    axes.plot(best.rounds, best.bits, "o", ms=9, mfc="none", color=plot.BLUE, label="the baseline")
    axes.set(xscale="log", yscale="log", xmargin=0.17, ymargin=0.08)
    axes.set_xlim(left=min(80, axes.get_xlim()[0]))  # so that two decades are labelled
