"""Mixing matrices: made from a graph, or checked."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cbl.names import listed
from cbl.validation import real_array

_TOLERANCE = 1e-9


def metropolis(n: int, u: np.ndarray, v: np.ndarray) -> sparse.csr_array:
    u, v = u[u != v], v[u != v]
    weights = sparse.csr_array((np.ones(2 * u.size), (np.r_[u, v], np.r_[v, u])), shape=(n, n))
    degrees = np.diff(weights.indptr)
    weights.data = 1 / (1 + np.maximum(degrees.repeat(degrees), degrees[weights.indices]))
    return weights + sparse.diags_array(1 - weights.sum(axis=1), shape=(n, n))


def disconnected(component: np.ndarray) -> str:
    sizes = sorted(np.bincount(component).tolist(), reverse=True)
    parts = f"{len(sizes)} components, of {listed(sizes, 10)} agents"
    return f"the network is disconnected: it has {parts}"


def mixing_matrix(given: Any) -> sparse.csr_array:
    if sparse.issparse(given) and given.dtype.kind == "c":
        raise ValueError("the matrix must hold real numbers, not complex ones")
    if not sparse.issparse(given):
        given = real_array("the matrix", given, "agent", "agent")
    n = given.shape[0]
    if given.shape != (n, n):
        raise ValueError(f"the matrix must be square, got shape {given.shape}")
    if n < 2:
        raise ValueError(f"a network needs at least 2 agents, got {n}")
    matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise ValueError("the matrix holds NaN or infinity")
    if (matrix.data < 0).any():
        i, j = np.unravel_index(matrix.argmin(), matrix.shape)
        raise ValueError(f"the matrix has a negative weight: A[{i}, {j}] = {matrix[i, j]:g}")
    if (asymmetry := abs(matrix - matrix.T)).max() > _TOLERANCE:
        i, j = np.unravel_index(asymmetry.argmax(), matrix.shape)
        raise ValueError(
            f"the matrix is not symmetric: A[{i}, {j}] = {matrix[i, j]:g} "
            f"but A[{j}, {i}] = {matrix[j, i]:g}"
        )
    sums = matrix.sum(axis=1)
    if abs(sums[row := abs(sums - 1).argmax()] - 1) > _TOLERANCE:
        raise ValueError(f"the matrix is not doubly stochastic: row {row} sums to {sums[row]:.12g}")
    if not (diagonal := matrix.diagonal()).all():
        raise ValueError(f"the matrix has a zero on its diagonal, in row {diagonal.argmin()}")
    count, component = connected_components(matrix, connection="strong")  # needs no transpose
    if count > 1:
        raise ValueError(disconnected(component))
    if asymmetry.nnz or abs(sums - 1).max() > 1e-13:
        # Log-beliefs grow with t, so a weight that is off by 1e-9 would grow with them.
        matrix = (matrix + matrix.T) / 2
        matrix.setdiag(matrix.diagonal() + 1 - matrix.sum(axis=1))
    matrix.data.flags.writeable = False
    return matrix
