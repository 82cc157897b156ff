"""What top_k and rand_k share: their k, their row of Table I, and their bytes."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from cbl.compress.base import FLOAT_BITS, CompiledOperator
from cbl.kernel import wire
from cbl.kernel.jit import compiled
from cbl.validation import fraction, whole

K, VALUE_BITS, INDEX_BITS = range(3)


@dataclass(frozen=True)
class Sparsifier(CompiledOperator):
    """Sends k of the m entries. Give k, or a ratio that is rounded to the nearest k ≥ 1."""

    k: int | None = None
    _: KW_ONLY
    ratio: float | None = None
    name: ClassVar[str]

    def __post_init__(self) -> None:
        if (self.k is None) == (self.ratio is None):
            raise ValueError(f"{self.name}_k takes either k or ratio=, as in TopK(ratio=0.05)")
        if self.ratio is None:
            object.__setattr__(self, "k", whole("k", self.k))
        else:
            object.__setattr__(self, "ratio", fraction("ratio", self.ratio))

    def nonzeros(self, m: int) -> int:
        if self.ratio is not None:
            return max(1, int(self.ratio * m + 0.5))
        return whole(f"k, with m = {m} hypotheses,", self.k, most=m)

    def omega(self, m: int) -> float:
        return self.nonzeros(m) / m

    def bits(self, m: int) -> int:
        k, value_bits, index_bits = self.settings(m)
        return int(k * (value_bits + index_bits))

    @property
    def label(self) -> str:
        return (
            f"{self.name}:{self.k}" if self.ratio is None else f"{self.name}:{self.ratio * 100:g}%"
        )

    @property
    def _value_bits(self) -> int:
        return FLOAT_BITS

    def settings(self, m: int) -> np.ndarray:
        return np.array([self.nonzeros(m), self._value_bits, int(m - 1).bit_length()], np.float64)

    @property
    def code(self) -> tuple[Any, Any]:
        return _write, _read


@compiled
def _write(q: np.ndarray, m: int, settings: np.ndarray, scale: float, data: np.ndarray) -> int:
    """Exactly k pairs of index and value, by rising index; zeros make up the number."""
    zeros, position = int(settings[K]), 0
    for j in range(m):
        zeros -= q[j] != 0
    for j in range(m):
        if q[j] != 0 or zeros > 0:
            zeros -= q[j] == 0
            position = wire.put(data, position, j, int(settings[INDEX_BITS]))
            position = wire.put_float(data, position, q[j], int(settings[VALUE_BITS]))
    return position


@compiled
def _read(data: np.ndarray, m: int, settings: np.ndarray, q: np.ndarray) -> int:
    previous, position = -1, 0
    for _ in range(int(settings[K])):
        j, position = wire.get(data, position, int(settings[INDEX_BITS]))
        if not previous < j < m:
            return wire.INVALID
        q[j], position = wire.get_float(data, position, int(settings[VALUE_BITS]))
        previous = j
    return position
