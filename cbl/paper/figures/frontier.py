"""Bits against rounds: the paper's rule at its cheapest, our gossip rules, and their rivals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cbl import compress, plot
from cbl.network import Network
from cbl.paper import experiment
from cbl.paper.experiment import Point, Setting
from cbl.paper.figures.hard_cases import hard_cases
from cbl.paper.presets import EPSILON, GAP, SIX_TOPOLOGIES, Preset, preset_of, size_label
from cbl.problem.drawn import FAMILIES
from cbl.rules import (
    BatchedGossip,
    CompressedBeliefs,
    Rule,
    ShortlistGossip,
    SocialSampling,
    rivals,
)
from cbl.rules.rivals.tree import central_tree
from cbl.simulate import Stop
from cbl.study.scheduler import Scheduler

CAPTION = (
    "Bits per link against rounds, until every wrong belief is below 1e-8 and stays there through "
    "twice as many rounds. Points are medians over problems that were not used in tuning, and bars "
    "span all of them. Numbers are periods; c means centred, and n normalised. Titles give the "
    "gains in bits of batched and of shortlist gossip over the circled baseline: the cheapest "
    "entry for the paper's rule, with 64-bit values and a message every round. Hollow points give "
    "the bits per agent where one broadcast reaches all neighbours; for the other rules these are "
    "the bits per link. The spanning tree needs a root and routing. The last row has hard cases "
    "for shortlist gossip, whose beliefs are a capped share of the evidence and not a posterior."
)
LONG, SHORT = 200, 20  # the periods for which gains are given
BATCHED, SHORTLIST = (BatchedGossip(LONG), BatchedGossip(SHORT)), (ShortlistGossip(LONG),)

_IN_HARD_CASES = ("full", "batched", "shortlist", "tree")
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
    for period in (LONG,) if setting.topology == "complete" else (60, LONG):  # a sweep must fit
        yield "shortlist", ShortlistGossip(period)
    yield "sampling", SocialSampling()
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
    for family, (setting, point) in hard_cases(size).items():
        group = [(kind, rule) for kind, rule in contestants(setting) if kind in _IN_HARD_CASES]
        chosen = [point(setting, rule, Stop(EPSILON, stay=2)) for _, rule in group]
        runs = experiment.measured(chosen, size, scheduler)
        parts.append(runs.assign(family=family, kind=[group[i][0] for i in runs.point]))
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


def broadcast(table: pd.DataFrame) -> pd.DataFrame:
    """The table where one broadcast reaches all neighbours: `bits_per_link` is then per agent.

    Most rules send all neighbours the same message, and do not change. Shortlist gossip pays for
    each link. On the tree, each agent but the root sends up, and each parent sends down once.
    """
    table = table.astype({"bits_per_link": float})
    for (topology, n, kind), runs in table.groupby(["topology", "agents", "kind"]):
        if kind in ("shortlist", "tree"):
            network = Network.parse(f"{topology}:{n}")
            parents = len(set(central_tree(network)[1])) - 1  # the root has none
            share = (n - 1 + parents) / (2 * (n - 1)) if kind == "tree" else 1
            table.loc[runs.index, "bits_per_link"] *= share * network.links / n
    return table


def gains(table: pd.DataFrame, rules: Sequence[Rule] = BATCHED) -> pd.DataFrame:
    """Each of these rules against the cheapest of the paper's, outside the hard cases.

    `gain` is the baseline's bits over the rule's, as a geometric mean over the problems,
    with its 95% interval. `rounds` and `rounds_full` are the rule's rounds over those of the
    baseline and of full communication. `narrow_gain` is over top_k with 16-bit values.
    """
    rows, standard = [], table[table.family.isin(FAMILIES)]
    for (family, topology), own in standard.groupby(["family", "topology"], sort=False):
        medians = summary(own)
        baseline, narrow = _cheapest(medians, "full", "paper"), _cheapest(medians, "narrow")
        for rule in rules:
            gain, low, high = _gain(own, "bits_per_link", rule, baseline)
            row = {"family": family, "topology": topology, "period": rule.period}
            row |= {"runs": own.seed.nunique(), "baseline": baseline}
            row |= {"gain": gain, "gain_low": low, "gain_high": high}
            for name, other in (("rounds", baseline), ("rounds_full", _cheapest(medians, "full"))):
                row[name] = 1 / (_gain(own, "rounds", rule, other)[0] or np.nan)
            rows.append(row | {"narrow_gain": _gain(own, "bits_per_link", rule, narrow)[0]})
    return pd.DataFrame(rows)


def shortlist_gains(table: pd.DataFrame) -> pd.DataFrame:
    """The `gains` of shortlist gossip, and what is left of them where one broadcast reaches all."""
    return gains(table, SHORTLIST).assign(broadcast_gain=gains(broadcast(table), SHORTLIST).gain)


def _cheapest(medians: pd.DataFrame, *kinds: str) -> str:
    return medians[medians.kind.isin(kinds)].sort_values("bits").rule.iloc[0]


def _gain(runs: pd.DataFrame, cost: str, rule: Rule, other: str) -> tuple[float, float, float]:
    """The other rule's cost over this one's. No failed run counts in the latter's favour."""
    costs = runs.assign(cost=runs[cost].where(runs.outcome == "converged"))
    by_seed = costs.pivot(index="seed", columns="rule", values="cost")
    own = by_seed[rule.label]
    if own.isna().any():
        return 0.0, 0.0, 0.0
    logs = np.log(by_seed[other] / own).dropna()
    margin = stats.t.ppf(0.975, len(logs) - 1) * logs.sem()
    return tuple(np.exp(logs.mean() + np.array([0, -margin, margin])))


# Each kind's legend, colour and marker.
_LOOKS = {
    "full": ("uncompressed", plot.BLACK, "s"),
    "paper": ("the paper's rule, compressed", plot.BLUE, "o"),
    "narrow": ("top_k with 16-bit values", plot.SKY, "D"),
    "sign": ("the paper's rule, sign, with a period", plot.PURPLE, "v"),
    "batched": ("batched gossip", plot.VERMILION, "o"),
    "shortlist": ("shortlist gossip", "#332288", "d"),
    "sampling": ("social sampling", "#882255", "*"),
    "adapt-combine": ("adapt-then-combine", plot.GREY, "x"),
    "float16": ("periodic float16 gossip", plot.ORANGE, "^"),
    "tree": ("float16 sums on a spanning tree", plot.GREEN, "P"),
}


def draw(table: pd.DataFrame) -> plot.Picture:
    medians = summary(table).assign(broadcast=summary(broadcast(table)).bits)
    medians = medians[(medians.converged > 0) & medians.kind.isin(_LOOKS)]
    medians = medians.query("kind != 'tree' or period >= 60")  # shorter ones stretch the axes
    shown = list(medians.groupby(["family", "topology"], sort=False))
    titled = [rule for rule in (BATCHED[0], *SHORTLIST) if rule.label in set(table.rule)]
    gained = gains(table, titled)
    rows = -(-len(shown) // 3)
    with plot.panels(rows, 3, height=1 + 2.2 * rows) as (figure, grid):
        legend: dict[str, Any] = {}
        for axes, ((family, topology), own) in zip(grid.flat, shown, strict=False):
            gain = gained[(gained.family == family) & (gained.topology == topology)]
            _panel(axes, own, gain.baseline)
            factors = ", ".join(f"{each:,.0f}×" for each in gain.gain)
            axes.set_title(f"{family}, {topology}: {factors or 'a hard case'}")
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        for axes in grid[:, 0]:
            axes.set_ylabel("bits per link")
        for axes in grid[-1]:
            axes.set_xlabel("rounds")
        title = size_label(n=table.agents.iloc[0], m=table.hypotheses.iloc[0])
        names = " and ".join(rule.label.split()[0] for rule in titled)
        title += f"; titles give the gain in bits of {names} gossip at period {LONG}"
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


def _panel(axes: Any, medians: pd.DataFrame, baseline: pd.Series) -> None:
    for kind, (label, colour, marker) in _LOOKS.items():
        points = medians[medians.kind == kind].sort_values("period")
        if points.empty:
            continue
        axes.errorbar(
            points.rounds,
            points.bits,
            xerr=(points.rounds - points.rounds_low, points.rounds_high - points.rounds),
            yerr=(points.bits - points.bits_low, points.bits_high - points.bits),
            color=colour,
            marker=marker,
            linestyle="-" if (points.period > 1).all() else "",
            linewidth=1.5 if kind in ("batched", "shortlist") else 0.7,
            elinewidth=0.4,
            label=label,
        )
        if len(moved := points[points.broadcast != points.bits]):
            style = {"color": colour, "marker": marker, "mfc": "white", "mew": 0.5, "ls": ""}
            axes.plot(moved.rounds, moved.broadcast, label=f"{kind}, with broadcasts", **style)
    best = medians[medians.rule.isin(baseline)]
    axes.plot(best.rounds, best.bits, "o", ms=9, mfc="none", color=plot.BLUE, label="the baseline")
    axes.set(xscale="log", yscale="log", xmargin=0.17, ymargin=0.08)
    axes.set_xlim(left=min(80, axes.get_xlim()[0]))  # so that two decades are labelled
