"""An array of SciPy distributions, held as arrays of their parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Distributions:
    """Entry e is families[kind[e]], with parameters[e]: its shapes, then loc, then any scale."""

    families: tuple[Any, ...]
    kind: np.ndarray
    parameters: np.ndarray

    @classmethod
    def of(cls, name: str, given: Any, *axes: str) -> Self:
        """From one frozen distribution with arrays for parameters, or nested lists of them."""
        families: dict[Any, tuple[int, Any]] = {}
        nested = np.array(given, dtype=object)
        kinds, rows = [], []
        for frozen in nested.flat:
            family, values = _unfrozen(name, frozen)
            # Each frozen distribution holds a copy of its family.
            stock = type(family) is type(getattr(stats, str(family.name), None))
            kinds.append(
                families.setdefault(family.name if stock else id(family), (len(families), family))[
                    0
                ]
            )
            rows.append(np.stack(np.broadcast_arrays(*values), axis=-1).astype(np.float64))
        inner = {row.shape[:-1] for row in rows}
        shape = nested.shape + next(iter(inner), ())
        if len(inner) != 1 or len(shape) != len(axes):
            raise ValueError(f"{name} must have the axes [{', '.join(axes)}], got shape {shape}")
        parameters = np.zeros((len(rows), *inner.pop(), max(row.shape[-1] for row in rows)))
        for target, row in zip(parameters, rows, strict=True):
            target[..., : row.shape[-1]] = row
        kind = np.repeat(kinds, np.prod(shape) // len(kinds)).reshape(shape)
        table = cls(tuple(f for _, f in families.values()), kind, parameters.reshape(*shape, -1))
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

    def support(self) -> np.ndarray:
        """The lower and the upper ends."""
        return self._pair("support")

    def moments(self) -> np.ndarray:
        """The means and the variances."""
        return self._pair("stats")

    def _pair(self, method: str) -> np.ndarray:
        pair = np.empty((2, *self.kind.shape))
        with np.errstate(invalid="ignore"):
            for family, mask, parameters in self.each():
                pair[0][mask], pair[1][mask] = getattr(family, method)(*parameters)
        return pair

    def at(self, method: str, x: np.ndarray) -> np.ndarray:
        """A method such as "ppf" or "logpdf" of every entry, at x[point, agent]."""
        values = np.empty((len(x), *self.kind.shape))
        for family, mask, parameters in self.each():
            mass = method == "logpdf" and isinstance(family, stats.rv_discrete)
            function = getattr(family, "logpmf" if mass else method)
            with np.errstate(divide="ignore", over="ignore", under="ignore", invalid="ignore"):
                values[:, mask] = function(x[:, mask.nonzero()[0]], *parameters)
        return values

    def contents(self) -> list[Any]:
        """What decides the distributions. Quantiles tell apart families that a user made."""
        grid = np.linspace(0, 1, 258)[1:-1]
        made = [(f.name, f.ppf(grid, *p[:, 0])) for f, _, p in self.each()]
        return [
            self.kind.astype(np.int64),
            self.parameters,
            *(part for pair in made for part in pair),
        ]


def _parameter_names(family: Any) -> list[str]:
    shapes = (family.shapes or "").replace(",", " ").split()
    return [*shapes, "loc"] + ["scale"] * isinstance(family, stats.rv_continuous)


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
    return frozen.dist, [values[each] for each in names]
