"""A random problem by its family and arguments, as commands and sweeps name it."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache

from cbl.problem.changing import with_changes
from cbl.problem.table import Problem
from cbl.validation import whole

FAMILIES = ("close", "planted")
GAP = 0.025
_drawing = threading.Lock()


@dataclass(frozen=True)
class RandomProblem:
    """`Problem.random` is the close family. A planted problem takes no gap: its draw decides."""

    hypotheses: int = 400
    signals: int = 20
    gap: float | None = None
    seed: int = 0
    family: str = "close"
    then: tuple[str, ...] = field(default=(), repr=False)  # as `with_changes` takes them

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise ValueError(f"family must be one of {FAMILIES}, got {self.family!r}")
        if self.family == "close":
            vars(self)["gap"] = GAP if self.gap is None else float(self.gap)
        elif self.gap is not None:
            raise ValueError("gap is for close problems: a planted one has the C₁ of its draw")
        vars(self).update(
            hypotheses=whole("hypotheses", self.hypotheses, least=2),
            signals=whole("signals", self.signals, least=2),
            seed=whole("the problem's seed", self.seed, least=0),
        )

    def drawn(self, agents: int) -> Problem:
        with _drawing:
            return _drawn(self, agents)


@lru_cache(maxsize=2)  # a sweep's jobs come grouped by setting
def _drawn(problem: RandomProblem, agents: int) -> Problem:
    sizes = agents, problem.hypotheses, problem.signals
    if problem.gap is None:
        return with_changes(Problem.planted(*sizes, problem.seed), problem.then)
    return with_changes(Problem.random(*sizes, problem.gap, problem.seed), problem.then)
