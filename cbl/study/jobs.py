"""The units of a sweep. Each holds all that decides its result, and gives plain data."""

from dataclasses import dataclass, field, replace
from typing import Any

from cbl.names import storable
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.problem.drawn import RandomProblem
from cbl.progress import Progress
from cbl.rules import Rule
from cbl.simulate import DivergenceError, Simulation, Stop
from cbl.study.tuning import NoStepFound, Race


@dataclass(frozen=True)
class Job:
    network: Network
    problem: BaseProblem | RandomProblem
    rule: Rule
    stop: Stop
    options: dict[str, Any] = field(default_factory=dict, kw_only=True)  # others of `cbl.run`

    def __call__(self) -> dict[str, Any]:
        raise NotImplementedError

    def built_problem(self) -> BaseProblem:
        if isinstance(self.problem, BaseProblem):
            return self.problem
        return self.problem.drawn(self.network.agents)

    @property
    def effort(self) -> float:
        """A rough guess at its share of the work, for the time left."""
        m = self.problem.hypotheses
        rounds: float = self.stop.rounds or self.stop.max_rounds
        if self.stop.until is not None:
            thinness = max(1.0, self.network.agents / self.network.degrees.mean() ** 2 / 6)
            rounds = min(rounds, 1000 * thinness * (1 + 0.05 / (self.rule.omega(m) or 1)))
        return self.network.agents * m * max(rounds, 1)


@dataclass(frozen=True)
class Trial(Job):
    """One run."""

    seed: int
    history: bool = False

    def __call__(self) -> dict[str, Any]:
        options = self.options | {"record_every": 1} if self.history else self.options
        problem = self.built_problem()
        run = Simulation(problem, self.network, self.rule, self.stop, seed=self.seed, **options)
        gamma = run.rule.gamma
        try:
            result = run.result(run.finish(Progress(self.rule.label, show=False)))
        except DivergenceError:
            return {"gamma": gamma, "outcome": "diverged", "rounds": run.rounds}
        curves = result.curves
        row = {
            "gamma": gamma,
            "outcome": {True: "converged", False: "capped", None: "finished"}[result.converged],
            "rounds": result.rounds,
            "bits": result.bits,
            "bits_per_link": result.bits_per_link,
        }
        if "error" in curves:
            row["error"] = float(curves["error"][-1])
        if run.observations is not None:
            decided = result.reason is None
            row["decision"] = storable(result.decision) if decided else None
            row["confidence"] = result.beliefs[:, result.leader].mean().item() if decided else None
            row |= {"reason": result.reason, "silent_rounds": result.silent_rounds}
        row |= {f"recovery_{k}": rounds for k, rounds in enumerate(result.recoveries, start=1)}
        if self.history:
            row["history"] = {name: values.tolist() for name, values in curves.items()}
        return row


@dataclass(frozen=True)
class Search(Job):
    """One call of `cbl.tune`. Its γ is None if no step size converged."""

    grid: str | None
    seeds: tuple[int, ...]
    near: float | None = None
    fresh_problems: bool = False  # each seed then draws the random problem too
    confirm: bool = True

    def __call__(self) -> dict[str, Any]:
        runs = [(self._on(seed).built_problem(), seed) for seed in self.seeds]
        bar, stubborn = Progress("tuning", show=False), self.options.get("stubborn")
        race = Race(runs, self.network, self.rule, self.stop, bar, stubborn=stubborn)
        try:
            return {"gamma": race.winner(self.grid, self.near, self.confirm)}
        except NoStepFound:
            return {"gamma": None}

    def _on(self, seed: int) -> Job:
        if self.fresh_problems and isinstance(self.problem, RandomProblem):
            return replace(self, problem=replace(self.problem, seed=seed))
        return self

    @property
    def effort(self) -> float:
        return super().effort * len(self.seeds)
