"""Counter-based random numbers (SplitMix64).

A draw depends on the seed, the agent and the round alone, never on who computes it or when.
"""

import numpy as np

from cbl.kernel.jit import helper
from cbl.validation import whole

OBSERVATIONS, COMPRESSION = 0, 1


def agent_keys(seed: int, stream: int, agents: int) -> np.ndarray:
    sequence = np.random.SeedSequence(whole("seed", seed, least=0), spawn_key=(stream,))
    return sequence.generate_state(agents, np.uint64)


@helper
def draw(key: np.uint64, counter: int) -> np.uint64:
    """The counter-th 64 bits of the stream; they can key a stream of their own."""
    z = key + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def uniform(key: np.uint64, counter: int) -> float:
    """A draw from [0, 1)."""
    return np.int64(draw(key, counter) >> np.uint64(11)) * 2.0**-53


def round_key(agent_key: np.uint64, step: int) -> np.uint64:
    """The key that an agent's operator gets in this step."""
    with np.errstate(over="ignore"):
        return draw.py_func(agent_key, step)
