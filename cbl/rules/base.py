"""What a rule is. It comes in one of two kinds.

An `ArrayRule` is plain NumPy on the whole network, and is the quick way to try an idea.
A `RowRule` is two compiled functions of one agent's row, which also serve `Agent` and MPI.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from cbl.checks import fits_in_memory
from cbl.compress import Operator
from cbl.kernel.jit import call
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block, Crew
from cbl.kernel.messages import OPERATOR, Mailbox, Wiring
from cbl.kernel.monitor import Monitor, watch
from cbl.kernel.softmax import workspace
from cbl.network import Network
from cbl.problem import BaseProblem

# Takes one step's log-likelihoods. Gives the log-beliefs, and the bits sent over all links.
Step = Callable[[np.ndarray], tuple[np.ndarray, int]]
LONGEST_PERIOD = 10**6


class Process(ABC):
    """A rule at work. Its unnormalised log-beliefs are state[:, 0] + state[:, 1]."""

    state: np.ndarray

    @abstractmethod
    def advance(self, block: Block, monitor: Monitor) -> None:
        """Take the block's steps, unless the monitor calls a pause."""

    def watch(self, monitor: Monitor) -> bool:
        """Show the monitor the state as it stands. Returns whether the steps must pause or end."""
        return watch(monitor, self.state)

    def settle(self) -> None:  # noqa: B027
        """Tell the agents that no more evidence will come."""


class Rule(ABC):
    """A step of a rule sees the summed log-likelihoods of `period` rounds as one observation."""

    period: int = 1
    sums_evidence: ClassVar[bool] = False  # over agents, where gossip averages it

    @property
    def label(self) -> str:
        return repr(self)

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        """The same rule, with every default that depends on the setting replaced by its number."""
        return self

    def omega(self, m: int) -> float | None:
        """The ω of its `operator`, if it has one."""
        operator = getattr(self, "operator", None)
        return None if operator is None else operator.omega(m)

    def proved_stable(self, network: Network, m: int) -> bool:
        return False

    def blow_up(self, network: Network, m: int) -> float:
        """Log-beliefs beyond this multiple of the most that an agent can have seen diverge."""
        return 1000.0 * network.agents

    def divergence_hint(self, network: Network, m: int) -> str:
        """What to tell the user when a run diverges."""
        return self.label

    @abstractmethod
    def start(self, network: Network, log_prior: np.ndarray, keys: np.ndarray) -> Process:
        """Set a resolved rule to work. keys[i] seeds agent i's random choices."""


class ArrayRule(Rule):
    @abstractmethod
    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        """Return the function that takes one step; it keeps whatever state it needs."""

    def start(self, network: Network, log_prior: np.ndarray, keys: np.ndarray) -> Process:
        return _ArrayProcess(self.begin(network, log_prior.copy()), log_prior)


class _ArrayProcess(Process):
    def __init__(self, step: Step, log_prior: np.ndarray) -> None:
        n, self.m = log_prior.shape
        self.step = step
        self.state = aligned_zeros(n, 2, padded(self.m))
        self.state[:, 0, : self.m] = log_prior

    def advance(self, block: Block, monitor: Monitor) -> None:
        status = monitor.status[0]
        for index in block.index:
            self.state[:, 0, : self.m], bits = self.step(block.rows[index, : self.m])
            status["step"] += 1
            status["bits"] += bits
            if self.watch(monitor):
                break


class RowRule(Rule):
    """Its kernel is `cbl.kernel.loop.run_steps` applied to its two row functions."""

    slots: ClassVar[int]  # rows of state for each agent
    kernel: ClassVar[Any]

    @property
    @abstractmethod
    def compressor(self) -> Operator:
        """The operator that makes its messages."""

    @abstractmethod
    def constants(self, m: int) -> np.ndarray:
        """The numbers that its row functions need."""

    def initial(self, log_prior: np.ndarray) -> np.ndarray:
        """The first slot at the start. The others start at zero."""
        return log_prior

    def start(self, network: Network, log_prior: np.ndarray, keys: np.ndarray) -> "RowProcess":
        return RowProcess(self, network.matrix, log_prior, keys)


class RowProcess(Process):
    """Some agents that follow a row rule.

    `weights` holds their rows of A. Its first columns are these agents, in order, and any further
    columns are neighbours elsewhere, whose messages someone must put in the inbox.
    """

    def __init__(
        self, rule: RowRule, weights: sparse.csr_array, log_prior: np.ndarray, keys: np.ndarray
    ) -> None:
        (n, m), senders = log_prior.shape, weights.shape[1]
        self.rule, self.operator = rule, rule.compressor
        notes = self.operator.blank_notes(n, m)
        self.compress, settings = self.operator.executable(m)
        fits_in_memory(f"a run of {n:,} agents and {m:,} hypotheses", 8 * n * m * (rule.slots + 6))
        self.state = aligned_zeros(n, rule.slots, padded(m))
        self.state[:, 0, :m] = rule.initial(log_prior)
        pooled = n == senders and weights.nnz == n * n and np.ptp(weights.data) < 1e-15 / n
        self.crew = Crew(
            self.state,
            m,
            rule.constants(m),
            settings,
            keys,
            notes,
            np.diff(weights.indptr).astype(np.int64) - 1,
            _pooled_wiring(n) if pooled else _wiring(weights),
            bool(pooled),
            Mailbox.empty(senders + 1, m),
            Mailbox.empty(senders + 1, m),
            *workspace(m),
        )

    def advance(
        self, block: Block, monitor: Monitor, speak: bool = True, listen: bool = True
    ) -> None:
        arguments = self.crew, block, monitor, speak, listen
        call(self.rule.kernel, self.compress, OPERATOR, *arguments)

    def settle(self) -> None:
        self.crew = self.crew._replace(settling=True)


def _wiring(weights: sparse.csr_array) -> Wiring:
    own = weights.indices == np.arange(weights.shape[0]).repeat(np.diff(weights.indptr))
    return Wiring(
        weights.indptr.astype(np.int64), weights.indices.astype(np.uint32), weights.data - own
    )


def _pooled_wiring(n: int) -> Wiring:
    """Σ_j (q_j − q_i)/n = (the sum in slot n)/n − q_i"""
    slots = np.column_stack([np.full(n, n), np.arange(n)]).ravel().astype(np.uint32)
    return Wiring(np.arange(0, 2 * n + 1, 2), slots, np.tile([1 / n, -1.0], n))
