"""One agent, for a transport of your own: an observation in, bytes out, neighbours' bytes in."""

import secrets
import zlib
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from cbl.compress import MessageError
from cbl.deploy import payloads
from cbl.deploy.agent import inputs
from cbl.deploy.agent.frame import DeliveryError, Frame, tag
from cbl.deploy.agent.saved import Saved
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.kernel.messages import BITS
from cbl.kernel.streams import COMPRESSION, agent_keys
from cbl.network import Network
from cbl.problem import BaseProblem, Problem
from cbl.rules import Rule
from cbl.rules.row import RowStepper
from cbl.simulate import DivergenceError
from cbl.simulate.matching import matched
from cbl.simulate.result import normalised
from cbl.validation import whole


class Agent:
    """One agent, which knows nothing of the others but its neighbours' weights.

    In each round call `observe`, send what it returns to every neighbour, and give their messages
    to `receive`. The beliefs change when the last of those is in.

    Args:
        number: Its own, in the network.
        weights: Maps each neighbour's number j to A_ij, and that neighbour must use the same
            weight. A_ii is what is left, and may be listed too.
        rule: With its numbers filled in. All agents share it, and `run` and `seed`.
        likelihoods: Its table, [hypothesis, signal]; or a problem of one agent; or just m, if it
            will be given log-likelihoods.
        run: The run's name, which should be new for each run.
        prior: Its own. By default it is uniform.
        seed: Of the operator's draws.
        name: For messages about it.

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
        _key: np.ndarray | None = None,
    ) -> None:
        self.number = inputs.number(number)
        self.name = self.number if name is None else name
        self.weights = inputs.row_of_weights(self.number, weights)
        self.neighbours = tuple(j for j in self.weights if j != self.number)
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
        self._stepper = RowStepper(
            self.rule, sparse.csr_array(entries), self._model.log_prior, _key
        )
        self._stepper.exposed, self._steps = slice(None), 0
        self._evidence = Block(aligned_zeros(1, padded(m)), np.zeros((1, 1), np.uint32))
        self._rule_text = inputs.described(self.rule, m)
        self._held: dict[int, list[Frame]] = {j: [] for j in self.neighbours}
        self._histories = dict.fromkeys(self.weights, 0)

        # The most that a log-belief can gain in a step, where `all` knows every agent's table.
        self._most_a_step, self._uses_table = np.inf, False

        self.rounds = 0  # observed so far
        self.bits = 0  # of the operator's messages over all its links, as the simulator counts
        self.bytes_sent = 0  # of whole frames over all its links
        self.sent: tuple[bytes, ...] = ()  # the last two messages: no neighbour can lack an older

    @classmethod
    def all(
        cls,
        problem: BaseProblem,
        network: Network,
        rule: Rule,
        *,
        seed: int = 0,
        run: str | None = None,
    ) -> list[Self]:
        """Build all the agents of a simulated run.

        Args:
            problem, network, rule, seed: As in `cbl.run`.
            run: By default a random name, so that no other run's messages pass.

        Returns:
            A list, in the network's order.

        Example:
            >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
            >>> rule = cbl.CompressedBeliefs(cbl.TopK(2))
            >>> cbl.Agent.all(problem, network, rule)[0].neighbours
            (1, 2, 3, 6)
        """
        problem, _ = matched(problem, network)
        rule = payloads.row_rule(rule).resolved(problem, network)
        run = secrets.token_hex(8) if run is None else run
        keys, A = agent_keys(seed, COMPRESSION, problem.agents), network.matrix
        names = network.names or problem.agent_names or range(problem.agents)
        agents = []
        for i, name in enumerate(names):
            row = slice(A.indptr[i], A.indptr[i + 1])
            weights = dict(zip(A.indices[row].tolist(), A.data[row].tolist(), strict=True))
            own = inputs.model_of(problem, i)
            agents.append(cls(i, weights, rule, own, run=run, seed=seed, name=name, _key=keys[[i]]))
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
        """The neighbours whose messages it needs before it can observe again."""
        if self._sent_steps == self._steps:
            return ()
        return tuple(j for j, frames in self._held.items() if not frames)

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
            The message for every neighbour, or None in a round that does not end a period.

        Example:
            >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
            >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
            >>> type(a.observe(1)), a.waiting_for
            (<class 'bytes'>, (1,))
        """
        if missing := self.waiting_for:
            raise DeliveryError(
                "lost",
                f"agent {self.number} cannot go on without message {self._sent_steps} "
                f"from agent {', '.join(map(str, missing))}",
                missing[0],
            )
        self._check_divergence()
        evidence = self._evidence._replace(rows=self._evidence.rows.copy())
        evidence.rows[0, : self.hypotheses] += inputs.log_likelihoods(
            self._model, signal, reading, log_likelihoods
        )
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
                for that step.

        Example:
            >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
            >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
            >>> a.receive(b.observe(0))
            >>> _ = a.observe(0)
            >>> a.waiting_for
            ()
        """
        arrived: dict[int, list[Frame]] = {}
        histories: dict[int, int] = {}
        for message in messages:
            frame = self._opened(message)
            frames = arrived.setdefault(frame.sender, self._held[frame.sender].copy())
            before = histories.get(frame.sender, self._histories[frame.sender])
            self._check_turn(frame, self._steps + len(frames) + 1, before)
            frames.append(frame)
            histories[frame.sender] = frame.history
        self._held |= arrived
        self._histories |= histories
        self._step_if_ready()

    def settle(self) -> None:
        """Say that no more evidence will come. All agents must do so after the same step.

        Example:
            >>> rule, coins = cbl.CompressedBeliefs(cbl.Full(), 1.0), [[0.5, 0.5], [0.9, 0.1]]
            >>> a, b = (cbl.Agent(i, {1 - i: 0.5}, rule, coins, run="demo") for i in (0, 1))
            >>> a.settle(), b.settle()
            (None, None)
        """
        if self.waiting_for or self.rounds % self.rule.period:
            raise ValueError(f"agent {self.number} can settle only once its step is complete")
        self._stepper.settling = True

    def _send(self, evidence: Block) -> bytes:
        self._stepper.send(evidence, 0, self._steps)
        (payload,) = payloads.encoded(self._stepper, [0])
        self._histories[self.number] = history = zlib.crc32(payload, self._histories[self.number])
        message = Frame(
            *self._tags(self._stepper.settling), self.number, self._steps + 1, history, payload
        ).to_bytes()
        self.sent = (*self.sent[-1:], message)
        self.bits += len(self.neighbours) * int(self._stepper.senders.metadata[0, BITS])
        self.bytes_sent += len(self.neighbours) * len(message)
        return message

    def _step_if_ready(self) -> None:
        if self._sent_steps > self._steps and not self.waiting_for:
            frames = [Frame.from_bytes(self.sent[-1]), *(held[0] for held in self._held.values())]
            if other := [frame.sender for frame in frames if frame.rule != frames[0].rule]:
                detail = f"agents {self.number} and {other[0]} did not settle after the same step"
                raise DeliveryError("foreign", detail, other[0])
            payloads.deliver(self._stepper, [frame.payload for frame in frames], 0)
            self._stepper.update(self._evidence, 0, self._steps)
            self._steps += 1
            self._evidence.rows[:] = 0
            self._held = {j: held[1:] for j, held in self._held.items()}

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
        elif sender not in self._held:
            detail = f"is not a neighbour of agent {self.number}"
        else:
            try:
                self.rule.operator.decode(frame.payload, self.hypotheses)
            except MessageError as error:
                raise DeliveryError("corrupted", f"from agent {sender}, {error}", sender) from None
            return frame
        raise DeliveryError("foreign", f"agent {sender} {detail}", sender)

    def _check_turn(self, frame: Frame, due: int, history: int) -> None:
        what = f"message {frame.serial} from agent {frame.sender}"
        if frame.serial < due:
            raise DeliveryError("repeated", f"{what} has come before", frame.sender)
        if frame.serial > due:
            detail = f"{what} came before its message {due}, which is late or lost"
            raise DeliveryError("reordered", detail, frame.sender)
        if frame.serial > self._sent_steps + 1:
            detail = (
                f"{what} follows on from a message {frame.serial - 1} that agent {self.number} "
                "has not sent. Was it restored from an old file?"
            )
            raise DeliveryError("reordered", detail, frame.sender)
        if frame.history != zlib.crc32(frame.payload, history):
            detail = (
                f"{what} does not continue the messages that came before it: it is from another "
                "run of the same name, or its sender was restored and then saw other observations"
            )
            raise DeliveryError("foreign", detail, frame.sender)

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
            [frame.to_bytes() for frames in self._held.values() for frame in frames],
            list(self._histories.values()),
            self._stepper.state[0, :, : self.hypotheses],
            self._evidence.rows[0, : self.hypotheses],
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
        self._held = {j: [frame for frame in held if frame.sender == j] for j in self.neighbours}
        self._histories = dict(zip(self.weights, saved.histories, strict=True))
        self.run, self.rounds, self.sent = saved.run, saved.rounds, tuple(saved.sent)
        settling = any(Frame.from_bytes(sent).rule == self._tags(True)[1] for sent in self.sent)
        self._stepper.settling = settling
        self.bits, self.bytes_sent = saved.bits, saved.bytes_sent
        return self
