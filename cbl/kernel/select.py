"""The k largest magnitudes of a row, without sorting.

Last round's threshold is nearly right, so one pass finds a few candidates and a few counts
separate exactly k of them. Hints decide only how quickly the answer comes.
"""

import numpy as np

from cbl.kernel.jit import helper, subroutine
from cbl.kernel.lanes import LANES
from cbl.kernel.messages import DENSE, HINT, SECOND_HINT, SMALLEST, worth_listing
from cbl.kernel.rows import count_at_least, extremes_between, find_at_least, first_largest

THRESHOLD, SPACING = HINT, SECOND_HINT  # the latter: the gap between magnitudes around the former
_GUESSES = 12


@helper
def keep_largest(
    x: np.ndarray, m: int, k: int, indices: np.ndarray, values: np.ndarray, metadata: np.ndarray
) -> int:
    """Write the k entries of largest magnitude as a message; ties go to the lowest index."""
    if k == 1:
        indices[0] = first_largest(x, m)
        values[0] = x[indices[0]]
        return 1
    if worth_listing(k, m):
        return _listed(x, m, k, indices, values, metadata)
    threshold, ties = kth_largest(x, m, k, metadata)
    for j in range(x.size):
        values[j] = x[j] if abs(x[j]) >= threshold else 0.0
    if ties:
        drop_last_ties(values, m, threshold, ties)
    return DENSE


@helper
def _listed(
    x: np.ndarray, m: int, k: int, indices: np.ndarray, values: np.ndarray, metadata: np.ndarray
) -> int:
    margin = (3 + 2.5 * np.sqrt(k)) * metadata[SPACING]
    while True:
        floor = metadata[THRESHOLD] - margin
        if not (floor > 0 and margin > 0):
            floor = SMALLEST
        found = find_at_least(x, m, floor, indices)
        if found >= k or floor == SMALLEST:
            break
        margin *= 3

    for j in range(found):
        values[j] = x[indices[j]]
    if found <= k:
        metadata[THRESHOLD] = floor
        return found
    for j in range(LANES):
        values[np.uint64(found + j)] = 0.0
    threshold, ties = kth_largest(values, found, k, metadata)
    if ties:
        drop_last_ties(values, found, threshold, ties)
    kept = np.uint64(0)
    for j in range(found):
        value = values[j]
        indices[kept], values[kept] = indices[j], value
        kept += np.uint64(abs(value) >= threshold)
    return np.int64(kept)  # type: ignore[return-value]


@helper
def kth_largest(x: np.ndarray, length: int, k: int, metadata: np.ndarray) -> tuple[float, int]:
    """A positive threshold that k magnitudes reach, and how many more tie with the k-th."""
    low, reach_low, high, reach_high = 0.0, length, np.inf, 0
    guess, spacing = metadata[THRESHOLD], metadata[SPACING]
    for attempt in range(_GUESSES):
        if not low < guess < high:
            break
        reach = count_at_least(x, length, guess)
        if reach == k:
            _remember(metadata, guess, spacing)
            return guess, 0
        if reach > k:
            low, reach_low = guess, reach
        else:
            high, reach_high = guess, reach
        if low > 0 and high < np.inf:
            guess = low + (high - low) * ((reach_low - k) / (reach_low - reach_high))
        else:
            spacing *= 1.5 if attempt else 0.9
            guess = max(guess + (reach - k) * spacing, guess / 2)
    return _bisect(x, length, k, low, high, metadata)


@helper
def _remember(metadata: np.ndarray, threshold: float, spacing: float) -> None:
    metadata[THRESHOLD] = threshold
    metadata[SPACING] += (spacing - metadata[SPACING]) / 4


@subroutine
def _bisect(
    x: np.ndarray, length: int, k: int, low: float, high: float, metadata: np.ndarray
) -> tuple[float, int]:
    """The sure way, for the first round and for ties: every step discards at least one value."""
    low = max(low, SMALLEST)
    reach = count_at_least(x, length, low)
    while reach > k:
        least, most = extremes_between(x, length, low, high)
        if least >= most:
            low = least
            break
        middle = least / 2 + most / 2
        middle = middle if middle > least else most
        count = count_at_least(x, length, middle)
        if count >= k:
            low, reach = middle, count
        else:
            high = middle
    metadata[THRESHOLD], metadata[SPACING] = low, low / x.size
    return low, max(reach - k, 0)


@subroutine
def drop_last_ties(values: np.ndarray, length: int, threshold: float, ties: int) -> None:
    for j in range(length - 1, -1, -1):
        if ties and abs(values[j]) == threshold:
            values[j] = 0.0
            ties -= 1
