"""One step of a row rule, behind the simulator, `Agent` and MPI. Nothing here watches a run."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cbl.kernel.jit import compiled, helper
from cbl.kernel.lanes import LANES, prefetch
from cbl.kernel.messages import BITS, Mailbox, pool
from cbl.kernel.streams import draw
from cbl.kernel.wiring import Wiring


class Agents(NamedTuple):
    """What a rule's row functions work on: the agents that one process computes."""

    state: np.ndarray  # [agent, slot, hypothesis]; the rule names the slots
    m: int
    constants: np.ndarray  # the rule's
    wiring: Wiring
    mask: np.ndarray  # 0 at each hypothesis, and −∞ in the padding
    scratch: np.ndarray
    settling: bool = False  # every agent knows that no more evidence will come


class Senders(NamedTuple):
    """What the operator works with."""

    settings: np.ndarray
    keys: np.ndarray  # of each agent's random stream
    metadata: np.ndarray  # of each agent's latest message
    mailboxes: tuple[Mailbox, Mailbox]  # for even and for odd steps


class Block(NamedTuple):
    """Evidence for some steps: in step s, agent i's log-likelihoods are rows[index[s, i]]."""

    rows: np.ndarray
    index: np.ndarray  # type: ignore[assignment]


@cache
def stepping(offer: Any, update: Any) -> Any:
    """A rule's compiled step, from its two row functions.

    offer(agents, i, t, G) names the slot that agent i compresses in step t. It must be idempotent,
    and must leave beliefs as they are: a run may stop before the message is used, and then go on.
    update(agents, i, t, G, inbox) takes in the messages of step t.
    """

    @compiled
    def step(compress: Any, agents: Agents, senders: Senders, block: Block, s: int, t: int) -> int:
        """Take step t on the block's row s, and send the next messages if it has a row s + 1.

        With s = −1 it only sends. An agent sends straight after its update, while its state is
        in the cache. Returns the bits that step t took.
        """
        (rows, index), n, bits = block, len(agents.state), 0
        inbox, outbox = senders.mailboxes[t & 1], senders.mailboxes[(t + 1) & 1]
        if agents.wiring.pooled and s >= 0:
            pool(inbox, n)
        for i in range(n):
            if s >= 0:
                bits += agents.wiring.degrees[i] * np.int64(senders.metadata[i, BITS])
                if i + 1 < n:
                    _fetch_scattered(agents, i + 1, inbox, outbox)
                update(agents, i, t, rows[index[s, i]], inbox)
                if i + 1 < n:
                    _fetch(rows[index[s, i + 1]])
            if s + 1 < len(index):
                slot = offer(agents, i, t + 1, rows[index[s + 1, i]])
                x, key = agents.state[i, slot], draw(senders.keys[i], t + 1)
                message = outbox.indices[i], outbox.values[i], senders.metadata[i]
                outbox.counts[i] = compress(x, agents.m, senders.settings, key, *message)
        return bits

    return step


@helper
def _fetch_scattered(agents: Agents, i: int, inbox: Mailbox, outbox: Mailbox) -> None:
    """Ask early for the few places that agent i will need and the processor cannot foresee."""
    for j in range(inbox.counts[i]):
        prefetch(agents.state[i, 1], inbox.indices[i, j])
    newest = agents.wiring.slots[agents.wiring.starts[i + 1] - 1]
    prefetch(inbox.indices[newest], 0)
    prefetch(inbox.values[newest], 0)
    prefetch(outbox.indices[i], 0)
    prefetch(outbox.values[i], 0)


@helper
def _fetch(row: np.ndarray) -> None:
    for j in range(0, min(row.size, 512), LANES):
        prefetch(row, j)
