"""Rules that are compiled, and written for one agent's row."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numba
import numpy as np
from scipy import sparse

from cbl.kernel.jit import call
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Agents, Block, Senders, stepping
from cbl.kernel.messages import OPERATOR, Mailbox
from cbl.kernel.monitor import LogBeliefs, Monitor, watched_steps
from cbl.kernel.softmax import workspace
from cbl.kernel.wiring import Wiring
from cbl.network import Network
from cbl.rules.base import Rule, Stepper
from cbl.rules.round import Round
from cbl.validation import fits_in_memory


class RowRule(Rule):
    """It has an `operator`, and the two row functions of `cbl.kernel.loop.stepping`."""

    row_functions: ClassVar[tuple[Any, Any]]
    slots: ClassVar[int]  # rows of state for each agent
    belief_slots: ClassVar[tuple[int, int]]  # their sum is log μ; the first starts as `initial`

    @abstractmethod
    def constants(self, m: int) -> np.ndarray:
        """The numbers that its row functions need."""

    def initial(self, log_prior: np.ndarray) -> np.ndarray:
        """log μ at the start."""
        return log_prior

    def traced(self, state: Round, slots: np.ndarray) -> Round:
        """The round, with what the state [agent, slot, hypothesis] holds beside the beliefs."""
        return state

    def start(self, network: Network, log_prior: np.ndarray, keys: np.ndarray) -> "RowStepper":
        return RowStepper(self, network.matrix, log_prior, keys)


class RowStepper(Stepper):
    """Some agents that follow a row rule.

    `weights` holds their rows of A. Its first columns are these agents, in order, and any further
    columns are neighbours elsewhere, whose messages someone must put in the mailbox.
    """

    def __init__(
        self, rule: RowRule, weights: sparse.csr_array, log_prior: np.ndarray, keys: np.ndarray
    ) -> None:
        (n, m), self.rule = log_prior.shape, rule
        metadata = rule.operator.blank_metadata(n, m)
        self._compress, settings = rule.operator.executable(m)
        fits_in_memory(f"a run of {n:,} agents and {m:,} hypotheses", 8 * n * m * (rule.slots + 6))
        state = aligned_zeros(n, rule.slots, padded(m))
        state[:, rule.belief_slots[0], :m] = rule.initial(log_prior)
        self.beliefs = LogBeliefs(state, *rule.belief_slots, m)
        self.agents = Agents(state, m, rule.constants(m), Wiring.of(weights), *workspace(m))
        even, odd = (Mailbox.empty(weights.shape[1] + 1, m) for _ in range(2))
        self.senders = Senders(settings, keys, metadata, (even, odd))
        self._step = stepping(*rule.row_functions)

    def mailbox(self, t: int) -> Mailbox:
        return self.senders.mailboxes[t & 1]

    def send(self, block: Block, t: int) -> None:
        """Make the messages of step t, whose evidence is the block's first row."""
        self.step(block, -1, t - 1)

    def step(self, block: Block, s: int, t: int) -> int:
        return call(self._step, {self._compress: lambda: OPERATOR}, *self._arguments(block), s, t)

    def advance(self, block: Block, monitor: Monitor) -> None:
        def signature() -> Any:
            types = map(numba.typeof, (*self._arguments(block), 0, 0))
            return numba.int64(numba.types.FunctionType(OPERATOR), *types)

        functions = {self._step: signature, self._compress: lambda: OPERATOR}
        call(watched_steps, functions, *self._arguments(block), monitor, self.beliefs)

    def traced(self, state: Round, t: int) -> Round:
        slots, m = self.agents[:2]
        state = replace(state, messages=self.mailbox(t).dense(slice(len(slots)), m))
        return self.rule.traced(state, slots[..., :m])

    def _arguments(self, block: Block) -> tuple[Agents, Senders, Block]:
        return self.agents._replace(settling=self.settling), self.senders, block
