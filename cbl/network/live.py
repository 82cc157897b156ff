"""Which links deliver in each round. That depends on the seed, the link and the round alone."""

from typing import NamedTuple, Self

import numpy as np

from cbl.kernel.jit import compiled, helper
from cbl.kernel.streams import agent_keys, draw, uniform
from cbl.network.outages import Outages

FAILURES = 2


class LiveLinks(NamedTuple):
    """Some links, each a chain of the two states up and down."""

    keys: np.ndarray
    down: np.ndarray  # in the last round that was asked about
    present: np.ndarray  # [link, graph]
    hold: int
    loss: float
    redraw: float

    @classmethod
    def of(cls, outages: Outages, ends: np.ndarray, seed: int) -> Self:
        """`ends` are the receivers and the senders, by their numbers in the whole network."""
        first, second = np.ascontiguousarray(np.sort(ends, axis=0) if outages.symmetric else ends)
        keys = np.zeros(first.size, np.uint64)
        _fill_keys(keys, agent_keys(seed, FAILURES, 1)[0], first, second)
        present = np.ones((keys.size, 1), bool) if outages.present is None else outages.present
        down = np.zeros(keys.size, bool)
        return cls(keys, down, present.copy(), outages.hold, outages.loss, outages.redraw)

    def in_round(self, t: int) -> np.ndarray:
        """`delivers`, for every link."""
        live = np.zeros(self.keys.size, bool)
        _fill_round(live, self, t)
        return live


@helper
def delivers(links: LiveLinks, link: int, t: int) -> bool:
    """Whether the link delivers in round t. Ask about every round, in order from 0."""
    redraw, u = links.redraw if t else 1.0, uniform(links.keys[link], t)
    if u < redraw:
        links.down[link] = u < redraw * links.loss
    graphs = links.present.shape[1]
    return not links.down[link] and (graphs == 1 or links.present[link, t // links.hold % graphs])


@compiled
def _fill_keys(keys: np.ndarray, key: np.uint64, first: np.ndarray, second: np.ndarray) -> None:
    for link in range(keys.size):
        keys[link] = draw(draw(key, first[link]), second[link])


@compiled
def _fill_round(live: np.ndarray, links: LiveLinks, t: int) -> None:
    for link in range(live.size):
        live[link] = delivers(links, link, t)
