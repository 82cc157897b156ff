"""rand_k: k entries at random."""

from dataclasses import dataclass

import numpy as np

from cbl.compress.sparsifier import K, Sparsifier
from cbl.kernel.jit import compiled, helper
from cbl.kernel.messages import DENSE, Row, worth_listing
from cbl.kernel.select import SPACING, THRESHOLD, drop_last_ties, kth_largest
from cbl.kernel.streams import uniform


@compiled
def _rand_k(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    k = int(settings[K])
    if worth_listing(k, m):
        _floyd(k, m, key, indices, values[: x.size])
        for j in range(k):
            values[j] = x[indices[j]]
        return k
    # For many entries, it is quicker to give each a random score and keep the k highest.
    for j in range(m):
        values[j] = 1 - uniform(key, j)
    values[m : x.size] = 0.0
    metadata[THRESHOLD], metadata[SPACING] = 1 - (k - 0.5) / m, 1 / m
    threshold, ties = kth_largest(values, m, k, metadata)
    if ties:
        drop_last_ties(values, m, threshold, ties)
    for j in range(x.size):
        values[j] = x[j] * (values[j] >= threshold)
    return DENSE


@helper
def _floyd(k: int, m: int, key: np.uint64, indices: Row, taken: Row) -> None:
    """Floyd's sampling: a draw from 0..m−k+j that is taken already is replaced by m−k+j."""
    for j in range(k):
        indices[j] = np.uint32(uniform(key, j) * (m - k + j + 1))
    taken[:] = 0.0
    for j in range(k):
        indices[j] = np.uint32(m - k + j) if taken[indices[j]] else indices[j]
        taken[indices[j]] = 1.0


@dataclass(frozen=True)
class RandK(Sparsifier):
    """Keeps k entries drawn without replacement, with no rescaling. ω = k/m.

    Args:
        k, ratio: As in `TopK`.

    Example:
        >>> int(cbl.RandK(3)(np.ones(10), seed=7).sum())
        3
    """

    name = "rand"
    row_function = staticmethod(_rand_k)
