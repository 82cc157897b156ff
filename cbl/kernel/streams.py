"""Counter-based random numbers (SplitMix64).

A draw depends on the seed, the agent and the round alone, never on who computes it or when.
"""

from typing import Any

import numpy as np

from cbl.kernel.jit import helper
from cbl.validation import whole

OBSERVATIONS, COMPRESSION, FAILURES, REFRESHES = range(4)
_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def agent_keys(seed: int, stream: int, agents: int) -> np.ndarray:
    sequence = np.random.SeedSequence(whole("seed", seed, least=0), spawn_key=(stream,))
    return sequence.generate_state(agents, np.uint64)


@helper
def draw(key: np.uint64, counter: int) -> np.uint64:
    """The counter-th 64 bits of the stream; they can key a stream of their own."""
    z = key + np.uint64(counter + 1) * _STRIDE
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def uniform(key: np.uint64, counter: int) -> float:
    """A draw from [0, 1)."""
    # Its 53 bits go in as a mantissa, since only AVX-512 turns vectors of integers into floats.
    z = draw(key, counter)
    first_52 = np.uint64(z >> np.uint64(12) | np.uint64(0x3FF << 52)).view(np.float64) - 1
    return first_52 + (2.0**-53 if z & np.uint64(1 << 11) else 0.0)


@helper
def fill_uniform(row: np.ndarray, key: np.uint64) -> None:
    """row[j] = uniform(key, j). Stepping the key saves a multiplication that is slow in vectors."""
    for j in range(row.size):
        row[j] = uniform(key, 0)
        key += _STRIDE


def round_key(agent_key: Any, step: Any) -> Any:
    """`draw` outside compiled code, for arrays too: the key of an agent's operator in this step."""
    with np.errstate(over="ignore"):
        return draw.py_func(agent_key, step)
