"""Three settings of the frontier on which shortlist gossip does badly."""

from dataclasses import replace

import numpy as np

from cbl.paper.experiment import Point, Setting
from cbl.paper.presets import GAP, Preset
from cbl.problem import Problem
from cbl.problem.drawn import RandomProblem
from cbl.study.jobs import Job


class _WithHopeless(RandomProblem):
    """A tenth of the hypotheses have their likelihoods raised to the power 20, and normalised."""

    def drawn(self, agents: int) -> Problem:
        problem = super().drawn(agents)
        table = problem.likelihoods.copy()
        table[:, np.flatnonzero(problem.gaps)[: self.hypotheses // 10]] **= 20
        return Problem(table / table.sum(axis=2, keepdims=True), problem.truth)


class _HopelessPoint(Point):
    def job(self, seed: int = 0) -> Job:
        job = super().job(seed)
        return replace(job, problem=_WithHopeless(**vars(job.problem)))


def hard_cases(size: Preset) -> dict[str, tuple[Setting, type[Point]]]:
    """By the name that stands in the table as their family."""
    n, m = size.agents, size.hypotheses
    return {
        "m = 2": (Setting("path", n, 2, GAP), Point),
        "gap 0.005": (Setting("torus", n, m, 0.005), Point),
        "hopeless": (Setting("torus", n, m), _HopelessPoint),
    }
