"""Which rank computes which agents, and which of them have neighbours on another rank."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee


class Border(NamedTuple):
    """What one rank sends to another, and it gets back the like: each message crosses once."""

    rank: int
    senders: np.ndarray  # this rank's agents with a neighbour there, by their places here


class Region(NamedTuple):
    """One rank's part of the network."""

    agents: np.ndarray  # by rising number
    weights: sparse.csr_array  # their rows of A; its columns are they, then each border's far side
    borders: list[Border]


def owners(matrix: sparse.csr_array, ranks: int) -> np.ndarray:
    """A rank for each agent, in nearly equal shares with few links between them.

    The network is cut in two, and so is each part. A cut follows the agents' own order or a
    breadth-first one, whichever leaves fewer agents on the border.
    """
    n = matrix.shape[0]
    if ranks == 1:
        return np.zeros(n, np.int64)
    lower = ranks // 2
    size = n * lower // ranks
    orders = np.arange(n), reverse_cuthill_mckee(matrix, symmetric_mode=True)
    upper = min((np.argsort(order) >= size for order in orders), key=lambda s: _exposed(matrix, s))
    owner = np.empty(n, np.int64)
    owner[~upper] = owners(matrix[~upper][:, ~upper], lower)
    owner[upper] = lower + owners(matrix[upper][:, upper], ranks - lower)
    return owner


def _exposed(matrix: sparse.csr_array, side: np.ndarray) -> int:
    """How many agents have a neighbour on the other side."""
    return int(np.count_nonzero(np.where(side, matrix @ ~side, matrix @ side)))


def region(matrix: sparse.csr_array, owner: np.ndarray, rank: int) -> Region:
    agents = np.flatnonzero(owner == rank)
    rows = matrix[agents]
    near, far = np.arange(agents.size).repeat(np.diff(rows.indptr)), rows.indices
    borders, columns = [], [agents]
    for other in np.setdiff1d(owner[far], rank).tolist():
        crossing = owner[far] == other
        borders.append(Border(other, np.unique(near[crossing])))
        columns.append(np.unique(far[crossing]))
    senders, slots = np.concatenate(columns), np.empty(owner.size, np.int64)
    slots[senders] = np.arange(senders.size)
    # Each row keeps the order of its entries, so that sums round as they do in the simulator.
    weights = sparse.csr_array((rows.data, slots[far], rows.indptr), (agents.size, senders.size))
    return Region(agents, weights, borders)
