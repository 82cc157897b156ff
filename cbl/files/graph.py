"""A network as a file describes it, before any weights are chosen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from cbl.files.names import Names


@dataclass(frozen=True)
class Graph:
    nodes: int
    edges: np.ndarray  # [edge, end]
    names: Names | None = None
    ids: Names | None = None  # the file's own identifiers, where the names are its labels
    positions: np.ndarray | None = None  # [node, 2], for drawing
    directed: bool = False
    mixing: sparse.csr_array | None = None  # if the file holds a mixing matrix
    doubt: str = ""  # a likely cause, should the network be disconnected

    @classmethod
    def of_matrix(cls, entries: Any, names: Names | None = None) -> "Graph":
        """An adjacency matrix or, with a diagonal and rows that sum to about 1, a mixing matrix."""
        if entries.shape[0] != entries.shape[1]:
            raise ValueError(f"the matrix must be square, got shape {entries.shape}")
        matrix = sparse.csr_array(entries)
        if not np.isfinite(matrix.data).all():
            raise ValueError("the matrix holds NaN or infinity")
        mixes = matrix.diagonal().any() and np.allclose(matrix.sum(axis=1), 1, atol=0.02)
        return cls(
            matrix.shape[0],
            np.column_stack(matrix.nonzero()).astype(np.int64),
            names,
            directed=True,
            mixing=matrix if mixes and not np.iscomplexobj(matrix.data) else None,
        )

    def one_way_edges(self) -> np.ndarray:
        u, v = self.edges.T
        return self.edges[~np.isin(v * self.nodes + u, u * self.nodes + v)]
