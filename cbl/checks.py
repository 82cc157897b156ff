"""Checks on arguments, each with a message that names the value and the rule it breaks."""

import numbers
import os
from typing import Any

import numpy as np
import psutil


def whole(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """The value as an int; 1e6 counts as whole."""
    integral = isinstance(value, numbers.Integral) or (
        isinstance(value, float) and value.is_integer()
    )
    in_range = integral and least <= value and (most is None or value <= most)
    if isinstance(value, bool) or not in_range:
        span = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {span}, got {value!r}")
    return int(value)


def fraction(name: str, value: Any, include_one: bool = True) -> float:
    """The value as a float in (0, 1], or in (0, 1)."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and (0 < value < 1 or (include_one and value == 1))):
        raise ValueError(f"{name} must lie in (0, 1{']' if include_one else ')'}, got {value!r}")
    return float(value)


def real_array(name: str, value: Any, *axes: str) -> np.ndarray:
    """The value as a float64 array with these axes."""
    layout = f"[{', '.join(axes)}]"
    try:
        array = np.asarray(value).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers, {layout}: {error}") from None
    if array.ndim != len(axes):
        raise ValueError(f"{name} must have the axes {layout}, got shape {array.shape}")
    return array


def fits_in_memory(what: str, size: float) -> None:
    """Refuse a job of this many bytes at once, rather than be killed part of the way through."""
    if size > 2**26 and size > (memory := psutil.virtual_memory().total):
        raise ValueError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, "
            f"and this machine has {memory / 1e9:,.1f} GB"
        )


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
