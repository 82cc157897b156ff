"""What the agents are to learn, and the evidence that they see."""

from cbl.problem.base import BaseProblem, Evidence
from cbl.problem.continuous import ContinuousProblem
from cbl.problem.recorded import read_observations
from cbl.problem.table import Problem
