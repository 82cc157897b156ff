"""What the simulator needs of any problem."""

import copy
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cbl.kernel.loop import Block
from cbl.names import Dropped, Names, fingerprint, listed, locate, storable, unplaced
from cbl.problem.readings import NO_CODES, NOTHING_SEEN
from cbl.validation import fits_in_memory, is_masked, real_array, unmasked, whole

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


class UnknownSignal(ValueError):
    """A value among some observations that its agent cannot see."""

    def __init__(self, row: int, agent: int, reason: str) -> None:
        super().__init__(row, agent, reason)
        self.row, self.agent, self.reason = row, agent, reason

    def __str__(self) -> str:
        return f"observations[{self.row}, {self.agent}]: {self.reason}"


class NotNormalised(ValueError):
    """A distribution whose sum is not 1."""


class BaseProblem(ABC):
    """n agents, m hypotheses, a prior and, if the truth is known, the objective F of Eq. 1."""

    outside_assumptions: str | None = None  # why α ≤ ℓ ≤ 1 is not known to hold
    takes_readings = False  # whether `observe` takes real numbers for any agent
    nothing_seen: float = NOTHING_SEEN
    missing = NO_CODES
    changes: tuple[int, ...] = ()  # the rounds after which its truth changes
    mean_evidence: np.ndarray  # E log ℓ_i(·|θ), [agent, hypothesis], if the truth is known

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
        self.agent_names = checked_names("agent_names", agent_names, agents)
        self.hypothesis_names = checked_names("hypothesis_names", hypothesis_names, hypotheses)
        self.prior = _prior(prior, agents, hypotheses, self.agent_names, self.hypothesis_names)
        self._objective: np.ndarray | None = None
        self._rounding: float | np.ndarray = 0.0
        self._recipe: dict[str, Any] | None = None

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

    def _contents(self) -> list[Any]:
        """The arrays and plain values that decide the evidence and F."""
        raise NotImplementedError(f"{type(self).__name__} does not say what to fingerprint")

    @cached_property
    def fingerprint(self) -> str:
        """A hex digest of everything that decides the evidence, the prior and Θ*, and the names."""
        names = self.agent_names, self.hypothesis_names
        return fingerprint(*self._contents(), self.prior, self._objective is None, *names)

    @property
    def origin(self) -> dict[str, Any]:
        """How it was made: the call and its arguments or, where they are data, a fingerprint."""
        if self._recipe is None and type(self)._contents is not BaseProblem._contents:
            self._recipe = {"call": type(self).__name__, "fingerprint": self.fingerprint}
        return dict(self._recipe or {"call": type(self).__name__})

    def observe(self, readings: Any, *, settle: int = 0) -> np.ndarray:
        """Turn readings into the observations that `run` takes.

        Args:
            readings: [round, agent]. NaN, None or a masked entry is nothing seen. A DataFrame's
                columns are found by name.
            settle: Rounds to add in which nobody sees anything, so that the agents can agree.

        Returns:
            An array [round, agent].

        Example:
            >>> coin = cbl.Problem([[[0.5, 0.5], [0.9, 0.1]]], signal_names=["heads", "tails"])
            >>> coin.observe([["tails"], [None]]).tolist()
            [[1], [-1]]
        """
        columns = self._columns(readings)
        rounds = len(columns[0]) + whole("settle", settle, least=0)
        fits_in_memory(f"a recording of {rounds:,} rounds", 24.0 * rounds * self.agents)
        observations = np.full((rounds, self.agents), self.nothing_seen)
        for agent, column in enumerate(columns):
            observations[: len(column), agent] = self._observed(agent, column)
        return observations

    def reads_numbers(self, agent: int) -> bool:
        """Whether this agent's readings are real numbers, or else the names of its signals."""
        return self.takes_readings

    def _observed(self, agent: int, column: Any) -> np.ndarray:
        raise NotImplementedError(f"{type(self).__name__} takes no readings")

    def _columns(self, readings: Any) -> list[Any]:
        if hasattr(readings, "columns") and self.agent_names is not None:
            places = column_places(readings, self.agent_names)
            return [readings.iloc[:, j] for j in places]
        readings = unmasked(readings, None)
        table = np.asarray(readings, dtype=object if isinstance(readings, list) else None)
        if table.ndim != 2 or table.shape[1] != self.agents:
            raise ValueError(
                f"observations must be [round, agent] with {self.agents} agents, "
                f"got shape {table.shape}"
            )
        return list(table.T)

    def for_agents(self, agents: np.ndarray) -> Self:
        """These agents' share, in this order. F, Θ* and α remain those of the whole problem."""
        part = copy.copy(self)
        part._recipe = self.origin
        vars(part).pop("fingerprint", None)
        part.agents, part.prior = len(agents), self.prior[agents]
        if "mean_evidence" in vars(self):
            part.mean_evidence = self.mean_evidence[agents]
        if self.agent_names is not None:
            part.agent_names = tuple(self.agent_names[i] for i in agents)
        return part

    def without(self, agents: Sequence[Hashable]) -> Self:
        """Leave some agents out.

        Args:
            agents: Their names, or else their numbers. For `network.dropped`, agents without names
                are taken to be the nodes of the network's file, in order.

        Returns:
            The problem that is left, with its own F and Θ*.

        Example:
            >>> cbl.Problem.random(9, 20).without([0, 4])
            <Problem: 7 agents, 20 hypotheses>
        """
        kept = np.setdiff1d(np.arange(self.agents), self._places(agents))
        if kept.size == self.agents:
            return self
        if not kept.size:
            raise ValueError(f"no agent is left without {listed(agents)}")
        problem = self.for_agents(kept)._on_its_own()
        return problem._made_by("without", agents=listed(agents), of=self.origin)

    def then(self, other: BaseProblem, *, at: int) -> BaseProblem:
        """Change the truth during a run. Calls can be chained.

        Args:
            other: A problem with the same agents and hypotheses, and a truth. Its prior is unused.
            at: Observations after this round are drawn from its truth, and weighed by its
                likelihoods.

        Returns:
            A problem whose Θ* is that of the moment.

        Example:
            >>> first = cbl.Problem.random(9, 20).assuming(3)
            >>> problem, rule = first.then(first.assuming(7), at=100), cbl.LogLinear()
            >>> result = cbl.run(problem, cbl.Network.torus(9), rule, until=1e-8)
            >>> result.decision, 50 < result.recoveries[0] < 200
            (7, True)
        """
        return pkgutil.resolve_name("cbl.problem.changing:ChangingProblem")(self, other, at)

    @property
    def phases(self) -> tuple[BaseProblem, ...]:
        """The problems that it is in turn."""
        return (self,)

    def _places(self, agents: Sequence[Hashable]) -> Any:
        if self.agent_names is not None:
            spellings = [agents, agents.ids] if isinstance(agents, Dropped) else [agents]
            found = [locate(names, self.agent_names) for names in spellings]
            return max(found, key=lambda places: (places >= 0).sum())
        if not isinstance(agents, Dropped):
            what = "the problem's agents have no names, so each one to leave out"
            return [whole(what, agent, 0, self.agents - 1) for agent in agents]
        if not agents or self.agents == agents.among - len(agents):
            return []
        if self.agents != agents.among:
            raise ValueError(
                f"the problem's {self.agents} agents have no names, so they must be the "
                f"{agents.among} nodes of the network's file, or the {agents.among - len(agents)} "
                "that were kept, in order"
            )
        return agents.places

    def _on_its_own(self) -> Self:
        """A share, with F, Θ* and α of its agents alone."""
        raise NotImplementedError(f"{type(self).__name__} cannot leave agents out")

    def _made_by(self, call: str, **arguments: Any) -> Self:
        self._recipe = {"call": call, **arguments, "fingerprint": self.fingerprint}
        return self

    def _set_objective(
        self, cross_entropy: np.ndarray, entropy: np.ndarray, errors: Any = 0.0
    ) -> None:
        """F from −E log ℓ_i(·|θ), [agent, hypothesis], and the entropy of each f_i."""
        means = np.ascontiguousarray(cross_entropy.T).mean(axis=1)  # summed pairwise
        self.mean_evidence = frozen(-cross_entropy)
        self._objective = frozen(means - entropy.mean())
        self._rounding = errors + _TIE * float(abs(cross_entropy[:, means.argmin()]).mean())

    @property
    def log_prior(self) -> np.ndarray:
        shared = self.prior.strides[0] == 0  # one row, broadcast
        return np.log(self.prior[:1]).repeat(self.agents, axis=0) if shared else np.log(self.prior)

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

    def gaps_among(self, agents: np.ndarray) -> np.ndarray:
        """Those of the agents where this mask is true, on their own."""
        if agents.all():
            return self.gaps
        means = np.ascontiguousarray(self.mean_evidence[agents].T).mean(axis=1)
        return np.where((gaps := means.max() - means) > self._rounding, gaps, 0.0)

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


def precision(value: Any) -> np.dtype:
    """The coarsest floating-point type in an array, a table or nested lists of them."""
    if isinstance(value, list | tuple):
        # A row of plain numbers needs one look for each type.
        flat = len(value) and np.isscalar(value[0])
        kinds = list(map(precision, {type(v): v for v in value}.values() if flat else value))
    else:
        kinds = [np.asarray(value).dtype]
    floats = [kind for kind in kinds if kind.kind == "f"]
    return min([np.dtype(np.float64), *floats], key=lambda kind: kind.itemsize)


def column_places(frame: Any, agents: Sequence[Hashable]) -> np.ndarray:
    """Where each agent's column is in a DataFrame."""
    header = list(frame.columns)
    places = locate(agents, header)
    if absent := unplaced(agents, places):
        raise ValueError(f"there is no column for {listed(absent)} among {listed(header)}")
    if twice := [
        header[j] for j in places if not frame.columns.is_unique and header.count(header[j]) > 1
    ]:
        raise ValueError(f"there are two columns called {listed(twice[:1])}")
    return places


def called(names: Sequence[Any] | None, index: Any) -> str:
    """An agent, hypothesis or signal in a message: by name, if it has one."""
    return repr(storable(names[index])) if names is not None and index < len(names) else str(index)


def distributions(name: str, value: Any, *axes: str, names: Sequence[Any] = ()) -> np.ndarray:
    """A read-only array of the problem's own, whose last axis holds probabilities."""
    array = real_array(name, value, *axes)

    def where(values: np.ndarray, flat: Any) -> str:
        position = np.unravel_index(flat, values.shape)
        places = zip(axes, [*names, *[None] * len(axes)], position, strict=False)
        return ", ".join(f"{axis} {called(own, i)}" for axis, own, i in places)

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
        raise NotNormalised(
            f"{name} must be normalised, summing to 1 over each {axes[-1]}: "
            f"the sum is {sums.flat[worst]:.9g} at {where(sums, worst)}"
        )
    return frozen(array.copy()) if array.flags.writeable or array.base is not None else array


def _prior(prior: Any, n: int, m: int, *names: Names | None) -> np.ndarray:
    if prior is None:
        return np.broadcast_to(1 / m, (n, m))
    rows = prior if is_masked(prior) else np.atleast_2d(prior)
    prior = distributions("the prior", rows, "agent", "hypothesis", names=names)
    if prior.shape not in {(n, m), (1, m)}:
        raise ValueError(f"the prior has shape {prior.shape}, but the likelihoods need {(n, m)}")
    if not prior.all():
        i, v = np.argwhere(prior == 0)[0]
        raise ValueError(
            f"the prior is zero at agent {called(names[0], i)}, hypothesis {called(names[1], v)}; "
            "Assumption 1(a) needs it positive"
        )
    return np.broadcast_to(prior, (n, m))


def checked_names(what: str, names: Any, count: int) -> Names | None:
    if names is not None and not len(names) == len(set(names)) == count:
        raise ValueError(f"{what} must be {count} different values")
    return None if names is None else tuple(names.tolist() if hasattr(names, "tolist") else names)
