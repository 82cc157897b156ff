"""Between a mailbox and the operator's bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cbl.compress import MessageError
from cbl.kernel.jit import compiled
from cbl.kernel.messages import Mailbox, listed_if_sparse
from cbl.rules import RowRule, Rule
from cbl.rules.row import RowStepper

_FLOAT = ">f8"


class NotFinite(OverflowError):
    """A message that has overflowed, as in a run that diverges."""


def row_rule(rule: Rule) -> RowRule:
    if not isinstance(rule, RowRule):
        raise ValueError(
            "real agents need a rule that is written for one agent's row, such as "
            f"CompressedBeliefs, RobustBeliefs or BatchedGossip; got {rule!r}. "
            "For the uncompressed rule, use CompressedBeliefs(Full(), gamma)"
        )
    return rule


def encoded(stepper: RowStepper, agents: Any) -> list[bytes]:
    """These agents' messages, just made: the operator's bytes, after any refreshed entries."""
    messages = _compressed(stepper, agents)
    if not stepper.senders.added_bits:
        return messages
    refreshes = stepper.links.refreshes[agents].astype(_FLOAT)
    return [each.tobytes() + message for each, message in zip(refreshes, messages, strict=True)]


def _compressed(stepper: RowStepper, agents: Any) -> list[bytes]:
    operator, m = stepper.rule.operator, stepper.beliefs.m
    rows, metadata = stepper.inbox.dense(agents, m), stepper.senders.metadata[agents]
    if not np.isfinite(rows).all() or np.isnan(metadata).any():
        raise NotFinite("a message is not finite")
    messages = operator.encode_rows(rows, metadata)
    if operator.has_compiled_code:
        return messages
    # A sender that keeps q while its neighbours get something else drifts away unnoticed.
    if not all(isinstance(message, bytes) for message in messages):
        raise ValueError(f"{operator.label}.pack must return bytes")
    if not np.array_equal(operator.decode_rows(messages, m), rows):
        raise ValueError(
            f"{operator.label}.unpack(pack(q), m) must be exactly q: do any rounding in compress"
        )
    return messages


def check(stepper: RowStepper, message: bytes) -> None:
    """Raise a `MessageError` unless `deliver` can use it."""
    cut = stepper.senders.added_bits // 8
    if len(message) < cut or not np.isfinite(np.frombuffer(message[:cut], _FLOAT)).all():
        raise MessageError("the refreshed entries are cut short, or hold NaN or infinity")
    stepper.rule.operator.decode(message[cut:], stepper.beliefs.m)


def deliver(stepper: RowStepper, messages: Sequence[bytes], first_slot: int) -> None:
    """Put messages in the inbox, in consecutive slots."""
    if cut := stepper.senders.added_bits // 8:
        refreshes = stepper.links.refreshes[first_slot : first_slot + len(messages)]
        refreshes.flat[:] = np.frombuffer(b"".join(each[:cut] for each in messages), _FLOAT)
        messages = [each[cut:] for each in messages]
    rows = stepper.rule.operator.decode_rows(messages, stepper.beliefs.m)
    _fill(stepper.inbox, first_slot, rows)


@compiled
def _fill(inbox: Mailbox, first_slot: int, rows: np.ndarray) -> None:
    count, m = rows.shape
    for i in range(count):
        slot = first_slot + i
        row, values = rows[i], inbox.values[slot]
        for j in range(m):
            values[j] = row[j]
        inbox.counts[slot] = listed_if_sparse(values, m, inbox.indices[slot])
