"""What the simulator needs of any problem."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cbl.checks import real_array
from cbl.kernel.loop import Block

_TOLERANCE = 1e-6  # on the sum of a distribution; float32 data passes
_TIE = 1e-13  # relative to the size of F's terms: a smaller gap is rounding


@dataclass(frozen=True)
class Evidence:
    """A source of rows of log-likelihoods.

    block(start, count) gives rounds start + 1 to start + count, and a bound on their magnitudes.
    A round's rows must not depend on how the rounds are split into blocks.
    """

    block: Callable[[int, int], tuple[Block, float]]
    bytes_per_round: int
    rounds: int | None = None  # None if it never runs out


class BaseProblem(ABC):
    """n agents, m hypotheses, a prior and, if the truth is known, the objective F of Eq. 1."""

    outside_assumptions: str | None = None  # why α ≤ ℓ ≤ 1 is not known to hold

    def __init__(
        self,
        agents: int,
        hypotheses: int,
        prior: Any = None,
        agent_names: Sequence[Hashable] | None = None,
        hypothesis_names: Sequence[Hashable] | None = None,
    ) -> None:
        if agents < 1 or hypotheses < 2:
            raise ValueError(
                "a problem needs at least 1 agent and 2 hypotheses, "
                f"got {agents} agents and {hypotheses} hypotheses"
            )
        self.agents, self.hypotheses = agents, hypotheses
        self.agent_names = _names("agent_names", agent_names, agents)
        self.hypothesis_names = _names("hypothesis_names", hypothesis_names, hypotheses)
        self.prior = _prior(prior, agents, hypotheses)
        self._objective: np.ndarray | None = None
        self._rounding = 0.0

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.agents} agents, {self.hypotheses} hypotheses>"

    @abstractmethod
    def sampled(self, keys: np.ndarray) -> Evidence:
        """Observations drawn from the truth, agent i's from the stream of keys[i]."""

    @abstractmethod
    def recorded(self, observations: Any) -> Evidence:
        """Given observations, [round, agent], checked in full."""

    @property
    @abstractmethod
    def alpha(self) -> float:
        """α of Assumption 1: the least prior belief, or likelihood of a possible signal."""

    def for_agents(self, agents: np.ndarray) -> Self:
        """These agents' share, in this order. F, Θ* and α remain those of the whole problem."""
        part = copy.copy(self)
        part.agents, part.prior = len(agents), self.prior[agents]
        if self.agent_names is not None:
            part.agent_names = tuple(self.agent_names[i] for i in agents)
        return part

    def _set_objective(self, cross_entropy: np.ndarray, entropy: np.ndarray) -> None:
        """F from −E log ℓ_i(·|θ), [agent, hypothesis], and the entropy of each f_i."""
        means = np.ascontiguousarray(cross_entropy.T).mean(axis=1)  # summed pairwise
        self._objective = frozen(means - entropy.mean())
        self._rounding = _TIE * float(abs(cross_entropy[:, means.argmin()]).mean())

    @property
    def log_prior(self) -> np.ndarray:
        return np.log(self.prior)

    @property
    def has_truth(self) -> bool:
        return self._objective is not None

    @property
    def objective(self) -> np.ndarray:
        """F(θ) = (1/n) Σ_i KL(f_i ‖ ℓ_i(·|θ)), Eq. 1."""
        if self._objective is None:
            raise ValueError("this problem has no truth, so F, Θ* and C₁ are unknown")
        return self._objective

    @property
    def gaps(self) -> np.ndarray:
        """C_v = F(θ_v) − F*, for every v."""
        gaps = self.objective - self.objective.min()
        return np.where(gaps > self._rounding, gaps, 0.0)

    @property
    def optimal(self) -> np.ndarray:
        """The indices of Θ*."""
        return np.flatnonzero(self.gaps == 0)

    @property
    def gap(self) -> float:
        """C₁, the least C_v outside Θ*."""
        if not (gaps := self.gaps).any():
            raise ValueError("every hypothesis is optimal, so there is no gap C₁")
        return float(gaps[gaps > 0].min())


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def distributions(name: str, value: Any, *axes: str) -> np.ndarray:
    """A read-only array of the problem's own, whose last axis holds probabilities."""
    array = real_array(name, value, *axes)

    def where(values: np.ndarray, flat: Any) -> str:
        position = np.unravel_index(flat, values.shape)
        return ", ".join(f"{axis} {i}" for axis, i in zip(axes, position, strict=False))

    if array.size == 0:
        raise ValueError(f"{name} must not be empty, got shape {array.shape}")
    if np.isnan(least := array.min()):
        raise ValueError(f"{name} must not be NaN, as at {where(array, array.argmin())}")
    if least < 0:
        raise ValueError(
            f"{name} must not be negative: {least:g} at {where(array, array.argmin())}"
        )
    sums = array.sum(axis=-1)
    if abs(sums.flat[worst := abs(sums - 1).argmax()] - 1) > _TOLERANCE:
        raise ValueError(
            f"{name} must be normalised, summing to 1 over each {axes[-1]}: "
            f"the sum is {sums.flat[worst]:.9g} at {where(sums, worst)}"
        )
    return frozen(array.copy()) if array.flags.writeable or array.base is not None else array


def _prior(prior: Any, n: int, m: int) -> np.ndarray:
    if prior is None:
        return np.broadcast_to(1 / m, (n, m))
    prior = distributions("the prior", np.atleast_2d(prior), "agent", "hypothesis")
    if prior.shape not in {(n, m), (1, m)}:
        raise ValueError(f"the prior has shape {prior.shape}, but the likelihoods need {(n, m)}")
    if not prior.all():
        i, v = np.argwhere(prior == 0)[0]
        raise ValueError(
            f"the prior is zero at agent {i}, hypothesis {v}; Assumption 1(a) needs it positive"
        )
    return np.broadcast_to(prior, (n, m))


def _names(what: str, names: Sequence[Hashable] | None, count: int) -> tuple[Hashable, ...] | None:
    if names is not None and not len(names) == len(set(names)) == count:
        raise ValueError(f"{what} must be {count} different values")
    return None if names is None else tuple(names)
