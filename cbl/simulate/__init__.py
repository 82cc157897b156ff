"""Running a rule on a problem and a network."""

from cbl.simulate.result import Result
from cbl.simulate.running import run
from cbl.simulate.simulation import DivergenceError, Simulation
from cbl.simulate.stop import Stop
from cbl.simulate.tracing import replay, trace
