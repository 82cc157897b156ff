"""Running a rule on a problem and a network."""

from cbl.simulate.result import Mark, Result
from cbl.simulate.runner import DivergenceError
from cbl.simulate.running import Simulation, run
from cbl.simulate.stop import Stop
from cbl.simulate.tracing import replay, trace

__all__ = ["DivergenceError", "Mark", "Result", "Simulation", "Stop", "replay", "run", "trace"]
