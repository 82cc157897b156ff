"""top_k: the k entries of largest magnitude."""

from dataclasses import dataclass, field

import numpy as np

from cbl.compress.base import FLOAT_BITS
from cbl.compress.sparsifier import VALUE_BITS, K, Sparsifier
from cbl.kernel.jit import compiled
from cbl.kernel.messages import DENSE, Row
from cbl.kernel.select import keep_largest
from cbl.kernel.wire import narrowed
from cbl.validation import whole

_SIGN_AND_EXPONENT = 12


@compiled
def _top_k(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    count = keep_largest(x, m, int(settings[K]), indices, values, metadata)
    width = int(settings[VALUE_BITS])
    if width < FLOAT_BITS:
        for j in range(m if count == DENSE else count):
            values[j] = narrowed(values[j], width)
    return count


@dataclass(frozen=True)
class TopK(Sparsifier):
    """Keeps the k largest magnitudes, with ties to the lowest index. ω = k/m.

    Args:
        k: The entries to keep.
        ratio: In its place, their share of m, which is rounded to the nearest k ≥ 1.
        value_bits: Each value is rounded to this many first bits b of its float64. Its relative
            error is at most 2^(11−b), which gives ω = (k/m)(1 − 4^(11−b)).

    Example:
        >>> cbl.TopK(2)([1, -5, 3]).tolist(), cbl.TopK(ratio=0.05).bits(400)
        ([0.0, -5.0, 3.0], 1460)
    """

    value_bits: int = field(default=FLOAT_BITS, kw_only=True)
    name = "top"
    deterministic = True
    row_function = staticmethod(_top_k)

    def __post_init__(self) -> None:
        super().__post_init__()
        width = whole("value_bits", self.value_bits, _SIGN_AND_EXPONENT, FLOAT_BITS)
        object.__setattr__(self, "value_bits", width)

    def omega(self, m: int) -> float:
        return super().omega(m) * (1 - 4.0 ** (_SIGN_AND_EXPONENT - 1 - self.value_bits))

    @property
    def label(self) -> str:
        return super().label + (f":{self.value_bits}" if self.value_bits < FLOAT_BITS else "")

    @property
    def _value_bits(self) -> int:
        return self.value_bits
