"""From an expression of `theory.symbolic` to its value."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import sympy

from . import symbolic
from .domain import checked

STEP_SIZES = {
    "paper": "gamma",
    "repaired": "gamma_repaired",
    "dagger": "gamma_dagger",
    "critical": "gamma_crit",
}


def evaluate(expression: sympy.Expr, **values: Any) -> Any:
    """The value of an expression.

    Args:
        expression: One of `theory.symbolic`, or your own in its symbols.
        values: By the symbols' names.

    Returns:
        An exact number if every input is rational, and otherwise a float.

    Example:
        >>> from fractions import Fraction
        >>> evaluate(symbolic.gamma, delta=Fraction(1, 40), beta=1, omega=1)
        1/13922
    """
    return substitute((expression,), checked(**values))[0]


def step_size(name: str, *, delta: float, beta: float, omega: float) -> float:
    """A step size, by name.

    Args:
        name: "paper" (γ*), "repaired" (γ**), "dagger" (γ†) or "critical" (γ_crit).
        delta, beta, omega: δ, β and ω.

    Returns:
        γ. Only γ_crit can exceed 1.

    Example:
        >>> step_size("critical", delta=1, beta=1, omega=1)
        2.0
    """
    values = checked(delta=delta, beta=beta, omega=omega)
    return named_step(name, {key: float(value) for key, value in values.items()})


def named_step(name: str, values: dict[str, Any]) -> Any:
    if name not in STEP_SIZES:
        raise ValueError(f"unknown step size {name!r}; choose from {', '.join(STEP_SIZES)}")
    return substitute((getattr(symbolic, STEP_SIZES[name]),), values)[0]


def substitute(expressions: tuple[sympy.Expr, ...], values: dict[str, Any]) -> list[Any]:
    """Several expressions at values that have been through `checked`."""
    symbols = _symbols(expressions)
    try:
        arguments = [values[symbol.name] for symbol in symbols]
    except KeyError as missing:
        raise ValueError(f"the expression needs a value for {missing.args[0]}") from None
    if type(next(iter(values.values()), None)) is not float:
        point = dict(zip(symbols, map(sympy.sympify, arguments), strict=True))
        return [expression.xreplace(point) for expression in expressions]
    try:
        return [float(value) for value in _compiled(expressions)(*arguments)]
    except ArithmeticError:
        raise ValueError(
            f"a constant is undefined or beyond the range of floats at {values}; "
            "fractions give exact values of any size"
        ) from None


@lru_cache(maxsize=256)
def _symbols(expressions: tuple[sympy.Expr, ...]) -> list[sympy.Symbol]:
    return sorted(set().union(*(each.free_symbols for each in expressions)), key=str)


@lru_cache(maxsize=256)
def _compiled(expressions: tuple[sympy.Expr, ...]) -> Callable[..., list[float]]:
    return sympy.lambdify(_symbols(expressions), list(expressions), "math", docstring_limit=0)
