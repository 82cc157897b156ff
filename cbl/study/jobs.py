"""The units of a sweep. Each holds all that decides its result, and gives plain data."""

import math
import threading
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from cbl.files.names import plain
from cbl.network import Network
from cbl.problem import BaseProblem, Problem
from cbl.progress import Progress
from cbl.rules import Rule
from cbl.simulate.feed import with_fixed_observations
from cbl.simulate.running import MAX_ROUNDS, DivergenceError, Simulation
from cbl.study.tuning import NoStepFound, omega_of, tune

_building = threading.Lock()
_random_problem = lru_cache(maxsize=2)(Problem.random)  # jobs come grouped by setting


@dataclass(frozen=True)
class RandomProblem:
    """The arguments of `Problem.random`, which a worker builds for itself."""

    hypotheses: int = 400
    signals: int = 20
    gap: float = 0.025
    seed: int = 0


@dataclass(frozen=True)
class Stop:
    """When a run ends: the arguments of `cbl.run`."""

    until: float | None = 1e-8
    error: str = "belief"
    stay: float = 1.0
    max_rounds: int = MAX_ROUNDS


@dataclass(frozen=True)
class Job:
    network: Network
    problem: BaseProblem | RandomProblem
    rule: Rule
    stop: Stop

    def __call__(self) -> dict[str, Any]:
        raise NotImplementedError

    def built_problem(self) -> BaseProblem:
        if isinstance(self.problem, BaseProblem):
            return self.problem
        with _building:
            return _random_problem(self.network.agents, **asdict(self.problem))

    @property
    def effort(self) -> float:
        """A rough guess at its share of the work, for the time left."""
        m = self.problem.hypotheses
        rounds: float = self.stop.max_rounds
        if self.stop.until is not None:
            thinness = max(1.0, self.network.agents / self.network.degrees.mean() ** 2 / 6)
            rounds = min(rounds, 1000 * thinness * (1 + 0.05 / (omega_of(self.rule, m) or 1)))
        return self.network.agents * m * max(rounds, 1)


@dataclass(frozen=True)
class Trial(Job):
    """One run. With `observation_seed`, `seed` moves the operator's draws alone."""

    seed: int
    observation_seed: int | None = None
    history: bool = False
    observations: Any = None

    def __call__(self) -> dict[str, Any]:
        stop = asdict(self.stop)
        cap = stop.pop("max_rounds")
        stop |= {"observations": self.observations, "record_every": 1 if self.history else None}
        problem = self.built_problem()
        if self.observation_seed is not None:
            problem = with_fixed_observations(problem, self.observation_seed)
        run = Simulation(problem, self.network, self.rule, seed=self.seed, **stop)
        gamma = getattr(run.rule, "gamma", None)
        try:
            run.advance(min(cap, run.length(None) or cap), Progress(self.rule.label, show=False))
            result = run.result()
        except DivergenceError:
            return {"gamma": gamma, "outcome": "diverged", "rounds": run.rounds}
        mark, curves = result.reached or result, result.curves
        row = {
            "gamma": gamma,
            "outcome": {True: "converged", False: "capped", None: "finished"}[result.converged],
            "rounds": mark.rounds,
            "bits": mark.bits,
            "bits_per_link": mark.bits_per_link,
            "error": float(curves["error"][-1]) if "error" in curves else math.nan,
        }
        if not run.problem.has_truth:
            row["decision"] = plain(result.decision)
            row["confidence"] = float(result.beliefs[:, result.leader].mean())
        if self.history:
            row["history"] = {name: values.tolist() for name, values in curves.items()}
        return row


@dataclass(frozen=True)
class Search(Job):
    """One call of `cbl.tune`. Its γ is None if no step size converged."""

    grid: str
    seeds: tuple[int, ...]
    near: float | None = None

    def __call__(self) -> dict[str, Any]:
        search: dict[str, Any] = {"grid": self.grid, "seed": self.seeds, "near": self.near}
        search |= asdict(self.stop) | {"progress": False}
        try:
            return {"gamma": tune(self.built_problem(), self.network, self.rule, **search)}
        except NoStepFound:
            return {"gamma": None}

    @property
    def effort(self) -> float:
        return super().effort * len(self.seeds)
