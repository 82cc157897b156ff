"""The two things that the kernel is timed against: good NumPy above it, and the floor below."""

from collections.abc import Callable

import numba
import numpy as np

import cbl

Compress = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def numpy_operator(operator: cbl.Operator, m: int) -> Compress:
    """The same Q on all rows at once."""
    k = operator.nonzeros(m)

    def kept(D, columns):
        q = np.zeros_like(D)
        np.put_along_axis(q, columns, np.take_along_axis(D, columns, axis=1), axis=1)
        return q

    def top(D, rng):
        if k == 1:
            return kept(D, np.abs(D).argmax(axis=1)[:, None])
        return kept(D, np.argpartition(np.abs(D), m - k, axis=1)[:, m - k :])

    def rand(D, rng):
        return kept(D, np.argpartition(rng.random(D.shape), k - 1, axis=1)[:, :k])

    def qsgd(D, rng):
        unit = np.linalg.norm(D, axis=1, keepdims=True) / operator.levels
        levels = np.floor(np.abs(D) / unit + rng.random(D.shape))
        return np.copysign(levels * (operator.omega(m) * unit), D)

    def deterministic_qsgd(D, rng):
        unit = np.abs(D).max(axis=1, keepdims=True) / operator.levels
        return unit * np.rint(D / unit)

    def sign(D, rng):
        return np.copysign(np.abs(D).mean(axis=1, keepdims=True), D)

    def rms(D, rng):
        step = np.linalg.norm(D, axis=1, keepdims=True) / np.sqrt(m)
        return step * np.rint(D / step)

    def row_by_row(D, rng):
        return np.array([operator.compress(x, rng) for x in D])

    return {
        cbl.TopK: top,
        cbl.RandK: rand,
        cbl.QSGD: qsgd,
        cbl.DeterministicQSGD: deterministic_qsgd,
        cbl.ScaledSign: sign,
        cbl.RMSQuantiser: rms,
        cbl.Full: lambda D, rng: D,
    }.get(type(operator), row_by_row)


def log_table(problem: cbl.Problem) -> np.ndarray:
    """[agent, signal, hypothesis], so that a round's rows are contiguous."""
    return np.ascontiguousarray(np.log(problem.likelihoods).transpose(0, 2, 1))


def numpy_run(problem, network, rule, table, signals):
    """Eq. 5 in place, on signals drawn beforehand, with no stopping test and no history."""
    n, m = problem.agents, problem.hypotheses
    compress, rng, agents = numpy_operator(rule.operator, m), np.random.default_rng(0), np.arange(n)
    Y, H = problem.log_prior, np.zeros((n, m))
    step = rule.gamma * network.matrix
    step.setdiag(step.diagonal() - rule.gamma)
    complete = network.links == n * (n - 1)
    for seen in signals:
        H += compress(Y - H, rng)
        Y += rule.gamma * (H.mean(axis=0) - H) if complete else step @ H
        Y += table[agents, seen]
    return Y


@numba.njit
def floor_run(D, pull, table, signals):
    """One fused pass a round over the memory that any kernel must touch, with no compression."""
    for seen in signals:
        for i in range(len(D)):
            d, p, g = D[i], pull[i], table[i, seen[i]]
            for j in range(d.size):
                d[j] += 0.1 * p[j] + g[j]
