"""An array of SciPy distributions, held as arrays of their parameters."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special, stats

from cbl.problem.base import precision
from cbl.validation import is_masked

_UNDERFLOW = -700.0
# SciPy takes the log of these families' densities, which underflow in the tails.
_STANDARD_LOG_DENSITIES: dict[type, Any] = {
    type(stats.laplace): lambda z: -abs(z) - np.log(2),
    type(stats.hypsecant): lambda z: np.log(2 / np.pi) - np.logaddexp(z, -z),
    type(stats.moyal): lambda z: -(z + np.exp(-z) + np.log(2 * np.pi)) / 2,
    type(stats.foldnorm): lambda z, c: np.logaddexp(*map(stats.norm.logpdf, (z - c, z + c))),
    type(stats.rice): lambda z, b: np.log(z * special.i0e(z * b)) - (z - b) ** 2 / 2,
    type(stats.dlaplace): lambda k, a: np.log(np.tanh(a / 2)) - a * abs(k),
    type(stats.planck): lambda k, rate: np.log(-np.expm1(-rate)) - rate * k,
    type(stats.logser): lambda k, p: k * np.log(p) - np.log(-k * np.log1p(-p)),
}


@dataclass(frozen=True)
class Distributions:
    """Entry e is families[kind[e]], with parameters[e]: its shapes, then loc, then any scale."""

    families: tuple[Any, ...]
    kind: np.ndarray
    parameters: np.ndarray
    precision: np.dtype  # the coarsest type that a parameter came in

    @classmethod
    def of(cls, name: str, given: Any, *axes: str) -> Self:
        """From one frozen distribution with arrays for parameters, or nested lists of them."""
        families: dict[Any, tuple[int, Any]] = {}
        nested = np.array(given, dtype=object)
        kinds, rows, precisions = [], [], []
        for frozen in nested.flat:
            family, values = _unfrozen(name, frozen)
            # Each frozen distribution holds a copy of its family.
            identity = family.name if _is_stock(family) else id(family)
            kinds.append(families.setdefault(identity, (len(families), family))[0])
            precisions.append(precision(values))
            rows.append(np.stack(np.broadcast_arrays(*values), axis=-1).astype(np.float64))
        inner = {row.shape[:-1] for row in rows}
        shape = nested.shape + next(iter(inner), ())
        if len(inner) != 1 or len(shape) != len(axes):
            raise ValueError(f"{name} must have the axes [{', '.join(axes)}], got shape {shape}")
        parameters = np.zeros((len(rows), *inner.pop(), max(row.shape[-1] for row in rows)))
        for target, row in zip(parameters, rows, strict=True):
            target[..., : row.shape[-1]] = row
        kind = np.repeat(kinds, math.prod(shape) // len(kinds)).reshape(shape)
        different = tuple(family for _, family in families.values())
        coarsest = min(precisions, key=lambda each: each.itemsize)
        table = cls(different, kind, parameters.reshape(*shape, -1), coarsest)
        if (bad := np.isnan(table.support()[0]) | ~np.isfinite(table.parameters).all(-1)).any():
            place = ", ".join(f"{a} {i}" for a, i in zip(axes, np.argwhere(bad)[0], strict=True))
            raise ValueError(f"{name} has parameters outside its distribution's range, at {place}")
        return table

    def __getitem__(self, agents: Any) -> Self:
        return replace(self, kind=self.kind[agents], parameters=self.parameters[agents])

    def each(self) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        """Each family, the mask of its entries, and their parameters as [parameter, entry]."""
        for k, family in enumerate(self.families):
            if (mask := self.kind == k).any():
                yield family, mask, self.parameters[mask].T[: len(_parameter_names(family))]

    @property
    def discrete(self) -> np.ndarray:
        return np.array([isinstance(each, stats.rv_discrete) for each in self.families])[self.kind]

    @property
    def normal(self) -> bool:
        return all(type(family) is type(stats.norm) for family in self.families)

    @property
    def power(self) -> int | None:
        """p, if every log-density is a constant less |z|ᵖ/p: all are normal, or all Laplace."""
        laplace = all(type(family) is type(stats.laplace) for family in self.families)
        return 2 if self.normal else 1 if laplace else None

    def support(self) -> np.ndarray:
        """The lower and the upper ends."""
        return self._pair("support")

    def moments(self) -> np.ndarray:
        """The means and the variances."""
        return self._pair("stats")

    def scales(self) -> np.ndarray:
        scales = np.ones(self.kind.shape)
        for family, mask, parameters in self.each():
            scales[mask] = _split(family, parameters)[2]
        return scales

    def rounding(self) -> np.ndarray:
        """About how far the parameters' last digits move each entry, in units of its spread."""
        size = np.ones(self.kind.shape)
        for family, mask, parameters in self.each():
            shapes, loc, scale = _split(family, parameters)
            size[mask] += abs(loc) / scale + np.sqrt(abs(shapes).sum(axis=0))
        return float(np.finfo(self.precision).eps) * size

    def _pair(self, method: str) -> np.ndarray:
        pair = np.empty((2, *self.kind.shape))
        with np.errstate(invalid="ignore"):
            for family, mask, parameters in self.each():
                pair[0][mask], pair[1][mask] = getattr(family, method)(*parameters)
        return pair

    def at(self, method: str, x: np.ndarray) -> np.ndarray:
        """A method such as "ppf" or "logpdf" of every entry, at x[point, agent]."""
        values = np.empty((len(x), self.kind.size))
        for family, places, agents, parameters in self._flattened:
            with np.errstate(divide="ignore", over="ignore", under="ignore", invalid="ignore"):
                points = x.take(agents, axis=1)
                if method == "logpdf":
                    values[:, places] = _log_density(family, points, parameters)
                else:
                    values[:, places] = getattr(family, method)(points, *parameters)
        return values.reshape(len(x), *self.kind.shape)

    @cached_property
    def _flattened(self) -> list[tuple[Any, Any, np.ndarray, list[np.ndarray]]]:
        """As `each`, with its entries' places and agents. A shared parameter is one number."""
        return [
            (
                family,
                slice(None) if mask.all() else np.flatnonzero(mask),
                mask.nonzero()[0],
                [row.copy() if np.ptp(row) else row[:1] for row in parameters],
            )
            for family, mask, parameters in self.each()
        ]

    def contents(self) -> list[Any]:
        """What decides the distributions. Quantiles tell apart families that a user made."""
        grid = np.linspace(0, 1, 258)[1:-1]
        parts: list[Any] = [self.kind.astype(np.int64), self.parameters]
        for family, _, parameters in self.each():
            parts += [family.name, family.ppf(grid, *parameters[:, 0])]
            if hasattr(family, "xk"):
                parts += [family.xk, family.pk]
        return parts if self.precision == np.float64 else [*parts, self.precision.name]


def _is_stock(family: Any) -> bool:
    return type(family) is type(getattr(stats, str(family.name), None))


def _split(family: Any, parameters: Any) -> tuple[np.ndarray, np.ndarray, Any]:
    """The shapes, loc and scale."""
    if isinstance(family, stats.rv_discrete):
        return parameters[:-1], parameters[-1], 1.0
    return parameters[:-2], parameters[-2], parameters[-1]


def _log_density(family: Any, x: np.ndarray, parameters: Any) -> np.ndarray:
    shapes, loc, scale = _split(family, parameters)
    z, possible = (x - loc) / scale, True
    if isinstance(family, stats.rv_discrete):
        z = _snapped(family, z)
        logs, possible = family.logpmf(z, *shapes), z == np.round(z)
    elif _is_stock(family) and family._support_mask(z, *shapes).all():
        # SciPy's checks on every entry would take several times as long as the formula.
        if type(family) in _STANDARD_LOG_DENSITIES:
            return _STANDARD_LOG_DENSITIES[type(family)](z, *shapes) - np.log(scale)
        flat = [np.tile(each, len(z)) if each.size > 1 else each for each in shapes]
        return np.broadcast_to(family._logpdf(z.ravel(), *flat), z.size).reshape(z.shape) - np.log(
            scale
        )
    else:
        logs = family.logpdf(x, *parameters)
    if type(family) in _STANDARD_LOG_DENSITIES and (lost := logs < _UNDERFLOW).any():
        exact = _STANDARD_LOG_DENSITIES[type(family)](z, *shapes) - np.log(scale)
        logs = np.where(lost & possible & (z >= family.a), exact, logs)
    return logs


def _snapped(family: Any, z: np.ndarray) -> np.ndarray:
    """A discrete family's own values, where adding and taking away `loc` has rounded them."""
    if hasattr(family, "xk"):  # rv_discrete(values=...), which are sorted
        nearest = family.xk[np.searchsorted((family.xk[:-1] + family.xk[1:]) / 2, z)]
    else:
        nearest = np.round(z)
    return np.where(np.isclose(z, nearest, rtol=1e-12, atol=1e-12), nearest, z)


def _parameter_names(family: Any) -> list[str]:
    shapes = (family.shapes or "").replace(",", " ").split()
    return [*shapes, "loc"] if isinstance(family, stats.rv_discrete) else [*shapes, "loc", "scale"]


def _unfrozen(name: str, frozen: Any) -> tuple[Any, list[Any]]:
    if isinstance(frozen, stats.Normal):
        return stats.norm, [frozen.mu, frozen.sigma]
    kinds = stats.rv_continuous, stats.rv_discrete
    if isinstance(frozen, kinds) and not frozen.shapes:
        frozen = frozen()
    if not isinstance(getattr(frozen, "dist", None), kinds):
        raise ValueError(
            f"{name} must be frozen SciPy distributions of one variable, such as "
            f"stats.norm(loc, scale), alone or in lists of equal length; got {frozen!r:.60}"
        )
    names = _parameter_names(frozen.dist)
    values = {"loc": 0, "scale": 1} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    if is_masked(list(values.values())):
        raise ValueError(f"{name} must not have masked parameters")
    return frozen.dist, [values[each] for each in names]
