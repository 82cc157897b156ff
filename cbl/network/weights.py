"""Mixing matrices: made from a graph, or checked."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from cbl.names import Names, listed
from cbl.validation import real_array

_TOLERANCE = 1e-9
_SWEEPS, _NEWTON_STEPS = 2000, 100


def metropolis(n: int, u: np.ndarray, v: np.ndarray) -> sparse.csr_array:
    u, v = u[u != v], v[u != v]
    weights = sparse.csr_array((np.ones(2 * u.size), (np.r_[u, v], np.r_[v, u])), shape=(n, n))
    degrees = np.diff(weights.indptr)
    weights.data = 1 / (1 + np.maximum(degrees.repeat(degrees), degrees[weights.indices]))
    return weights + sparse.diags_array(1 - weights.sum(axis=1), shape=(n, n))


def adjacency(n: int, links: np.ndarray) -> sparse.csr_array:
    """Of links [link, (from, to)]. As in A, entry (i, j) is the link j → i, and loops are there."""
    senders, receivers = np.r_[links, np.arange(n).repeat(2).reshape(n, 2)].T
    return sparse.csr_array((np.ones(senders.size, bool), (receivers, senders)), shape=(n, n))


def weighted(links: sparse.csr_array, names: Names | None) -> sparse.csr_array:
    """Metropolis weights if every link of this adjacency has its reverse, or else balanced ones."""
    if not (links != links.T).nnz:
        return metropolis(links.shape[0], *links.nonzero())
    check_connected(links, names)
    return balanced(links)


def balanced(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale rows and columns until each sums to 1, which any strongly connected graph allows.

    Sinkhorn's sweeps are quick on well-connected graphs. Thin ones need about n² of them, but
    factor cheaply, so Newton's method takes over, on the logarithms of the same scales.
    """
    A, n = matrix.astype(np.float64), matrix.shape[0]
    rows, columns = np.arange(n).repeat(np.diff(A.indptr)), A.indices
    for attempt in range(_SWEEPS + _NEWTON_STEPS):
        A.data /= A.sum(axis=1)[rows]
        sums = A.sum(axis=0)
        if (abs(sums - 1) < 1e-15 * np.bincount(columns)).all():
            return A
        if attempt < _SWEEPS:
            A.data /= sums[columns]
            continue
        hessian = sparse.block_array([[sparse.eye_array(n), A], [A.T, sparse.diags_array(sums)]])
        step = np.r_[0, spsolve(hessian.tocsc()[1:, 1:], np.r_[np.zeros(n - 1), 1 - sums])]
        change = step[rows] + step[n + columns]
        A.data *= np.exp(change / max(1, abs(change).max()))
    raise ValueError(
        f"the weights could not be balanced: a column's sum is still {abs(sums - 1).max():.2g} "
        "from 1. Give doubly stochastic weights of your own, with Network.from_matrix"
    )


def components(matrix: sparse.csr_array) -> np.ndarray:
    """Each agent's strongly connected component, numbered in order of their first agents."""
    _, component = connected_components(matrix, connection="strong")  # needs no transpose
    return np.unique(component, return_index=True)[1].argsort().argsort()[component]


def disconnected(matrix: sparse.csr_array, component: np.ndarray, names: Names | None) -> str:
    sizes = np.bincount(component)
    order = np.argsort(-sizes, kind="stable")
    parts = f"{len(sizes)} components, of {listed(sizes[order].tolist(), 10)} agents"
    if connected_components(matrix, directed=False, return_labels=False) == len(sizes):
        return f"the network is disconnected: it has {parts}"
    called = names or range(component.size)
    members = ([called[i] for i in np.flatnonzero(component == c)] for c in order[:4])
    shown = ", ".join(f"[{listed(each, 4)}]" for each in members)
    return (
        "the network is not strongly connected, so some agents' evidence cannot reach the others: "
        f"it has {parts}, {'namely' if len(sizes) <= 4 else 'the largest being'} {shown}"
    )


def check_connected(matrix: sparse.csr_array, names: Names | None) -> None:
    if (component := components(matrix)).any():
        raise ValueError(disconnected(matrix, component, names))


def mixing_matrix(given: Any) -> tuple[sparse.csr_array, bool]:
    """A, checked, and whether it is directed."""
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
    sums, asymmetry = matrix.sum(axis=1), abs(matrix - matrix.T)
    if abs(sums[row := abs(sums - 1).argmax()] - 1) > _TOLERANCE:
        raise ValueError(f"the matrix is not doubly stochastic: row {row} sums to {sums[row]:.12g}")
    if directed := bool(asymmetry.max() > _TOLERANCE):
        _check_columns(matrix.sum(axis=0))
    if not (diagonal := matrix.diagonal()).all():
        raise ValueError(f"the matrix has a zero on its diagonal, in row {diagonal.argmin()}")
    check_connected(matrix, None)
    # Log-beliefs grow with t, so a weight that is off by 1e-9 would grow with them.
    if directed:
        matrix = balanced(matrix)
    elif asymmetry.nnz or abs(sums - 1).max() > 1e-13:
        matrix = (matrix + matrix.T) / 2
        matrix.setdiag(matrix.diagonal() + 1 - matrix.sum(axis=1))
    matrix.data.flags.writeable = False
    return matrix, directed


def _check_columns(sums: np.ndarray) -> None:
    if abs(sums[column := abs(sums - 1).argmax()] - 1) > _TOLERANCE:
        raise ValueError(
            f"the matrix is not symmetric, and is only row-stochastic: column {column} sums to "
            f"{sums[column]:.12g}. Agents' evidence would count unequally, so they would learn "
            "another objective. Give the links alone, as a directed graph, to get balanced weights"
        )
