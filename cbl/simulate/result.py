"""What a run returns."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any
lazy from importlib.metadata import PackageNotFoundError, version

import numpy as np
lazy import pandas as pd
lazy from matplotlib.figure import Figure

from cbl.files import results
from cbl.files.atomic import check_target
from cbl.files.opening import reading
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules import Rule
lazy from cbl.plot import runs

_FACTS = ("rounds", "bits", "links", "converged", "settings", "agent_names", "hypothesis_names")
_SINCE_VERSION_2 = {"reason": None, "silent_rounds": 0, "recoveries": ()}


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
    """The end of a run. If it converged, that is its lasting crossing.

    Attributes:
        rounds, bits, links: The bits are those sent over all directed links.
        log_beliefs: log μ̃, [agent, hypothesis].
        converged: Whether it met `until`; None if it had none.
        reached: The rounds and bits of that crossing, or None.
        settings: What was run, and how.
        agent_names, hypothesis_names: Or None.
        curves: The columns of `history`.
        reason: Why there is no `decision`.
        silent_rounds: Those of `rounds` that `settle` added.
        recoveries: For each change of the truth, the rounds until every agent first led with the
            new Θ*; None if they did not before the next change or the end.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> result = cbl.run(problem, network, cbl.CompressedBeliefs(cbl.TopK(2)), until=1e-8)
        >>> result.beliefs.shape, result.bits_per_link == 138 * result.rounds
        ((9, 20), True)
    """

    log_beliefs: np.ndarray = field(repr=False)
    converged: bool | None
    reached: Mark | None = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    agent_names: tuple[Hashable, ...] | None = field(repr=False)
    hypothesis_names: tuple[Hashable, ...] | None = field(repr=False)
    curves: dict[str, np.ndarray] = field(repr=False)
    reason: str | None = field(repr=False)
    silent_rounds: int = field(repr=False)
    recoveries: tuple[int | None, ...] = field(repr=False)

    @cached_property
    def beliefs(self) -> np.ndarray:
        """μ̃, [agent, hypothesis]."""
        return np.exp(self.log_beliefs)

    @cached_property
    def decisions(self) -> list[Hashable]:
        """Each agent's likeliest hypothesis, by name if they have names."""
        return [self._hypotheses[v] for v in self.log_beliefs.argmax(axis=1)]

    @property
    def honest(self) -> np.ndarray:
        """True for each agent who was not stubborn. Only these count in errors and decisions."""
        return ~np.isin(np.arange(len(self.log_beliefs)), self.settings.get("stubborn", []))

    @property
    def leader(self) -> int:
        """The index of the hypothesis that most agents put first; their mean belief breaks ties."""
        choices, beliefs = self.log_beliefs[self.honest].argmax(axis=1), self.beliefs[self.honest]
        votes = np.bincount(choices, minlength=len(self._hypotheses))
        return int(np.where(votes == votes.max(), beliefs.mean(axis=0), -1).argmax())

    @property
    def decision(self) -> Hashable | None:
        """What the agents have agreed on, by name if hypotheses have names.

        It is None, and `reason` says why, unless every agent leads with the hypothesis of the
        pooled evidence or, in a run that converged, with an optimal one.
        """
        return None if self.reason else self._hypotheses[self.leader]

    @property
    def _agents(self) -> Sequence[Hashable]:
        return self.agent_names or range(self.log_beliefs.shape[0])

    @property
    def _hypotheses(self) -> Sequence[Hashable]:
        return self.hypothesis_names or range(self.log_beliefs.shape[1])

    @property
    def gamma(self) -> float | None:
        """The step size that was used."""
        return self.settings["gamma"]

    @property
    def history(self) -> pd.DataFrame:
        """At most 133 rounds, with the bits sent so far and the agents' mean largest belief.

        With a known truth it also has `belief`, the first agent's in Θ*; `error`, the mean of
        ‖μ̃ − μ*‖; and `log_worst`, the largest log-belief of any agent in any θ ∉ Θ*.
        """
        return pd.DataFrame(self.curves)

    def plot(self) -> Figure:
        """Belief by round and error by bits; where there are names, each agent's beliefs too.

        Returns:
            A Matplotlib figure.

        Example:
            >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
            >>> result = cbl.run(problem, network, cbl.CompressedBeliefs(cbl.TopK(2)), until=1e-8)
            >>> result.plot().savefig("run.png")
        """
        history = self.curves, self.settings["label"], self.settings.get("changes", ())
        if self.agent_names is None and self.hypothesis_names is None:
            return runs.history(*history)
        return runs.history_and_beliefs(
            *history, self.beliefs, self._agents, self._hypotheses, self.honest
        )

    def table(self) -> pd.DataFrame:
        """The final beliefs.

        Returns:
            A DataFrame with a row for each agent and hypothesis.

        Example:
            >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
            >>> result = cbl.run(problem, network, cbl.CompressedBeliefs(cbl.TopK(2)), until=1e-8)
            >>> list(result.table())
            ['agent', 'hypothesis', 'belief', 'log_belief']
        """
        n, m = self.log_beliefs.shape
        return pd.DataFrame(
            {
                "agent": pd.Series(self._agents).to_numpy().repeat(m),
                "hypothesis": np.tile(pd.Series(self._hypotheses).to_numpy(), n),
                "belief": self.beliefs.ravel(),
                "log_belief": self.log_beliefs.ravel(),
            }
        )

    def save(self, path: str | Path) -> None:
        """Write the result with its settings.

        Args:
            path: Ends in .npz, .json or .csv. Of the history, a CSV keeps the end.

        Example:
            >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
            >>> result = cbl.run(problem, network, cbl.CompressedBeliefs(cbl.TopK(2)), until=1e-8)
            >>> result.save("run.json")
        """
        check_target(path, results.SUFFIXES)
        run = {name: getattr(self, name) for name in (*_FACTS, *_SINCE_VERSION_2, "bits_per_link")}
        run |= {"reached": self.reached and asdict(self.reached)}
        results.write_result(path, run, self.log_beliefs, self.curves)

    @classmethod
    def load(cls, path: str | Path) -> Result:
        """Read what `save` wrote. A name that was neither text nor a number comes back as text.

        Args:
            path: The file.

        Returns:
            The result.

        Example:
            >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
            >>> result = cbl.run(problem, network, cbl.CompressedBeliefs(cbl.TopK(2)), until=1e-8)
            >>> result.save("run.npz")
            >>> cbl.Result.load("run.npz").rounds == result.rounds
            True
        """
        with reading(path) as file:
            run, log_beliefs, curves = results.read_result(file)
            if absent := {*_FACTS, "reached"} - run.keys():
                raise ValueError(f"the result has lost its {min(absent)!r}")
        run = _SINCE_VERSION_2 | run
        facts: dict[str, Any] = {
            name: tuple(v) if isinstance(v := run[name], list) else v
            for name in (*_FACTS, *_SINCE_VERSION_2)
        }
        reached = run["reached"] and Mark(**run["reached"])
        return cls(log_beliefs=log_beliefs, reached=reached, curves=curves, **facts)


def described(problem: BaseProblem, network: Network, rule: Rule) -> dict[str, Any]:
    """The settings that say what was run."""
    return {
        "network": network.label,
        "agents": network.agents,
        "hypotheses": problem.hypotheses,
        "rule": repr(rule),
        "label": rule.label,
        "gamma": rule.gamma,
        "network_origin": network.origin,
        "problem_origin": problem.origin,
        "package_version": _version(),
        **({"changes": list(problem.changes)} if problem.changes else {}),
    }


@cache
def _version() -> str:
    try:
        return version("compressed-beliefs")
    except PackageNotFoundError:  # run from a checkout that is not installed
        return "unknown"


def normalised(log_weights: np.ndarray) -> np.ndarray:
    """Eq. 5c, in place."""
    log_weights -= log_weights.max(axis=1, keepdims=True)
    terms = np.maximum(log_weights, -700.0)  # exp is slow where it underflows
    log_weights -= np.log(np.exp(terms, out=terms).sum(axis=1, keepdims=True))
    return log_weights
