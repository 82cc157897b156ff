"""One step of a row rule, behind the simulator, `Agent` and MPI. Nothing here watches a run."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cbl.kernel.jit import call_at, compiled, helper
from cbl.kernel.lanes import LANES, prefetch
from cbl.kernel.links import Links
from cbl.kernel.messages import BITS, Mailbox, fetch, pool, reclaim
from cbl.kernel.streams import draw
from cbl.kernel.wiring import Wiring

SEND, UPDATE = range(2)  # the halves of a step; other threads' messages come between them
_CACHED = 2**18  # entries of state; with more, the start of each row is asked for in advance


class Held(NamedTuple):
    """After step t, a stubborn agent i has log μ = rows[t − first, places[i]], or the last such."""

    places: np.ndarray  # −1 for the other agents
    rows: np.ndarray
    first: int


class Agents(NamedTuple):
    """What a rule's row functions work on: the agents that one process computes."""

    state: np.ndarray  # [agent, slot, hypothesis]; the rule names the slots
    m: int
    constants: np.ndarray  # the rule's
    wiring: Wiring
    inbox: Mailbox
    links: Links
    mask: np.ndarray  # 0 at each hypothesis, and −∞ in the padding
    scratch: np.ndarray  # this thread's
    settling: bool  # every agent knows that no more evidence will come
    held: Held


class Senders(NamedTuple):
    """What the operator works with."""

    compress: int  # the address of its row function
    complete: int  # and of one to call when all have sent, or 0
    settings: np.ndarray
    keys: np.ndarray  # of each agent's random stream
    metadata: np.ndarray  # of each agent's latest message
    degrees: np.ndarray  # the links that it is sent over
    added_bits: int  # what the rule adds to each message


class Block(NamedTuple):
    """Evidence for some steps: in step s, agent i's log-likelihoods are rows[index[s, i]]."""

    rows: np.ndarray
    index: np.ndarray  # type: ignore[assignment]


@cache
def stepping(offer: Any, update: Any, belief_slots: tuple[int, int]) -> Any:
    """A rule's compiled step, from its two row functions.

    offer(agents, i, t, G) names the slot that agent i compresses in step t. It must be idempotent,
    and must leave beliefs as they are: a run may stop before the message is used, and then go on.

    update(agents, i, t, G, next_G) takes in the messages of step t. It must change agent i's
    state and links alone, and read no other's. It may prefetch next_G, the next agent's evidence.
    Where an agent's message has entries, the second of the `belief_slots` is prefetched.
    """
    own, scattered = belief_slots

    @helper
    def send(agents: Agents, senders: Senders, j: int, t: int, G: Any) -> None:
        box, slot, key = agents.inbox, agents.wiring.own[j], draw(senders.keys[j], t)
        x = agents.state[j, offer(agents, j, t, G)]
        outputs = box.indices[slot], box.values[slot], senders.metadata[j]
        count = call_at(senders.compress, (x, agents.m, senders.settings, key, *outputs))
        box.counts[slot] = count
        for k in range(count):
            prefetch(agents.state[j, scattered], box.indices[slot, k])

    @compiled
    def step(agents: Agents, senders: Senders, block: Block, turn: tuple[int, ...]) -> int:
        """One thread's half of step t, on the block's row s. Returns the bits that it used."""
        (s, t, thread, half), wiring, bits = turn, agents.wiring, 0
        rows, index = block.rows, block.index[s]
        if half == SEND:
            early = wiring.order[wiring.early[thread] : wiring.early[thread + 1]]
            if wiring.foreign.size:
                reclaim(agents.inbox, early)
            for j in early:
                send(agents, senders, j, t, rows[index[j]])
            if senders.complete:
                call_at(
                    senders.complete, (agents.inbox, agents.m, senders.settings, senders.metadata)
                )
            return 0
        fetch(agents.inbox, wiring.foreign[wiring.reads[thread] : wiring.reads[thread + 1]])
        if wiring.pooled:
            pool(agents.inbox, index.size, wiring.slots[2 * wiring.parts[thread]])
        last = np.uint64(wiring.parts[thread + 1] - 1)
        for i in range(np.uint64(wiring.parts[thread]), np.uint64(wiring.parts[thread + 1])):
            following = min(i + np.uint64(1), last)
            for k in range(np.uint64(wiring.due[i]), np.uint64(wiring.due[i + np.uint64(1)])):
                send(agents, senders, wiring.order[k], t, rows[index[wiring.order[k]]])
            if agents.state.size > _CACHED:
                sender = wiring.order[min(wiring.due[following] + 1, index.size - 1)]
                for slot in range(agents.state.shape[1]):
                    _fetch_start(agents.state[sender, slot])
                _fetch_start(rows[index[min(following + np.uint64(1), last)]])
            bits += senders.degrees[i] * (np.int64(senders.metadata[i, BITS]) + senders.added_bits)
            update(agents, i, t, rows[index[i]], rows[index[following]])
            if agents.held.rows.size and agents.held.places[i] >= 0:
                _hold(agents.held, i, t, agents.state[i, own], agents.state[i, scattered])
        return bits

    return step


@helper
def _hold(held: Held, i: int, t: int, first: np.ndarray, second: np.ndarray) -> None:
    """Make first + second the belief that is held."""
    row = held.rows[min(t - held.first, len(held.rows) - 1), held.places[i]]
    for v in range(row.size):
        first[v] = row[v] - second[v]


@helper
def _fetch_start(row: np.ndarray) -> None:
    for j in range(0, min(row.size, 128), LANES):
        prefetch(row, j)
