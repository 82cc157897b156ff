"""The checks that apply to a user's own network, problem and operator."""

from cbl.paper.checks.checking import check
from cbl.paper.checks.result import NOT_APPLICABLE, SATISFIED, VIOLATED, Check, Checks

__all__ = ["NOT_APPLICABLE", "SATISFIED", "VIOLATED", "Check", "Checks", "check"]
