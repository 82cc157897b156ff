"""Step-size search, sweeps, their specs and the store of their results."""

from cbl.study.sweeping import sweep
from cbl.study.tuning import tune
