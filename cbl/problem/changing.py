"""A truth that changes."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from cbl.kernel.lanes import aligned_zeros
from cbl.kernel.loop import Block
from cbl.problem.base import BaseProblem, Evidence
from cbl.validation import whole


class ChangingProblem(BaseProblem):
    """What `BaseProblem.then` gives. Its prior is its first phase's, and its F is its last's."""

    outside_assumptions = "the truth changes, and the theorems are about one that does not"

    def __init__(self, earlier: BaseProblem, later: BaseProblem, at: int) -> None:
        if not isinstance(later, BaseProblem) or later.changes:
            raise ValueError(f"then takes a problem that does not change itself, got {later!r}")
        for name in ("agents", "hypotheses", "agent_names", "hypothesis_names", "nothing_seen"):
            if str(getattr(earlier, name)) != str(getattr(later, name)):
                differing = "kinds of signal" if name == "nothing_seen" else name.replace("_", " ")
                raise ValueError(f"the problems before and after a change have other {differing}")
        if not (earlier.has_truth and later.has_truth):
            raise ValueError("the problems before and after a change must both have a truth")
        least = max(earlier.changes, default=0) + 1
        self.changes = (*earlier.changes, whole("at, the round of the change,", at, least))
        self._phases = (*earlier.phases, later)
        names = earlier.agent_names, earlier.hypothesis_names
        super().__init__(earlier.agents, earlier.hypotheses, None, *names)
        self.prior, self.nothing_seen = earlier.prior, earlier.nothing_seen
        self._objective, self._rounding = later._objective, later._rounding
        self._recipe = {"call": "then", "at": self.changes[-1], "of": earlier.origin}
        self._recipe["other"] = later.origin

    @property
    def phases(self) -> tuple[BaseProblem, ...]:
        return self._phases

    @property
    def alpha(self) -> float:
        return min(phase.alpha for phase in self.phases)

    def _contents(self) -> list[Any]:
        return [self.changes, *(phase.fingerprint for phase in self.phases)]

    def observe(self, readings: Any, *, settle: int = 0) -> np.ndarray:
        return self.phases[0].observe(readings, settle=settle)

    def for_agents(self, agents: np.ndarray) -> Self:
        part = super().for_agents(agents)
        part._phases = tuple(phase.for_agents(agents) for phase in self.phases)
        return part

    def _on_its_own(self) -> Any:
        problem, *later = (phase._on_its_own() for phase in self.phases)
        for phase, at in zip(later, self.changes, strict=True):
            problem = problem.then(phase, at=at)
        return problem

    def sampled(self, keys: np.ndarray) -> Evidence:
        return self._in_turn([phase.sampled(keys) for phase in self.phases])

    def recorded(self, observations: Any) -> Evidence:
        return self._in_turn([phase.recorded(observations) for phase in self.phases])

    def _in_turn(self, sources: list[Evidence]) -> Evidence:
        def block(start: int, count: int) -> tuple[Block, float]:
            phase = bisect_right(self.changes, start)
            if phase == len(self.changes) or count <= (before := self.changes[phase] - start):
                return sources[phase].block(start, count)
            first, peak = sources[phase].block(start, before)
            rest, other_peak = block(start + before, count - before)
            rows = aligned_zeros(len(first.rows) + len(rest.rows), first.rows.shape[1])
            np.concatenate([first.rows, rest.rows], out=rows)
            index = np.concatenate([first.index, rest.index + len(first.rows)])
            return Block(rows, index), max(peak, other_peak)

        return Evidence(block, max(each.bytes_per_round for each in sources), sources[0].rounds)


def with_changes(problem: Any, changes: Iterable[str]) -> Any:
    """For commands and sweeps. After ROUND, HYPOTHESIS@ROUND makes that hypothesis the truth."""
    for change in changes:
        hypothesis, _, at = str(change).rpartition("@")
        if not (hypothesis and at.strip().isdecimal()):
            raise ValueError(f"then takes HYPOTHESIS@ROUND, such as 3@10000; got {change!r}")
        if not hasattr(first := problem.phases[0], "assuming"):
            raise ValueError("then needs a table of likelihoods here: use problem.then(other, at=)")
        problem = problem.then(first.assuming(hypothesis), at=int(at))
    return problem
