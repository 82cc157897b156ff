"""Which rank computes which agents, and which of them have neighbours on another rank."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from cbl.network import Network
from cbl.network.part import Part


class Border(NamedTuple):
    """What one rank sends to another, which may be nothing. Each message crosses once."""

    rank: int
    senders: np.ndarray  # this rank's agents with a link to there, by their places here


class Region(NamedTuple):
    """One rank's part of the network."""

    agents: np.ndarray  # by rising number
    part: Part  # its columns are they, and then each border's far side
    borders: list[Border]


def owners(matrix: sparse.csr_array, ranks: int) -> np.ndarray:
    """A rank for each agent, in nearly equal shares with few links between them.

    The matrix must be symmetric. The network is cut in two, and so is each part. A cut follows
    the agents' own order or a breadth-first one, whichever leaves fewer agents on the border.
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


def region(network: Network, owner: np.ndarray, rank: int) -> Region:
    agents, (receivers, senders) = np.flatnonzero(owner == rank), network.ends
    inward, outward = owner[receivers] == rank, owner[senders] == rank
    heard, told, listeners = senders[inward], senders[outward], receivers[outward]
    borders, columns = [], [agents]
    for other in np.setdiff1d(owner[np.r_[heard, listeners]], rank).tolist():
        near = np.unique(told[owner[listeners] == other])
        borders.append(Border(other, np.searchsorted(agents, near)))
        columns.append(np.unique(heard[owner[heard] == other]))
    numbers, slots = np.concatenate(columns), np.empty(owner.size, np.int64)
    slots[numbers] = np.arange(numbers.size)
    # Each row keeps the order of its entries, so that sums round as they do in the simulator.
    rows, shape = network.matrix[agents], (agents.size, numbers.size)
    weights = sparse.csr_array((rows.data, slots[rows.indices], rows.indptr), shape)
    outages = network.outages
    if outages.present is not None:
        outages = replace(outages, present=outages.present[inward])
    return Region(agents, Part(weights, numbers, network.degrees[agents], outages), borders)
