"""qsgd (Eq. 3), Remark 1's deterministic version of it, and one that scales by ‖x‖∞."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cbl.compress.base import FLOAT_BITS, CompiledOperator
from cbl.kernel import wire
from cbl.kernel.jit import compiled
from cbl.kernel.messages import SCALE, Row, listed_if_sparse
from cbl.kernel.rows import largest_magnitude, norm
from cbl.kernel.streams import fill_uniform
from cbl.validation import whole

WIDTH, LEVELS, OMEGA = range(3)
_MOST_BITS = 52  # beyond this, float64 cannot tell neighbouring levels apart


@compiled
def _qsgd(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    u, length = settings[LEVELS], norm(x, m)
    metadata[SCALE] = scale = settings[OMEGA] * length / u
    if not scale > 0:
        return 0
    per_level = u / length
    fill_uniform(values[: x.size], key)  # ζ
    for j in range(x.size):
        level = min(np.floor(abs(x[j]) * per_level + values[j]), u)
        values[j] = np.copysign(scale * level, x[j])
    return listed_if_sparse(values, m, indices)


@compiled
def _nearest_qsgd(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    u = settings[LEVELS]
    metadata[SCALE] = scale = settings[OMEGA] * norm(x, m) / u
    if not scale > 0:
        return 0
    for j in range(x.size):
        values[j] = np.copysign(scale * min(np.rint(abs(x[j]) / scale), u), x[j])
    return listed_if_sparse(values, m, indices)


@compiled
def _deterministic_qsgd(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    u, peak = settings[LEVELS], largest_magnitude(x, m)
    metadata[SCALE] = scale = peak / u
    if not scale > 0:
        return 0
    for j in range(x.size):
        values[j] = scale * np.rint(x[j] / peak * u)
    return listed_if_sparse(values, m, indices)


@compiled
def _write(q: Row, m: int, settings: Row, scale: float, data: Row) -> int:
    """The scale, then for each entry a sign and a level."""
    position = wire.put_float(data, 0, scale, FLOAT_BITS)
    for j in range(m):
        level = int(np.rint(abs(q[j]) / scale)) if scale > 0 else 0
        position = wire.put(data, position, int(q[j] < 0), 1)
        position = wire.put(data, position, level, int(settings[WIDTH]) - 1)
    return position


@compiled
def _read(data: Row, m: int, settings: Row, q: Row) -> int:
    scale, position = wire.get_float(data, 0, FLOAT_BITS)
    for j in range(m):
        negative, position = wire.get(data, position, 1)
        level, position = wire.get(data, position, int(settings[WIDTH]) - 1)
        q[j] = scale * (-level if negative else level)
    return position if scale >= 0 else wire.INVALID


@dataclass(frozen=True, init=False, repr=False)
class _Quantiser(CompiledOperator):
    """Each entry becomes a sign and one of the levels 0..u, with u = 2^(bits−1) − 1."""

    width: int
    name: ClassVar[str]

    def __init__(self, bits: int = 2) -> None:
        object.__setattr__(self, "width", whole("qsgd's bits", bits, 2, _MOST_BITS))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(bits={self.width})"

    @property
    def levels(self) -> int:
        return 2 ** (self.width - 1) - 1

    def omega(self, m: int) -> float:
        """Eq. 3's."""
        return 1 / (1 + min(m / self.levels**2, m**0.5 / self.levels))

    def bits(self, m: int) -> int:
        return m * self.width + FLOAT_BITS

    @property
    def label(self) -> str:
        return f"{self.name}:{self.width}"

    def settings(self, m: int) -> np.ndarray:
        return np.array([self.width, self.levels, self.omega(m)])

    @property
    def code(self) -> tuple[Any, Any]:
        return _write, _read


class QSGD(_Quantiser):
    """Eq. 3: Q(x) = (ω‖x‖/u) sign(x) ⌊u|x|/‖x‖ + ζ⌋, with ζ uniform on [0, 1)ᵐ, and Q(0) = 0.

    Args:
        bits: For each entry, with its sign. There are u = 2^(bits−1) − 1 levels above zero.

    Example:
        >>> cbl.QSGD(bits=2).bits(400), round(1 / cbl.QSGD(bits=2).omega(400))
        (864, 21)
    """

    name = "qsgd"
    row_function = staticmethod(_qsgd)


class NearestQSGD(_Quantiser):
    """Remark 1: each entry goes to the closest of Eq. 3's outputs, ±ω‖x‖l/u for l = 0..u.

    It errs no more than any draw of `QSGD`, so it meets Eq. 4 with the same ω and the same bits.

    Args:
        bits: For each entry, with its sign. There are u = 2^(bits−1) − 1 levels above zero.

    Example:
        >>> cbl.NearestQSGD(bits=2)([0, 0, 0, -3]).round(9).tolist()
        [0.0, 0.0, 0.0, -1.0]
    """

    name = "nqsgd"
    deterministic = True
    row_function = staticmethod(_nearest_qsgd)


class DeterministicQSGD(_Quantiser):
    """Q(x) = (‖x‖∞/u) round(u x/‖x‖∞), and Q(0) = 0.

    It is not in the paper. Remark 1's own operator is `NearestQSGD`.

    Args:
        bits: For each entry, with its sign. There are u = 2^(bits−1) − 1 levels above zero.

    Example:
        >>> cbl.DeterministicQSGD(bits=2)([1, -5, 3]).tolist()
        [0.0, -5.0, 5.0]
    """

    name = "dqsgd"
    deterministic = True
    row_function = staticmethod(_deterministic_qsgd)

    def omega(self, m: int) -> float:
        return 4 * self.levels**2 / (4 * self.levels**2 + m - 1)
