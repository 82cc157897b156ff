"""What `cbl.bounds` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from theory.inequalities import Comparison

if TYPE_CHECKING:
    import pandas as pd

    from cbl.plot import Picture

QUANTITIES = {
    "Lemma 1": "‖Zᵗ‖, a round's change in the uncompressed log-beliefs, against R",
    "Lemma 2": "the squared error eₜ (sharper: Vₜ), against its bound from the round before",
    "Lemma 3": "the largest |𝔼 log μ − log ν|, against G₁",
    "Theorem 2": "the largest 𝔼 log μ̃ + tC₁/2 on a wrong hypothesis, against C₂",
}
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

    def cells(self, statement: str) -> dict[str, Any]:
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
            | {name: side.cells(statement) for name, side in self.sides.items()}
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

    def table(self) -> "pd.DataFrame":
        """A row for each statement, with printed_bound, printed_measured, sharper_bound and so on.

        Each measurement is from a run at that side's `gamma`, in the round where the bound is
        tightest. `slack` is bound ÷ measured. A bound is `vacuous` if it says nothing before the
        round `informative_from`, and the run ends sooner.
        """
        import pandas as pd

        rows = []
        for statement in QUANTITIES:
            cells = {name: side.cells(statement) for name, side in self.sides.items()}
            row = {f"{name}_{key}": each[key] for name, each in cells.items() for key in COLUMNS}
            notes = {name: each["note"] for name, each in cells.items() if each["bound"] is None}
            if len(notes) == 1:
                notes = {name: f"{name} {note}" for name, note in notes.items()}
            rows.append(
                {"statement": statement, **row, "note": "; ".join(dict.fromkeys(notes.values()))}
            )
        return pd.DataFrame(rows)

    def plot(self) -> "Picture":
        """R, G₁ and C₂, printed and sharper, over ω and over δ."""
        from cbl.paper.bounds import pictures

        return pictures.over_omega_and_delta(self._applicable())

    def plot_rounds(self) -> "Picture":
        """Lemmas 1 to 3: the measurement in each round, beside its bound."""
        from cbl.paper.bounds import pictures

        return pictures.by_round(self._applicable())

    def _applicable(self) -> "Bounds":
        if not self.applies:
            raise ValueError(
                f"there is nothing to plot, as no bound applies: {self.sharper.reason}"
            )
        return self

    def _shown(self) -> "pd.DataFrame":
        table = self.table().set_index("statement")
        shown = [column for column in table if not column.endswith("informative_from")]
        filled = table[shown].replace("", np.nan).dropna(axis="columns", how="all")
        return filled.astype(object).map(_cell)

    def __repr__(self) -> str:
        table = self._shown().to_string()
        return "\n".join([self.label, table, *self.notes])

    def _repr_html_(self) -> str:
        table = self._shown().rename(columns=lambda name: name.replace("_", " "))
        html = table.to_html(border=0)
        return f"<p><b>{escape(self.label)}</b></p>{html}<p>{escape(' '.join(self.notes))}</p>"


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.4g}"
    return "" if value is None else str(value)
