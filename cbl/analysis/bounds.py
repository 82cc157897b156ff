"""The printed and the sharper bounds in one setting, each beside its measurement."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any, cast

import numpy as np
lazy import pandas as pd

import theory
from cbl.analysis import measuring
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate.matching import matched
from theory import inequalities, symbolic
from theory.inequalities import Comparison
from theory.trajectory import Moments
lazy from cbl.plot import Picture
lazy from cbl.plot import bounds as pictures

QUANTITIES = {
    "Lemma 1": "‖Zᵗ‖, a round's change in the uncompressed log-beliefs, against R",
    "Lemma 2": "the squared error eₜ (sharper: Vₜ), against its bound from the round before",
    "Lemma 3": "the largest |𝔼 log μ − log ν|, against G₁",
    "Theorem 2": "the largest 𝔼 log μ̃ + tC₁/2 on a wrong hypothesis, against C₂",
}
_ALL_OPTIMAL = "every hypothesis is optimal"
COLUMNS = ("gamma", "bound", "measured", "slack", "vacuous", "informative_from")


@dataclass(frozen=True)
class Side:
    """The printed bounds or the sharper ones. A result that does not apply is its reason."""

    gamma: float | None = None
    results: Mapping[str, Comparison | str] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)
    reason: str = ""  # why none applies

    def __getitem__(self, statement: str) -> Comparison | str:
        return self.reason or self.results[statement]

    def tightest(self, statement: str) -> dict[str, Any]:
        """The comparison in its tightest round."""
        if isinstance(result := self[statement], str):
            return {**dict.fromkeys(COLUMNS), "round": None, "note": f"does not apply: {result}"}
        j, start = result.tightest, result.informative_from
        bound, measured = float(result.bound[j]), float(result.measured[j])
        slack = bound / measured if measured > 0 else None
        values = self.gamma, bound, measured, slack, result.vacuous, float(start)
        note = f"says nothing before round {start:.2g}" if result.vacuous else ""
        return dict(zip(COLUMNS, values, strict=True), round=int(result.rounds[j]), note=note)


@dataclass(frozen=True, repr=False)
class Bounds:
    label: str
    setting: dict[str, Any]  # n, m, δ, β and ω; and α, ρ and C₁ where they are known
    rounds: int
    printed: Side
    sharper: Side
    notes: list[str]

    @property
    def applies(self) -> bool:
        return not self.sharper.reason

    @property
    def sides(self) -> dict[str, Side]:
        return {"printed": self.printed, "sharper": self.sharper}

    def as_dict(self) -> dict[str, Any]:
        statements = [
            {"statement": statement, "quantity": quantity}
            | {name: side.tightest(statement) for name, side in self.sides.items()}
            for statement, quantity in QUANTITIES.items()
        ]
        return {
            "label": self.label,
            "applies": self.applies,
            "setting": self.setting,
            "rounds": self.rounds,
            "statements": statements,
            "constants": {name: side.constants for name, side in self.sides.items()},
            "notes": self.notes,
        }

    def table(self) -> pd.DataFrame:
        """A row for each statement, with printed_bound, printed_measured, sharper_bound and so on.

        Each measurement is from a run at that side's `gamma`, in the round where the bound is
        tightest. `slack` is bound ÷ measured. A bound is `vacuous` if it says nothing before the
        round `informative_from`, and the run ends sooner.
        """
        rows = []
        for statement in QUANTITIES:
            sides = {name: side.tightest(statement) for name, side in self.sides.items()}
            row = {f"{name}_{key}": each[key] for name, each in sides.items() for key in COLUMNS}
            notes = {name: each["note"] for name, each in sides.items() if each["bound"] is None}
            if len(notes) == 1:
                notes = {name: f"{name} {note}" for name, note in notes.items()}
            rows.append(
                {"statement": statement, **row, "note": "; ".join(dict.fromkeys(notes.values()))}
            )
        return pd.DataFrame(rows)

    def plot(self) -> Picture:
        """R, G₁ and C₂, printed and sharper, over ω and over δ."""
        return pictures.over_omega_and_delta(self._applicable())

    def plot_rounds(self) -> Picture:
        """Lemmas 1 to 3: the measurement in each round, beside its bound."""
        return pictures.by_round(self._applicable())

    def _applicable(self) -> Bounds:
        if not self.applies:
            raise ValueError(
                f"there is nothing to plot, as no bound applies: {self.sharper.reason}"
            )
        return self

    def _shown(self) -> pd.DataFrame:
        table = self.table().set_index("statement")
        shown = [column for column in table if not column.endswith("informative_from")]
        filled = table[shown].replace("", np.nan).dropna(axis="columns", how="all")
        return filled.astype(object).map(_text)

    def __repr__(self) -> str:
        table = self._shown().to_string()
        return "\n".join([self.label, table, *self.notes])

    def _repr_html_(self) -> str:
        table = self._shown().rename(columns=lambda name: name.replace("_", " "))
        html = table.to_html(border=0)
        return f"<p><b>{escape(self.label)}</b></p>{html}<p>{escape(' '.join(self.notes))}</p>"


def _text(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.4g}"
    return "" if value is None else str(value)


def bounds(
    problem: BaseProblem,
    network: Network,
    rule: Rule,
    *,
    rounds: int = measuring.ROUNDS,
    rho: float = 0.05,
    seed: int = 0,
    progress: bool = True,
) -> Bounds:
    """Lemmas 1 to 3 and Theorem 2, as printed and sharper, each beside a run at its own γ.

    The printed bounds are at γ*. The sharper ones are at γ†, or at the rule's γ if it was given
    one that meets their conditions. Any other rule than the paper's is refused, and so is a network
    that is directed or not reliable.

    Args:
        problem, network, rule: The setting, as in `cbl.run`.
        rounds: How many to measure.
        rho: ρ, the probability with which Theorem 2 may fail.
        seed, progress: As in `cbl.run`.

    Returns:
        An object that prints as a table, and has `table()`, `plot()` and `plot_rounds()`.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> rule = cbl.CompressedBeliefs(cbl.TopK(2))
        >>> table = cbl.bounds(problem, network, rule, rounds=20).table()
        >>> bool((table.sharper_measured <= table.sharper_bound).all())
        True
    """
    problem, _ = matched(problem, network)
    if reason := measuring.outside_model(network) or measuring.departure(rule):
        raise ValueError(f"no bound can be quoted: {reason}")
    rule = cast(CompressedBeliefs, rule)
    rounds, rho, seed = measuring.checked(rounds, rho, seed)
    m = problem.hypotheses
    setting = measuring.setting_of(network, m, measuring.omega_for_bounds(rule.operator, m))
    label = f"{network.label}, m = {m}, {rule.label}"
    if reason := measuring.outside_assumptions(problem):
        return Bounds(label, setting, 0, Side(reason=reason), Side(reason=reason), [])

    setting |= {"alpha": problem.alpha, "rho": rho}
    if problem.gaps.any():
        setting["c1"] = problem.gap
    notes = [f"Measured over the first {rounds:,} rounds; errors can still grow after them."]
    if not rule.operator.deterministic:
        notes.append(f"𝔼 is the mean of {measuring.PATHS} runs on the same observations.")

    def run_at(gamma: float) -> tuple[Moments, dict[str, Any]]:
        run = measuring.measured(problem, network, rule.at_step(gamma), rounds, seed, progress)
        return run, setting | {"gamma": gamma}

    if rule.centre:
        printed = Side(reason="the paper does not cover centring")
    else:
        printed = _printed(*run_at(theory.evaluate(symbolic.gamma, **setting)))
        notes.append(
            "Lemma 2's printed η is false in general, though learning runs rarely show it: at γ* "
            f"it promises 1 − η = {printed.constants['rate']:.3g}, "
            f"and the valid rate is {printed.constants['rate_valid']:.3g}."
        )
    gamma = theory.evaluate(symbolic.gamma_dagger, **setting)
    if rule.gamma is not None:
        own = rule.step_size(network, m)
        if own * network.beta <= 1 and theory.evaluate(symbolic.q, gamma=own, **setting) > 0:
            gamma = own
        else:
            notes.append(
                f"No bound applies at the rule's own γ = {own:.4g}: the sharper ones need γβ ≤ 1 "
                "and q > 0, so they are shown at γ†."
            )
    notes.append("The sharper bounds are this package's own, and are not peer-reviewed.")
    return Bounds(label, setting, rounds, printed, _sharper(*run_at(gamma), rule.centre), notes)


def _printed(run: Moments, at: dict[str, Any]) -> Side:
    results = {
        "Lemma 1": inequalities.lemma_1(run, at),
        "Lemma 2": inequalities.lemma_2(run, at),
        "Lemma 3": inequalities.lemma_3(run, at),
        "Theorem 2": inequalities.theorem_2(run, at) if "c1" in at else _ALL_OPTIMAL,
    }
    without_step = {name: value for name, value in at.items() if name != "gamma"}
    return Side(at["gamma"], results, _constants(theory.paper_constants, without_step))


def _sharper(run: Moments, at: dict[str, Any], centred: bool) -> Side:
    contracts = at["gamma"] <= theory.evaluate(symbolic.gamma_contraction, **at)
    results = {
        "Lemma 1": inequalities.increment(run, at, centred),
        "Lemma 2": inequalities.contraction(run, at) if contracts else "it needs γ ≤ ω/8β",
        "Lemma 3": inequalities.lemma_3(run, at, sharper=True),
        "Theorem 2": inequalities.theorem_2(run, at, sharper=True) if "c1" in at else _ALL_OPTIMAL,
    }
    return Side(at["gamma"], results, _constants(theory.sharp_constants, at))


def _constants(kind: Any, setting: dict[str, Any]) -> dict[str, float]:
    """With no gap, the constants that do not depend on one."""
    values = kind(**{"c1": 1.0} | setting).as_dict()
    unknown = () if "c1" in setting else ("C1", "T", "eq6")
    return {name: value for name, value in values.items() if name not in unknown}
