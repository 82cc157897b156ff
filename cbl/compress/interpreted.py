"""The bridge from the compiled loop to an operator written in plain Python."""

import threading
from typing import Any
from weakref import WeakValueDictionary

import numba
import numpy as np

from cbl.kernel.jit import cached, helper
from cbl.kernel.messages import listed_if_sparse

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


def _compress(handle: int, key: Any, x: np.ndarray) -> None:
    operator = _operators[handle]
    q = operator.compress(x, _stream.rng if operator.deterministic else _stream.keyed(key))
    if np.shape(q) != x.shape:
        raise ValueError(
            f"{operator.label}.compress must return {x.size} values, got shape {np.shape(q)}"
        )
    x[:] = q


@helper
def _all_moderate(row: np.ndarray, m: int, limit: float) -> bool:
    count = 0
    for j in range(m):
        count += abs(row[j]) < limit
    return count == m


def _row_function(
    x: np.ndarray,
    m: int,
    settings: np.ndarray,
    key: np.uint64,
    indices: np.ndarray,
    values: np.ndarray,
    metadata: np.ndarray,
) -> int:
    if not _all_moderate(x, m, 1e150):
        return 0  # the run has diverged, and the monitor will say so
    handle, q = int(settings[0]), values[:m]
    for j in range(m):
        q[j] = x[j]
    with numba.objmode():
        _compress(handle, key, q)
    if not _all_moderate(q, m, np.inf):
        raise ValueError("the operator's compress returned NaN or infinity for a finite vector")
    return listed_if_sparse(values, m, indices)


row_function = cached(_row_function)
