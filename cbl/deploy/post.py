"""Between a process's inbox and the operator's bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cbl.kernel.jit import compiled
from cbl.kernel.messages import Mailbox, listed_if_sparse
from cbl.rules import Rule
from cbl.rules.base import RowProcess, RowRule


def row_rule(rule: Rule) -> RowRule:
    if not isinstance(rule, RowRule):
        raise ValueError(
            "real agents need a rule that is written for one agent's row, such as "
            f"CompressedBeliefs or BatchedGossip; got {rule!r}. "
            "For the uncompressed rule, use CompressedBeliefs(Full(), gamma)"
        )
    return rule


def encoded(process: RowProcess, agents: Any) -> list[bytes]:
    """The messages that these agents have just spoken. OverflowError if one is not finite."""
    crew, operator = process.crew, process.operator
    rows, notes = crew.inbox.dense(agents, crew.m), crew.notes[agents]
    if not np.isfinite(rows).all() or np.isnan(notes).any():
        raise OverflowError("a message is not finite")
    messages = operator.encode_rows(rows, notes)
    if operator.has_compiled_code:
        return messages
    # A sender that keeps q while its neighbours get something else drifts away unnoticed.
    if not all(isinstance(message, bytes) for message in messages):
        raise ValueError(f"{operator.label}.pack must return bytes")
    if not np.array_equal(operator.decode_rows(messages, crew.m), rows):
        raise ValueError(
            f"{operator.label}.unpack(pack(q), m) must be exactly q: do any rounding in compress"
        )
    return messages


def deliver(process: RowProcess, messages: Sequence[bytes], first_slot: int) -> None:
    """Put messages in the inbox, in consecutive slots."""
    rows = process.operator.decode_rows(messages, process.crew.m)
    _fill(process.crew.inbox, first_slot, rows)


@compiled
def _fill(inbox: Mailbox, first_slot: int, rows: np.ndarray) -> None:
    count, m = rows.shape
    for i in range(count):
        slot = first_slot + i
        row, values = rows[i], inbox.values[slot]
        for j in range(m):
            values[j] = row[j]
        inbox.counts[slot] = listed_if_sparse(values, m, inbox.indices[slot])
