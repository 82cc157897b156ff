"""Rounds by which every wrong belief is below ε. docs/rounds.md has the proofs, not peer-reviewed.

Theorem A bounds the tail of each log-ratio of Eq. 8. Theorems B and C make room in it for what
`theory.compression_error` says that compression can add.
"""

import math

import numpy as np

from .setting import Setting, first_round, geometric_sum

_RATIO, _TILTS = math.sqrt(2), 28  # λ and b lie on grids of this ratio, and so then does λb
_ROUNDING = 1e-9  # of the largest |G|: added to the evidence of every round
_SHARE = 0.05  # of ρ, for the tail of Eq. 8 in Theorem C


class Chernoff:
    """Theorem A, at one step size.

    Args:
        setting, gamma: A `Setting`, and γ.

    Example:
        >>> bound = Chernoff(Setting.example(), 1.0)
        >>> bound.lasting(1e-8, rho=0.05), bound.lasting(1e-8, rho=0.05, error=10)
        (84, 111)
    """

    def __init__(self, setting: Setting, gamma: float) -> None:
        self.setting, self.h = setting, gamma * setting.eigenvalues
        n, self._rounding = setting.n, _ROUNDING * abs(setting.G).max()
        # From above 1 down to just above 1/n, which is where the entries of Bᵏ tend.
        self.levels = 1.03 / n * _RATIO ** np.arange(math.ceil(math.log(n, _RATIO)), -1, -1)
        # No λ far above this one has η > 0.
        top = 2 * n * setting.gaps.clip(1e-300) / setting.expected(setting.R**2).mean(axis=0)
        steps = _RATIO ** -np.arange(_TILTS + len(self.levels) - 1)
        self.tilts = np.outer(steps[:_TILTS], top)
        # The tilt j and the level l meet at the row j + l.
        self.slopes = np.array([setting.U.T @ self._slope(top * self.levels[0] * s) for s in steps])

    def _slope(self, u: np.ndarray) -> np.ndarray:
        """K(u)/u, where K(u) = log 𝔼 exp(uR). It rises with u, from the mean of R to its top."""
        R, mean = self.setting.R, self.setting.R_mean
        exponents = u * (R - mean[:, None])
        slope = mean + np.log1p(self.setting.expected(np.expm1(exponents.clip(max=600)))) / u
        highest = R.max(axis=1)
        slope = np.where(u * (highest - mean) < 600, slope, highest)
        return slope + self._rounding

    def _level(self, k: np.ndarray) -> np.ndarray:
        """The lowest that no entry of Bᵏ exceeds. An even power is largest on its diagonal."""
        b = ((1 - self.h) ** (k - k % 2)[:, None] @ self.setting.U.T**2).max(axis=1)
        return (self.levels >= b[:, None] * (1 + 1e-5)).sum(axis=1) - 1

    def exponents(self, T: int) -> np.ndarray:
        """[tilt, agent, wrong hypothesis]: log P(N_iv − N_iw ≥ y for some t ≥ T) ≤ this − λy."""
        U, count = self.setting.U, len(self.levels)
        starts = np.unique(np.geomspace(1, T + 1, 100).round()) - 1
        levels = self._level(starts)
        weights = np.zeros((count, self.setting.n))  # Σ Bᵏ over the k < T of each level
        np.add.at(weights, levels[:-1], np.diff(geometric_sum(self.h, starts[:, None]), axis=0))
        found = []
        for j, tilt in enumerate(self.tilts):
            slopes = self.slopes[j : j + count]
            total = self.setting.r0.max(axis=0) + U @ np.einsum("la,lav->av", weights, slopes)
            eta = -tilt * ((U * (1 - self.h) ** T) @ slopes[levels[-1]]).max(axis=0)
            with np.errstate(divide="ignore"):
                found.append(tilt * total - np.log(-np.expm1(-eta.clip(0))))
        return np.array(found)

    def tails(self, T: int, y: float) -> np.ndarray:
        """Bounds on P(N_iv − N_iw ≥ y for some t ≥ T), as [agent, wrong hypothesis]."""
        return np.exp((self.exponents(T) - self.tilts[:, None] * y).min(axis=0).clip(max=0))

    def lasting(self, epsilon: float, rho: float, error: float = 0.0) -> int | None:
        """Theorems A and B: a T from which, but for a chance ρ, all stay `error` below log ε."""
        y = math.log(epsilon) - error
        return first_round(lambda T: self.tails(T, y).sum() <= rho, -y / self.setting.gaps.min())

    def each_round(self, epsilon: float, rho: float, V: np.ndarray) -> int | None:
        """Theorem C: a T for each single round from it on, where Σ_i 𝔼(X_iv − X_iw)² ≤ V_v."""
        each = _SHARE * rho / self.setting.r0.size

        def holds(T: int) -> bool:
            y = ((self.exponents(T) - math.log(each)) / self.tilts[:, None]).min(axis=0).max(axis=0)
            x = math.log(epsilon) - y
            return x.min() > 0 and (V / x**2).sum() <= (1 - _SHARE) * rho

        return first_round(
            holds, ((np.sqrt(V / rho) - math.log(epsilon)) / self.setting.gaps).max()
        )
