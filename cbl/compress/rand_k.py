"""rand_k: k entries at random."""

from dataclasses import dataclass

import numpy as np

from cbl.compress.sparsifier import K, Sparsifier
from cbl.kernel.jit import compiled, helper
from cbl.kernel.messages import DENSE, Row
from cbl.kernel.select import SPACING, THRESHOLD, drop_last_ties, kth_largest
from cbl.kernel.streams import fill_uniform, uniform


@compiled
def _rand_k(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    k = int(settings[K])
    if 8 * k <= m:
        _floyd(k, m, key, indices, values[: x.size])
        for j in range(k):
            values[j] = x[indices[j]]
        return k
    # For many entries, it is quicker to give each a random score and keep the k highest.
    fill_uniform(values[: x.size], key)
    for j in range(x.size):
        values[j] = 1 - values[j]
    values[m : x.size] = 0.0
    metadata[THRESHOLD], metadata[SPACING] = 1 - (k - 0.5) / m, 1 / m
    threshold, ties = kth_largest(values, m, k, metadata)
    if ties:
        drop_last_ties(values, m, threshold, ties)
    for j in range(x.size):
        values[j] = x[j] if values[j] >= threshold else 0.0
    return DENSE


@helper
def _floyd(k: int, m: int, key: np.uint64, indices: Row, taken: Row) -> None:
    """Floyd's sampling: a draw from 0..m−k+j that is taken already is replaced by m−k+j."""
    for j in range(k):
        indices[j] = np.uint32(uniform(key, j) * (m - k + j + 1))
    for j in range(k):
        taken[indices[j]] = 0.0
    for j in range(k):
        drawn, spare = indices[j], np.uint32(m - k + j)
        taken[spare] = clash = taken[drawn]  # so that no address waits for a comparison
        taken[drawn], indices[j] = 1.0, spare if clash else drawn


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
