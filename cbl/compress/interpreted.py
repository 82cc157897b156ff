"""The bridge from the compiled loop to an operator written in plain Python, crossed once a step."""

import threading
from typing import Any
from weakref import WeakValueDictionary

import numba
import numpy as np

from cbl.kernel.jit import cached, compiled, helper
from cbl.kernel.messages import DENSE, HINT, Mailbox, Row, listed_if_sparse

_operators: WeakValueDictionary[int, Any] = WeakValueDictionary()


class _Stream(threading.local):
    """Re-keying one generator is ten times cheaper than making a new one."""

    def __init__(self) -> None:
        self.rng = np.random.Generator(np.random.PCG64(0))
        self.state: Any = self.rng.bit_generator.state

    def keyed(self, key: int) -> np.random.Generator:
        self.state["state"]["state"] = key << 64 | key
        self.rng.bit_generator.state = self.state
        return self.rng


_stream = _Stream()


def register(operator: Any) -> int:
    """A number by which compiled code can name this operator, for as long as it lives."""
    _operators[id(operator)] = operator
    return id(operator)


def _compress(handle: int, keys: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> None:
    operator, shape = _operators[handle], rows.shape[1:]
    compress, rng, random = operator.compress, _stream.rng, not operator.deterministic
    for x, key, count in zip(rows, keys.view(np.uint64).tolist(), counts.tolist(), strict=True):
        if count:
            q = compress(x, _stream.keyed(key) if random else rng)
            if np.shape(q) != shape:
                wanted = f"{operator.label}.compress must return {x.size} values"
                raise ValueError(f"{wanted}, got shape {np.shape(q)}")
            x[...] = q


@helper
def _all_moderate(row: Row, m: int, limit: float) -> bool:
    count = 0
    for j in range(m):
        count += abs(row[j]) < limit
    return count == m


@compiled
def row_function(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    """Leave x and the key for `complete`."""
    for j in range(m):
        values[j] = x[j]
    metadata[HINT] = np.uint64(key).view(np.float64)
    return DENSE if _all_moderate(x, m, 1e150) else 0  # else the monitor will find a divergence


@cached
def complete(mailbox: Mailbox, m: int, settings: Row, metadata: np.ndarray) -> int:
    """Put Q(x) in place of each x. Returns the number of messages."""
    n, handle = len(metadata), int(settings[0])
    keys, rows, counts = metadata[:, HINT].copy(), mailbox.values[:n, :m], mailbox.counts[:n]
    with numba.objmode():
        _compress(handle, keys, rows, counts)
    metadata[:, HINT] = 0
    for i in range(n):
        if counts[i]:
            if not _all_moderate(mailbox.values[i], m, np.inf):
                raise ValueError(
                    "the operator's compress returned NaN or infinity for a finite vector"
                )
            counts[i] = listed_if_sparse(mailbox.values[i], m, mailbox.indices[i])
    return n
