"""How functions are compiled, and called."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
from numba.core import cgutils

from cbl.kernel.cache import Cache
from cbl.kernel.lanes import intrinsic

# Without reference counts (_nrt) a call costs half as much; such a function cannot allocate.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function into each of its compiled callers."""
    return numba.njit(forceinline=True, **_INTERNAL)(function)


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that other compiled code calls, but that is too large to inline."""
    return numba.njit(**_INTERNAL)(function)


def template(function: Callable[..., Any]) -> Any:
    """Paste a function into its caller before typing, so that it can return a row."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    return cached(function, nogil=True, **_OPTIONS)


def cached(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = Cache(dispatcher)
    return dispatcher


@cache
def address(function: Any, *types: Any) -> int:
    """Where a compiled function's code is, for these types of arguments. It must give an integer.

    A kernel that takes an address is compiled once for all functions. Numba's own function
    arguments would do, but cost a tenth of a millisecond each in every call from Python.
    """
    function.compile(numba.int64(*types))
    result = function.overloads[types]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic
def call_at(_: Any, address: Any, arguments: Any) -> Any:
    """Call that code with a tuple of arguments of just those types. Its errors pass up."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, types = context.call_conv, (numba.int64, tuple(arguments))
        function = builder.inttoptr(values[0], convention.get_function_type(*types).as_pointer())
        unpacked = cgutils.unpack_tuple(builder, values[1])
        status, result = convention.call_function(builder, function, *types, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return numba.int64(numba.int64, arguments), emit


@contextmanager
def ctrl_c_held() -> Iterator[None]:
    """Numba garbles a KeyboardInterrupt in its own glue code, so the first one waits."""
    usual = signal.getsignal(signal.SIGINT)
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[Any] = []

    def hold(*press: Any) -> None:
        held.append(press)
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            usual(*held[0])
