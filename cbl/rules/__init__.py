"""Update rules, one a file."""

from cbl.rules import rivals
from cbl.rules.base import ArrayRule, RowRule, Rule
from cbl.rules.batched import BatchedGossip
from cbl.rules.compressed import CompressedBeliefs
from cbl.rules.log_linear import LogLinear
from cbl.rules.round import Round

__all__ = [
    "ArrayRule",
    "BatchedGossip",
    "CompressedBeliefs",
    "LogLinear",
    "Round",
    "RowRule",
    "Rule",
    "rivals",
]
