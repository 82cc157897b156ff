"""The bits of a message of shortlist gossip.

First comes e + 96 in 7 bits, or 0 alone if all m hypotheses are listed. Then the list's length c in
Elias's gamma code, and the gaps between its indices in a Rice code with parameter ⌊log₂(m/c)⌋.
"""

from typing import NamedTuple, Self

import numpy as np

from cbl.kernel.jit import helper
from cbl.kernel.lanes import LANES, padded
from cbl.kernel.wire import get, put

SILENT = -96  # the e of a message that rules nothing out
_E_BITS = 7


class Message(NamedTuple):
    data: np.ndarray
    listed: np.ndarray  # in rising order: what `write` takes, and `read` gives

    @classmethod
    def empty(cls, m: int) -> Self:
        """The gaps never take more than 3m bits."""
        return cls(np.zeros(m + 16, np.uint8), np.zeros(padded(m) + LANES, np.uint32))


@helper
def write(message: Message, m: int, e: int, count: int) -> int:
    """Returns the number of bits."""
    data, previous = message.data, -1
    data[:] = 0
    if count == m:
        return _E_BITS
    position, width = put(data, 0, e - SILENT, _E_BITS), _log2(count)
    position, width = put(data, position + width, count, width + 1), _log2(m // count)
    for theta in message.listed[:count]:
        gap, previous = theta - previous - 1, theta
        position = put(data, position + (gap >> width), gap | 1 << width, width + 1)
    return position


@helper
def read(message: Message, m: int) -> tuple[int, int]:
    """Returns e and the list's length."""
    data, theta = message.data, -1
    code, position = get(data, 0, _E_BITS)
    if code == 0:
        return SILENT, 0
    width = _zeros(data, position)
    count, position = get(data, position + width, width + 1)
    width = _log2(m // count)
    for place in range(count):
        quotient = _zeros(data, position)
        remainder, position = get(data, position + quotient + 1, width)
        theta += (quotient << width) + remainder + 1
        message.listed[place] = theta
    return code + SILENT, count


@helper
def _log2(x: int) -> int:
    """Rounded down: the exponent of x as a float."""
    return int(np.float64(x).view(np.int64) >> 52) - 1023


@helper
def _zeros(data: np.ndarray, position: int) -> int:
    """How many come before the next 1."""
    count = 0
    while not get(data, position + count, 1)[0]:
        count += 1
    return count
