"""Messages of float16 values."""

import numpy as np

_EXPONENT_BITS = 16


def rounded(rows: np.ndarray) -> np.ndarray:
    """Each row as float16 values times one power of two, which keeps them from overflowing."""
    scale = np.ldexp(1.0, np.frexp(abs(rows).max(axis=-1, keepdims=True))[1].clip(-1000) - 15)
    return (rows / scale).astype(np.float16) * scale


def bits(m: int) -> int:
    return 16 * m + _EXPONENT_BITS
