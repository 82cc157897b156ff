"""Counter-based random numbers (SplitMix64).

A draw depends on the seed, the agent and the round alone, never on who computes it or when.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from cbl.kernel.jit import helper
from cbl.validation import whole

OBSERVATIONS, COMPRESSION, FAILURES, REFRESHES = range(4)
_STRIDE, _FIRST, _SECOND, _ONE = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 1], np.uint64
)


def agent_keys(seed: int, stream: int, agents: int) -> np.ndarray:
    sequence = np.random.SeedSequence(whole("seed", seed, least=0), spawn_key=(stream,))
    return sequence.generate_state(agents, np.uint64)


@register_jitable(forceinline=True)  # plain Python outside compiled code, for `round_key`
def _mix(z: np.uint64, shift: int, factor: np.uint64) -> np.uint64:
    return (z ^ (z >> np.uint64(shift))) * factor


@helper
def draw(key: np.uint64, counter: int) -> np.uint64:
    """The counter-th 64 bits of the stream; they can key a stream of their own."""
    z = _mix(_mix(key + np.uint64(counter + 1) * _STRIDE, 30, _FIRST), 27, _SECOND)
    return _mix(z, 31, _ONE)


@helper
def _fraction(z: np.uint64) -> float:
    """Its first 53 bits. They go in as a mantissa, since only AVX-512 converts vectors of them."""
    first_52 = np.uint64(z >> np.uint64(12) | np.uint64(0x3FF << 52)).view(np.float64) - 1
    return first_52 + (2.0**-53 if z & np.uint64(1 << 11) else 0.0)


@helper
def uniform(key: np.uint64, counter: int) -> float:
    """A draw from [0, 1)."""
    return _fraction(draw(key, counter))


@helper
def fill_uniform(row: np.ndarray, key: np.uint64) -> None:
    """row[j] = uniform(key, j), in short passes: a processor overlaps few long chains of steps."""
    for j in range(row.size):
        key += _STRIDE
        row[j] = np.uint64(_mix(key, 30, _FIRST)).view(np.float64)
    for j in range(row.size):
        row[j] = np.uint64(_mix(np.float64(row[j]).view(np.uint64), 27, _SECOND)).view(np.float64)
    for j in range(row.size):
        row[j] = _fraction(_mix(np.float64(row[j]).view(np.uint64), 31, _ONE))


def round_key(agent_key: Any, step: Any) -> Any:
    """`draw` outside compiled code, for arrays too: the key of an agent's operator in this step."""
    with np.errstate(over="ignore"):
        return draw.py_func(agent_key, step)
