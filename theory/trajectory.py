"""What the lemmas speak of, measured from an engine's Y = log μ and H = log μ̂ alone.

N = log ν is the uncompressed rule, Eq. 8, which is computed here and not taken from the engine:

    X = Y − N      Dᵗ = Yᵗ − Hᵗ      Eᵗ = Yᵗ − Hᵗ⁺¹      Zᵗ = Nᵗ − Nᵗ⁻¹, with Z⁰ = N⁰
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

_ROUNDING = 1e-14  # what one round of float64 arithmetic may add to X or E, relative to Y


def uncompressed(N0: np.ndarray, G: Any, A: np.ndarray, gamma: float, every: int = 1) -> np.ndarray:
    """N of Eq. 8.

    Along an eigenvector of B the rounds in between are one weighted sum, so a long run is quick.

    Args:
        N0: [agent, hypothesis].
        G: [round, agent, hypothesis].
        A, gamma: The dense mixing matrix, and γ.
        every: Rounds between those returned.

    Returns:
        [round, agent, hypothesis].

    Example:
        >>> N0, A = np.array([[4.0], [0.0]]), np.full((2, 2), 0.5)
        >>> uncompressed(N0, np.ones((2, 2, 1)), A, gamma=1, every=2).round(9).tolist()
        [[[4.0], [4.0]]]
    """
    values, vectors = np.linalg.eigh((1 - gamma) * np.eye(len(A)) + gamma * A)
    weights = values[:, None] ** np.arange(every)[::-1]
    modes, found = vectors.T @ N0, []
    for block in np.reshape(G, (-1, every, *N0.shape)):
        added = np.einsum("ik,kiv->kv", vectors, np.tensordot(weights, block, axes=1))
        modes = values[:, None] ** every * modes + added
        found.append(vectors @ modes)
    return np.array(found)


class Errors(NamedTuple):
    """Round t, as arrays [agent, hypothesis].

    Attributes:
        Y, X, D, E, Z: As this module defines them.
        message: The one sent after the round.
        next_X, next_Y: Those of round t + 1.

    Example:
        >>> from types import SimpleNamespace
        >>> Y0, A = np.array([[4.0, 0], [0, 0]]), np.full((2, 2), 0.5)
        >>> silent = [SimpleNamespace(Y=Y0, H=0 * Y0, G=0 * Y0)] * 2  # an engine that sends nothing
        >>> path = list(theory.trajectory.errors(Y0, silent, A, gamma=1))
        >>> path[0].E.tolist()
        [[4.0, 0.0], [0.0, 0.0]]
    """

    Y: np.ndarray
    X: np.ndarray
    D: np.ndarray
    E: np.ndarray
    Z: np.ndarray
    message: np.ndarray
    next_X: np.ndarray
    next_Y: np.ndarray


def errors(
    Y0: np.ndarray, rounds: Iterable[Any], A: Any, gamma: float, N0: np.ndarray | None = None
) -> Iterator[Errors]:
    """Set an engine's rounds beside Eq. 8.

    Args:
        Y0: The engine's Y⁰.
        rounds: Rounds 1, 2, …, as objects with the arrays Y, H and G.
        A, gamma: The mixing matrix, and γ.
        N0: Where Eq. 8 starts, if not at Y⁰.

    Yields:
        `Errors` for t = 0, 1, ….

    Example:
        >>> from types import SimpleNamespace
        >>> Y0, A = np.array([[4.0, 0], [0, 0]]), np.full((2, 2), 0.5)
        >>> silent = [SimpleNamespace(Y=Y0, H=0 * Y0, G=0 * Y0)] * 2  # an engine that sends nothing
        >>> path = list(theory.trajectory.errors(Y0, silent, A, gamma=1))
        >>> path[1].X.tolist()
        [[2.0, 0.0], [-2.0, 0.0]]
    """
    N = Y0 if N0 is None else N0
    Y, H, Z, X = Y0, np.zeros_like(Y0), N, Y0 - N
    for state in rounds:
        next_Z = gamma * (A @ N - N) + state.G
        N = N + next_Z
        next_X = state.Y - N
        yield Errors(Y, X, Y - H, Y - state.H, Z, state.H - H, next_X, state.Y)
        Y, H, Z, X = state.Y, state.H, next_Z, next_X


@dataclass(frozen=True)
class Moments:
    """Each array has one number for each round t = 0, 1, …; 𝔼 is over the compression.

    Example:
        >>> from types import SimpleNamespace
        >>> Y0, A = np.array([[4.0, 0], [0, 0]]), np.full((2, 2), 0.5)
        >>> silent = [SimpleNamespace(Y=Y0, H=0 * Y0, G=0 * Y0)] * 2  # an engine that sends nothing
        >>> path = list(theory.trajectory.errors(Y0, silent, A, gamma=1))
        >>> measure([path]).e.tolist()
        [16.0, 16.0]
    """

    z: np.ndarray  # ‖Z‖²
    x: np.ndarray  # 𝔼‖X‖²
    e: np.ndarray  # 𝔼‖E‖²
    d: np.ndarray  # 𝔼‖D‖²
    bias: np.ndarray  # the largest entry of |𝔼X|
    rounding: np.ndarray  # how much of ‖X‖ or ‖E‖ may be rounding
    log_worst: np.ndarray  # the largest 𝔼 log μ̃ of any agent in a wrong hypothesis
    sampled: bool = False  # whether 𝔼 is a sample mean


def measure(paths: Sequence[Iterable[Errors]], wrong: np.ndarray | None = None) -> Moments:
    """Average over the compression.

    Args:
        paths: What `errors` gives, for runs that share their observations.
        wrong: True at each θ ∉ Θ*.

    Returns:
        `Moments`.

    Example:
        >>> from types import SimpleNamespace
        >>> Y0, A = np.array([[4.0, 0], [0, 0]]), np.full((2, 2), 0.5)
        >>> silent = [SimpleNamespace(Y=Y0, H=0 * Y0, G=0 * Y0)] * 2  # an engine that sends nothing
        >>> path = list(theory.trajectory.errors(Y0, silent, A, gamma=1))
        >>> measure([path]).x.tolist()
        [0.0, 8.0]
    """
    rows = []
    for t, same_round in enumerate(zip(*paths, strict=True)):
        first, count = same_round[0], len(same_round)
        squares = [sum(_square(getattr(s, name)) for s in same_round) / count for name in "XED"]
        bias = abs(_total([each.X for each in same_round])).max() / count
        rounding = _ROUNDING * (t + 10) * np.sqrt(_square(first.Y))
        log_worst = np.nan
        if wrong is not None:
            log_beliefs = _total([_normalised(each.Y) for each in same_round])
            log_worst = log_beliefs.max(axis=0)[wrong].max() / count
        rows.append((_square(first.Z), *squares, bias, rounding, log_worst))
    z, x, e, d, *rest = np.array(rows).T
    return Moments(z, x, e, d, rest[0], rest[1], rest[2], sampled=len(paths) > 1)


def _square(matrix: np.ndarray) -> float:
    return float(np.einsum("iv,iv->", matrix, matrix))


def _total(arrays: list[np.ndarray]) -> np.ndarray:
    return sum(arrays[1:], arrays[0])


def _normalised(Y: np.ndarray) -> np.ndarray:
    Y = Y - Y.max(axis=1, keepdims=True)
    return Y - np.log(np.exp(np.maximum(Y, -700.0)).sum(axis=1, keepdims=True))
