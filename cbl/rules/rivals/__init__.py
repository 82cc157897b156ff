"""Other ways to learn on the same observations, to compare with: see docs/rules.md."""

from cbl.rules.rivals.adapt_combine import AdaptThenCombine
from cbl.rules.rivals.alone import NoCommunication
from cbl.rules.rivals.central import CentralBayes
from cbl.rules.rivals.partial import PartialSharing
from cbl.rules.rivals.periodic import PeriodicFloat16
from cbl.rules.rivals.tree import SpanningTree
