"""Where the formulas apply. Each refusal names the value and the rule that it breaks."""

import math
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

# Eigenvalues that miss the domain by no more than this are moved onto its edge.
_ROUNDING = 1e-12

# name: (upper end, whether the upper end is allowed); every lower end is 0, and is excluded.
_RANGES = {
    "delta": (1, True),
    "beta": (2, True),
    "omega": (1, True),
    "gamma": (1, True),
    "alpha": (1, False),
    "rho": (1, False),
    "epsilon": (1, False),
    "c1": (math.inf, False),
}
_COUNTS = ("n", "m")


def checked(**given: Any) -> dict[str, Any]:
    """The values as Fractions if all of them are rational, and otherwise as floats."""
    values = {name: _number(name, value) for name, value in given.items()}
    if any(type(value) is float for value in values.values()):
        values = {name: float(value) for name, value in values.items()}
        _absorb_rounding(values)
    for name, value in values.items():
        if name not in _COUNTS:
            top, closed = _RANGES[name]
            if not (0 < value < top or (closed and value == top)):
                span = f"(0, {top}{']' if closed else ')'}"
                raise ValueError(f"{name} must lie in {span}, got {given[name]}")
    if "delta" in values and "beta" in values:
        delta, beta = values["delta"], values["beta"]
        if not delta <= beta <= 2 - delta:
            raise ValueError(
                f"beta must lie between delta and 2 − delta, got beta={beta} with delta={delta}"
            )
    return values


def _number(name: str, value: Any) -> Any:
    if name not in _RANGES and name not in _COUNTS:
        raise ValueError(f"unknown symbol {name!r}; choose from {', '.join([*_COUNTS, *_RANGES])}")
    if type(value) not in (float, int):
        if isinstance(value, bool) or not isinstance(value, Real):
            raise ValueError(f"{name} must be a real number, got {value!r}")
        if isinstance(value, Rational):
            value = Fraction(int(value.numerator), int(value.denominator))
        else:
            value = float(value)
    if name in _COUNTS:
        if not (value >= 2 and value % 1 == 0):
            raise ValueError(f"{name} must be a whole number of at least 2, got {value}")
        return int(value)
    return value


def _absorb_rounding(values: dict[str, float]) -> None:
    if 1 < values.get("delta", 0) <= 1 + _ROUNDING:
        values["delta"] = 1.0
    if "delta" in values and "beta" in values:
        delta, beta = values["delta"], values["beta"]
        if delta * (1 - _ROUNDING) <= beta <= 2 - delta + _ROUNDING:
            values["beta"] = min(max(beta, delta), 2 - delta)
