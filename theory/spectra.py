"""The spectrum of a mixing matrix A: doubly stochastic and connected."""

from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, sparse
from threadpoolctl import ThreadpoolController
lazy from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

_DENSE_AGENTS, _DENSE_DIRECTED_AGENTS = 600, 2000
_LANCZOS_RESTARTS = 60


def extremes(matrix: Any) -> tuple[float, float]:
    """The ends of the spectrum of W = I − A.

    Args:
        matrix: A, symmetric; dense or sparse.

    Returns:
        Its smallest nonzero eigenvalue, 1 − λ₂ with λ₂ signed, and its largest, β.

    Example:
        >>> np.round(extremes(np.array([[0.75, 0.25], [0.25, 0.75]])), 9).tolist()
        [0.5, 0.5]
    """
    n = matrix.shape[0]
    laplacian = sparse.csr_array(sparse.eye_array(n) - matrix)
    # On one thread the last bits, and so a default step size, do not depend on the core count.
    with _thread_pools().limit(limits=1):
        if n <= _DENSE_AGENTS or laplacian.nnz > n * n / 10:
            eigenvalues = np.linalg.eigvalsh(laplacian.toarray())
            return float(eigenvalues[1]), float(eigenvalues[-1])
        return _sparse_extremes(laplacian)


def directed_extremes(matrix: Any) -> tuple[float, float]:
    """What stands for `extremes` where A need not be symmetric, and equals it where A is.

    Args:
        matrix: A, dense or sparse.

    Returns:
        The least xᵀWx/|x|² and the largest |Wx|²/xᵀWx, which is β, over x that sum to zero.
        Beyond 2,000 agents, β is replaced by its upper bound 2 − 2 min A_ii.

    Example:
        >>> A = 0.1 * np.eye(3) + 0.9 * np.roll(np.eye(3), 1, axis=0)
        >>> np.round(directed_extremes(A), 9).tolist()
        [1.35, 1.8]
    """
    n = matrix.shape[0]
    slowest, _ = extremes((matrix + matrix.T) / 2)
    bound = float(2 - 2 * matrix.diagonal().min())
    if n > _DENSE_DIRECTED_AGENTS:
        return slowest, bound
    W = np.eye(n) - sparse.csr_array(matrix).toarray()
    with _thread_pools().limit(limits=1):
        # Both forms vanish on constants. Adding 11ᵀ/n to the second changes no other eigenvalue.
        beta = linalg.eigvalsh(W.T @ W, (W + W.T) / 2 + 1 / n)[-1]
    return slowest, min(float(beta), bound)


def spectral_gap(slowest: float, fastest: float) -> float:
    """δ = 1 − |λ₂|, where λ₂ is second in magnitude.

    Args:
        slowest, fastest: What `extremes` gives.

    Returns:
        δ.

    Example:
        >>> spectral_gap(0.5, 1.75)
        0.25
    """
    return min(slowest, 2 - fastest, 1.0)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.sparse.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is limited too)

    return ThreadpoolController()


def _sparse_extremes(laplacian: sparse.csr_array) -> tuple[float, float]:
    """Lanczos is quick on well-connected graphs and stalls on thin ones, which factor cheaply."""
    start = np.random.default_rng(0).standard_normal(laplacian.shape[0])
    options = {"v0": start, "ncv": 40, "tol": 1e-11}

    def end(on_top: Any, count: int, just_outside: float) -> float:
        try:
            _, vectors = eigsh(on_top, k=1, which="LA", maxiter=_LANCZOS_RESTARTS, **options)
        except ArpackNoConvergence:
            _, vectors = eigsh(laplacian.tocsc(), k=count, sigma=just_outside, **options)
        return max(_rayleigh(laplacian, vector) for vector in vectors.T)

    # 2(I − J) − W has the slowest mode on top, and the constant vector at zero.
    flipped = LinearOperator(laplacian.shape, lambda x: 2 * (x - x.mean()) - laplacian @ x)
    gershgorin = 2 * laplacian.diagonal().max()
    return end(flipped, 2, -1e-12), end(laplacian, 1, gershgorin + 1e-12)


def _rayleigh(laplacian: sparse.csr_array, x: np.ndarray) -> float:
    """xᵀWx / xᵀx as a sum of squares over edges, which keeps every digit of a tiny gap."""
    edges = sparse.triu(laplacian, k=1, format="coo")
    return float(-edges.data @ (x[edges.row] - x[edges.col]) ** 2 / (x @ x))
