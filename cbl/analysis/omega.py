"""A search for a vector on which an operator breaks Eq. 2."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from cbl.compress import Operator
from cbl.kernel.streams import COMPRESSION, agent_keys
from cbl.validation import fraction

FALSE_ALARM = 1e-6  # the most that a random operator, true to its ω, is accused
_CLIMB = 300
_DRAWS = 2 ** np.arange(4, 14)  # a vector that looks bad has its draws doubled
_STAKES = 1 - np.array([1e-9, 0.5, 0.75, 0.9, 0.97, 0.99])


@dataclass(frozen=True)
class Attack:
    """The worst vector found, and 𝔼‖Q(x) − x‖² / ‖x‖² there, which may be at most 1 − ω."""

    vector: np.ndarray
    error: float
    allowed: float
    broken: bool
    vectors: int
    draws: int = 1  # behind `error`


def attack(operator: Operator, m: int, more: Iterable[np.ndarray] = (), seed: int = 0) -> Attack:
    """Try extremal and random vectors of length m, and `more`, such as those that a run offers."""
    allowed = 1 - fraction(f"the ω of {operator.label}", operator.omega(m))
    rng = np.random.default_rng(seed)
    vectors = [*probes(m, rng), *more]
    if operator.deterministic:
        return _climb(operator, vectors, allowed, rng)
    return _race(operator, vectors, allowed, seed)


def probes(m: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Flat vectors defeat a sparsifier; a peak over a low plateau defeats a quantiser."""
    flat, position = np.ones(m), np.arange(m)
    yield from (flat, -flat, np.where(position % 2, -1.0, 1.0), 0 * flat)
    for width in sorted({1, int(m**0.5), m // 2}):
        yield from (1.0 * (position < width), 1.0 * (position >= m - width))
    for plateau in (0.499, 0.166, 0.0714, 0.01):
        yield np.where(position, plateau, 1.0)
    for scale in (1e-6, 1.0, 1e6):
        yield from (scale * rng.standard_normal(m), scale * (rng.random(m) - 10))
    yield from (rng.standard_cauchy(m), np.linspace(0, 1, m))


def _with_rounding(allowed: float) -> float:
    return allowed * (1 + 1e-12) + 2.0**-52


def _errors(operator: Operator, x: np.ndarray, keys: np.ndarray) -> np.ndarray:
    squares = np.array([np.square(operator.apply(x, key)[0] - x).sum() for key in keys])
    return squares / (x @ x) if x.any() else np.where(squares > 0, np.inf, 0.0)


def _climb(
    operator: Operator, vectors: list[np.ndarray], allowed: float, rng: np.random.Generator
) -> Attack:
    """If no probe breaks it, move the worst one at random and keep each change for the worse."""
    key, tried = np.zeros(1, np.uint64), len(vectors)
    errors = [_errors(operator, x, key)[0] for x in vectors]
    worst, error = vectors[np.argmax(errors)], max(errors)
    while error <= _with_rounding(allowed) and tried < len(vectors) + _CLIMB:
        size, share = 10 ** rng.uniform(-3, 0) * abs(worst).max(), rng.random()
        x = worst + size * rng.standard_normal(worst.size) * (rng.random(worst.size) < share)
        if (found := _errors(operator, x, key)[0]) > error:
            worst, error = x, found
        tried += 1
    return Attack(worst, float(error), allowed, bool(error > _with_rounding(allowed)), tried)


def _race(operator: Operator, vectors: list[np.ndarray], allowed: float, seed: int) -> Attack:
    """Bet on each error exceeding 1 − ω. A fair game rarely makes anyone rich, whenever they stop.

    Unlike a t-test, this holds for rand_k on a single peak, which it misses nearly every time.
    """
    keys, limit = agent_keys(seed, COMPRESSION, _DRAWS[-1]), _with_rounding(allowed)
    seen = [np.zeros(0)] * len(vectors)
    suspects = list(range(len(vectors)))

    def verdict(j: int, broken: bool) -> Attack:
        mean = float(seen[j].mean())
        return Attack(vectors[j], mean, allowed, broken, len(vectors), seen[j].size)

    for draws in _DRAWS:
        for j in suspects:
            seen[j] = np.r_[seen[j], _errors(operator, vectors[j], keys[seen[j].size : draws])]
            wealth = np.log1p(np.outer(_STAKES, seen[j] / limit - 1)).sum(axis=1)
            if logsumexp(wealth) > np.log(_STAKES.size * len(vectors) / FALSE_ALARM):
                return verdict(j, broken=True)
        suspects = [j for j in suspects if seen[j].mean() > limit]
    return verdict(int(np.argmax([each.mean() for each in seen])), broken=False)
