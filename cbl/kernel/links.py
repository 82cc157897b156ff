"""Links one by one: whether each delivers in a round, and what a rule keeps for it."""

from typing import Any, NamedTuple, Self

import numpy as np

from cbl.kernel.jit import compiled, helper
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.streams import FAILURES, REFRESHES, agent_keys, round_key, uniform
from cbl.validation import fits_in_memory


class LiveLinks(NamedTuple):
    """Each link is up or down by a Markov chain, which depends on the seed and its ends alone."""

    keys: np.ndarray
    down: np.ndarray  # in the last round that was asked about
    present: np.ndarray  # [link, graph], of a schedule
    hold: int
    loss: float
    redraw: float

    @classmethod
    def of(cls, outages: Any, ends: np.ndarray, seed: int) -> Self:
        """`ends` are the receivers and the senders, by their numbers in the whole network."""
        first, second = np.sort(ends, axis=0) if outages.symmetric else ends
        keys = round_key(round_key(agent_keys(seed, FAILURES, 1)[0], first), second)
        present = np.ones((keys.size, 1), bool) if outages.present is None else outages.present
        down = np.zeros(keys.size, bool)
        return cls(keys, down, present.copy(), outages.hold, outages.loss, outages.redraw)

    def in_round(self, t: int) -> np.ndarray:
        """`delivers`, for every link."""
        live = np.zeros(self.keys.size, bool)
        _fill_round(live, self, t)
        return live


class Links(NamedTuple):
    """The links into some agents. A sender is a column of those agents' rows of A."""

    starts: np.ndarray  # agent i has those from starts[i] to starts[i + 1]
    senders: np.ndarray
    weights: np.ndarray
    live: LiveLinks
    copies: np.ndarray  # [link, row, hypothesis]: the receiver's, of rows of the sender's state
    refreshes: np.ndarray  # [sender, row, entry]: entries of those rows, sent with its message
    keys: np.ndarray  # of the public stream that picks each sender's entries

    @classmethod
    def of(cls, part: Any, m: int, seed: int, copies: int, refresh: int = 0) -> Self:
        """For a `cbl.network.part.Part`, with this many copied rows and refreshed entries."""
        entries = part.weights.tocoo()
        between = entries.row != entries.col
        ends, n = np.array(entries.coords, np.int64)[:, between], entries.shape[0]
        fits_in_memory(
            f"copies for {ends.shape[1]:,} links", 8 * copies * ends.shape[1] * padded(m)
        )
        return cls(
            np.searchsorted(ends[0], np.arange(n + 1)),
            ends[1].copy(),
            entries.data[between],
            LiveLinks.of(part.outages, part.numbers[ends], seed),
            aligned_zeros(ends.shape[1], copies, padded(m)),
            np.zeros((part.numbers.size, 2, refresh)),
            round_key(agent_keys(seed, REFRESHES, 1)[0], part.numbers),
        )


# For the rules that keep nothing for a link. Every rule's step must take the same types.
_NONE = LiveLinks(np.zeros(0, np.uint64), np.zeros(0, bool), np.zeros((0, 1), bool), 1, 0.0, 1.0)
_INDICES, _ROWS = np.zeros(0, np.int64), np.zeros((0, 2, 0))
NO_LINKS = Links(_INDICES, _INDICES, np.zeros(0), _NONE, _ROWS, _ROWS, _NONE.keys)


@helper
def delivers(links: LiveLinks, link: int, t: int) -> bool:
    """Whether the link delivers in round t. Ask about every round, in order from 0."""
    redraw, u = links.redraw if t else 1.0, uniform(links.keys[link], t)
    if u < redraw:
        links.down[link] = u < redraw * links.loss
    return not links.down[link] and links.present[link, t // links.hold % links.present.shape[1]]


@compiled
def _fill_round(live: np.ndarray, links: LiveLinks, t: int) -> None:
    for link in range(live.size):
        live[link] = delivers(links, link, t)
