"""Problems with finitely many signals, given by a table of likelihoods."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from cbl.files.opening import reading
from cbl.files.problems import read_problem, write_problem
from cbl.kernel.jit import compiled
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.kernel.rows import count_at_least
from cbl.kernel.streams import uniform
from cbl.names import listed, locate, storable
from cbl.problem.base import (
    BaseProblem,
    Evidence,
    NotNormalised,
    called,
    distributions,
    frozen,
    precision,
)
from cbl.problem.generate import close_tables, planted_tables
from cbl.problem.labelled import Choice, from_file, from_memory
from cbl.problem.readings import NOTHING_SEEN, Missing
from cbl.problem.samples import estimate
from cbl.problem.signals import Signals, stacked
from cbl.validation import fits_in_memory, unmasked


class Problem(BaseProblem):
    """What is to be learnt, where each agent has finitely many signals.

    Args:
        likelihoods: [i, v, s] = ℓ_i(s | θ_v). For different numbers of signals, pass a list of each
            agent's table; they are padded with zeros.
        truth: [i, s] = f_i(s). Without it, a problem runs on recorded observations.
        prior: [i, v] = μ̃_i⁰(θ_v), or one row for all. By default it is uniform.
        agent_names, hypothesis_names: One for each.
        signal_names: One list for all agents, or one for each.
        bin_edges: For each agent, the real readings at which its signal changes.
        missing: Readings that mean nothing seen.

    Example:
        >>> coins = cbl.Problem([[[0.5, 0.5], [0.9, 0.1]]], truth=[[0.8, 0.2]])
        >>> coins.optimal.tolist(), round(coins.gap, 3)
        ([1], 0.148)
    """

    def __init__(
        self,
        likelihoods: Any,
        truth: Any = None,
        prior: Any = None,
        *,
        agent_names: Sequence[Hashable] | None = None,
        hypothesis_names: Sequence[Hashable] | None = None,
        signal_names: Any = None,
        bin_edges: Any = None,
        missing: Any = (),
    ) -> None:
        self._precision = precision([likelihoods, truth])
        likelihoods, counts = stacked(likelihoods)
        truth, truth_counts = stacked(truth)
        if counts is not None and truth_counts is not None and counts != truth_counts:
            raise ValueError(
                f"the truth has {listed(truth_counts)} signals by agent, "
                f"but the likelihoods have {listed(counts)}"
            )
        names = [None if each is None else list(each) for each in (agent_names, hypothesis_names)]
        if isinstance(likelihoods, np.ndarray):
            fits_in_memory(f"a table of shape {likelihoods.shape}", 17 * likelihoods.size)
        self.likelihoods = distributions(
            "likelihoods", likelihoods, "agent", "hypothesis", "signal", names=names
        )
        n, m, self.signals = self.likelihoods.shape
        super().__init__(n, m, prior, agent_names, hypothesis_names)
        self._signals = Signals.of(self.likelihoods, counts, signal_names, bin_edges, missing)
        self.takes_readings, self.missing = bin_edges is not None, self._signals.missing
        self.truth = None
        if truth is not None:
            self.truth = distributions("the truth", truth, "agent", "signal", names=names[:1])
        self._tabulate()
        possible = self._least > 0
        if self.truth is not None:
            possible = self._check_support(self.truth)
            logs = self._rows[:-1].reshape(n, self.signals, -1)[:, :, :m]
            entropy = -(self.truth * np.log(np.where(possible, self.truth, 1))).sum(axis=1)
            cross_entropy = -np.einsum("is,isv->iv", self.truth, logs)
            self._set_objective(cross_entropy, entropy, self._input_error(cross_entropy))
        self._alpha = float(self._least.min(where=possible, initial=self.prior.min()))

    @classmethod
    def random(
        cls, agents: int, hypotheses: int, signals: int = 20, gap: float = 0.025, seed: int = 0
    ) -> Problem:
        """A close problem: random likelihoods and truth, one optimum, and C₁ equal to `gap`.

        Args:
            agents, hypotheses, signals: n, m, and the signals of each agent.
            gap: C₁.
            seed: Of the draw.

        Returns:
            The problem.

        Example:
            >>> round(cbl.Problem.random(9, 20, gap=0.1).gap, 9)
            0.1
        """
        tables = close_tables(agents, hypotheses, signals, gap, seed)
        return cls._drawn("Problem.random", *tables, gap=float(gap), seed=int(seed))

    @classmethod
    def planted(cls, agents: int, hypotheses: int, signals: int = 20, seed: int = 0) -> Problem:
        """A planted problem: one hypothesis, at a random index, is moved toward the truth.

        At the paper's size it leads by C₁ ≈ 0.09. Among a few agents another can still be optimal.

        Args:
            agents, hypotheses, signals: n, m, and the signals of each agent.
            seed: Of the draw.

        Returns:
            The problem.

        Example:
            >>> 0.08 < cbl.Problem.planted(100, 400).gap < 0.1
            True
        """
        tables = planted_tables(agents, hypotheses, signals, seed)
        return cls._drawn("Problem.planted", *tables, seed=int(seed))

    @classmethod
    def _drawn(
        cls, call: str, likelihoods: np.ndarray, truth: np.ndarray, **arguments: Any
    ) -> Self:
        problem = cls(frozen(likelihoods), truth)
        sizes = dict(zip(("agents", "hypotheses", "signals"), likelihoods.shape, strict=True))
        problem._recipe = {"call": call, **sizes, **arguments}
        return problem

    @classmethod
    def read(
        cls,
        path: str | Path,
        *,
        rescale: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Problem:
        """Read likelihoods, with any truth and prior: see docs/your-data.md.

        Args:
            path: A table or an NPZ file.
            rescale: Divide each distribution by its sum, for counts and for rounded figures.
            encoding, sheet: As in `Network.read`.

        Returns:
            The problem.

        Example:
            >>> np.savez("coins.npz", likelihoods=[[[5, 5], [9, 1]]])
            >>> cbl.Problem.read("coins.npz", rescale=True).likelihoods.tolist()
            [[[0.5, 0.5], [0.9, 0.1]]]
        """
        with reading(path) as file:
            parts = read_problem(file, encoding, sheet)
            for name in {"likelihoods", "truth", "prior"} & parts.keys() if rescale else ():
                sums = np.abs(parts[name]).sum(axis=-1, keepdims=True)
                parts[name] = parts[name] / np.where(sums > 0, sums, 1)
            try:
                problem = cls(**parts)
            except NotNormalised as error:
                hint = "For counts or rounded figures, pass rescale=True (--rescale)"
                raise ValueError(f"{error}. {hint}") from None
        return problem._made_by("Problem.read", path=str(path), rescale=rescale)

    @classmethod
    def from_samples(
        cls,
        samples: Any,
        labels: Any,
        *,
        bins: Any = 8,
        smoothing: float | None = None,
        agents: Sequence[Hashable] | None = None,
        ignore: Any = (),
        categorical: Any = (),
        missing: Any = None,
        prior: Any = None,
        header: bool | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Problem:
        """Estimate the likelihoods from readings whose hypotheses are known.

        ℓ_i(s|θ) = (count + smoothing)/(total + smoothing × signals). `observe` bins new readings
        alike.

        Args:
            samples: [sample, agent], as an array, a DataFrame or a table's path.
            labels: A sequence, or a column's name or number from 0.
            bins: The most bins, of about equal counts, for numeric readings; or their edges.
            smoothing: By default 1/signals: one imagined sample in all, which does not swamp a
                hypothesis that has few.
            agents, ignore: The columns that are agents, or else those that are not.
            categorical: Columns in which each value is a signal, as in any column of words.
            missing: Values that mean nothing seen, as NaN does.
            prior: As in `Problem`.
            header, encoding, sheet: As in `Network.read`.

        Returns:
            A problem with no truth.

        Example:
            >>> samples, labels = [[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"]
            >>> cbl.Problem.from_samples(samples, labels, bins=2).bin_edges
            (array([5.]),)
        """
        choice, codes = Choice.of(agents, ignore, categorical), Missing.of(missing)
        how = {"header": header, "encoding": encoding, "sheet": sheet}
        if isinstance(samples, str | Path):
            names, columns, labels = from_file(samples, labels, choice, codes, **how)
        elif given := [name for name, value in how.items() if value is not None]:
            raise ValueError(f"{given[0]} is for a file, and the samples are not in one")
        else:
            names, columns, labels = from_memory(samples, labels, choice, codes)
        parts = estimate(columns, labels, bins, smoothing, codes) | {"agent_names": names}
        settings = {"bins": np.asarray(bins).tolist(), "smoothing": smoothing}
        return cls(prior=prior, **parts)._made_by("Problem.from_samples", **settings)

    def _input_error(self, cross_entropy: np.ndarray) -> float:
        """How far the rounding of the given tables could move a small gap, which is then a tie."""
        leader = cross_entropy.sum(axis=0).argmin()
        error = abs(self.likelihoods.sum(axis=2) - 1).mean(axis=0).max()
        if self._precision != np.float64:
            # An entry computed as 1 − p is off by ε, however small it is.
            epsilon = float(np.finfo(self._precision).eps)
            relative = epsilon / np.maximum(self.likelihoods[:, leader], epsilon**0.5)
            error += (relative * self.truth).sum(axis=1).mean()
            error += epsilon * cross_entropy[:, leader].mean()
        return 2 * float(error)

    def _parts(self) -> dict[str, Any]:
        """The arguments that make this problem again."""
        return {
            "likelihoods": self._as_given(self.likelihoods),
            "truth": None if self.truth is None else self._as_given(self.truth),
            "prior": self.prior,
            "agent_names": self.agent_names,
            "hypothesis_names": self.hypothesis_names,
        } | self._signals.parts()

    def _as_given(self, table: np.ndarray) -> np.ndarray:
        """In the type that it came in, which decides what is a tie."""
        narrow = table.astype(self._precision, copy=False)
        return narrow if (narrow == table).all() else table

    def _on_its_own(self) -> Any:
        return Problem(**self._parts())

    def save(self, path: str | Path) -> None:
        """Write an NPZ file that `read` takes, with the names and any bins.

        Args:
            path: The file to write.

        Example:
            >>> cbl.Problem.random(4, 9).save("problem.npz")
            >>> cbl.Problem.read("problem.npz")
            <Problem: 4 agents, 9 hypotheses>
        """
        write_problem(path, self._parts())

    def assuming(self, hypothesis: Hashable) -> Problem:
        """Take one hypothesis as the truth, so that the problem can be simulated.

        Args:
            hypothesis: Its name, or else its number.

        Returns:
            A new problem.

        Example:
            >>> coins = cbl.Problem([[[0.5, 0.5], [0.9, 0.1]]], hypothesis_names=["fair", "bent"])
            >>> coins.assuming("bent").truth.tolist()
            [[0.9, 0.1]]
        """
        names = self.hypothesis_names or range(self.hypotheses)
        if (v := locate([hypothesis], names)[0]) < 0:
            raise ValueError(f"there is no hypothesis {hypothesis!r} among {listed(names)}")
        parts = self._parts()
        parts["truth"] = self.likelihoods[:, v]
        problem = Problem(**parts)
        return problem._made_by("assuming", hypothesis=storable(hypothesis), of=self.origin)

    @property
    def signal_counts(self) -> np.ndarray:
        """The number of signals that each agent has."""
        return self._signals.counts

    @property
    def signal_names(self) -> Any:
        """Each agent's signals by name, or None."""
        return self._signals.names

    @property
    def bin_edges(self) -> Any:
        """For each agent, the readings at which its signal changes, or None."""
        return self._signals.edges

    def _contents(self) -> list[Any]:
        narrow = [] if self._precision == np.float64 else [self._precision.name]
        return [self.likelihoods, self.truth, *self._signals.contents(), *narrow]

    def reads_numbers(self, agent: int) -> bool:
        return self.takes_readings and self.bin_edges[agent] is not None

    def _observed(self, agent: int, column: Any) -> np.ndarray:
        return self._signals.observed(agent, column)

    @property
    def alpha(self) -> float:
        return self._alpha

    def _tabulate(self) -> None:
        """A row of log-likelihoods for each agent and signal, then a zero row for nothing seen."""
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
            f"agent {called(self.agent_names, i)} "
            f"signal {called(self.signal_names and self.signal_names[i], s)}, "
            f"whose likelihood is zero under hypothesis {called(self.hypothesis_names, v)}; "
            "Assumption 1(b) needs it positive"
        )

    def for_agents(self, agents: np.ndarray) -> Self:
        part = super().for_agents(agents)
        part.likelihoods = frozen(self.likelihoods[agents])
        part.truth = None if self.truth is None else frozen(self.truth[agents])
        part._signals = self._signals.for_agents(agents)
        part._least = self._least[agents]
        rows = np.add.outer(np.asarray(agents) * self.signals, np.arange(self.signals))
        part._rows = aligned_zeros(rows.size + 1, self._rows.shape[1])
        self._rows.take(rows.ravel(), axis=0, out=part._rows[:-1], mode="clip")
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
        signals = np.asarray(unmasked(observations, NOTHING_SEEN))
        if signals.ndim != 2 or signals.shape[1] != self.agents:
            raise ValueError(
                f"observations must be [round, agent] with {self.agents} agents, "
                f"got shape {signals.shape}"
            )
        if signals.dtype.kind not in "biuf":
            raise ValueError(
                f"observations must be integers, got {signals.dtype}: see problem.observe"
            )
        valid = (
            (signals >= NOTHING_SEEN)
            & (signals < self.signal_counts)
            & (signals == np.floor(signals))
        )
        if not valid.all():
            t, i = np.argwhere(~valid)[0]
            hint = ". problem.observe turns readings into signals" if self.takes_readings else ""
            raise ValueError(
                f"observations[{t}, {i}] = {signals[t, i]} is out of range: a signal is an integer "
                f"from 0 to {self.signal_counts[i] - 1}, or -1 for nothing seen{hint}"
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
