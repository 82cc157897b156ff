"""The neighbours' frames that no step has used yet, and which of them an agent accepts."""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from cbl.deploy import payloads
from cbl.deploy.agent.frame import DeliveryError, Frame
from cbl.rules import robust
from cbl.rules.row import RowStepper


class Inbox:
    """It needs every frame, once and in order."""

    def __init__(self, number: int, row: Iterable[int], listeners: Sequence[int]) -> None:
        self.number, self.listeners = number, listeners
        self.histories = dict.fromkeys(row, 0)  # of each agent's latest frame, this one's too
        self.held: dict[int, list[Frame]] = {j: [] for j in self.histories if j != number}
        self.used = dict.fromkeys(self.held, 0)  # the serial of the latest that a step has used

    def silence(self, sent: int) -> dict[int, int]:
        """By how many frames each neighbour's newest is behind the `sent` of this agent."""
        newest = {j: held[-1].serial if held else self.used[j] for j, held in self.held.items()}
        return {j: max(0, sent - serial) for j, serial in newest.items()}

    def check_can_go_on(self, sent: int, patience: int) -> None:
        if missing := [j for j, count in self.silence(sent).items() if count]:
            raise DeliveryError(
                "lost",
                f"agent {self.number} cannot go on without message {sent} "
                f"from agent {', '.join(map(str, missing))}",
                missing[0],
            )

    def add(self, frames: Iterable[Frame], sent: int) -> None:
        """All of them, or none if one raises."""
        held, histories = self.held.copy(), self.histories.copy()
        for frame in frames:
            j = frame.sender
            self._check_turn(frame, self.used[j] + len(held[j]) + 1, sent, histories[j])
            held[j], histories[j] = [*held[j], frame], frame.history
        self.held, self.histories = held, histories

    def deliver(self, stepper: RowStepper, own: Frame) -> None:
        """Hand over what the step of this agent's own frame takes in."""
        frames = [own, *(held[0] for held in self.held.values())]
        if other := [frame.sender for frame in frames if frame.rule != own.rule]:
            detail = f"agents {self.number} and {other[0]} did not settle after the same step"
            raise DeliveryError("foreign", detail, other[0])
        payloads.deliver(stepper, [frame.payload for frame in frames], 0)
        self.held = {j: held[1:] for j, held in self.held.items()}
        self.used = dict.fromkeys(self.used, own.serial)

    def _check_turn(self, frame: Frame, due: int, sent: int, history: int) -> None:
        what = f"message {frame.serial} from agent {frame.sender}"
        if frame.serial < due:
            raise DeliveryError("repeated", f"{what} has come before", frame.sender)
        if frame.serial > due:
            detail = f"{what} came before its message {due}, which is late or lost"
            raise DeliveryError("reordered", detail, frame.sender)
        if frame.serial > sent + 1 and frame.sender in self.listeners:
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


class RobustInbox(Inbox):
    """For `RobustBeliefs`, which goes on with what has come.

    An early frame waits for its step, and a late one is used in the next. One is dropped, as if
    lost, if a later one has been used, whose refresh may include it; or if it is more than `latest`
    steps late, since a lasting lag beyond that can be unstable.
    """

    def __init__(
        self, number: int, row: Iterable[int], listeners: Sequence[int], gamma: float
    ) -> None:
        super().__init__(number, row, listeners)
        self.latest = max(1, int(0.5 / gamma))

    def check_can_go_on(self, sent: int, patience: int) -> None:
        for j, count in self.silence(sent).items():
            if count >= patience:
                raise DeliveryError(
                    "lost",
                    f"agent {self.number} has had nothing from agent {j} for {count:,} rounds, "
                    f"and cannot learn without that link. It is down, or agent {j} is more than "
                    f"{self.latest:,} rounds behind",
                    j,
                )

    def add(self, frames: Iterable[Frame], sent: int) -> None:
        for frame in list(frames):
            held, serial = self.held[frame.sender], frame.serial
            place = bisect_left(held, serial, key=lambda each: each.serial)
            repeated = place < len(held) and held[place].serial == serial
            if serial > self.used[frame.sender] and serial >= sent - self.latest and not repeated:
                held.insert(place, frame)

    def deliver(self, stepper: RowStepper, own: Frame) -> None:
        for link, (j, held) in enumerate(self.held.items()):
            while held and held[0].serial <= own.serial:
                frame = held.pop(0)
                payloads.deliver(stepper, [frame.payload], 1 + link)
                robust.take_in(stepper.agents(), link, frame.serial - 1, own.serial - 1)
                self.used[j] = frame.serial
        payloads.deliver(stepper, [own.payload], 0)
