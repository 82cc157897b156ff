"""Whose messages each agent takes in, with what weights, and when and where they are made.

A message is made just before its first reader's update, and its slot is used again after its last
reader's. So on a path, say, the mailbox is three rows that never leave the cache. Messages that
other threads or processes read, or that would be held long, are made early and keep their slots.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from cbl.kernel.lanes import LANES


class Wiring(NamedTuple):
    # Rows of A − I in CSR form, with mailbox slots for columns.
    starts: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    own: np.ndarray  # the slot of each agent's message
    pooled: bool  # on the complete graph, a slot of each thread holds the sum of all messages

    parts: np.ndarray  # thread p has the agents from parts[p] to parts[p + 1]
    order: np.ndarray  # in which agents send
    early: np.ndarray  # thread p begins a step with order[early[p] : early[p + 1]]
    due: np.ndarray  # and sends order[due[i] : due[i + 1]] before agent i's update
    foreign: np.ndarray  # from other threads it reads the slots foreign[reads[p] : reads[p + 1]]
    reads: np.ndarray
    size: int  # of the mailbox

    @classmethod
    def of(cls, A: sparse.csr_array, threads: int, exposed: Any) -> Self:
        """From some agents' rows of A, whose first columns are those agents, in order.

        The `exposed` agents send early, each to the slot of its number.
        """
        (n, senders), lengths = A.shape, np.diff(A.indptr).astype(np.int64)
        agents, readers = np.arange(n), np.arange(n).repeat(lengths)
        work = np.r_[0, (lengths + 8).cumsum()]  # an update costs about as much as eight links
        parts = np.searchsorted(work, np.linspace(0, work[-1], threads + 1))
        part = np.searchsorted(parts, agents, side="right") - 1

        first, last = np.full(senders, n), np.zeros(senders, np.int64)
        np.minimum.at(first, A.indices, readers)
        np.maximum.at(last, A.indices, readers)
        first, last = first[:n], last[:n]
        brief = (part[first] == part[last]) & (2 * threads * (last - first) < n)
        brief[exposed] = False
        early, late = agents[~brief], agents[brief][np.argsort(first[brief], kind="stable")]
        due = np.searchsorted(first[late], np.arange(n + 1))
        # Each thread's pool, and then its ring of slots, lies a cache line of counts from the rest.
        place, pools, size = np.arange(senders), np.zeros(threads, np.int64), senders
        for p in range(threads):
            own = late[due[parts[p]] : due[parts[p + 1]]]
            turn = np.arange(own.size)
            held = due[last[own] + 1] - due[parts[p]] - turn  # made before its last reader is done
            pools[p], ring = size + LANES, held.max(initial=1)
            place[own], size = pools[p] + 1 + turn % ring, pools[p] + 1 + ring

        # The diagonal is what a row's sum leaves, so it can differ by n roundings.
        if pooled := bool(n == senders and A.nnz == n * n and np.ptp(A.data) < 1e-15):
            # Σ_j (q_j − q_i)/n = (the sum)/n − q_i
            starts, weights = np.arange(0, 2 * n + 1, 2), np.tile([1 / n, -1.0], n)
            slots = np.column_stack([pools[part], agents]).ravel()
        else:
            starts, slots, weights = A.indptr, place[A.indices], A.data - (A.indices == readers)
        crossing = (A.indices < n) & (part[readers] != part[np.minimum(A.indices, n - 1)])
        pairs = np.unique(part[readers[crossing]] * n + A.indices[crossing])
        return cls(
            starts.astype(np.int64),
            slots.astype(np.uint32),
            weights,
            place.astype(np.uint32),
            pooled,
            parts,
            np.r_[early, late].astype(np.uint32),
            np.searchsorted(early, parts),
            early.size + due,
            (pairs % n).astype(np.uint32),
            np.searchsorted(pairs, np.arange(threads + 1) * n),
            int(size),
        )
