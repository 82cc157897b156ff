"""No compression."""

from dataclasses import dataclass

import numpy as np

from cbl.compress.base import FLOAT_BITS, Operator
from cbl.kernel.jit import compiled
from cbl.kernel.messages import DENSE, Row


@compiled
def _copy(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    for j in range(x.size):
        values[j] = x[j]
    return DENSE


@dataclass(frozen=True)
class Full(Operator):
    """Q(x) = x, and ω = 1.

    Example:
        >>> cbl.Full()([1, -5]).tolist(), cbl.Full().bits(400)
        ([1.0, -5.0], 25600)
    """

    deterministic = True
    label = "full"
    row_function = staticmethod(_copy)

    def compress(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.array(x, dtype=np.float64)

    def omega(self, m: int) -> float:
        return 1.0

    def bits(self, m: int) -> int:
        return m * FLOAT_BITS
