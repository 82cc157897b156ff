"""Single passes over one padded row."""

import numpy as np

from cbl.kernel import lanes as v
from cbl.kernel.jit import helper
from cbl.kernel.lanes import LANES, SET_BITS

_POSITIONS = np.arange(LANES, dtype=np.float64)


@helper
def blocks(length: int) -> int:
    return (length + LANES - 1) >> 3


@helper
def add_scaled(target: np.ndarray, weight: float, row: np.ndarray) -> None:
    """target += weight * row"""
    weights = v.splat(weight)
    for block in range(blocks(target.size)):
        j = block * LANES
        v.store(target, j, v.add(v.load(target, j), v.multiply(weights, v.load(row, j))))


@helper
def add_both(
    target: np.ndarray, weight: float, row: np.ndarray, other: np.ndarray, upcoming: np.ndarray
) -> None:
    """target += weight * row + other, while a row that is needed next comes into the cache."""
    weights = v.splat(weight)
    for block in range(blocks(target.size)):
        j = block * LANES
        v.prefetch(upcoming, j)
        step = v.add(v.multiply(weights, v.load(row, j)), v.load(other, j))
        v.store(target, j, v.add(v.load(target, j), step))


@helper
def add_clipped(
    target: np.ndarray, weight: float, row: np.ndarray, other: np.ndarray, limit: float
) -> None:
    """target += weight * clip(row − other, −limit, limit)"""
    weights, high, low = v.splat(weight), v.splat(limit), v.splat(-limit)
    for j in range(0, target.size, LANES):
        x = v.larger(low, v.subtract(v.load(row, j), v.load(other, j)))
        step = v.multiply(weights, v.if_at_least(x, high, high, x))
        v.store(target, j, v.add(v.load(target, j), step))


@helper
def scale(rows: np.ndarray, factor: float) -> None:
    """rows *= factor"""
    for k in range(len(rows)):
        for j in range(0, rows.shape[1], LANES):
            v.store(rows[k], j, v.multiply(v.load(rows[k], j), v.splat(factor)))


@helper
def move(source: np.ndarray, target: np.ndarray, row: np.ndarray) -> None:
    """source −= row and target += row"""
    for block in range(blocks(target.size)):
        j = block * LANES
        amount = v.load(row, j)
        v.store(source, j, v.subtract(v.load(source, j), amount))
        v.store(target, j, v.add(v.load(target, j), amount))


@helper
def add_combination(
    target: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    chosen: np.ndarray,
    upcoming: np.ndarray,
) -> None:
    """target += Σ_k weights[k] * rows[chosen[k]], summed in registers, four vectors at a time."""
    wide = target.size >> 5 << 5
    for j in range(0, wide, 4 * LANES):
        for ahead in range(j, j + 4 * LANES, LANES):
            v.prefetch(upcoming, ahead)
        a, b = v.load(target, j), v.load(target, j + LANES)
        c, d = v.load(target, j + 2 * LANES), v.load(target, j + 3 * LANES)
        for k in range(chosen.size):
            weight, row = v.splat(weights[k]), rows[chosen[k]]
            a = v.add(a, v.multiply(weight, v.load(row, j)))
            b = v.add(b, v.multiply(weight, v.load(row, j + LANES)))
            c = v.add(c, v.multiply(weight, v.load(row, j + 2 * LANES)))
            d = v.add(d, v.multiply(weight, v.load(row, j + 3 * LANES)))
        v.store(target, j, a)
        v.store(target, j + LANES, b)
        v.store(target, j + 2 * LANES, c)
        v.store(target, j + 3 * LANES, d)
    for j in range(wide, target.size, LANES):
        a = v.load(target, j)
        for k in range(chosen.size):
            a = v.add(a, v.multiply(v.splat(weights[k]), v.load(rows[chosen[k]], j)))
        v.store(target, j, a)


@helper
def mean(row: np.ndarray, m: int) -> float:
    sums = v.splat(0.0)
    for block in range(blocks(m)):
        sums = v.add(sums, v.load(row, block * LANES))
    return v.total(sums) / m


@helper
def largest_magnitude(row: np.ndarray, length: int) -> float:
    # Two running maxima, from both ends, so that neither waits for the other.
    front = back = v.splat(0.0)
    last = blocks(length) - 1
    for block in range(last // 2 + 1):
        front = v.larger(v.magnitude(v.load(row, block * LANES)), front)
        back = v.larger(v.magnitude(v.load(row, (last - block) * LANES)), back)
    return v.largest(v.larger(front, back))


@helper
def _sum_of_squares(row: np.ndarray, m: int, scale: float) -> float:
    sums = v.splat(0.0)
    for block in range(blocks(m)):
        x = v.multiply(v.load(row, block * LANES), v.splat(scale))
        sums = v.add(sums, v.multiply(x, x))
    return v.total(sums)


@helper
def norm(row: np.ndarray, m: int) -> float:
    """The Euclidean norm, also where the squares overflow or underflow."""
    squares = _sum_of_squares(row, m, 1.0)
    if 1e-280 < squares < 1e280:
        return np.sqrt(squares)
    scale = 2.0**600 if squares < 1 else 2.0**-600
    return np.sqrt(_sum_of_squares(row, m, scale)) / scale


@helper
def count_at_least(row: np.ndarray, length: int, threshold: float) -> int:
    """How many magnitudes reach a positive threshold."""
    count, thresholds = 0, v.splat(threshold)
    for block in range(blocks(length)):
        count += v.bit_count(v.at_least(v.magnitude(v.load(row, block * LANES)), thresholds))
    return count


@helper
def append_positions(positions: np.ndarray, count: int, mask: int, start: int) -> int:
    """Append the lanes set in mask, with no branch. It may write a whole vector past the end."""
    v.copy_shifted(positions, count, SET_BITS, mask * LANES, start)
    return count + v.bit_count(mask)


@helper
def find_at_least(row: np.ndarray, length: int, threshold: float, positions: np.ndarray) -> int:
    """List, in order, where magnitudes reach a positive threshold. Returns their number."""
    count, thresholds = 0, v.splat(threshold)
    for block in range(blocks(length)):
        mask = v.at_least(v.magnitude(v.load(row, block * LANES)), thresholds)
        count = append_positions(positions, count, mask, block * LANES)
    return count


@helper
def first_largest(row: np.ndarray, length: int) -> int:
    """The first position of the largest magnitude, with no branch on the values."""
    peaks, starts, start = v.splat(0.0), v.splat(0.0), v.splat(0.0)
    for block in range(blocks(length)):
        x = v.magnitude(v.load(row, block * LANES))
        starts, peaks = v.if_at_least(peaks, x, starts, start), v.larger(x, peaks)
        start = v.subtract(start, v.splat(LANES))  # negated, so that the first is the largest
    places = v.subtract(starts, v.load(_POSITIONS, 0))
    return -int(
        v.largest(v.if_at_least(peaks, v.splat(v.largest(peaks)), places, v.splat(-np.inf)))
    )


@helper
def extremes_between(row: np.ndarray, length: int, low: float, high: float) -> tuple[float, float]:
    """The least and the largest of the magnitudes in [low, high)."""
    negated = most = none = v.splat(-np.inf)
    for block in range(blocks(length)):
        x = v.magnitude(v.load(row, block * LANES))
        most = v.larger(v.if_at_least(x, v.splat(high), none, x), most)
        negated = v.larger(
            v.if_at_least(x, v.splat(low), v.multiply(x, v.splat(-1.0)), none), negated
        )
    return -v.largest(negated), v.largest(most)


@helper
def add_constant(row: np.ndarray, m: int, constant: float) -> None:
    """row[:m] += constant, which leaves the padding at zero."""
    constants = v.splat(constant)
    for block in range(m >> 3):
        v.store(row, block * LANES, v.add(v.load(row, block * LANES), constants))
    for j in range(m >> 3 << 3, m):
        row[j] += constant
