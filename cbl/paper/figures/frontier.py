"""Bits against rounds: the paper's rule at its cheapest, batched gossip, and their rivals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbl import compress, plot
from cbl.network import Network
from cbl.paper.presets import EPSILON, GAP, PAPER, SIGNALS, Preset, preset_of
from cbl.rules import BatchedGossip, CompressedBeliefs, Rule, rivals
from cbl.study.jobs import Job, RandomProblem, Stop
from cbl.study.sweeping import TUNING_SEED, tabulate, trial, tuned
from cbl.study.workshop import Workshop

CAPTION = (
    "Bits per link against rounds, until every wrong belief is below 1e-8 and stays there through "
    "twice as many rounds. Points are medians over seeds that were not used in tuning, bars span "
    "all seeds, numbers are periods, and titles give batched gossip's gain in bits. A circle marks "
    "the baseline: the paper's rule at its cheapest, with Table I's operators, 64-bit values and a "
    "message every round. Batched gossip lies outside the paper's theorems. The spanning tree "
    "needs a root and routing."
)
TOPOLOGIES = ("path", "ring", "er-log", "torus", "er-sqrt", "complete")
STAY = 2
LONG, SHORT = 200, 20  # the periods at which the targets are judged
LONG_GAIN, SHORT_GAIN, SHORT_ROUNDS = 30, 8, 1.5

_THIN = ("path", "ring")
_MOST_ROUNDS = 10**7
_COLUMNS = ["rule", "period", "gamma", "seed", "outcome", "rounds", "bits_per_link", "error"]
# On a thin graph a run costs minutes, so the search for γ climbs from these multiples of ω.
_FIRST_GUESS: dict[type, float] = {compress.TopK: 6.7, compress.QSGD: 2.4, compress.RandK: 1.0}


class Entries(NamedTuple):
    """Operators for the paper's rule, and the periods of the rules that gossip without momentum."""

    printed: str
    centred: str
    periods: tuple[int, ...]


class Size(NamedTuple):
    agents: int
    hypotheses: int
    gap: float
    seeds: int
    patience: int  # rounds given to the rules that are not expected to learn
    entries: Entries
    exceptions: dict[str, Entries]


_EVERY = "top:20 top:4 top:2 top:1 qsgd:2 rand:20 top:1:16"
SIZES = {
    "quick": Size(16, 40, 0.1, 3, 200, Entries("", "top:4 top:1 top:1:16", (SHORT,)), {}),
    # The contenders for the baseline, with more operators on the torus. On thin graphs the bits
    # hardly depend on k, and centring narrows the stable range of γ.
    "standard": Size(
        *(100, 400, GAP, 10, 2000),
        Entries("", "top:20 top:1 top:1:16", (SHORT, LONG)),
        {
            "path": Entries("top:20 top:4 top:20:16", "", ()),
            "ring": Entries("top:4 top:1", "top:20 top:4 top:1 top:4:16", (5,)),
            "torus": Entries("top:1", "top:20 top:4 top:1 qsgd:2 top:1:16", (SHORT, LONG)),
            "complete": Entries("top:1", "top:20 top:1 top:1:16", (SHORT, LONG)),
        },
    ),
    "paper": Size(100, 400, GAP, 100, 20_000, Entries(_EVERY, _EVERY, (5, SHORT, LONG)), {}),
}


def contestants(entries: Entries) -> Iterator[tuple[str, Rule]]:
    """Each rule with its family. One with a step size has it tuned later."""
    yield "full", CompressedBeliefs(compress.Full())
    for centre, labels in ((False, entries.printed), (True, entries.centred)):
        for label in labels.split():
            family = "narrow" if label.count(":") == 2 else "paper"
            yield family, CompressedBeliefs(compress.parse(label), centre=centre)
    for period in entries.periods:
        yield "sign", CompressedBeliefs(compress.ScaledSign(), centre=True, period=period)
        yield "float16", rivals.PeriodicFloat16(period)
    for period in (5, SHORT, 60, LONG):
        yield "batched", BatchedGossip(period)
        yield "tree", rivals.SpanningTree(period)
    yield "adapt-combine", rivals.AdaptThenCombine()
    yield "central", rivals.CentralBayes()
    yield "alone", rivals.NoCommunication()
    yield "partial", rivals.PartialSharing()
    yield "partial", rivals.PartialSharing(self_aware=True)


def table(preset: str | Preset = "quick", **running: Any) -> pd.DataFrame:
    """A row for each run. On one topology, all rules see the same observations for each seed."""
    size, workshop = SIZES[preset_of(preset).name], Workshop(**running)
    return pd.concat([runs(kind, size, workshop) for kind in TOPOLOGIES], ignore_index=True)


def runs(topology: str, size: Size, workshop: Workshop) -> pd.DataFrame:
    network = Network.parse(f"{topology}:{size.agents}")
    problem = RandomProblem(size.hypotheses, SIGNALS, size.gap)
    families, rules = zip(*contestants(size.exceptions.get(topology, size.entries)), strict=True)
    hopeless = [family in ("alone", "partial") for family in families]
    stop = Stop(EPSILON, stay=float(STAY), max_rounds=_MOST_ROUNDS)
    stops = [replace(stop, max_rounds=size.patience) if each else stop for each in hopeless]
    cells = [Job(network, problem, *pair) for pair in zip(rules, stops, strict=True)]

    # The fine search would go on descending among step sizes of which none converges.
    for grid, chosen in (("fine", np.logical_not(hopeless)), ("paper", hopeless)):
        group = [cells[i] for i in np.flatnonzero(chosen)]
        near = [_first_guess(cell) if topology in _THIN else None for cell in group]
        best = tuned(group, workshop, grid, [TUNING_SEED], near)
        for i, cell in zip(np.flatnonzero(chosen), best, strict=True):
            cells[i] = cell

    trials = [trial(cell, seed) for cell in cells for seed in range(size.seeds)]
    measured = tabulate(trials, workshop, topology)[_COLUMNS]
    setting = {"topology": topology, "agents": size.agents, "hypotheses": size.hypotheses}
    setting |= {"gap": size.gap, "family": np.repeat(families, size.seeds)}
    return pd.DataFrame(setting).join(measured)


def _first_guess(cell: Job) -> float:
    operator = getattr(cell.rule, "operator", None)
    if operator is None or type(operator) not in _FIRST_GUESS:
        return 1.0
    return min(1.0, _FIRST_GUESS[type(operator)] * operator.omega(cell.problem.hypotheses))


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each topology and rule, with medians over the runs that converged."""
    done = table.outcome == "converged"
    costs = table.assign(
        converged=done, rounds=table.rounds.where(done), bits=table.bits_per_link.where(done)
    )
    spans = {
        f"{name}{suffix}": (name, how)
        for name in ("rounds", "bits")
        for suffix, how in (("", "median"), ("_low", "min"), ("_high", "max"))
    }
    return costs.groupby(["topology", "family", "rule", "period"], sort=False, as_index=False).agg(
        runs=("seed", "size"), converged=("converged", "sum"), **spans
    )


def gains(table: pd.DataFrame) -> pd.DataFrame:
    """Batched gossip against the cheapest of the paper's rules, as medians of ratios by seed.

    At period 200 the target is 30 times fewer bits in no more rounds than that baseline. At
    period 20 it is 8 times fewer within 1.5 times the rounds of full communication. The
    `narrow` columns put top_k with 16-bit values in the baseline's place.
    """
    rows = []
    for topology, own in table.groupby("topology", sort=False):
        medians = summary(own)
        baseline, narrow = _cheapest(medians, "full", "paper"), _cheapest(medians, "narrow")
        full = _cheapest(medians, "full")
        row = {"topology": topology, "baseline": baseline, "narrow": narrow}
        for period, pace in ((LONG, baseline), (SHORT, full)):
            row[f"gain_{period}"] = 1 / _ratio(own, "bits_per_link", period, baseline)
            row[f"rounds_{period}"] = _ratio(own, "rounds", period, pace)
            row[f"narrow_gain_{period}"] = 1 / _ratio(own, "bits_per_link", period, narrow)
        for period, gain, rounds in ((LONG, LONG_GAIN, 1), (SHORT, SHORT_GAIN, SHORT_ROUNDS)):
            row[f"met_{period}"] = (
                row[f"gain_{period}"] >= gain and row[f"rounds_{period}"] <= rounds
            )
        rows.append(row)
    judged = [f"{name}_{period}" for period in (LONG, SHORT) for name in ("gain", "rounds", "met")]
    narrowed = ["narrow", f"narrow_gain_{LONG}", f"narrow_gain_{SHORT}"]
    return pd.DataFrame(rows)[["topology", "baseline", *judged, *narrowed]]


def _cheapest(medians: pd.DataFrame, *families: str) -> str:
    return medians[medians.family.isin(families)].sort_values("bits").rule.iloc[0]


def _ratio(runs: pd.DataFrame, cost: str, period: int, other: str) -> float:
    """Batched gossip's cost over the other's. No failed run counts in batched gossip's favour."""
    costs = runs.assign(cost=runs[cost].where(runs.outcome == "converged"))
    by_seed = costs.pivot(index="seed", columns="rule", values="cost")
    return float((by_seed[BatchedGossip(period).label].fillna(np.inf) / by_seed[other]).median())


# Each family's legend, colour and marker.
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
    medians, gained = summary(table), gains(table).set_index("topology")
    with plot.panels(2, 3, height=6.0, sharex=True, sharey=True) as (figure, grid):
        for axes, (topology, own) in zip(
            grid.flat, medians.groupby("topology", sort=False), strict=False
        ):
            _panel(axes, own[own.converged > 0], gained.baseline[topology])
            gain = gained[f"gain_{LONG}"][topology]
            axes.set_title(f"{topology}: {gain:.0f}× at period {LONG}")
        for axes in grid[:, 0]:
            axes.set_ylabel("bits per link")
        for axes in grid[-1]:
            axes.set_xlabel("rounds")
        legend: dict[str, Any] = {}
        for axes in grid.flat:
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        n, m, gap = table.agents.iloc[0], table.hypotheses.iloc[0], table.gap.iloc[0]
        small = (n, m) != (PAPER.fig4_agents, PAPER.fig2_hypotheses)
        title = f"n = {n}, m = {m}, C₁ = {gap:g}, {table.seed.nunique()} seeds"
        title += " (scaled down)" * small
        figure.legend(
            list(legend.values()), list(legend), loc="outside upper center", ncols=3, title=title
        )
        successes = medians.groupby("rule", sort=False).converged.sum()
        if never := "; ".join(successes.index[successes == 0]):
            figure.supxlabel(f"Converged in no run: {never}.", fontsize=7)
    return figure


def _panel(axes: Any, medians: pd.DataFrame, baseline: str) -> None:
    for family, (label, colour, marker) in _LOOKS.items():
        points = medians[medians.family == family].sort_values("period")
        axes.errorbar(
            points.rounds,
            points.bits,
            xerr=(points.rounds - points.rounds_low, points.rounds_high - points.rounds),
            yerr=(points.bits - points.bits_low, points.bits_high - points.bits),
            color=colour,
            marker=marker,
            linestyle="-" if (points.period > 1).all() else "",
            linewidth=1.5 if family == "batched" else 0.7,
            elinewidth=0.5,
            label=label,
        )
        periodic = points[points.period > 1]
        for point in (periodic if family == "batched" else periodic.tail(1)).itertuples():
            axes.annotate(
                point.period,
                (point.rounds, point.bits),
                (3, 3),
                textcoords="offset points",
                color=colour,
                fontsize=6,
            )
    best = medians[medians.rule == baseline]
    axes.plot(best.rounds, best.bits, "o", ms=9, mfc="none", color=plot.BLUE, label="the baseline")
    for rounds in medians.rounds[medians.family == "central"]:
        axes.axvline(rounds, color=plot.GREY, linestyle=":", label="centralised Bayes")
    axes.set(xscale="log", yscale="log")
