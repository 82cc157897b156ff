"""Checks on arguments, each with a message that names the value and the rule it breaks."""

import numbers
import os
import sys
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
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (number and (0 < value < 1 or (include_one and value == 1))):
        raise ValueError(f"{name} must lie in (0, 1{']' if include_one else ')'}, got {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not (
        isinstance(value, numbers.Real) and 0 < float(value) < np.inf
    ):
        raise ValueError(f"{name} must be a positive number, got {value!r}")
    return float(value)


def real_array(name: str, value: Any, *axes: str) -> np.ndarray:
    """The value as a float64 array with these axes."""
    layout = f"[{', '.join(axes)}]"
    if is_masked(value):
        raise ValueError(f"{name} must not have masked entries: fill them in, or leave them out")
    try:
        array = np.asarray(value).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers, {layout}: {error}") from None
    if array.ndim != len(axes):
        raise ValueError(f"{name} must have the axes {layout}, got shape {array.shape}")
    return array


def is_masked(value: Any) -> bool:
    """Whether a NumPy mask hides any entry. `np.asarray` would expose it, even in a list."""
    if not isinstance(value, list | tuple):
        return isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value)
    nested = any(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, value)))
    return nested and any(map(is_masked, value))


def unmasked(value: Any, gap: Any) -> Any:
    """The array or nested lists, with `gap` in place of each masked entry."""
    if not is_masked(value):
        return value
    if isinstance(value, list | tuple):
        return [unmasked(each, gap) for each in value]
    return np.where(value.mask, np.array(gap), value.data)[()]


def fits_in_memory(what: str, size: float) -> None:
    """Refuse a job of this many bytes at once, rather than be killed part of the way through."""
    if size > 2**26 and size > (memory := _usable_memory()):
        raise ValueError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, "
            f"and this process can have {memory / 1e9:,.1f} GB"
        )


def _usable_memory() -> int:
    """The machine's bytes, or what `ulimit -v` or `ulimit -d` leaves of them."""
    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, spent in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                limits.append(max(0, limit - spent))
    return min(limits)


def usable_cores(threads: int | None = None) -> int:
    """How many cores this process may use, or the number of threads if that is smaller."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return cores if threads is None else min(cores, whole("threads", threads))
