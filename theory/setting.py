"""A problem and a network as arrays: all that the predicted and the certified rounds depend on.

Fix an optimal θ_w. A belief in a wrong θ_v is at most exp(Y_v − Y_w). Without compression, that
log-ratio starts at r⁰, is mixed by B = I − γW, and gains R = G_v − G_w in each round. W has the
eigenvectors U, and along each of them B is the number 1 − h, where h is an eigenvalue of γW.
"""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

LAST_ROUND = 10**15


class Setting:
    """Independent observations, on a fixed network.

    Args:
        G: [agent, signal, hypothesis], the log-likelihoods as the rule adds them.
        truth: [agent, signal], the probability of each signal.
        Y0: [agent, hypothesis].
        A: The dense mixing matrix.
        optimal: The indices of Θ*, which must leave some hypothesis wrong.

    Example:
        >>> Setting.example().gaps.round(3).tolist()
        [0.511]
    """

    def __init__(
        self, G: np.ndarray, truth: np.ndarray, Y0: np.ndarray, A: np.ndarray, optimal: np.ndarray
    ) -> None:
        self.n, _, self.m = G.shape
        self.truth, self.Y0, self.A = truth / truth.sum(axis=1, keepdims=True), Y0, A
        self.w, self.wrong = optimal[0], np.setdiff1d(np.arange(self.m), optimal)
        # A signal that is never seen must not count in a maximum, so it copies one that is.
        likeliest = G[np.arange(self.n), truth.argmax(axis=1)]
        self.G = np.where(truth[:, :, None] > 0, G, likeliest[:, None])
        self.R, self.r0 = self.ratios(self.G), self.ratios(Y0)
        self.G_mean, self.G_variance = self._moments(self.G)
        self.R_mean, self.R_variance = self._moments(self.R)
        self.gaps = -self.R_mean.mean(axis=0)
        self.eigenvalues, self.U = np.linalg.eigh(np.eye(self.n) - A)
        self.eigenvalues[0] = 0

    @classmethod
    def example(cls) -> Self:
        """Two agents toss fair coins, and ask whether they are fair or land heads 1 time in 10."""
        G, halves = np.log([[[0.5, 0.1], [0.5, 0.9]]] * 2), np.full((2, 2), 0.5)
        return cls(G, halves, np.log(halves), halves, np.array([0]))

    def ratios(self, Y: np.ndarray) -> np.ndarray:
        """Y_v − Y_w, for each wrong v."""
        return Y.take(self.wrong, axis=-1) - Y[..., self.w, None]

    def expected(self, values: np.ndarray) -> np.ndarray:
        """Over each agent's signals."""
        return (self.truth[:, None] @ values)[:, 0]

    def _moments(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = self.expected(values)
        return mean, self.expected((values - mean[:, None]) ** 2)

    def matrix(self, modes: np.ndarray) -> np.ndarray:
        """The one with these eigenvalues along U."""
        return (self.U * modes) @ self.U.T


def geometric_sum(h: np.ndarray, t: float | np.ndarray) -> np.ndarray:
    """Σ_{k<t} (1 − h)ᵏ, which keeps its digits where h is tiny."""
    with np.errstate(divide="ignore", invalid="ignore"):
        lost = np.where(h < 0.5, -np.expm1(t * np.log1p(-h)), 1 - (1 - h) ** t)
        return np.where(h == 0, t, lost / h)


def first_round(holds: Callable[[int], bool], start: float = 1, share: float = 0.01) -> int | None:
    """A round up to `LAST_ROUND` at which a condition holds, if one is found.

    Where the condition holds from some round on, this is within `share` of that round.
    """
    low, high = 0, max(1, math.ceil(min(start, LAST_ROUND)))
    while not holds(high):
        if high == LAST_ROUND:
            return None
        low, high = high, min(4 * high, LAST_ROUND)
    while high - low > max(1, share * high):
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
