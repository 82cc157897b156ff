"""Exact moments of the algorithm under rand_k, where a sample mean would give false alarms.

In one column, each agent sends its entry of D = Y − H with probability ω, independently of the
others. With u = (Y, H) stacked, P = (−γW, I) stacked, and the mask written as ω plus noise:

    mean' = M mean + (G, 0)        cov' = M cov Mᵀ + ω(1−ω) P diag(𝔼 D²) Pᵀ

    M u = (Y, 0) + P (H + ωD)

The second recursion is linear, so it also holds for the covariances summed over the columns.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sympy

from .trajectory import Moments


def states(
    Y0: np.ndarray, G: Iterable[np.ndarray], A: np.ndarray, gamma: Any, omega: Any
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The recursions of this module. Arrays of Fractions give exact results.

    Args:
        Y0, G: [agent, hypothesis], and one such array for each round.
        A, gamma, omega: The dense mixing matrix, γ and k/m.

    Yields:
        For t = 0, 1, …: the mean of (Y, H), its covariance summed over columns, and each 𝔼‖D_i‖².

    Example:
        >>> Y0, A = np.array([[4.0], [0.0]]), np.full((2, 2), 0.5)
        >>> [mean.ravel().tolist() for mean, _, _ in states(Y0, [0 * Y0], A, gamma=1, omega=0.5)]
        [[4.0, 0.0, 0.0, 0.0], [3.0, 1.0, 2.0, 0.0]]
    """
    n = len(A)
    identity = np.eye(n, dtype=int)
    P, difference = np.vstack([gamma * (A - identity), identity]), np.hstack([identity, -identity])
    M = np.hstack([np.eye(2 * n, n, dtype=int), P]) + omega * P @ difference
    mean, covariance, rounds = np.vstack([Y0, 0 * Y0]), 0 * M, iter(G)
    while True:
        spread = ((difference @ covariance) * difference).sum(axis=1)
        offered = ((difference @ mean) ** 2).sum(axis=1) + spread
        yield mean, covariance, offered
        if (evidence := next(rounds, None)) is None:
            return
        mean = M @ mean + np.vstack([evidence, 0 * evidence])
        covariance = M @ covariance @ M.T + omega * (1 - omega) * (P * offered) @ P.T


def share_left_by_first_messages(t: int, n: int, h: Any, omega: Any) -> Any:
    """A lower bound on 𝔼‖Xᵗ‖²/e₀, from a uniform prior, for any G and any eigenvalue h of γW.

    The first messages give that mode's part e of E⁰ the variance ωe₀/n. Given them, the mean of
    the mode's (x, e) moves by one matrix, and G adds nothing that is random.

    Args:
        t, n: The round, and the number of agents.
        h, omega: The eigenvalue, and k/m.

    Returns:
        A SymPy number or expression.

    Example:
        >>> share_left_by_first_messages(1, 2, sympy.Rational(1, 2), sympy.Rational(1, 2))
        1/16
    """
    mean = sympy.Matrix([[1 - h, h], [-(1 - omega) * h, (1 - omega) * (1 + h)]])
    return omega / n * mean.pow(t, method="multiply")[0, 1] ** 2


def moments(
    Y0: np.ndarray,
    G: np.ndarray,
    A: np.ndarray,
    gamma: float,
    omega: float,
    N0: np.ndarray | None = None,
) -> Moments:
    """What `trajectory.measure` would give from infinitely many paths.

    Args:
        Y0, G, A, gamma, omega: As in `states`.
        N0: Where Eq. 8 starts, if not at Y⁰.

    Returns:
        `Moments`, with no `log_worst`.

    Example:
        >>> Y0, A = np.array([[4.0], [0.0]]), np.full((2, 2), 0.5)
        >>> moments(Y0, np.zeros((2, 2, 1)), A, gamma=1, omega=0.5).x.tolist()
        [0.0, 4.0]
    """
    n, rows = len(A), []
    N = Z = Y0 if N0 is None else N0
    for evidence, (mean, covariance, offered) in zip(
        G, states(Y0, G, A, gamma, omega), strict=False
    ):
        X, d = mean[:n] - N, offered.sum()
        x = (X**2).sum() + covariance[:n, :n].trace()
        rows.append(((Z**2).sum(), x, (1 - omega) * d, d, abs(X).max()))
        Z = gamma * (A @ N - N) + evidence
        N = N + Z
    z, x, e, d, bias = np.array(rows).T
    return Moments(z, x, e, d, bias, rounding=0 * z, log_worst=np.nan * z)
