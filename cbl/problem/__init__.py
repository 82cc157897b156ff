"""What the agents are to learn, and the evidence that they see."""

from cbl.problem.base import BaseProblem, Evidence
from cbl.problem.table import Problem

__all__ = ["BaseProblem", "Evidence", "Problem"]
