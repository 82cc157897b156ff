"""−E log ℓ under the truth, for SciPy distributions: by formula, sum or quadrature."""

from collections.abc import Iterator

import numpy as np

from cbl.problem.families import Distributions

_TAIL = 1e-15  # of the truth's mass, left out at each end
_MOST_POINTS = 100_000  # of a discrete truth
_AT_ONCE, _BUDGET = 2**19, 10**7  # evaluations of a density
_LEAST_NODES, _MOST_NODES, _SETTLED = 128, 2**15, 1e-10
_REACH = 3.1  # of the tanh-sinh variable; it leaves _TAIL out


def entropies(
    models: Distributions, truth: Distributions
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cross-entropies [agent, hypothesis], entropies [agent], and each gap's estimated error."""
    cross, own, error = _estimates(models, truth)
    # Θ* and C₁ hang on the few leading hypotheses, which can afford many more nodes.
    F = cross.mean(axis=0)
    leading = F - error <= np.sort(F + error)[1]
    if error[leading].max() > _SETTLED and not leading.all():
        cross[:, leading], own, error[leading] = _estimates(models[:, leading], truth)
    return cross, own, error + error[cross.mean(axis=0).argmin()]


def _estimates(models: Distributions, truth: Distributions) -> tuple[np.ndarray, ...]:
    n, m = models.kind.shape
    cross, own, doubt = np.empty((n, m)), np.empty(n), np.zeros((n, m))
    with np.errstate(invalid="ignore", over="ignore"):
        if (counted := truth.discrete).any():
            points = _whole_numbers(truth[counted])
            cross[counted], own[counted] = _summed(models[counted], truth[counted], *points)
        if models.normal:
            (mean, variance), (loc, scale) = truth.moments(), models.parameters.transpose(2, 0, 1)
            squares = ((mean[:, None] - loc) ** 2 + variance[:, None]) / scale**2
            cross = (squares + np.log(2 * np.pi * scale**2)) / 2
            for family, mask, parameters in truth.each():
                own[mask] = family.entropy(*parameters)
        elif (rest := ~counted).any():
            cross[rest], own[rest], doubt[rest] = _integrated(models[rest], truth[rest])
    if not np.isfinite(cross).all():
        i, v = np.argwhere(~np.isfinite(cross))[0]
        raise ValueError(
            f"F is infinite, or too large to compute: agent {i}'s truth has far heavier tails "
            f"than its model under hypothesis {v}"
        )
    return cross, own, 4 * abs(doubt).mean(axis=0)


def _whole_numbers(truth: Distributions) -> tuple[np.ndarray, np.ndarray]:
    edge = np.full((1, len(truth.kind)), _TAIL)
    low, high = truth.at("ppf", edge), truth.at("ppf", 1 - edge)
    if not (count := (high - low).max() + 1) <= _MOST_POINTS:
        raise ValueError(f"a discrete truth may spread over at most {_MOST_POINTS:,} values")
    x = low + np.arange(count)[:, None]
    return x, truth.at("pmf", x)


def _summed(
    models: Distributions, truth: Distributions, x: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    cross = np.zeros(models.kind.shape)
    for part in _parts(len(x), models.kind.size):
        logs, weight = models.at("logpdf", x[part]), weights[part, :, None]
        # The outermost nodes can round onto an end of the support.
        cross -= np.where((weight > 1e-9) | np.isfinite(logs), weight * logs, 0).sum(axis=0)
    logs = truth.at("logpdf", x)
    return cross, -np.where(np.isfinite(logs), weights * logs, 0).sum(axis=0)


def _parts(points: int, entries: int) -> Iterator[slice]:
    step = max(1, _AT_ONCE // entries)
    return (slice(start, start + step) for start in range(0, points, step))


def _integrated(models: Distributions, truth: Distributions) -> tuple[np.ndarray, ...]:
    """Tanh-sinh quadrature over the truth's quantiles, its nodes doubled until it settles."""

    def mean_at(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tail = np.repeat(1 / (1 + np.exp(np.pi * np.sinh(t)))[:, None], len(truth.kind), axis=1)
        x = np.vstack([truth.at("ppf", tail), truth.at("isf", tail)])
        weights = np.pi * np.cosh(t)[:, None] * tail * (1 - tail) * _REACH / len(t)
        return _summed(models, truth, x, np.vstack([weights, weights]))

    ends, _ = mean_at(np.array([_REACH]))
    nodes, cross, change = _LEAST_NODES // 4, None, np.array(np.inf)
    most = min(_MOST_NODES, max(_LEAST_NODES, _BUDGET // models.kind.size // 2))
    while nodes <= most // 2 and abs(change).max() > _SETTLED:
        previous, (cross, own) = cross, mean_at((np.arange(nodes) + 0.5) * _REACH / nodes)
        change, nodes = change if previous is None else cross - previous, 2 * nodes
    assert cross is not None
    return np.where(abs(ends) < 1e-3 * (1 + abs(cross)), cross, np.inf), own, change
