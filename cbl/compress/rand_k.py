"""rand_k: k entries at random."""

from dataclasses import dataclass

import numpy as np

from cbl.compress.sparsifier import K, Sparsifier
from cbl.kernel.jit import compiled
from cbl.kernel.messages import DENSE, Row, worth_listing
from cbl.kernel.streams import uniform


@compiled
def _rand_k(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, notes: Row
) -> int:
    k = int(settings[K])
    # Floyd's sampling: a draw from 0..m−k+j that is taken already is replaced by m−k+j.
    for j in range(k):
        indices[j] = np.uint32(uniform(key, j) * (m - k + j + 1))
    taken = values
    taken[: x.size] = 0.0
    for j in range(k):
        indices[j] = np.uint32(m - k + j) if taken[indices[j]] else indices[j]
        taken[indices[j]] = 1.0

    if worth_listing(k, m):
        for j in range(k):
            values[j] = x[indices[j]]
        return k
    for j in range(x.size):
        values[j] = taken[j] * x[j]
    return DENSE


@dataclass(frozen=True)
class RandK(Sparsifier):
    """Keeps k entries drawn without replacement, with no rescaling. ω = k/m."""

    name = "rand"
    row_function = staticmethod(_rand_k)
