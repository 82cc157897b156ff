"""Normalising one agent's log-beliefs, held as the sum of two rows; and sampling from them."""

import numpy as np

from cbl.kernel import lanes as v
from cbl.kernel.jit import helper, subroutine
from cbl.kernel.lanes import LANES
from cbl.kernel.rows import append_positions, blocks

# Terms this far below the largest vanish in float64. After a few rounds nearly all are.
_NEGLIGIBLE = 45.0


def workspace(m: int) -> tuple[np.ndarray, np.ndarray]:
    """A mask that counts all m hypotheses, and scratch space for the functions below."""
    mask = v.aligned_zeros(v.padded(m))
    mask[m:] = -np.inf
    return mask, np.zeros(mask.size + LANES, np.uint32)


@subroutine
def masked_max(first: np.ndarray, second: np.ndarray, mask: np.ndarray) -> float:
    """The largest of first + second + mask, where the mask is 0 to count and −∞ to skip."""
    front = back = v.splat(-np.inf)
    last = blocks(first.size) - 1
    for block in range(last // 2 + 1):
        front = v.larger(_sum(first, second, mask, block * LANES), front)
        back = v.larger(_sum(first, second, mask, (last - block) * LANES), back)
    return v.largest(v.larger(front, back))


@helper
def largest_sum(first: np.ndarray, second: np.ndarray) -> float:
    """The largest of |first + second|."""
    peak = v.splat(0.0)
    for j in range(0, first.size, LANES):
        peak = v.larger(v.magnitude(v.add(v.load(first, j), v.load(second, j))), peak)
    return v.largest(peak)


@subroutine
def masked_sums(
    first: np.ndarray, second: np.ndarray, mask: np.ndarray, top: float, scratch: np.ndarray
) -> tuple[float, float]:
    """Σ exp(y − top) and Σ exp(y − top)², over the y that the mask counts; top is their largest."""
    count, floor = 0, v.splat(top - _NEGLIGIBLE)
    for block in range(blocks(first.size)):
        relevant = v.at_least(_sum(first, second, mask, block * LANES), floor)
        count = append_positions(scratch, count, relevant, block * LANES)
    terms = squares = 0.0
    for j in range(count):
        term = np.exp(first[scratch[j]] + second[scratch[j]] - top)
        terms += term
        squares += term * term
    return terms, squares


@helper
def log_sum_exp(
    first: np.ndarray, second: np.ndarray, mask: np.ndarray, scratch: np.ndarray
) -> float:
    top = masked_max(first, second, mask)
    return top + np.log(masked_sums(first, second, mask, top, scratch)[0])


@helper
def draw_index(x: np.ndarray, m: int, u: float, positions: np.ndarray, sums: np.ndarray) -> int:
    """The first index at which softmax(x[:m]) sums to more than u. The rest is scratch space."""
    peaks, whole = v.splat(-np.inf), m >> 3 << 3
    for j in range(0, whole, LANES):
        peaks = v.larger(v.load(x, j), peaks)
    top = v.largest(peaks)
    for j in range(whole, m):
        top = max(top, x[j])
    # The few largest terms nearly always decide it, whatever the others add up to.
    for depth, others in ((12.0, m * np.exp(-12.0)), (_NEGLIGIBLE, 0.0)):
        count, total, before = 0, 0.0, 0.0
        for j in range(0, m, LANES):
            relevant = v.at_least(v.load(x, j), v.splat(top - depth))
            count = append_positions(positions, count, relevant & ((1 << min(m - j, LANES)) - 1), j)
        for k in range(count):
            sums[k] = total = total + np.exp(x[positions[k]] - top)
        for k in range(count):
            if before + others <= u * total < sums[k] - others:
                return positions[k]
            before = sums[k]
    return 0  # x holds NaN, and the monitor will say so


@helper
def _sum(first: np.ndarray, second: np.ndarray, mask: np.ndarray, start: int) -> object:
    return v.add(v.add(v.load(first, start), v.load(second, start)), v.load(mask, start))
