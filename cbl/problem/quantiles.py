"""Log-densities at a truth's quantiles, even those that round onto an end of its support."""

import numpy as np

from cbl.problem.families import Distributions

_NEAREST_ZERO = 1e-290


class LogDensities:
    """Gamma(0.01) has 0.06% of its mass below the least float, and Beta(0.1, 0.1) 1% at 1.0.

    So close to an end, densities and the truth's tail are powers of the distance from it. A
    log-density is then linear in the log of the tail, along a line that two floats fix.
    """

    def __init__(self, models: Distributions, truth: Distributions) -> None:
        self.models, self.lines = models, []
        scales, ends = truth.scales(), truth.support()
        for side, (end, inward, tail) in enumerate(zip(ends, (1, -1), ("cdf", "sf"), strict=True)):
            if not (bounded := np.isfinite(end) & ~truth.discrete).any():
                continue
            with np.errstate(divide="ignore", invalid="ignore"):
                # The geometric mean of the floats' spacing and the scale is far from both.
                distance = np.sqrt(np.finfo(float).eps * abs(end) * scales) + _NEAREST_ZERO * scales
                x = end + inward * distance * np.array([[1], [1 / 16]])
                (outer, inner), logs = truth.at(tail, x), models.at("logpdf", x)
                slope = (logs[1] - logs[0]) / np.log(inner / outer)[:, None]
            reach = np.where(bounded & (inner > 0) & (inner < outer), outer, 0)
            self.lines.append((side, reach, logs[0], slope))

    def __call__(self, x: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """At x[point, agent], which has these shares of the truth below and above it."""
        logs = self.models.at("logpdf", x)
        for side, reach, start, slope in self.lines:
            tail = (below, above)[side]
            t, i = np.nonzero(tail < reach)
            logs[t, i] = start[i] + slope[i] * np.log(tail[t, i] / reach[i])[:, None]
        return logs
