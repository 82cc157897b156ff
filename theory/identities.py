"""Four exact checks of an engine. The bounds are too loose to notice a fault; these are not."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .trajectory import Errors

TOLERANCE = 1e-10  # on the first three, which are relative to the largest log-belief


@dataclass(frozen=True)
class Residuals:
    """One number for each round, which is zero if the engine is right.

    Example:
        >>> from types import SimpleNamespace
        >>> Y0, A = np.array([[4.0, 0], [0, 0]]), np.full((2, 2), 0.5)
        >>> silent = [SimpleNamespace(Y=Y0, H=0 * Y0, G=0 * Y0)] * 2  # an engine that sends nothing
        >>> path = list(theory.trajectory.errors(Y0, silent, A, gamma=1))
        >>> residuals(path, A, gamma=1, omega=0.5).mean.tolist()
        [0.0, 0.0]
    """

    mean: np.ndarray  # the columns of X have mean zero
    recursion: np.ndarray  # Xᵗ⁺¹ = B Xᵗ + γW Eᵗ
    contraction: np.ndarray  # ‖E_i‖ ≤ √(1−ω) ‖D_i‖ in every row, if Q is deterministic
    sparsity: np.ndarray  # messages that do not have k nonzeros, if Q is a sparsifier


def residuals(
    rounds: Iterable[Errors], A: Any, gamma: float, omega: float, k: int | None = None
) -> Residuals:
    """Check an engine's rounds.

    Args:
        rounds: What `trajectory.errors` gives.
        A, gamma, omega: The mixing matrix, γ and ω.
        k: The entries in a message, for a sparsifier.

    Returns:
        `Residuals`.

    Example:
        >>> from types import SimpleNamespace
        >>> Y0, A = np.array([[4.0, 0], [0, 0]]), np.full((2, 2), 0.5)
        >>> silent = [SimpleNamespace(Y=Y0, H=0 * Y0, G=0 * Y0)] * 2  # an engine that sends nothing
        >>> path = list(theory.trajectory.errors(Y0, silent, A, gamma=1))
        >>> residuals(path, A, gamma=1, omega=0.75).contraction.tolist()
        [0.5, 0.5]
    """
    rows = []
    for now in rounds:
        scale = max(abs(now.Y).max(), abs(now.next_Y).max()) or 1.0
        seen = now.X - now.E
        predicted = now.X + gamma * (A @ seen - seen)
        kept, offered = (np.linalg.norm(each, axis=1) for each in (now.E, now.D))
        excess = np.maximum(kept - np.sqrt(1 - omega) * offered, 0).max()
        miscounted = 0
        if k is not None:
            # An entry of D that is zero may be chosen, and then does not show in the message.
            zeros = (abs(now.D) <= TOLERANCE * scale).sum(axis=1)
            nonzeros = np.count_nonzero(now.message, axis=1)
            miscounted = int(((nonzeros > k) | (nonzeros < k - zeros)).sum())
        drift, mismatch = abs(now.next_X.mean(axis=0)).max(), abs(now.next_X - predicted).max()
        rows.append((drift / scale, mismatch / scale, excess / scale, miscounted))
    return Residuals(*np.array(rows).T)
