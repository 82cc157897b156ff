"""Whose messages each agent takes in, and with what weights."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse


class Wiring(NamedTuple):
    """Rows of A − I in CSR form, with mailbox slots for columns."""

    starts: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    degrees: np.ndarray
    pooled: bool  # on the complete graph, one extra slot holds the sum of all messages

    @classmethod
    def of(cls, A: sparse.csr_array) -> Self:
        """From some agents' rows of A, whose first columns are those agents, in order."""
        (n, senders), lengths = A.shape, np.diff(A.indptr).astype(np.int64)
        if pooled := bool(n == senders and A.nnz == n * n and np.ptp(A.data) < 1e-15 / n):
            # Σ_j (q_j − q_i)/n = (the sum in slot n)/n − q_i
            starts, weights = np.arange(0, 2 * n + 1, 2), np.tile([1 / n, -1.0], n)
            slots = np.column_stack([np.full(n, n), np.arange(n)]).ravel()
        else:
            starts, slots = A.indptr, A.indices
            weights = A.data - (slots == np.arange(n).repeat(lengths))
        return cls(starts.astype(np.int64), slots.astype(np.uint32), weights, lengths - 1, pooled)
