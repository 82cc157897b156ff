"""−E log ℓ under the truth, for SciPy distributions: by formula, sum or quadrature."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from cbl.problem.families import Distributions
from cbl.problem.quantiles import LogDensities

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
    # A shift of d spreads moves a divergence D by about d√(2D), or by 2dD where D is large.
    twice = 2 * np.nan_to_num(cross - own[:, None], posinf=0).clip(0)
    shift = models.rounding() + truth.rounding()[:, None]
    error += (shift * (np.sqrt(twice) + twice)).mean(axis=0)
    return cross, own, error + error[cross.mean(axis=0).argmin()]


def _estimates(models: Distributions, truth: Distributions) -> tuple[np.ndarray, ...]:
    n, m = models.kind.shape
    cross, own, doubt = np.empty((n, m)), np.empty(n), np.zeros((n, m))
    with np.errstate(invalid="ignore", over="ignore"):
        if (counted := truth.discrete).any():
            cross[counted], own[counted] = _summed(models[counted], truth[counted])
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
            f"than its model under hypothesis {v}, or takes a value that the model cannot"
        )
    return cross, own, 4 * abs(doubt).mean(axis=0)


def _summed(models: Distributions, truth: Distributions) -> tuple[np.ndarray, np.ndarray]:
    x, weights = _atoms(truth)
    cross = _mean(partial(models.at, "logpdf"), [x], weights, models.kind.size)
    return -cross, special.entr(weights).sum(axis=0)


def _atoms(truth: Distributions) -> tuple[np.ndarray, np.ndarray]:
    """The values [point, agent] that discrete truths take, and their probabilities."""
    edge = np.full((1, len(truth.kind)), _TAIL)
    (low,), (high,) = truth.at("ppf", edge), truth.at("ppf", 1 - edge)
    listed = [each for each in truth.each() if hasattr(each[0], "xk")]  # rv_discrete(values=...)
    counts = np.round(high - low) + 1
    for family, mask, _ in listed:
        counts[mask] = len(family.xk)
    if not counts.max() <= _MOST_POINTS:
        raise ValueError(f"a discrete truth may spread over at most {_MOST_POINTS:,} values")
    steps = np.arange(counts.max())[:, None]
    x = low + steps
    for family, mask, (loc,) in listed:
        x[: len(family.xk), mask] = family.xk[:, None] + loc
    return x, np.where(steps < counts, np.exp(truth.at("logpdf", x)), 0)


def _mean(
    log_densities: Callable[..., np.ndarray], points: list, weights: np.ndarray, entries: int
) -> np.ndarray:
    """The weighted sum over the points, a few at a time."""
    total: np.ndarray = np.zeros(())
    step = max(1, _AT_ONCE // entries)
    for start in range(0, len(weights), step):
        part = slice(start, start + step)
        logs, weight = log_densities(*(each[part] for each in points)), weights[part, :, None]
        # SciPy's densities can underflow at the outermost points.
        total = total + np.where((weight > 1e-9) | np.isfinite(logs), weight * logs, 0).sum(axis=0)
    return total


def _integrated(models: Distributions, truth: Distributions) -> tuple[np.ndarray, ...]:
    """Tanh-sinh quadrature over the truth's quantiles, its nodes doubled until it settles."""
    of_models, of_truth = LogDensities(models, truth), LogDensities(truth[:, None], truth)

    def mean_at(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tail = np.repeat(1 / (1 + np.exp(np.pi * np.sinh(t)))[:, None], len(truth.kind), axis=1)
        x = np.vstack([truth.at("ppf", tail), truth.at("isf", tail)])
        below, above = np.vstack([tail, 1 - tail]), np.vstack([1 - tail, tail])
        weights = np.pi * np.tile(np.cosh(t), 2)[:, None] * below * above * _REACH / len(t)
        nodes = [x, below, above], weights, models.kind.size
        return -_mean(of_models, *nodes), -_mean(of_truth, *nodes)[:, 0]

    ends, _ = mean_at(np.array([_REACH]))
    nodes, cross, change = _LEAST_NODES // 4, None, np.array(np.inf)
    most = min(_MOST_NODES, max(_LEAST_NODES, _BUDGET // models.kind.size // 2))
    while nodes <= most // 2 and abs(change).max() > _SETTLED:
        previous, (cross, own) = cross, mean_at((np.arange(nodes) + 0.5) * _REACH / nodes)
        change, nodes = change if previous is None else cross - previous, 2 * nodes
    assert cross is not None
    return np.where(abs(ends) < 1e-3 * (1 + abs(cross)), cross, np.inf), own, change
