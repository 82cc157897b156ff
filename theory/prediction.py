"""The law of the stopping round, with no simulation. It is a model: measured, and not proved.

Each log-ratio Y_iv − Y_iw is taken to be Gaussian: M_iv(t) + √t S_v + local noise. M is the exact
mean of Eq. 8. S is the noise in the whole network's evidence, which all agents share. The local
noise comes from evidence that has not spread yet, and from compression. See docs/rounds.md.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from .setting import LAST_ROUND, Setting, first_round, geometric_sum

_TIMES, _RANKS, _FREQUENCIES, _HARMONICS = 32, 100, 64, 8
_HOPELESS, _SURE = -3.5, 5.5  # standard deviations by which the worst log-ratio is below log ε
# These three are fitted: how soon a crossing is independent of the one before, for the first
# crossing and for the last; and the model's own error, as a log, which widens the band.
_FIRST_RENEWAL, _LAST_RENEWAL, _MODEL_ERROR = 3.0, 0.5, 0.07
# Fitted too. A sawtooth is bounded, and beyond this period a Gaussian overstates its extremes.
_LONG_PERIOD = 20


class Noise(NamedTuple):
    """What compression adds to each log-ratio, as [agent, wrong hypothesis].

    Attributes:
        variance, change: Its variance, and that of its change in one round.

    Example:
        >>> Noise().variance
        0.0
    """

    variance: np.ndarray | float = 0.0
    change: np.ndarray | float = 0.0


def top_k_noise(setting: Setting, gamma: float, k: int) -> Noise:
    """Each entry of E is a sawtooth of period m/k, and X is E filtered by h/(z − 1 + h).

    Args:
        setting, gamma, k: A `Setting`, γ and top_k's k.

    Returns:
        `Noise`.

    Example:
        >>> bool(top_k_noise(Setting.example(), 0.2, k=1).variance.min() > 0)
        True
    """
    period, h = setting.m / k, gamma * setting.eigenvalues
    harmonics = np.arange(1, min(_HARMONICS, max(1, period // 2)) + 1)[:, None]
    z = np.exp(2j * np.pi * harmonics / period)
    drift = abs(setting.G_mean.mean(axis=0)).mean()
    power = (period**2 - 1) * abs(drift / (np.pi * harmonics) * h / (z - 1 + h)) ** 2
    power *= min(1, math.sqrt(_LONG_PERIOD / period))
    variance, change = (setting.U**2 @ p.sum(axis=0) for p in (power, power * abs(z - 1) ** 2))
    return Noise(variance[:, None], change[:, None])


def random_noise(setting: Setting, gamma: float, omega: float, c: float) -> Noise | None:
    """For Q(D) = ωD + ξ, where ξ is white and has the variance cD².

    Args:
        setting, gamma, omega, c: A `Setting`, γ, ω and c. rand_k has c = ω(1 − ω).

    Returns:
        `Noise`, or None if ξ feeds D faster than the messages drain it.

    Example:
        >>> random_noise(Setting.example(), 0.2, omega=0.5, c=2) is None
        True
    """
    h = gamma * setting.eigenvalues
    angles = np.geomspace(min(h[1], omega) / 100, np.pi, _FREQUENCIES)[:, None]
    z, weights = np.exp(1j * angles), np.gradient(angles, axis=0) / np.pi
    weights[-1] /= 2
    poles = (z - 1) ** 2 + omega * (z - 1 + h * z)
    to_D, to_X, to_change = (
        c * _squared(setting, ((weights * response).conj().T @ response).real)  # by Parseval
        for response in ((z - 1 + h * z) / poles, h * z / poles, (z - 1) * h * z / poles)
    )
    if np.linalg.eigvalsh(to_D)[-1] >= 1:
        return None
    drift = setting.G_mean.mean(axis=0)
    without_xi = (drift / omega) ** 2 + setting.G_variance / (2 * omega - omega**2)
    D_squared = np.linalg.solve(np.eye(setting.n) - to_D, without_xi)
    pairs = D_squared[:, setting.wrong] + D_squared[:, [setting.w]]
    return Noise(to_X @ pairs, to_change @ pairs)


def _squared(setting: Setting, products: np.ndarray) -> np.ndarray:
    """Σ_k Φ_k², entry by entry, where Φ_k has the eigenvalues φ_k and products = Σ_k φ_k φ_kᵀ."""
    sizes, shapes = np.linalg.eigh(products)
    large = np.flatnonzero(sizes > 1e-4 * sizes[-1])
    return sum((sizes[r] * setting.matrix(shapes[:, r]) ** 2 for r in large), 0 * products)


class Model:
    """The stopping rounds of one setting, for any step and any compression.

    Args:
        setting: A `Setting`.
        epsilon: ε, below which every belief in every wrong hypothesis must fall.
        lasting: Whether to wait for the crossing that lasts, or only for the first.
        draws: Of S, an even number.

    Example:
        >>> coins = Setting.example()
        >>> Model(coins, 1e-8, lasting=False).band(coins.eigenvalues, Noise()).round().tolist()
        [24.0, 36.0, 55.0]
    """

    def __init__(self, setting: Setting, epsilon: float, lasting: bool, draws: int = 256) -> None:
        self.setting, self.y, self.lasting = setting, math.log(epsilon), lasting
        self.r0, self.R_mean = setting.U.T @ setting.r0, setting.U.T @ setting.R_mean
        self.S_variance = setting.R_variance.sum(axis=0) / setting.n**2
        self.S = _standard_draws(setting, draws) * np.sqrt(self.S_variance)

    def band(self, h: np.ndarray, noise: Noise) -> np.ndarray:
        """The 5%, 50% and 95% points, where h holds the eigenvalues of γW."""
        times, stopped = self.law(h, noise)
        low, median, high = np.interp([0.05, 0.5, 0.95], stopped, times)
        below, above = np.hypot(np.log([median / low, high / median]), _MODEL_ERROR)
        return median * np.exp([-below, 0, above])

    def law(self, h: np.ndarray, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
        """Some rounds, and the probability that a run has stopped by each."""
        setting = self.setting

        @lru_cache(1)
        def margin(t: float) -> np.ndarray:
            """log ε − M(t)."""
            modes = ((1 - h) ** t)[:, None] * self.r0 + geometric_sum(h, t)[:, None] * self.R_mean
            return self.y - setting.U @ modes

        t0 = first_round(lambda t: margin(t).min() > 0, -self.y / setting.gaps.min(), 0.1)
        unmixed = geometric_sum(np.add.outer(h, h) - np.outer(h, h), t0 or LAST_ROUND)
        unmixed[0, :] = unmixed[:, 0] = 0  # that mode is S
        variance = _squared(setting, unmixed) @ setting.R_variance + noise.variance + 1e-18
        rough, smooth = setting.R_variance / variance, noise.change / variance

        def scores(t: float) -> np.ndarray:
            return margin(t) / np.sqrt(variance + t * self.S_variance)

        first = first_round(lambda t: scores(t).min() > _HOPELESS, t0 or 1, 0.05)
        last = first_round(lambda t: scores(t).min() > _SURE, t0 or 1, 0.05)
        if first is None or last is None:
            raise ValueError(f"a run may need more than {LAST_ROUND:.0e} rounds")
        times = np.unique(np.geomspace(max(1, 0.9 * first), max(first, last), _TIMES).round())
        # The worst log-ratios count singly. Each of the others stands for many of like rank.
        edges = np.unique(np.geomspace(1, variance.size + 1, _RANKS).round().astype(int)) - 1
        ranks, counts = (edges[:-1] + edges[1:]) // 2, np.diff(edges)
        renewal = _LAST_RENEWAL if self.lasting else _FIRST_RENEWAL
        log_below, crossings = np.empty((2, len(times), len(self.S)))
        for j, t in enumerate(times):
            i, v = np.unravel_index(np.argsort(scores(t), axis=None)[ranks], variance.shape)
            z = (margin(t)[i, v] - math.sqrt(t) * self.S[:, v]) / np.sqrt(variance[i, v])
            z = z.clip(-8, 8)
            # Rice's rate. A rough path crosses in bursts, and a burst counts once.
            bursts = np.expm1(-renewal * np.sqrt(rough[i, v] * (1 + z**2)))
            speed, below = np.sqrt(smooth[i, v] + rough[i, v] * bursts**2), ndtr(z)
            log_below[j] = np.log(below) @ counts
            crossings[j] = (speed * np.exp(-(z**2) / 2) / (2 * np.pi * below)) @ counts

        all_below = np.exp(log_below)
        if self.lasting:
            failures = _integral(np.minimum(crossings, -log_below), times)
            stopped = all_below * np.exp(failures - failures[-1])
        else:
            tries = _integral(all_below * np.minimum(crossings, 1), times)
            stopped = 1 - (1 - all_below) * np.exp(-tries)
        return times, np.maximum.accumulate(stopped.mean(axis=1))


def _standard_draws(setting: Setting, draws: int) -> np.ndarray:
    """[draw, wrong hypothesis]: correlated as S is, and each column at the normal's quantiles."""
    root = np.sqrt(setting.truth)[:, :, None] * (setting.R - setting.R_mean[:, None])
    root = root.reshape(-1, root.shape[2])
    half = np.random.default_rng(0).standard_normal((draws // 2, len(root))) @ root
    ranks = np.vstack([half, -half]).argsort(axis=0).argsort(axis=0)
    return ndtri((np.arange(draws) + 0.5) / draws)[ranks]


def _integral(rates: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Up to each of the times, by trapezoids."""
    pieces = np.diff(times)[:, None] * (rates[1:] + rates[:-1]) / 2
    return np.cumulative_sum(pieces, axis=0, include_initial=True)
