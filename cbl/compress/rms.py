"""The rms quantiser, with its unary code."""

import math
from dataclasses import dataclass

import numpy as np

from cbl.compress.base import CompiledOperator
from cbl.kernel import wire
from cbl.kernel.jit import compiled
from cbl.kernel.messages import BITS, DENSE, SCALE, Row
from cbl.kernel.rows import norm

CAP = 0
_STEP_BITS = 32
# The finest step, as a share of the rms.
_FINEST = 2.0**-10


@compiled
def _rms(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    rms = norm(x, m) / np.sqrt(m)
    step = wire.narrowed(max(min(rms, settings[CAP]), rms * _FINEST) * (1 - 2.0**-20), _STEP_BITS)
    if not 0 < step < np.inf:
        metadata[SCALE], metadata[BITS] = 0.0, _STEP_BITS
        return 0
    bits = _STEP_BITS + m
    for j in range(x.size):
        z = np.rint(x[j] / step)
        values[j] = step * z
        bits += int(abs(z)) + (z != 0)
    metadata[SCALE], metadata[BITS] = step, bits
    return DENSE


@compiled
def _write(q: Row, m: int, settings: Row, step: float, data: Row) -> int:
    """The step; then for each entry |z| zeros, a one, and a sign unless z = 0."""
    position = wire.put_float(data, 0, step, _STEP_BITS)
    for j in range(m if step else 0):
        position = wire.put(data, position + int(np.rint(abs(q[j]) / step)), 1, 1)
        if q[j] != 0:
            position = wire.put(data, position, int(q[j] < 0), 1)
    return position


@compiled
def _read(data: Row, m: int, settings: Row, q: Row) -> int:
    step, position = wire.get_float(data, 0, _STEP_BITS)
    if not step >= 0:
        return wire.INVALID
    for j in range(m if step else 0):
        z, stop = -1, 0
        while not stop:
            if position >= 8 * data.size:
                return position + m - j
            stop, position = wire.get(data, position, 1)
            z += 1
        negative, position = wire.get(data, position, min(z, 1))
        q[j] = step * (-z if negative else z)
    return position


@dataclass(frozen=True)
class RMSQuantiser(CompiledOperator):
    """Q(x) = D round(x/D), where the step D is just under the rms of x.

    Each error is at most D/2, so ω = 3/4. A message takes 32 + Σ(1 + |z| + [z ≠ 0]) bits for
    z = round(x/D), and Q(0) = 0 takes 32. D travels as the first 32 bits of its float64, which
    cannot underflow as a float32 would.

    Args:
        cap: The largest step. One below rms/1024 is raised to that, to bound a message's size.

    Example:
        >>> cbl.RMSQuantiser(cap=1)([0.9, -5.2, 3]).round(3).tolist()
        [1.0, -5.0, 3.0]
    """

    cap: float = math.inf
    deterministic = True
    label = "rms"
    row_function = staticmethod(_rms)
    code = _write, _read

    def __post_init__(self) -> None:
        if not self.cap > 0:
            raise ValueError(f"cap must be positive, got {self.cap!r}")

    def omega(self, m: int) -> float:
        return 0.75

    def bits(self, m: int) -> None:
        return None

    def settings(self, m: int) -> np.ndarray:
        return np.array([self.cap], dtype=np.float64)
