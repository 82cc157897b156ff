"""The pooled evidence: what agents who go on talking come to believe, and whether they have."""

from collections.abc import Hashable, Sequence

import numpy as np

from cbl.kernel.jit import compiled
from cbl.kernel.lanes import padded
from cbl.kernel.loop import Block
from cbl.kernel.rows import add_scaled
from cbl.names import listed

_TIE = 1e-12  # relative to the size of the sums: a smaller lead is rounding


class EvidenceSum:
    """The sum of some agents' log-likelihoods, of which each step keeps the share `kept`.

    A table's rows are counted, and added when asked.
    """

    def __init__(self, m: int, kept: float) -> None:
        self._m, self.kept = m, kept
        self._sum, self._rows, self._counts = np.zeros(padded(m)), np.zeros((0, 0)), np.zeros(0)

    def add(self, block: Block, agents: np.ndarray) -> None:
        if block.rows is not self._rows:
            self.total()
            self._rows, self._counts = block.rows, np.zeros(len(block.rows))
        if self.kept < 1:
            for sums in (self._sum, self._counts):
                sums *= self.kept ** len(block.index)
        _count(self._counts, block.index, agents, self.kept)

    def total(self) -> np.ndarray:
        _add_rows(self._sum, self._rows, self._counts)
        return self._sum[: self._m].copy()


@compiled
def _count(counts: np.ndarray, index: np.ndarray, agents: np.ndarray, kept: float) -> None:
    weight = 1.0
    for t in range(len(index) - 1, -1, -1):
        for i in range(index.shape[1]):
            counts[index[t, i]] += weight * agents[i]
        weight *= kept


@compiled
def _add_rows(total: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> None:
    for j in range(counts.size):
        if counts[j]:
            add_scaled(total, counts[j], rows[j])
            counts[j] = 0


def leaders(posterior: np.ndarray) -> np.ndarray:
    return np.flatnonzero(posterior >= posterior.max() - _TIE * abs(posterior).max())


def squared_distance(log_weights: np.ndarray, goal: np.ndarray) -> float:
    """From the agents' log-beliefs to the goal, up to each row's normalisation."""
    return float((log_weights - goal).var(axis=1).sum())


def why_undecided(
    choices: np.ndarray, posterior: np.ndarray, names: Sequence[Hashable], silent_rounds: int | None
) -> str | None:
    """Why agents who lead with these hypotheses have no decision. None if they have one."""
    best = leaders(posterior)
    named = listed([names[v] for v in best])
    if best.size > 1:
        return f"the pooled evidence is tied between {named}"
    if not (behind := np.count_nonzero(choices != best[0])):
        return None
    fact = (
        f"{behind:,} of {choices.size:,} agents do not lead with {named}, "
        "the hypothesis of the pooled evidence"
    )
    if silent_rounds is None:
        return f"{fact}: settle=True (--settle true) lets them go on talking"
    return f"{fact}, after {silent_rounds:,} silent rounds"
