"""Between a mailbox and the operator's bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cbl.kernel.jit import compiled
from cbl.kernel.messages import Mailbox, listed_if_sparse
from cbl.rules import RowRule, Rule
from cbl.rules.row import RowStepper


class NotFinite(OverflowError):
    """A message that has overflowed, as in a run that diverges."""


def row_rule(rule: Rule) -> RowRule:
    if not isinstance(rule, RowRule):
        raise ValueError(
            "real agents need a rule that is written for one agent's row, such as "
            f"CompressedBeliefs or BatchedGossip; got {rule!r}. "
            "For the uncompressed rule, use CompressedBeliefs(Full(), gamma)"
        )
    return rule


def encoded(stepper: RowStepper, agents: Any) -> list[bytes]:
    """These agents' messages, just made."""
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


def deliver(stepper: RowStepper, messages: Sequence[bytes], first_slot: int) -> None:
    """Put messages in the inbox, in consecutive slots."""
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
