"""What a process that computes some of the agents knows of the network."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cbl.network.outages import Outages


class Part(NamedTuple):
    weights: sparse.csr_array  # their rows of A. The first columns are they; others are elsewhere.
    numbers: np.ndarray  # of each column, in the whole network
    degrees: np.ndarray  # the links on which each of them sends
    outages: Outages  # of the links into them
