"""A network as a file describes it, before any weights are chosen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from cbl.names import Names, clean

MOST_NODES = 10_000_000


@dataclass(frozen=True)
class Graph:
    nodes: int
    edges: np.ndarray  # [edge, end]
    names: Names | None = None
    ids: Names | None = None  # the file's own identifiers, where the names are its labels
    positions: np.ndarray | None = None  # [node, 2], for drawing
    directed: bool | np.ndarray | None = None  # for all edges, or for each; None if it is not said
    mixing: sparse.csr_array | None = None  # if the file holds a mixing matrix
    doubt: str = ""  # a likely cause, should the network be disconnected or directed
    basis: str = ""  # the part of the file that was used

    @classmethod
    def of_matrix(cls, entries: Any, names: Names | None = None) -> Graph:
        """An adjacency matrix or, with a diagonal and rows that sum to about 1, a mixing matrix."""
        if entries.shape[0] != entries.shape[1]:
            raise ValueError(f"the matrix must be square, got shape {entries.shape}")
        matrix = sparse.csr_array(entries)
        if not np.isfinite(matrix.data).all():
            raise ValueError("the matrix holds NaN or infinity")
        # If most rows of fractions sum to 1, the others are mistyped, and will be refused.
        summed = np.isclose(matrix.sum(axis=1), 1, atol=0.02)
        mixes = matrix.diagonal().any() and summed.mean() > 0.5 and (matrix.data % 1).any()
        ends = matrix.nonzero()[::-1] if mixes else matrix.nonzero()  # A_ij weighs the link j → i
        return cls(
            matrix.shape[0],
            np.column_stack(ends).astype(np.int64),
            names,
            directed=True,
            mixing=matrix if mixes else None,
        )

    @classmethod
    def declared(
        cls, nodes: Sequence[tuple[str, str]], edges: Sequence[tuple[str, str, bool]]
    ) -> Graph:
        """From each node's id and label, and each edge's two ids and whether it is directed.

        A node goes by its label, or else its id. A repeated label gets the id too: "None (144)".
        """
        ids = tuple(clean(own) for own, _ in nodes)
        place = {own: i for i, own in enumerate(ids)}
        if len(place) < len(ids):
            raise ValueError(f"two nodes have the id {Counter(ids).most_common(1)[0][0]!r}")
        try:
            ends = [(place[clean(u)], place[clean(v)]) for u, v, _ in edges]
        except KeyError as error:
            raise ValueError(f"an edge ends at {error}, and no node has that id") from None
        labels = [clean(label) or own for own, (_, label) in zip(ids, nodes, strict=True)]
        uses = Counter(labels)
        names = tuple(
            label if uses[label] == 1 else f"{label} ({own})"
            for label, own in zip(labels, ids, strict=True)
        )
        return cls(
            len(ids),
            np.array(ends, np.int64).reshape(-1, 2),
            names,
            None if ids == names else ids,
            directed=np.array([directed for *_, directed in edges], bool),
        )

    def links(self, directed: bool) -> np.ndarray:
        """[link, (from, to)]. `directed` counts where the file does not say."""
        one_way = directed if self.directed is None else self.directed
        return np.r_[self.edges, self.edges[~np.broadcast_to(one_way, len(self.edges)), ::-1]]

    def one_way_links(self, directed: bool) -> np.ndarray:
        if not np.any(directed if self.directed is None else self.directed):
            return self.edges[:0]
        links = self.links(directed)
        return links[~np.isin(links @ [1, self.nodes], links @ [self.nodes, 1])]


def check_nodes(count: int) -> None:
    """For formats that state their size."""
    if count > MOST_NODES:
        raise ValueError(f"it has {count:,} nodes; the limit is {MOST_NODES:,}")
