"""Scaled sign: one bit a hypothesis."""

from dataclasses import dataclass

import numpy as np

from cbl.compress.base import FLOAT_BITS, CompiledOperator
from cbl.kernel import wire
from cbl.kernel.jit import compiled
from cbl.kernel.messages import DENSE, SCALE, Row
from cbl.kernel.rows import mean


@compiled
def _scaled_sign(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    for j in range(x.size):
        values[j] = abs(x[j])
    metadata[SCALE] = scale = mean(values, m)
    for j in range(m):
        values[j] = -scale if x[j] < 0 else scale
    return DENSE


@compiled
def _write(q: Row, m: int, settings: Row, scale: float, data: Row) -> int:
    position = wire.put_float(data, 0, scale, FLOAT_BITS)
    for j in range(m):
        position = wire.put(data, position, int(q[j] < 0), 1)
    return position


@compiled
def _read(data: Row, m: int, settings: Row, q: Row) -> int:
    scale, position = wire.get_float(data, 0, FLOAT_BITS)
    for j in range(m):
        negative, position = wire.get(data, position, 1)
        q[j] = -scale if negative else scale
    return position if scale >= 0 else wire.INVALID


@dataclass(frozen=True)
class ScaledSign(CompiledOperator):
    """Q(x) = (‖x‖₁/m) sign(x), with sign(0) = 1.

    The squared error is ‖x‖² − ‖x‖₁²/m, so ω = 1/m, reached when x has one nonzero entry.
    On spread-out vectors it does far better, and bears a far larger step than ω suggests.

    Example:
        >>> cbl.ScaledSign()([1, -5, 3]).tolist()
        [3.0, -3.0, 3.0]
    """

    deterministic = True
    label = "sign"
    row_function = staticmethod(_scaled_sign)
    code = _write, _read

    def omega(self, m: int) -> float:
        return 1 / m

    def bits(self, m: int) -> int:
        return m + FLOAT_BITS
