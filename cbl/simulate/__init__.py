"""Running a rule on a problem and a network."""

from cbl.simulate.result import Mark, Result
from cbl.simulate.running import DivergenceError, Simulation, run
from cbl.simulate.tracing import replay, trace

__all__ = ["DivergenceError", "Mark", "Result", "Simulation", "replay", "run", "trace"]
