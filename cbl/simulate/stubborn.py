"""Agents who hold a belief, whatever they see or hear."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cbl.kernel.lanes import aligned_zeros, padded
from cbl.names import listed, locate
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.validation import real_array

CONVICTION = 0.99  # of an agent who is given only a hypothesis


@dataclass(frozen=True)
class Stubborn:
    honest: np.ndarray  # true for each agent who is not stubborn
    beliefs: list[np.ndarray | Callable[[int], Any]]  # the others' log-beliefs, or their functions
    hypotheses: Sequence[Any]

    @classmethod
    def of(cls, given: Any, problem: BaseProblem, network: Network) -> Self:
        """From a dict of agents and beliefs, or from texts AGENT=HYPOTHESIS."""
        agents = network.names or problem.agent_names or range(problem.agents)
        hypotheses = problem.hypothesis_names or range(problem.hypotheses)
        if isinstance(given, list | tuple) and all(isinstance(each, str) for each in given):
            pairs: Any = [text.partition("=")[::2] for text in given]
        elif isinstance(given, Mapping | None):
            pairs = list((given or {}).items())
        else:
            raise ValueError(f"stubborn must map agents to their beliefs, got {given!r}")
        held = {_place("agent", agent, agents): belief for agent, belief in pairs}
        if len(held) < len(pairs) or len(held) == len(agents):
            raise ValueError("stubborn must name no agent twice, and leave at least one out")
        beliefs = [
            b if callable(b) else _log_belief(b, hypotheses) for _, b in sorted(held.items())
        ]
        return cls(~np.isin(np.arange(len(agents)), list(held)), beliefs, hypotheses)

    @property
    def fixed(self) -> bool:
        return not any(map(callable, self.beliefs))

    def among(self, agents: np.ndarray) -> Self:
        """For some agents, in rising order."""
        kept = np.isin(np.flatnonzero(~self.honest), agents)
        beliefs = [belief for belief, own in zip(self.beliefs, kept, strict=True) if own]
        return replace(self, honest=self.honest[agents], beliefs=beliefs)

    def rows(self, rounds: Sequence[int]) -> np.ndarray:
        """log μ after these rounds, as padded rows [round, stubborn agent, hypothesis]."""
        m = len(self.hypotheses)
        rows = aligned_zeros(len(rounds), len(self.beliefs), padded(m))
        for k, belief in enumerate(self.beliefs):
            given = map(belief, rounds) if callable(belief) else ()
            rows[:, k, :m] = [_log_belief(each, self.hypotheses) for each in given] or belief
        return rows


def _place(what: str, given: Any, names: Sequence[Any]) -> int:
    """By name, or else by number."""
    for among in (names, range(len(names))):
        if (place := locate([given], among)[0]) >= 0:
            return int(place)
    raise ValueError(f"stubborn names the {what} {given!r}, which is not among {listed(names)}")


def _log_belief(given: Any, hypotheses: Sequence[Any]) -> np.ndarray:
    m = len(hypotheses)
    if np.ndim(given) == 0:
        belief = np.full(m, (1 - CONVICTION) / (m - 1))
        belief[_place("hypothesis", given, hypotheses)] = CONVICTION
        return np.log(belief)
    row = real_array("a stubborn belief", given, "hypothesis")
    if row.size == m and row.min() > 0 and abs(row.sum() - 1) < 1e-6:
        return np.log(row)
    if row.size == m and -1e100 < row.min() <= row.max() <= 0:
        return row
    raise ValueError(
        f"a stubborn belief must be a hypothesis, or {m} positive probabilities that sum to 1, or "
        f"their logarithms; got {listed(row.tolist())}"
    )
