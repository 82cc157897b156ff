"""One agent, for a transport of your own: an observation in, bytes out, neighbours' bytes in."""

import secrets
import zlib
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from cbl.compress import MessageError
from cbl.deploy import payloads
from cbl.deploy.agent import inputs
from cbl.deploy.agent.frame import DeliveryError, Frame, tag
from cbl.deploy.agent.inbox import Inbox, RobustInbox
from cbl.deploy.agent.saved import Saved
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.kernel.messages import BITS
from cbl.kernel.streams import COMPRESSION, agent_keys
from cbl.network import Network
from cbl.network.outages import Outages
from cbl.network.part import Part
from cbl.problem import BaseProblem, Problem
from cbl.rules import RobustBeliefs, Rule
from cbl.rules.base import suited
from cbl.rules.row import RowStepper
from cbl.simulate import DivergenceError
from cbl.simulate.matching import matched
from cbl.simulate.result import normalised
from cbl.validation import whole

PATIENCE = 1000


class Agent:
    """One agent, which knows nothing of the others but its neighbours' weights.

    In each round call `observe`, send what it returns to its `listeners`, and give its neighbours'
    messages to `receive`. The beliefs change when the last of those is in. Under `RobustBeliefs`
    with a refresh, it also goes on without them.

    Args:
        number: Its own, in the network.
        weights: Maps each neighbour's number j to A_ij, from a doubly stochastic A. A_ii is
            what is left, and may be listed too.
        rule: With its numbers filled in. All agents share it, and `run` and `seed`.
        likelihoods: Its table, [hypothesis, signal]; or a problem of one agent; or just m, if it
            will be given log-likelihoods.
        run: The run's name, which should be new for each run.
        prior: Its own. By default it is uniform.
        seed: Of the operator's draws.
        name: For messages about it.
        listeners: The agents that it sends to, if a directed network makes them differ from its
            neighbours, whom it hears.
        patience: Under `RobustBeliefs`, the rounds of a neighbour's silence that raise an error.

    Example:
        >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
        >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
        >>> from_a, from_b = a.observe(0), b.observe(0)
        >>> a.receive(from_b)
        >>> a.beliefs.round(2).tolist()
        [0.36, 0.64]
    """

    def __init__(
        self,
        number: int,
        weights: Mapping[int, float],
        rule: Rule,
        likelihoods: Any,
        *,
        run: str,
        prior: Any = None,
        seed: int = 0,
        name: Hashable = None,
        listeners: Iterable[int] | None = None,
        patience: int = PATIENCE,
        _key: np.ndarray | None = None,
    ) -> None:
        self.number = inputs.number(number)
        self.name = self.number if name is None else name
        self.weights = inputs.row_of_weights(self.number, weights)
        self.neighbours = tuple(j for j in self.weights if j != self.number)
        self.listeners = tuple(
            map(inputs.number, self.neighbours if listeners is None else listeners)
        )
        self.patience = whole("patience", patience)
        self.rule, self.seed = payloads.row_rule(rule), whole("seed", seed, least=0)
        if not isinstance(run, str):
            raise ValueError(f"run must be text that names the run, got {run!r}")
        self.run = run
        self._model = inputs.model(likelihoods, prior)
        self.hypotheses = m = self._model.hypotheses

        slots = {j: slot for slot, j in enumerate((self.number, *self.neighbours))}
        entries = list(self.weights.values()), [slots[j] for j in self.weights], [0, len(slots)]
        if _key is None:
            _key = agent_keys(seed, COMPRESSION, self.number + 1)[-1:].copy()
        self._rule_text = inputs.described(self.rule, m)
        self._inbox, outages = Inbox(self.number, self.weights, self.listeners), Outages()
        if isinstance(rule, RobustBeliefs) and rule.refresh and rule.gamma:
            self._inbox = RobustInbox(self.number, self.weights, self.listeners, rule.gamma)
            outages = Outages(present=np.zeros((len(self.neighbours), 1), bool))  # it delivers
        degree = np.array([len(self.listeners)])
        part = Part(sparse.csr_array(entries), np.array(list(slots)), degree, outages)
        self._stepper = RowStepper(self.rule, part, self._model.log_prior, _key, self.seed)
        self._stepper.exposed, self._steps = slice(None), 0
        self._evidence = Block(aligned_zeros(1, padded(m)), np.zeros((1, 1), np.uint32))

        # The most that a log-belief can gain in a step, where `all` knows every agent's table.
        self._most_a_step, self._uses_table = np.inf, False

        self.rounds = 0  # observed so far
        self.bits = 0  # of its messages over all its links, as the simulator counts
        self.bytes_sent = 0  # of whole frames over all its links
        self.sent: tuple[bytes, ...] = ()  # the last two messages, for sending again

    @classmethod
    def all(
        cls,
        problem: BaseProblem,
        network: Network,
        rule: Rule,
        *,
        seed: int = 0,
        run: str | None = None,
        patience: int = PATIENCE,
    ) -> list[Self]:
        """Build all the agents of a simulated run.

        Args:
            problem, network, rule, seed: As in `cbl.run`. A network's outages only set the rule's
                defaults: it is your transport that loses messages.
            run: By default a random name, so that no other run's messages pass.
            patience: Each agent's.

        Returns:
            A list, in the network's order.

        Example:
            >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
            >>> rule = cbl.CompressedBeliefs(cbl.TopK(2))
            >>> cbl.Agent.all(problem, network, rule)[0].neighbours
            (1, 2, 3, 6)
        """
        problem, _ = matched(problem, network)
        rule = suited(payloads.row_rule(rule), network).resolved(problem, network)
        run = secrets.token_hex(8) if run is None else run
        keys, A = agent_keys(seed, COMPRESSION, problem.agents), network.matrix
        names = network.names or problem.agent_names or range(problem.agents)
        agents, columns = [], A.tocsc()
        shared: dict[str, Any] = {"run": run, "seed": seed, "patience": patience}
        for i, name in enumerate(names):
            row = slice(A.indptr[i], A.indptr[i + 1])
            weights = dict(zip(A.indices[row].tolist(), A.data[row].tolist(), strict=True))
            column = columns.indices[columns.indptr[i] : columns.indptr[i + 1]]
            own = {"name": name, "listeners": column[column != i], "_key": keys[[i]]}
            agents.append(cls(i, weights, rule, inputs.model_of(problem, i), **shared, **own))
        if isinstance(problem, Problem):
            _, peak = problem.recorded(np.full((1, problem.agents), -1)).block(0, 1)
            most = rule.period * peak - np.log(problem.prior.min())
            for agent in agents:
                agent._most_a_step = rule.blow_up(network, problem.hypotheses) * most
        return agents

    def __repr__(self) -> str:
        return f"<Agent {self.name}: {self.rule.label}, round {self.rounds}>"

    @property
    def log_beliefs(self) -> np.ndarray:
        """log μ̃, [hypothesis], after the last step that is complete."""
        self._check_divergence()
        return normalised(self._stepper.beliefs.summed())[0]

    @property
    def beliefs(self) -> np.ndarray:
        return np.exp(self.log_beliefs)

    @property
    def waiting_for(self) -> tuple[int, ...]:
        """The neighbours whose messages of this step have not come."""
        if self._sent_steps == self._steps:
            return ()
        return tuple(j for j, count in self.silence.items() if count)

    @property
    def silence(self) -> dict[int, int]:
        """For each neighbour, by how many steps its newest message is behind this agent's."""
        return self._inbox.silence(self._sent_steps)

    @property
    def _sent_steps(self) -> int:
        return self.rounds // self.rule.period

    def observe(
        self, signal: Any = None, *, reading: Any = None, log_likelihoods: Any = None
    ) -> bytes | None:
        """Take in one round's observation, in one of three forms, or none if nothing was seen.

        Args:
            signal: An entry of `run`'s observations.
            reading: An entry of `problem.observe`'s: a value to bin, or a signal's name.
            log_likelihoods: log ℓ(s | θ) for each θ.

        Returns:
            The message for every listener, or None in a round that does not end a period.

        Example:
            >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
            >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
            >>> type(a.observe(1)), a.waiting_for
            (<class 'bytes'>, (1,))
        """
        seen = inputs.log_likelihoods(self._model, signal, reading, log_likelihoods)
        self.proceed()
        self._check_divergence()
        evidence = self._evidence._replace(rows=self._evidence.rows.copy())
        evidence.rows[0, : self.hypotheses] += seen
        message = None if (self.rounds + 1) % self.rule.period else self._send(evidence)
        self._evidence = evidence
        if log_likelihoods is not None:
            self._most_a_step = np.inf
        self._uses_table |= signal is not None or reading is not None
        self.rounds += 1
        self._step_if_ready()
        return message

    def receive(self, *messages: bytes) -> None:
        """Take in neighbours' messages: all of them, or none if one raises a `DeliveryError`.

        Args:
            messages: Different neighbours' may come in any order. One that is a step early is kept
                for that step. Under `RobustBeliefs` any may be early, late, repeated or missing.

        Example:
            >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
            >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
            >>> a.receive(b.observe(0))
            >>> _ = a.observe(0)
            >>> a.waiting_for
            ()
        """
        self._inbox.add(map(self._opened, messages), self._sent_steps)
        self._step_if_ready()

    def proceed(self) -> None:
        """End the step without the messages that are missing, as `observe` does first.

        Only `RobustBeliefs` can, and only while no neighbour has been silent for `patience` rounds.
        Otherwise a missing message raises a `DeliveryError`.

        Example:
            >>> rule, coins = cbl.RobustBeliefs(cbl.Full(), 0.2, 1), [[0.5, 0.5], [0.9, 0.1]]
            >>> a = cbl.Agent(0, {1: 0.5}, rule, coins, run="demo")
            >>> _ = a.observe(0), a.proceed()
            >>> a.beliefs.round(2).tolist(), a.silence
            ([0.36, 0.64], {1: 1})
        """
        if self._sent_steps > self._steps:
            self._inbox.check_can_go_on(self._sent_steps, self.patience)
            self._step()

    def settle(self) -> None:
        """Say that no more evidence will come. All agents must do so after the same step.

        Example:
            >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
            >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
            >>> a.settle(), b.settle()
            (None, None)
        """
        if self._sent_steps > self._steps or self.rounds % self.rule.period:
            raise ValueError(f"agent {self.number} can settle only once its step is complete")
        self._stepper.settling = True

    def _send(self, evidence: Block) -> bytes:
        self._stepper.send(evidence, 0, self._steps)
        (payload,) = payloads.encoded(self._stepper, [0])
        histories, senders = self._inbox.histories, self._stepper.senders
        histories[self.number] = history = zlib.crc32(payload, histories[self.number])
        message = Frame(
            *self._tags(self._stepper.settling), self.number, self._steps + 1, history, payload
        ).to_bytes()
        self.sent = (*self.sent[-1:], message)
        self.bits += len(self.listeners) * (int(senders.metadata[0, BITS]) + senders.added_bits)
        self.bytes_sent += len(self.listeners) * len(message)
        return message

    def _step_if_ready(self) -> None:
        if self._sent_steps > self._steps and not self.waiting_for:
            self._step()

    def _step(self) -> None:
        self._inbox.deliver(self._stepper, Frame.from_bytes(self.sent[-1]))
        self._stepper.update(self._evidence, 0, self._steps)
        self._steps += 1
        self._evidence.rows[:] = 0

    def _check_divergence(self) -> None:
        state, beliefs = self._stepper.state, self._stepper.beliefs
        limit = self._most_a_step * (self._steps + 1) if self._uses_table else np.inf
        if not (abs(state).max() < inputs.LARGEST and abs(beliefs.summed()).max() <= limit):
            raise DivergenceError(
                f"agent {self.number} diverged by round {self.rounds:,}: {self.rule!r} is not "
                "stable on this network. With CompressedBeliefs, take γ < γ_crit"
            )

    def _tags(self, settling: bool) -> tuple[int, int]:
        rule = f"{self._rule_text}, settling" if settling else self._rule_text
        return tag(f"{self.seed} {self.run}"), tag(rule)

    def _opened(self, message: bytes) -> Frame:
        if not isinstance(message, bytes | bytearray | memoryview):
            raise ValueError(f"a message must be bytes, got {type(message).__name__}")
        frame, (run, rule) = Frame.from_bytes(bytes(message)), self._tags(False)
        sender = frame.sender
        if frame.rule not in (rule, self._tags(True)[1]):
            detail = f"follows another rule or has another m; this agent has {self._rule_text}"
        elif frame.run != run:
            detail = f"is in another run; this agent has run={self.run!r} and seed={self.seed}"
        elif sender not in self.neighbours:
            detail = f"is not a neighbour of agent {self.number}"
        else:
            try:
                payloads.check(self._stepper, frame.payload)
            except MessageError as error:
                raise DeliveryError("corrupted", f"from agent {sender}, {error}", sender) from None
            return frame
        raise DeliveryError("foreign", f"agent {sender} {detail}", sender)

    def _identity(self) -> dict[str, Any]:
        weights = {str(j): f"{self.weights[j]:.9g}" for j in sorted(self.neighbours)}
        return {
            "number": self.number,
            "weights": weights,
            "rule": self._rule_text,
            "seed": self.seed,
        }

    def save(self, path: str | Path) -> None:
        """Write all that has changed since it was built. This can be done between any two calls.

        Args:
            path: The NPZ file to write.

        Example:
            >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
            >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
            >>> a.save("agent.npz")
        """
        Saved(
            self._identity(),
            self.run,
            self.rounds,
            self._steps,
            self.bits,
            self.bytes_sent,
            list(self.sent),
            [frame.to_bytes() for frames in self._inbox.held.values() for frame in frames],
            list(self._inbox.histories.values()),
            list(self._inbox.used.values()),
            self._stepper.state[0, :, : self.hypotheses],
            self._evidence.rows[0, : self.hypotheses],
            self._stepper.links.copies[..., : self.hypotheses],
        ).write(path)

    def restore(self, path: str | Path) -> Self:
        """Take up a saved state and its run. Build this agent as the saved one was built.

        Args:
            path: What `save` wrote.

        Returns:
            This agent.

        Example:
            >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
            >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
            >>> _ = a.observe(0), a.save("agent.npz")
            >>> cbl.Agent(0, {1: 0.5}, rule, coins, run="").restore("agent.npz").rounds
            1
        """
        saved, m = Saved.read(path), self.hypotheses
        for key, own in self._identity().items():
            if (found := saved.identity.get(key)) != own:
                raise ValueError(f"{path} was saved with {key} {found}, but this agent has {own}")
        held = [Frame.from_bytes(message) for message in saved.held]
        self._stepper.state[0, :, :m] = saved.state
        self._evidence.rows[0, :m] = saved.evidence
        self._steps = saved.steps
        self._stepper.links.copies[..., :m] = saved.copies
        inbox = self._inbox
        inbox.held = {j: [frame for frame in held if frame.sender == j] for j in self.neighbours}
        inbox.histories = dict(zip(self.weights, saved.histories, strict=True))
        inbox.used = dict(zip(self.neighbours, saved.used, strict=True))
        self.run, self.rounds, self.sent = saved.run, saved.rounds, tuple(saved.sent)
        settling = any(Frame.from_bytes(sent).rule == self._tags(True)[1] for sent in self.sent)
        self._stepper.settling = settling
        self.bits, self.bytes_sent = saved.bits, saved.bytes_sent
        return self
