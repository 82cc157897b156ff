"""A problem with so many near-best hypotheses that Theorem 2 fails, for want of a union bound.

Two agents average exactly (A = 11ᵀ/2, ω = 1) from a uniform prior. There are K signals, and one
hypothesis for each row h_v, v = 1 … K − 1, of the Sylvester–Hadamard matrix:

    ℓ(x | v) = 2p/K where h_v(x) = 1, and 2(1 − p)/K elsewhere        f(x) = (1 + tilt · h₁(x))/K

So log ℓ(x | v) is a constant plus h_v(x)/2 times the log-odds of p. The evidence for every v at
once is a Walsh–Hadamard transform of the signals' counts, and no table or run is needed.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

_DRAWS_AT_ONCE = 4  # small enough to stay in the processor's cache


def transform(rows: np.ndarray) -> np.ndarray:
    """The fast Walsh–Hadamard transform; exact on integers.

    Args:
        rows: Each has a power of 2 for its length.

    Returns:
        The transform of each.

    Example:
        >>> transform(np.array([[1, 1, 1, 1], [1, 0, 0, 0]])).tolist()
        [[4, 0, 0, 0], [1, 1, 1, 1]]
    """
    half = rows.shape[1] // 2
    for _ in range(half.bit_length()):
        even, odd = rows[:, 0::2], rows[:, 1::2]
        rows = np.hstack([even + odd, even - odd])
    return rows


@dataclass(frozen=True)
class Example:
    """The problem that this module describes.

    Args:
        signals: K, a power of 2.
        log_odds, tilt: log(p/(1 − p)), and the tilt of the truth.
        rho: The ρ at which Theorem 2 is tried.

    Example:
        >>> Example(signals=8).setting["m"]
        7
    """

    signals: int = 2**14
    log_odds: float = 100 * math.log(10)
    tilt: float = 1e-7
    rho: float = 0.5

    @property
    def truth(self) -> np.ndarray:
        return (1 + self.tilt * np.resize([1, -1], self.signals)) / self.signals

    @property
    def setting(self) -> dict[str, Any]:
        """The arguments of `paper_constants`. The rows are orthogonal, so every C_v equals C₁."""
        return {
            "n": 2,
            "m": self.signals - 1,
            "delta": 1.0,
            "beta": 1.0,
            "omega": 1.0,
            "alpha": 2 / (self.signals * (1 + math.exp(self.log_odds))),
            "c1": self.tilt * self.log_odds / 2,
            "rho": self.rho,
        }

    def evidence(self, counts: np.ndarray) -> np.ndarray:
        """S_t for v = 2 … K − 1: the agents' mean log-likelihood ratio against the optimal v = 1.

        counts[draw, x] is how often either agent has seen the signal x.
        """
        sums = transform(counts)
        return (sums[:, 2:] - sums[:, 1:2]) * (self.log_odds / 4)

    def best_rival(self, rounds: int, draws: int, seed: int = 0) -> np.ndarray:
        """The largest S_t after this many rounds, in independent draws of all the observations."""
        rng, truth, best = np.random.default_rng(seed), self.truth, []
        for done in range(0, draws, _DRAWS_AT_ONCE):
            counts = rng.multinomial(2 * rounds, truth, min(_DRAWS_AT_ONCE, draws - done))
            best.append(self.evidence(counts).max(axis=1))
        return np.concatenate(best)
