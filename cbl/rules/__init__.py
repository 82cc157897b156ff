"""Update rules, one a file."""

from cbl.rules import rivals
from cbl.rules.array import ArrayRule
from cbl.rules.base import Rule
from cbl.rules.batched import BatchedGossip
from cbl.rules.clipped import ClippedBeliefs
from cbl.rules.compressed import CompressedBeliefs
from cbl.rules.log_linear import LogLinear
from cbl.rules.robust import RobustBeliefs
from cbl.rules.round import Round
from cbl.rules.row import RowRule
from cbl.rules.sampling import SocialSampling
from cbl.rules.shortlist import ShortlistGossip
