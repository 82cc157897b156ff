"""Problems with finitely many signals, given by a table of likelihoods."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from cbl.checks import fits_in_memory
from cbl.kernel.jit import compiled
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.kernel.rows import count_at_least
from cbl.kernel.streams import uniform
from cbl.problem.base import BaseProblem, Evidence, distributions, frozen
from cbl.problem.generate import random_tables

NOTHING_SEEN = -1


class Problem(BaseProblem):
    """likelihoods[i, v, s] = ℓ_i(s | θ_v), truth[i, s] = f_i(s), and prior[i, v] = μ̃_i⁰(θ_v).

    The prior is uniform unless given. Without a truth, a problem runs on recorded observations.
    """

    def __init__(
        self,
        likelihoods: Any,
        truth: Any = None,
        prior: Any = None,
        *,
        agent_names: Sequence[Hashable] | None = None,
        hypothesis_names: Sequence[Hashable] | None = None,
    ) -> None:
        if isinstance(likelihoods, np.ndarray):
            fits_in_memory(f"a table of shape {likelihoods.shape}", 17 * likelihoods.size)
        self.likelihoods = distributions(
            "likelihoods", likelihoods, "agent", "hypothesis", "signal"
        )
        n, m, self.signals = self.likelihoods.shape
        super().__init__(n, m, prior, agent_names, hypothesis_names)
        self.truth = None if truth is None else distributions("the truth", truth, "agent", "signal")
        self._tabulate()
        possible = self._least > 0
        if self.truth is not None:
            possible = self._check_support(self.truth)
            logs = self._rows[:-1].reshape(n, self.signals, -1)[:, :, :m]
            entropy = -(self.truth * np.log(np.where(possible, self.truth, 1))).sum(axis=1)
            self._set_objective(-np.einsum("is,isv->iv", self.truth, logs), entropy)
        self._alpha = float(self._least.min(where=possible, initial=self.prior.min()))

    @classmethod
    def random(
        cls, agents: int, hypotheses: int, signals: int = 20, gap: float = 0.025, seed: int = 0
    ) -> "Problem":
        """Random likelihoods and truth, with one optimal hypothesis and C₁ equal to `gap`."""
        likelihoods, truth = random_tables(agents, hypotheses, signals, gap, seed)
        return cls(frozen(likelihoods), truth)

    @property
    def alpha(self) -> float:
        return self._alpha

    def _tabulate(self) -> None:
        """One row of log-likelihoods for each agent and signal, then a zero row for nothing seen."""
        n, m, signals = self.likelihoods.shape
        self._rows = aligned_zeros(n * signals + 1, padded(m))
        table = self._rows[:-1].reshape(n, signals, -1)[:, :, :m]
        table[...] = self.likelihoods.transpose(0, 2, 1)
        self._least = table.min(axis=2)
        table[self._least == 0] = 1  # such a signal is refused, so its row is never read
        np.log(table, out=table)
        self._peak = -float(np.log(self._least.min(where=self._least > 0, initial=1)))

    def _check_support(self, truth: np.ndarray) -> np.ndarray:
        if truth.shape != self._least.shape:
            raise ValueError(
                f"the truth has shape {truth.shape}, but the likelihoods need {self._least.shape}"
            )
        if (broken := (truth > 0) & (self._least == 0)).any():
            raise ValueError(f"the truth gives {self._impossible(*np.argwhere(broken)[0])}")
        return truth > 0

    def _impossible(self, i: int, s: int) -> str:
        v = self.likelihoods[i, :, s].argmin()
        return (
            f"agent {i} signal {s}, whose likelihood is zero under hypothesis {v}; "
            "Assumption 1(b) needs it positive"
        )

    def for_agents(self, agents: np.ndarray) -> Self:
        part = super().for_agents(agents)
        part.likelihoods = frozen(self.likelihoods[agents])
        part.truth = None if self.truth is None else frozen(self.truth[agents])
        part._tabulate()
        part._peak = self._peak
        return part

    def sampled(self, keys: np.ndarray) -> Evidence:
        if self.truth is None:
            raise ValueError("this problem has no truth to sample from: pass observations")
        cumulative = np.zeros((self.agents, padded(self.signals)))
        sums = self.truth.cumsum(axis=1)
        cumulative[:, : self.signals] = sums / sums[:, -1:]

        def block(start: int, count: int) -> tuple[Block, float]:
            index = np.empty((count, self.agents), np.uint32)
            _sample(cumulative, self.signals, keys, start, index)
            return Block(self._rows, index), self._peak

        return Evidence(block, 4 * self.agents)

    def recorded(self, observations: Any) -> Evidence:
        signals = self._checked_signals(observations)
        offsets = np.arange(self.agents) * self.signals

        def block(start: int, count: int) -> tuple[Block, float]:
            seen = signals[start : start + count]
            index = np.where(seen == NOTHING_SEEN, len(self._rows) - 1, offsets + seen)
            return Block(self._rows, index.astype(np.uint32, order="C")), self._peak

        return Evidence(block, 20 * self.agents, len(signals))

    def _checked_signals(self, observations: Any) -> np.ndarray:
        signals = np.asarray(observations)
        if signals.ndim != 2 or signals.shape[1] != self.agents:
            raise ValueError(
                f"observations must be [round, agent] with {self.agents} agents, "
                f"got shape {signals.shape}"
            )
        if signals.dtype.kind not in "biuf":
            raise ValueError(f"observations must be integers, got {signals.dtype}")
        valid = (
            (signals >= NOTHING_SEEN) & (signals < self.signals) & (signals == np.floor(signals))
        )
        if not valid.all():
            t, i = np.argwhere(~valid)[0]
            raise ValueError(
                f"observations[{t}, {i}] = {signals[t, i]} is out of range: a signal is an integer "
                f"from 0 to {self.signals - 1}, or -1 for nothing seen"
            )
        signals = signals.astype(np.int32)
        if not self._least.all():
            broken = (self._least[np.arange(self.agents), signals] == 0) & (signals >= 0)
            if broken.any():
                t, i = np.argwhere(broken)[0]
                raise ValueError(f"observations[{t}] gives {self._impossible(i, signals[t, i])}")
        return signals


@compiled
def _sample(
    cumulative: np.ndarray, signals: int, keys: np.ndarray, start: int, index: np.ndarray
) -> None:
    """Each agent's signal is the first whose cumulative probability reaches a draw from (0, 1]."""
    for t in range(index.shape[0]):
        for i in range(index.shape[1]):
            draw = 1 - uniform(keys[i], start + t)
            low, high = 0, signals
            while high - low > 64:  # then one vector pass is quicker than halving
                middle = (low + high) >> 4 << 3
                low, high = (middle, high) if cumulative[i, middle - 1] < draw else (low, middle)
            signal = high - count_at_least(cumulative[i, low:], high - low, draw)
            index[t, i] = i * signals + signal
