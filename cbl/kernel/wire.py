"""Bits in byte strings, most significant first, and the loops that apply an operator's code."""

from typing import Any

import numpy as np
from numba import types

from cbl.kernel.jit import call_at, compiled, helper
from cbl.kernel.messages import SCALE

INVALID = -1

_row, _bytes = types.float64[::1], types.uint8[::1]
# (q, m, settings, scale, data) -> bits written
WRITER = _row, types.int64, _row, types.float64, _bytes
# (data, m, settings, q) -> bits read, or INVALID
READER = _bytes, types.int64, _row, _row


@helper
def put(data: np.ndarray, position: int, value: int, width: int) -> int:
    """Write the low `width` bits of value into zeroed data. Returns the next position."""
    while width > 0:
        free = 8 - (position & 7)
        taken = min(free, width)
        width -= taken
        data[position >> 3] |= ((value >> width) & ((1 << taken) - 1)) << (free - taken)
        position += taken
    return position


@helper
def get(data: np.ndarray, position: int, width: int) -> tuple[int, int]:
    """Read `width` bits, and give the next position. Past the end of data the bits are zero."""
    value = 0
    while width > 0:
        free = 8 - (position & 7)
        taken = min(free, width)
        byte: Any = np.int64(data[position >> 3]) if position >> 3 < data.size else 0
        value = (value << taken) | ((byte >> (free - taken)) & ((1 << taken) - 1))
        width -= taken
        position += taken
    return value, position


@helper
def narrowed(value: float, width: int) -> float:
    """The nearest float64 whose bits are zero after the first `width`.

    Unlike float16 and float32 it keeps the whole exponent, so the error is relative at any scale.
    """
    dropped = 64 - width
    bits = np.float64(value).view(np.int64) + ((1 << dropped) >> 1)
    return np.int64(bits >> dropped << dropped).view(np.float64)


@helper
def put_float(data: np.ndarray, position: int, value: float, width: int) -> int:
    return put(data, position, np.float64(value).view(np.int64) >> (64 - width), width)


@helper
def get_float(data: np.ndarray, position: int, width: int) -> tuple[float, int]:
    bits, position = get(data, position, width)
    return np.int64(bits << (64 - width)).view(np.float64), position


@compiled
def write_rows(
    write: int,
    rows: np.ndarray,
    m: int,
    settings: np.ndarray,
    metadata: np.ndarray,
    data: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Encode each row into data, one after another, each from the start of a byte."""
    start = 0
    for i in range(ends.size):
        start += (call_at(write, (rows[i], m, settings, metadata[i, SCALE], data[start:])) + 7) >> 3
        ends[i] = start


@compiled
def read_rows(
    read: int,
    data: np.ndarray,
    ends: np.ndarray,
    m: int,
    settings: np.ndarray,
    rows: np.ndarray,
    bits: np.ndarray,
) -> None:
    """The inverse of write_rows. It reports the bits that each message turned out to need."""
    start = 0
    for i in range(ends.size):
        message = data[start : ends[i]]
        bits[i] = call_at(read, (message, m, settings, rows[i]))
        if bits[i] > 0 and get(message, bits[i], -bits[i] & 7)[0]:
            bits[i] = INVALID  # the padding must be zero
        start = ends[i]
