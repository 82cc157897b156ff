"""Rules that are compiled, and written for one agent's row."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numba
import numpy as np

from cbl.compress import interpreted
from cbl.compress.base import FLOAT_BITS
from cbl.kernel.jit import address, ctrl_c_held
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.links import NO_LINKS, Links
from cbl.kernel.loop import SEND, UPDATE, Agents, Block, Held, Senders, stepping
from cbl.kernel.messages import OPERATOR, Mailbox
from cbl.kernel.monitor import LogBeliefs, Monitor
from cbl.kernel.softmax import workspace
from cbl.kernel.threads import ThreadChoice, take_steps, together
from cbl.kernel.wiring import Wiring
from cbl.network import Network
from cbl.network.part import Part
from cbl.rules.base import Rule, Stepper
from cbl.rules.round import Round
from cbl.validation import fits_in_memory

# With less of the state than this, a thread spends its gain in waiting for the others.
_ENTRIES_A_THREAD, _ROW_OVERHEAD = 6000, 100
_NOBODY = Held(np.zeros(0, np.int64), np.zeros((0, 0, 0)), 0)


class RowRule(Rule):
    """It has an `operator`, and the two row functions of `cbl.kernel.loop.stepping`."""

    row_functions: ClassVar[tuple[Any, Any]]
    slots: ClassVar[int]  # rows of state for each agent
    belief_slots: ClassVar[tuple[int, int]]  # their sum is log μ; the first starts as `initial`

    @property
    def frees_interpreter(self) -> bool:
        return self.operator.is_compiled

    @abstractmethod
    def constants(self, m: int) -> np.ndarray:
        """The numbers that its row functions need."""

    def initial(self, log_prior: np.ndarray) -> np.ndarray:
        """log μ at the start."""
        return log_prior

    def links(self, part: Part, m: int, seed: int) -> Links:
        """What it keeps for each link."""
        return NO_LINKS

    def traced(self, state: Round, slots: np.ndarray, links: Links) -> Round:
        """The round, with what the state [agent, slot, hypothesis] holds beside the beliefs."""
        return state

    def start(
        self, network: Network, log_prior: np.ndarray, keys: np.ndarray, seed: int
    ) -> Stepper:
        part = Part(network.matrix, np.arange(network.agents), network.degrees, network.outages)
        return RowStepper(self, part, log_prior, keys, seed)


class RowStepper(Stepper):
    """Some agents that follow a row rule.

    If they have neighbours elsewhere, someone must put those neighbours' messages in the mailbox.
    """

    def __init__(
        self, rule: RowRule, part: Part, log_prior: np.ndarray, keys: np.ndarray, seed: int
    ) -> None:
        (n, m), self.rule, self.weights = log_prior.shape, rule, part.weights
        metadata = rule.operator.blank_metadata(n, m)
        compress, settings = rule.operator.executable(m)
        fits_in_memory(f"a run of {n:,} agents and {m:,} hypotheses", 8 * n * m * (rule.slots + 6))
        self.state = aligned_zeros(n, rule.slots, padded(m))
        self.state[:, rule.belief_slots[0], :m] = rule.initial(log_prior)
        self.beliefs = LogBeliefs(self.state, *rule.belief_slots, m)
        self._constants, complete = rule.constants(m), 0
        if not rule.operator.is_compiled:
            types = map(numba.typeof, (Mailbox.empty(1, m), m, settings, metadata))
            complete, self.exposed = address(interpreted.complete, *types), slice(None)
        self.links = rule.links(part, m, seed)
        cost = part.degrees, 2 * FLOAT_BITS * self.links.refreshes.shape[2]
        self.senders = Senders(
            address(compress, *OPERATOR), complete, settings, keys, metadata, *cost
        )
        self._step = stepping(*rule.row_functions, rule.belief_slots)
        self._held = _NOBODY
        self._agents: dict[int, list[Agents]] = {}

    @property
    def inbox(self) -> Mailbox:
        return self.agents().inbox

    @cached_property
    def _choice(self) -> ThreadChoice:
        n, m = len(self.state), self.beliefs.m
        most = min(self.threads, n // 2, n * (m + _ROW_OVERHEAD) // _ENTRIES_A_THREAD)
        return ThreadChoice(max(1, most) if self.rule.frees_interpreter else 1)

    def agents(self, threads: int = 1, thread: int = 0) -> Agents:
        if threads not in self._agents:
            m, wiring = self.beliefs.m, Wiring.of(self.weights, threads, self.exposed)
            inbox = Mailbox.empty(wiring.size, m)
            shared = self.state, m, self._constants, wiring, inbox, self.links
            self._agents[threads] = [
                Agents(*shared, *workspace(m), False, _NOBODY) for _ in range(threads)
            ]
        return self._agents[threads][thread]._replace(settling=self.settling, held=self._held)

    def hold(self, stubborn: np.ndarray, rows: np.ndarray, t: int) -> None:
        beliefs = rows.reshape(-1, rows.shape[2])[:, : self.beliefs.m]
        beliefs[:] = self.rule.initial(beliefs)
        self._held = Held(np.where(stubborn, stubborn.cumsum() - 1, -1), rows, t)

    def send(self, block: Block, s: int, t: int) -> None:
        """The first half of `step`: the exposed agents' messages are then in the inbox."""
        self._half(block, (s, t, 0, SEND))

    def update(self, block: Block, s: int, t: int) -> int:
        """The second half, once the messages of neighbours elsewhere are there too."""
        return self._half(block, (s, t, 0, UPDATE))

    def step(self, block: Block, s: int, t: int) -> int:
        self.send(block, s, t)
        return self.update(block, s, t)

    def _half(self, block: Block, turn: tuple[int, ...]) -> int:
        with ctrl_c_held():
            return self._step(self.agents(), self.senders, block, turn)

    def advance(self, block: Block, monitor: Monitor) -> None:
        """The same steps in compiled code, on as many threads as pay."""
        self._choice.run(partial(self._take, block, monitor), len(block.index), monitor.status[0])

    def _take(self, block: Block, monitor: Monitor, steps: int, threads: int, lead: Any) -> None:
        block = Block(block.rows, block.index[:steps])
        agents = [self.agents(threads, thread) for thread in range(threads)]
        monitors = [monitor, *(monitor.for_thread() for _ in agents[1:])]

        def work(shared: np.ndarray, thread: int) -> None:
            own = agents[thread], self.senders, block, monitors[thread], self.beliefs
            take_steps(self._step, *own, shared, thread)

        with ctrl_c_held():
            together(work, threads, lead)

    def traced(self, state: Round) -> Round:
        m = self.beliefs.m
        state = replace(state, messages=self.inbox.dense(slice(len(self.state)), m))
        return self.rule.traced(state, self.state[..., :m], self.links)
