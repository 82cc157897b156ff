"""What a run returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules import Rule

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Mark:
    """A round, and the bits sent until then over all directed links."""

    rounds: int
    bits: int
    links: int

    @property
    def bits_per_link(self) -> float:
        """A whole number, unless links carry different amounts: then it is their mean."""
        return self.bits / self.links if self.bits % self.links else self.bits // self.links


@dataclass(frozen=True, eq=False)
class Result(Mark):
    """The end of a run. `reached` marks where the error came below `until` for good, if it did."""

    log_beliefs: np.ndarray = field(repr=False)  # normalised, [agent, hypothesis]
    converged: bool | None  # None if the run had no `until`
    reached: Mark | None = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    agent_names: tuple[Hashable, ...] | None = field(repr=False)
    hypothesis_names: tuple[Hashable, ...] | None = field(repr=False)
    curves: dict[str, np.ndarray] = field(repr=False)  # the columns of `history`

    @classmethod
    def of(
        cls,
        problem: BaseProblem,
        network: Network,
        rule: Rule,
        log_weights: np.ndarray,
        *,
        end: Mark,
        reached: Mark | None,
        points: np.ndarray,
        settings: dict[str, Any],
    ) -> "Result":
        curves = {"round": points["step"] * rule.period, "bits": points["bits"]}
        curves["confidence"] = points["confidence"]
        if problem.has_truth and problem.gaps.any():
            curves |= {name: points[name] for name in ("belief", "error", "log_worst")}
        described = {
            "network": network.label,
            "agents": network.agents,
            "hypotheses": problem.hypotheses,
            "rule": repr(rule),
            "label": rule.label,
            "gamma": getattr(rule, "gamma", None),
        }
        return cls(
            end.rounds,
            end.bits,
            end.links,
            normalised(log_weights),
            None if settings["until"] is None else reached is not None,
            reached,
            described | settings,
            network.names or problem.agent_names,
            problem.hypothesis_names,
            curves,
        )

    @cached_property
    def beliefs(self) -> np.ndarray:
        """μ̃, [agent, hypothesis]."""
        return np.exp(self.log_beliefs)

    @property
    def gamma(self) -> float | None:
        """The step size that was used."""
        return self.settings["gamma"]

    @property
    def history(self) -> "pd.DataFrame":
        """At most 133 rounds, with the bits sent so far and the agents' mean largest belief.

        With a known truth it also has `belief`, the first agent's in Θ*; `error`, the mean of
        ‖μ̃ − μ*‖; and `log_worst`, the largest log-belief of any agent in any θ ∉ Θ*.
        """
        import pandas as pd

        return pd.DataFrame(self.curves)

    def plot(self) -> "Figure":
        """Belief by round and error by bits."""
        from cbl import plot

        return plot.history(self.curves, self.settings["label"])


def normalised(log_weights: np.ndarray) -> np.ndarray:
    """Eq. 5c, in place."""
    log_weights -= log_weights.max(axis=1, keepdims=True)
    terms = np.maximum(log_weights, -700.0)  # exp is slow where it underflows
    log_weights -= np.log(np.exp(terms, out=terms).sum(axis=1, keepdims=True))
    return log_weights
