"""Problems whose likelihoods are SciPy distributions."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np

from cbl.kernel.jit import compiled
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.kernel.streams import uniform
from cbl.problem.base import BaseProblem, Evidence, frozen
from cbl.problem.readings import readings_of
lazy from cbl.problem.expectation import entropies
lazy from cbl.problem.families import Distributions
lazy from cbl.problem.quantiles import LogDensities


class ContinuousProblem(BaseProblem):
    """What is to be learnt, where likelihoods are SciPy distributions.

    Observations are real numbers, with NaN or a mask for nothing seen. F is exact for normal
    models. Otherwise it is computed numerically, `gap_errors` estimates the error of each C_v,
    and a hypothesis whose gap is within that error counts as optimal.

    Args:
        models: [i][v] is agent i's distribution under θ_v. It is a frozen distribution with arrays
            for parameters, or lists of them, which may mix families.
        truth: [i] is the distribution that agent i observes, in the same forms.
        prior, agent_names, hypothesis_names: As in `Problem`.

    Example:
        >>> from scipy import stats
        >>> problem = cbl.ContinuousProblem(stats.norm([[0, 1], [0, 3]]), stats.norm([1, 3]))
        >>> problem.optimal.tolist(), round(problem.gap, 9)
        ([1], 2.5)
    """

    outside_assumptions = "a density can exceed 1 and has no lower bound α, as Assumption 1 needs"
    takes_readings = True
    nothing_seen = np.nan

    def __init__(
        self,
        models: Any,
        truth: Any = None,
        prior: Any = None,
        *,
        agent_names: Sequence[Hashable] | None = None,
        hypothesis_names: Sequence[Hashable] | None = None,
    ) -> None:
        self._models = Distributions.of("models", models, "agent", "hypothesis")
        n, m = self._models.kind.shape
        super().__init__(n, m, prior, agent_names, hypothesis_names)
        self._truth = None if truth is None else Distributions.of("the truth", truth, "agent")
        self._check_compatible()
        self._on_its_own()

    def _on_its_own(self) -> Self:
        self.gap_errors = np.zeros(self.hypotheses)
        if self._truth is not None:
            cross_entropy, entropy, self.gap_errors = entropies(self._models, self._truth)
            self._set_objective(cross_entropy, entropy, frozen(self.gap_errors))
        return self

    def _check_compatible(self) -> None:
        discrete = self._models.discrete
        if self._truth is not None:
            if self._truth.kind.shape != (self.agents,):
                raise ValueError(
                    f"the truth has {len(self._truth.kind)} agents, "
                    f"but the models have {self.agents}"
                )
            discrete = np.column_stack([discrete, self._truth.discrete])
        if (mixed := discrete.any(axis=1) != discrete.all(axis=1)).any():
            raise ValueError(f"agent {mixed.argmax()} mixes discrete and continuous distributions")
        if self._truth is not None:
            (low, high), (least, most) = self._models.support(), self._truth.support()[..., None]
            if (short := (least < low) | (most > high)).any():
                i, v = np.argwhere(short)[0]
                raise ValueError(
                    f"agent {i}'s truth spans {least[i, 0]:g} to {most[i, 0]:g}, but its "
                    f"likelihood under hypothesis {v} is zero outside {low[i, v]:g} to "
                    f"{high[i, v]:g}; Assumption 1(b) needs it positive"
                )

    @property
    def alpha(self) -> float:
        raise ValueError(f"this problem has no α: {self.outside_assumptions}")

    def _contents(self) -> list[Any]:
        return self._models.contents() + ([] if self._truth is None else self._truth.contents())

    def for_agents(self, agents: np.ndarray) -> Self:
        part = super().for_agents(agents)
        part._models = self._models[agents]
        part._truth = None if self._truth is None else self._truth[agents]
        return part

    def _observed(self, agent: int, column: Any) -> np.ndarray:
        return readings_of(column)

    def sampled(self, keys: np.ndarray) -> Evidence:
        if (truth := self._truth) is None:
            raise ValueError("this problem has no truth to sample from: pass observations")

        at_quantiles = LogDensities(self._models, truth)

        def draws(start: int, count: int) -> tuple[np.ndarray, np.ndarray | None]:
            below = np.empty((count, self.agents))
            _uniforms(keys, start, below)
            x = truth.at("ppf", below)
            return x, None if self._models.power else at_quantiles(x, below, 1 - below)

        return self._evidence(draws, None)

    def recorded(self, observations: Any) -> Evidence:
        values, models = self.observe(observations), self._models
        low, high = models.support()
        outside = np.isinf(values) | (values <= low.max(axis=1)) | (values >= high.min(axis=1))
        suspect = outside | (models.discrete[:, 0] & ~np.isnan(values))
        for i in np.flatnonzero(suspect.any(axis=0)).tolist():
            x = np.unique(values[suspect[:, i], i])[:, None]
            logs = models[[i]].at("logpdf", x)[:, 0]
            worst = np.isfinite(logs).all(axis=1).argmin()
            self._check_finite(logs[worst], x[worst, 0], i)

        def given(start: int, count: int) -> tuple[np.ndarray, np.ndarray | None]:
            x = values[start : start + count]
            return x, None if models.power else models.at("logpdf", x)

        return self._evidence(given, len(values))

    def _check_finite(self, logs: np.ndarray, value: float, i: int) -> None:
        if not np.isfinite(logs).all():
            raise ValueError(
                f"agent {i} observes {value:g}, whose likelihood under hypothesis "
                f"{np.isfinite(logs).argmin()} is zero, infinite or too small for SciPy to "
                "compute; Assumption 1(b) needs it positive"
            )

    def _evidence(self, observed: Callable[[int, int], Any], rounds: int | None) -> Evidence:
        """`observed` gives the values and, for models with no `power`, their log-densities."""
        n, m, models = self.agents, self.hypotheses, self._models
        loc, scale = (np.array(models.parameters[..., k]) for k in (0, -1))
        if power := models.power:
            top = -np.log(2 * np.pi * scale**2) / 2 if power == 2 else -np.log(2 * scale)
            inverse_scale = 1 / scale

        def block(start: int, count: int) -> tuple[Block, float]:
            x, logs = observed(start, count)
            rows = aligned_zeros(count, n, padded(m))
            if power:
                _power_rows(np.ascontiguousarray(x), power, loc, inverse_scale, top, rows)
            else:
                rows[..., :m] = logs
                rows[np.isnan(x)] = 0
            if not np.isfinite(peak := max(rows.max(), -rows.min())):
                t, i, _ = np.argwhere(~np.isfinite(rows))[0]
                self._check_finite(rows[t, i], x[t, i], i)
            index = np.arange(count * n, dtype=np.uint32).reshape(count, n)
            return Block(rows.reshape(count * n, -1), index), float(peak)

        return Evidence(block, 8 * n * padded(m), rounds)


@compiled
def _uniforms(keys: np.ndarray, start: int, out: np.ndarray) -> None:
    for t in range(out.shape[0]):
        for i in range(out.shape[1]):
            out[t, i] = max(uniform(keys[i], start + t), 2.0**-54)  # the quantile of 0 is −∞


@compiled
def _power_rows(
    x: np.ndarray,
    power: int,
    loc: np.ndarray,
    inverse_scale: np.ndarray,
    top: np.ndarray,
    rows: np.ndarray,
) -> None:
    """SciPy's logpdf would take twenty times as long as the rule itself."""
    for t in range(x.shape[0]):
        for i in range(x.shape[1]):
            seen = x[t, i]
            if not np.isnan(seen):
                for v in range(loc.shape[1]):
                    z = (seen - loc[i, v]) * inverse_scale[i, v]
                    rows[t, i, v] = top[i, v] - (0.5 * z * z if power == 2 else abs(z))
