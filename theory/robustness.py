"""Stubborn agents, clipped flows and discounted evidence. docs/robustness.md has the proofs.

g[i, v] is agent i's expected log-likelihood of θ_v, and `honest` is true where it is not stubborn.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse
lazy from scipy.optimize import linprog
lazy from scipy.sparse.linalg import splu


def steady_state(
    A: Any, g: np.ndarray, gamma: float, forget: float, honest: np.ndarray, held: np.ndarray
) -> tuple[np.ndarray, float]:
    """Where Eq. 8 settles, if evidence is discounted or some agents hold their beliefs.

    With V the honest agents' block of I − A, it solves (εI + (1−ε)γV) Y = g + (1−ε)γ A y.

    Args:
        A, g, honest: As this module describes them.
        gamma, forget: γ and ε.
        held: The others' log-beliefs y, in order.

    Returns:
        The honest agents' mean Y, and the most rounds for which one of them remembers, on average.

    Example:
        >>> A, g, honest = np.full((2, 2), 0.5), np.ones((2, 1)), np.array([True, False])
        >>> steady_state(A, g, 1, 0, honest, held=np.array([[-5]]))
        (array([[-3.]]), 2.0)
    """
    rows, step = sparse.csr_array(A)[honest], (1 - forget) * gamma
    identity = sparse.eye_array(rows.shape[0])
    solve = splu(sparse.csc_array(forget * identity + step * (identity - rows[:, honest]))).solve
    memory = float(solve(identity.diagonal()).max())
    return solve(g[honest] + step * rows[:, ~honest] @ held), memory


def recovery_rounds(
    at: int, old_gap: float, new_gap: float, forget: float = 0.0, lag: float = 0.0
) -> float:
    """When the network's expected mean evidence comes to favour a new truth over the old one.

    Args:
        at: The round of the change, from a uniform prior at round 0.
        old_gap, new_gap: The lead in F of the old optimum over the new, and after it the reverse.
        forget: ε.
        lag: For one agent and not the mean: by how much its log-odds trail the mean's, as
            `steady_state` gives them after the change.

    Returns:
        Rounds after the change: at·old/new, or for a late change about log(1 + old/new)/ε.

    Example:
        >>> recovery_rounds(10_000, 0.1, 0.1), round(recovery_rounds(10_000, 0.1, 0.1, 0.001))
        (10000.0, 693)
    """
    if not forget:
        return (at * old_gap + lag) / new_gap
    rate = -math.log1p(-forget)
    return math.log((new_gap - math.expm1(-rate * at) * old_gap) / (new_gap - rate * lag)) / rate


def clipped_pull(A: Any, honest: np.ndarray, clip: float) -> float:
    """The most that the others can move an entry of the honest agents' mean Y in one round.

    Args:
        A, honest: As this module describes them. A is symmetric.
        clip: c.

    Returns:
        cw/k, where k honest agents have links of total weight w to the others.

    Example:
        >>> round(clipped_pull(np.full((3, 3), 1 / 3), np.array([True, True, False]), 0.5), 3)
        0.167
    """
    return float(clip * (A @ ~honest)[honest].sum() / honest.sum())


def clip_needed(A: Any, g: np.ndarray, honest: np.ndarray, clip: float) -> tuple[int, float] | None:
    """Look for a hypothesis in which clipped flows are too weak for the honest agents to agree.

    For equal slopes, the flows into each of them must make up its departure from that slope. The
    least c that allows this, even with the others pulling as helpfully as they can, is a linear
    programme.

    Args:
        A, g, honest: As this module describes them. A is symmetric, and g is centred.
        clip: c.

    Returns:
        Such a hypothesis and the least c for it, or None if there is none.

    Example:
        >>> A, g = np.full((2, 2), 0.5), np.array([[0.0, 3.0], [0.0, 1.0]])
        >>> clip_needed(A, g, np.array([True, True]), clip=1.5)
        (1, 2.0)
    """
    links = sparse.triu(sparse.coo_array(A), k=1)
    count, ends = links.nnz, np.r_[links.row, links.col]
    inflows = sparse.csr_array((np.r_[links.data, -links.data], (ends, np.tile(range(count), 2))))
    departures = g[honest] - g[honest].mean(axis=0)
    # The flows of least squares are an upper bound, which clears most hypotheses.
    potentials = np.linalg.lstsq((inflows @ inflows.T).toarray()[honest][:, honest], departures)[0]
    enough = abs(inflows[honest].T @ potentials).max(axis=0)
    for v in np.argsort(-enough)[: np.count_nonzero(enough > clip)]:
        # With flows in units of c: inflows + (1/c) departures = a common slope. Maximise 1/c.
        balance = sparse.hstack([inflows[honest], departures[:, [v]], np.ones((honest.sum(), 1))])
        limits = [(-1, 1)] * count + [(0, 2 / clip), (None, None)]
        best = linprog(
            np.r_[np.zeros(count), -1, 0], None, None, balance, 0 * balance.sum(1), limits
        )
        if (reach := best.x[count]) * clip < 1 - 1e-9:
            return int(v), float(1 / reach) if reach > 0 else math.inf
    return None
