"""The one loop over rounds and agents, behind the simulator, `Agent` and MPI."""

from typing import Any, NamedTuple

import numpy as np

from cbl.kernel.jit import helper, template
from cbl.kernel.lanes import LANES, prefetch
from cbl.kernel.messages import BITS, Mailbox, Wiring, pool
from cbl.kernel.monitor import Monitor, after_step
from cbl.kernel.streams import draw


class Crew(NamedTuple):
    """The agents that one process computes."""

    state: np.ndarray  # [agent, slot, hypothesis]; the rule names the slots
    m: int
    constants: np.ndarray  # the rule's
    settings: np.ndarray  # the operator's
    keys: np.ndarray
    notes: np.ndarray
    degrees: np.ndarray
    wiring: Wiring
    pooled: bool  # on the complete graph, one extra sender holds the sum of all messages
    inbox: Mailbox
    spare: Mailbox
    real: np.ndarray  # 0 at each hypothesis, and −∞ in the padding
    scratch: np.ndarray
    settling: bool = False  # every agent knows that no more evidence will come


class Block(NamedTuple):
    """Evidence for some steps: in step s, agent i's log-likelihoods are rows[index[s, i]]."""

    rows: np.ndarray
    index: np.ndarray  # type: ignore[assignment]


@helper
def _send(compress: Any, slot: int, crew: Crew, i: int, step: int, box: Mailbox) -> None:
    x, key = crew.state[i, slot], draw(crew.keys[i], step)
    box.counts[i] = compress(
        x, crew.m, crew.settings, key, box.indices[i], box.values[i], crew.notes[i]
    )


@helper
def _fetch_scattered(crew: Crew, i: int, inbox: Mailbox, outbox: Mailbox) -> None:
    """Ask early for the few places that agent i will need and the processor cannot foresee."""
    for j in range(inbox.counts[i]):
        prefetch(crew.state[i, 1], inbox.indices[i, j])
    newest = crew.wiring.slots[crew.wiring.starts[i + 1] - 1]
    prefetch(inbox.indices[newest], 0)
    prefetch(inbox.values[newest], 0)
    prefetch(outbox.indices[i], 0)
    prefetch(outbox.values[i], 0)


@helper
def _fetch(row: np.ndarray) -> None:
    for j in range(0, min(row.size, 512), LANES):
        prefetch(row, j)


@template
def run_steps(
    offer: Any,
    update: Any,
    compress: Any,
    crew: Crew,
    block: Block,
    monitor: Monitor,
    speak: bool,
    listen: bool,
) -> None:
    """Run a rule over a block. In each step every agent sends Q(offer), and then updates.

    offer(crew, i, step, G) names the slot to compress. It may be called again, or in vain.
    update(crew, i, step, G, inbox) takes in the messages. An agent compresses its next message
    straight after its update, so its row is visited once a step.

    Agents in other processes take a step in two calls: speak alone, then listen alone.
    """
    rows, index = block
    steps, n = index.shape
    inbox, outbox = crew.inbox, crew.spare
    first = monitor.status[0].step
    if speak:
        for i in range(n):
            _send(compress, offer(crew, i, first, rows[index[0, i]]), crew, i, first, inbox)
    for s in range(steps if listen else 0):
        step, bits = first + s, 0
        if crew.pooled:
            pool(inbox, n)
        for i in range(n):
            bits += crew.degrees[i] * np.int64(crew.notes[i, BITS])
            if i + 1 < n:
                _fetch_scattered(crew, i + 1, inbox, outbox)
            update(crew, i, step, rows[index[s, i]], inbox)
            if i + 1 < n:
                _fetch(rows[index[s, i + 1]])
            if s + 1 < steps:
                slot = offer(crew, i, step + 1, rows[index[s + 1, i]])
                _send(compress, slot, crew, i, step + 1, outbox)
        inbox, outbox = outbox, inbox
        if after_step(monitor, crew.state, bits):
            break
