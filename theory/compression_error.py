"""How far compression can move a log-ratio from that of Eq. 8: the core of Theorems B and C.

Each bound closes a loop, in which the unsent part E moves X, and X adds to what is unsent. It
exists only where that loop's gain is below 1. docs/rounds.md has the proofs, not peer-reviewed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .setting import LAST_ROUND, Setting

_MARGIN = 1 + 1e-5  # for rounding, on every sum over rounds
_TERMS, _DOUBLINGS = 4096, 60  # summed one by one; and then 2⁶⁰ more, which is past LAST_ROUND
_X, _D = 0, 1


class Bound(NamedTuple):
    """A bound on X_iv − X_iw.

    Attributes:
        gain: Of its loop.
        size: The bound, which is infinite unless the gain is below 1.

    Example:
        >>> Bound(gain=0.5, size=3.0).size
        3.0
    """

    gain: float
    size: Any = math.inf


def increments(setting: Setting, gamma: float, rho: float) -> np.ndarray:
    """Bounds on |Z| that hold in all rounds up to `LAST_ROUND`, with probability 1 − ρ.

    Args:
        setting, gamma, rho: A `Setting`, γ and ρ.

    Returns:
        [agent, case, hypothesis]. The cases are the agent's signals, and last, round 0.

    Example:
        >>> increments(Setting.example(), 0.2, rho=0.05).shape
        (2, 3, 2)
    """
    G, g, Y0, h = setting.G, setting.G_mean, setting.Y0, gamma * setting.eigenvalues
    own = G - g[:, None]
    steady = np.maximum(abs(own + g.min(axis=0)), abs(own + g.max(axis=0)))
    prior = gamma * abs(Y0 - setting.A @ Y0).max(axis=0)
    squares = np.outer(setting.U**2 @ (h / (2 - h)), np.ptp(G, axis=1).max(axis=0) ** 2 / 4)
    hoeffding = np.sqrt(2 * math.log(2 * g.size * LAST_ROUND / rho) * squares)
    return _MARGIN * np.hstack([steady + (prior + hoeffding)[:, None], abs(Y0)[:, None]])


def deterministic(setting: Setting, gamma: float, omega: float, Z: np.ndarray) -> Bound:
    """The most that |X_iv − X_iw| can be, under any Q that meets Eq. 4.

    Args:
        setting, gamma, omega: A `Setting`, γ and ω.
        Z: Bounds on the increments, as from `increments`.

    Returns:
        `Bound`.

    Example:
        >>> round(deterministic(Setting.example(), 0.1, 0.75, np.ones((2, 1, 2))).gain, 2)
        0.2
    """
    s, a = math.sqrt(1 - omega), gamma * float(1 - setting.A.diagonal().min())
    _, F = filter_norms(setting, gamma)
    kappa = s * (1 + s) / omega  # s/(1 − s)
    if (gain := kappa * (2 * a + F[2])) >= 1:
        return Bound(gain)
    E = kappa * float(np.linalg.norm(Z, axis=2).max()) / (1 - gain)
    return Bound(gain, math.sqrt(2) * F[1] * E)


def top_k(setting: Setting, gamma: float, k: int, Z: np.ndarray) -> Bound:
    """The most that |X_iv − X_iw| can be, under top_k.

    Args:
        setting, gamma, k: A `Setting`, γ and k.
        Z: Bounds on the increments, as from `increments`.

    Returns:
        `Bound`.

    Example:
        >>> round(top_k(Setting.example(), 0.1, 1, np.ones((2, 1, 2))).size, 2)
        2.38
    """
    m, a = setting.m, gamma * float(1 - setting.A.diagonal().min())
    first, F = filter_norms(setting, gamma)
    # The entries of a row of E, in order, for each unit of Ω, the most that a round adds to one.
    with np.errstate(over="ignore"):
        sizes = np.expm1(np.arange(m) // k * math.log1p(a)) / a
        peak, mean = float(sizes[-1]), float(sizes.mean())

    def filtered(p: int) -> list[tuple[float, float]]:
        """Two bounds on Σ_k |(γW)ᵖBᵏ| ‖E‖∞, each as a constant and a multiple of Ω."""
        per_mean = F[p] * (first[1] + F[2]) + (first[p] + F[p + 1]) / 2
        by_mass = F[p] * m / k * float(Z.mean(axis=2).max()), m / k * per_mean * mean
        return [(0.0, F[p] * peak), by_mass]

    loops = [(Z.max() + constant, a * peak + multiple) for constant, multiple in filtered(2)]
    if (least := min(gain for _, gain in loops)) >= 1:
        return Bound(least)
    Omega = min(z / (1 - gain) for z, gain in loops if gain < 1)
    return Bound(least, 2 * float(min(c + multiple * Omega for c, multiple in filtered(1))))


def filter_norms(setting: Setting, gamma: float) -> tuple[dict[int, float], dict[int, float]]:
    """Bounds on the row sums of the matrices through which E acts, summed by chords.

    Args:
        setting, gamma: A `Setting`, and γ.

    Returns:
        For p = 1, 2 and 3: those of |(γW)ᵖ|, and those of Σ_k |(γW)ᵖBᵏ|.

    Example:
        >>> round(filter_norms(Setting.example(), 0.1)[1][1], 1)
        1.0
    """
    h = gamma * setting.eigenvalues
    decay, starts = np.minimum(h, 2 - h)[1:], [0]
    while starts[-1] * decay.min() < 30:
        starts.append(starts[-1] + 1 + starts[-1] // 6)
    first, sums, length = {}, {}, np.diff(starts).astype(float)
    rows = {
        p: np.array([abs(setting.matrix(h**p * (1 - h) ** k)).sum(axis=1) for k in starts])
        for p in range(1, 6)
    }
    for p in (1, 2, 3):
        chords = (length + 1) / 2 @ rows[p][:-1] + (length - 1) / 2 @ rows[p][1:]
        curvature = (length**3 - length) / 12 @ rows[p + 2][:-1]
        tail = math.sqrt(setting.n) * (h[1:] ** p * (1 - decay) ** starts[-1] / decay).sum()
        first[p] = _MARGIN * float(rows[p][0].max())
        sums[p] = _MARGIN * float((chords + curvature).max() + tail)
    return first, sums


def unbiased(setting: Setting, gamma: float, omega: float, c1: float, c2: float) -> Bound:
    """The most that Σ_i 𝔼(X_iv − X_iw)² can be in any round, for each wrong v.

    Args:
        setting, gamma: A `Setting`, and γ.
        omega, c1, c2: Q(D) = ωD + ξ, where ξ has mean zero and Var ξ_v ≤ c₁D_v² + c₂‖D‖²/m, and
            the correlation of two entries of ξ is at most 1/(m − 1) in size.

    Returns:
        `Bound`.

    Example:
        >>> round(unbiased(Setting.example(), 0.1, 0.5, c1=0.25, c2=0).gain, 2)
        0.38
    """
    h, r, U = gamma * setting.eigenvalues, 1 - omega, setting.U
    zero, one = 0 * h, 0 * h + 1
    # One round, in each mode, on its parts of X, D and Z.
    M = np.array([[1 - h, h * r, zero], [-h, (1 + h) * r, 1 - h], [zero, zero, 1 - h]])
    M = M.transpose(2, 0, 1)
    terms, tail = _response(M, np.stack([h, 1 + h, zero], axis=1))  # to ξ
    kappa = _MARGIN * ((U**2 @ terms**2).max(axis=1).sum(axis=0) + (U**2).max(axis=0) @ tail)
    if (gain := float(kappa[_D] * (c1 + c2))) >= 1:
        return Bound(gain)

    # The responses to a G that is 1 from now on, and to one that is 1 once; and their changes.
    start, change = np.stack([zero, one, one], axis=1), M - np.eye(3)
    (steps, step_tail), (pulses, pulse_tail), (_, bend_tail) = (
        _response(M, np.einsum("aij,aj->ai", np.linalg.matrix_power(change, p), start))
        for p in range(3)
    )
    pulses = np.concatenate([start[None], pulses])
    step_peak = np.maximum(abs(steps).max(axis=0), (4 * step_tail * pulse_tail) ** 0.25)
    step_peak[0] = 0, 1 / omega, 1  # the agents' mean rises to this, and so has no finite tail
    pulse_peak = np.maximum(abs(pulses).max(axis=0), (4 * pulse_tail * bend_tail) ** 0.25)
    energy = (pulses**2).sum(axis=0) + pulse_tail

    def without_xi(part: int, Y0: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        means = step_peak[:, [part]] * abs(U.T @ mean) + pulse_peak[:, [part]] * abs(U.T @ Y0)
        return _MARGIN * ((means**2).sum(axis=0) + U**2 @ energy[:, part] @ variance)

    q = without_xi(_D, setting.Y0, setting.G_mean, setting.G_variance)
    shared = c2 * q.mean() / (1 - gain)
    xi = (c1 * q + shared) / (1 - kappa[_D] * c1)
    pairs = (xi[setting.wrong] + xi[setting.w]) * setting.m / (setting.m - 1)
    V = without_xi(_X, setting.r0, setting.R_mean, setting.R_variance) + kappa[_X] * pairs
    return Bound(gain, V)


def _response(M: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first terms Mᵏ start, as [k, mode, part], and the sum of the squares of all the rest."""
    terms, power = start[:, :, None], M
    while terms.shape[2] < _TERMS:
        terms, power = np.concatenate([terms, power @ terms], axis=2), power @ power
    state = M @ terms[:, :, -1:]
    squares = state @ state.mT
    for _ in range(_DOUBLINGS):
        squares, M = squares + M @ squares @ M.mT, M @ M
    return terms.transpose(2, 0, 1), abs(squares.diagonal(axis1=1, axis2=2))
