"""Messages in memory, and the sums over a neighbourhood that rules take of them.

A message is `count` pairs of index and value. With count = DENSE, the values are the whole row.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from cbl.kernel.jit import compiled, helper
from cbl.kernel.lanes import LANES, aligned_zeros, padded, prefetch, prefetch_to_write
from cbl.kernel.rows import add_combination, add_scaled, count_at_least, find_at_least, move
from cbl.kernel.wiring import Wiring

Row = np.ndarray
DENSE = -1
SMALLEST = 5e-324

# The metadata of an agent's latest message. The hints may change an operator's speed, never Q(x).
BITS, SCALE, HINT, SECOND_HINT = range(4)
METADATA = 4

_row = types.float64[::1]
# (x, m, settings, key, indices, values, metadata) -> count
OPERATOR = _row, types.int64, _row, types.uint64, types.uint32[::1], _row, _row


class Mailbox(NamedTuple):
    """One message for each sender."""

    counts: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def empty(cls, senders: int, m: int) -> Mailbox:
        room = padded(m) + LANES  # append_positions writes past the end
        return cls(
            np.zeros(senders, dtype=np.int64),
            aligned_zeros(senders, room, dtype=np.uint32),
            aligned_zeros(senders, room),
        )

    def dense(self, senders: slice, m: int) -> np.ndarray:
        """These senders' messages as [sender, hypothesis]."""
        slots = np.arange(self.counts.size)[senders]
        rows = np.zeros((slots.size, padded(m)))
        _expand(self, slots, rows)
        return rows[:, :m]


@helper
def worth_listing(count: int, m: int) -> bool:
    """Otherwise adding a whole row is quicker than listing its entries and adding each."""
    return (count + 14) * 8 <= m


@helper
def listed_if_sparse(values: np.ndarray, m: int, indices: np.ndarray) -> int:
    """Turn a whole row of values into a message. Returns its count."""
    values[m : m + LANES] = 0.0
    if not worth_listing(count_at_least(values, (m + 3) >> 2, SMALLEST), m):
        return DENSE  # from its first quarter alone
    count = find_at_least(values, m, SMALLEST, indices)
    if not worth_listing(count, m):
        return DENSE
    for j in range(count):
        values[j] = values[indices[j]]
    return count


@helper
def add_message(row: np.ndarray, weight: float, mailbox: Mailbox, slot: int) -> None:
    """row += weight * q_slot"""
    count, indices, values = mailbox.counts[slot], mailbox.indices[slot], mailbox.values[slot]
    if count == DENSE:
        add_scaled(row, weight, values)
    for j in range(count):
        row[indices[j]] += weight * values[j]


@helper
def move_message(source: Row, target: Row, mailbox: Mailbox, slot: int) -> None:
    """source −= q_slot and target += q_slot"""
    count, indices, values = mailbox.counts[slot], mailbox.indices[slot], mailbox.values[slot]
    if count == DENSE:
        move(source, target, values)
    for j in range(count):
        source[indices[j]] -= values[j]
        target[indices[j]] += values[j]


@helper
def add_differences(
    row: np.ndarray, wiring: Wiring, mailbox: Mailbox, i: int, upcoming: Row
) -> None:
    """row += Σ_j A_ij (q_j − q_i). Whole rows take long enough to fetch an upcoming one."""
    first, last = np.uint64(wiring.starts[i]), np.uint64(wiring.starts[np.uint64(i + 1)])
    slots, weights = wiring.slots[first:last], wiring.weights[first:last]
    whole_rows = True
    for slot in slots:
        whole_rows &= mailbox.counts[slot] == DENSE
    if whole_rows:
        add_combination(row, weights, mailbox.values, slots, upcoming)
    else:
        for link in range(slots.size):
            add_message(row, weights[link], mailbox, slots[link])


@helper
def fetch(mailbox: Mailbox, slots: np.ndarray) -> None:
    """Ask for other cores' messages all at once, and not one wait after another."""
    for slot in slots:
        prefetch(mailbox.counts, slot)
        prefetch(mailbox.indices[slot], 0)
        prefetch(mailbox.values[slot], 0)
    for slot in slots:
        for j in range(LANES, mailbox.counts[slot], LANES):
            prefetch(mailbox.indices[slot], j)
            prefetch(mailbox.values[slot], j)


@helper
def reclaim(mailbox: Mailbox, slots: np.ndarray) -> None:
    """Likewise, take back the slots that other cores have read, in order to write them."""
    for slot in slots:
        count = mailbox.counts[slot]
        for j in range(0, mailbox.values.shape[1] if count == DENSE else count + 1, LANES):
            prefetch_to_write(mailbox.values[slot], j)
        for j in range(0, count + 1, LANES):
            prefetch_to_write(mailbox.indices[slot], j)
        prefetch_to_write(mailbox.counts, slot)


@helper
def pool(mailbox: Mailbox, senders: int, target: int) -> None:
    """Put the sum of all messages in the target slot."""
    total = mailbox.values[target][:-LANES]
    total[:] = 0.0
    for slot in range(senders):
        add_message(total, 1.0, mailbox, slot)
    mailbox.counts[target] = DENSE


@compiled
def _expand(mailbox: Mailbox, slots: np.ndarray, rows: np.ndarray) -> None:
    for i in range(slots.size):
        add_message(rows[i], 1.0, mailbox, slots[i])
