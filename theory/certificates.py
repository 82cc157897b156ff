"""Exact proofs that a polynomial, or a ratio of two, is nonnegative on a box.

On a box a polynomial is a weighted mean of its Bernstein coefficients, so it is nonnegative if
they all are. Halving the box brings the coefficients closer to the values. No step rounds.
"""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from math import comb
from numbers import Rational
from typing import Any

import numpy as np
import sympy
from sympy.polys.polyerrors import BasePolynomialError

Box = Mapping[sympy.Symbol, tuple[Any, Any]]
_Sides = list[tuple[Fraction, Fraction]]


@dataclass(frozen=True)
class Certificate:
    """If it is not `proved` and has no `counterexample`, the question is left open.

    Example:
        >>> x = sympy.Symbol("x")
        >>> nonnegative(x - 1, {x: (0, 1)}).counterexample
        {x: 1/2}
    """

    proved: bool
    coefficients: int  # Bernstein coefficients of the numerator, on the whole box
    negative: int  # how many of those are below zero
    boxes: int  # boxes examined: 1 means no subdivision
    counterexample: dict[sympy.Symbol, sympy.Rational] | None = None

    def __bool__(self) -> bool:
        return self.proved


def nonnegative(expression: Any, box: Box, most_boxes: int = 400) -> Certificate:
    """Is the expression ≥ 0 wherever it is defined on the closed box?

    Args:
        expression: A rational function of the box's symbols, with rational coefficients, whose
            denominator does not change sign.
        box: The rational ends of each symbol's range.
        most_boxes: After examining this many parts of it, the question is left open.

    Returns:
        A `Certificate`. A counterexample is a point inside the box.

    Example:
        >>> x = sympy.Symbol("x")
        >>> nonnegative(x**2 - x + sympy.Rational(1, 3), {x: (0, 1)}).proved
        True
    """
    expression, sides = sympy.sympify(expression, strict=True), _sides(box)
    if expression.has(sympy.Float):
        raise ValueError(f"a proof needs exact coefficients, but {expression} holds a float")
    try:
        ratio = sympy.field(list(box), sympy.QQ)[0].from_expr(expression)
    except ValueError, BasePolynomialError:
        raise ValueError(f"{expression} is not a rational function of {list(box)}") from None
    top, bottom = _powers(ratio.numer, sides), _powers(ratio.denom, sides)
    for sign in (1, -1):
        if _search(sign * bottom, sides, most_boxes)[0]:
            break
    else:
        raise ValueError(f"the denominator of {expression} may change sign on the box")
    proved, boxes, point = _search(sign * top, sides, most_boxes)
    first = _bernstein(sign * top, sides)
    found = None if point is None else dict(zip(box, map(sympy.Rational, point), strict=True))
    return Certificate(proved, first.size, int((first < 0).sum()), boxes, found)


def _sides(box: Box) -> _Sides:
    for symbol, (low, high) in box.items():
        if not (isinstance(low, Rational) and isinstance(high, Rational) and low < high):
            raise ValueError(f"{symbol} needs rational ends with low < high, got {low}, {high}")
    return [(_fraction(low), _fraction(high)) for low, high in box.values()]


def _fraction(value: Any) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))


def _powers(polynomial: Any, sides: _Sides) -> np.ndarray:
    """Coefficients by power, without any factor xᵏ whose x is nonnegative on the box."""
    if not polynomial:
        return np.zeros((1,) * len(sides), dtype=object)
    exponents = np.array(polynomial.monoms())
    exponents -= exponents.min(axis=0) * [low >= 0 for low, _ in sides]
    table = np.zeros(exponents.max(axis=0) + 1, dtype=object)
    table[tuple(exponents.T)] = [_fraction(each) for each in polynomial.coeffs()]
    return table


def _bernstein(powers: np.ndarray, sides: _Sides) -> np.ndarray:
    for low, high in sides:
        span = range(powers.shape[0])
        # Put x = low + (high − low)u; then uʲ has the coefficients C(i, j)/C(degree, j).
        shift = [
            [comb(k, j) * low ** max(k - j, 0) * (high - low) ** j for j in span] for k in span
        ]
        basis = [[Fraction(comb(i, j), comb(span[-1], j)) for i in span] for j in span]
        powers = np.tensordot(powers, np.array(shift) @ np.array(basis), axes=(0, 0))
    return powers


def _value(powers: np.ndarray, point: list[Fraction]) -> Fraction:
    for x in point:
        powers = np.tensordot(powers, np.array([x**k for k in range(len(powers))]), axes=(0, 0))
    return powers.item()


def _search(
    powers: np.ndarray, sides: _Sides, most_boxes: int
) -> tuple[bool, int, list[Fraction] | None]:
    """Halve the box with the lowest coefficient, until none is negative or a centre is."""
    doubtful: list[tuple[Fraction, int, int, _Sides]] = []
    numbers, fresh, depth = count(1), [sides], 0
    axes = [axis for axis, size in enumerate(powers.shape) if size > 1]
    while True:
        for part in fresh:
            boxes = next(numbers)
            if (lowest := _bernstein(powers, part).min()) < 0:
                centre = [(low + high) / 2 for low, high in part]
                if _value(powers, centre) < 0:
                    return False, boxes, centre
                heapq.heappush(doubtful, (lowest, boxes, depth, part))
        if not doubtful or boxes >= most_boxes:
            return not doubtful, boxes, None
        _, _, depth, part = heapq.heappop(doubtful)
        axis, depth = axes[depth % len(axes)], depth + 1
        low, high = part[axis]
        halves = (low, (low + high) / 2), ((low + high) / 2, high)
        fresh = [[*part[:axis], half, *part[axis + 1 :]] for half in halves]
