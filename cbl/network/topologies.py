"""The mixing matrix of each built-in topology."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cbl.network.weights import metropolis
from cbl.validation import fits_in_memory, whole

_BYTES_PER_LINK = 100  # while a network is being built
_ER_ATTEMPTS = 200


def numbered(n: int, degree: float) -> np.ndarray:
    n = whole("n, the number of agents,", n, least=2)
    fits_in_memory(f"a network of {n:,} agents", _BYTES_PER_LINK * n * (degree + 1))
    return np.arange(n)


def path(n: int) -> sparse.csr_array:
    nodes = numbered(n, degree=2)
    return metropolis(nodes.size, nodes[:-1], nodes[1:])


def ring(n: int) -> sparse.csr_array:
    nodes = numbered(n, degree=2)
    return metropolis(nodes.size, nodes, np.roll(nodes, 1))


def torus(n: int) -> sparse.csr_array:
    nodes = numbered(n, degree=4)
    n = nodes.size
    grid = nodes.reshape(next(r for r in range(math.isqrt(n), 0, -1) if n % r == 0), -1)
    if len(grid) == 1:
        raise ValueError(
            f"a torus is a grid, and {n} is prime: take {n + 1 + (n == 2)} agents, or ring:{n}"
        )
    beside = np.concatenate([np.roll(grid, 1, axis).ravel() for axis in (0, 1)])
    return metropolis(n, np.tile(nodes, 2), beside)


def complete(n: int) -> np.ndarray:
    n = numbered(n, degree=n).size
    return np.full((n, n), 1 / n)


def erdos_renyi(n: int, p: float, seed: int) -> sparse.csr_array:
    n = numbered(n, degree=p * whole("n", n, least=0)).size
    rng, pairs = np.random.default_rng(whole("seed", seed, least=0)), n * (n - 1) // 2
    row_starts = np.arange(n).cumsum()  # pair (i + 1, j), for j ≤ i, is row_starts[i] + j
    for _ in range(_ER_ATTEMPTS):
        chosen = rng.choice(pairs, rng.binomial(pairs, p), replace=False, shuffle=False)
        rows = np.searchsorted(row_starts, chosen, side="right") - 1
        matrix = metropolis(n, rows + 1, chosen - row_starts[rows])
        if connected_components(matrix, return_labels=False) == 1:
            return matrix
    raise ValueError(
        f"all {_ER_ATTEMPTS} draws with n = {n} and p = {p:g} were disconnected; "
        f"p should exceed log(n)/n = {math.log(n) / n:.3g}"
    )
