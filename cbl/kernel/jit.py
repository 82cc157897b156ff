"""How functions are compiled, and called."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba

from cbl.kernel.cache import Cache

# Without reference counts (_nrt) a call costs half as much; such a function cannot allocate.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_ready: set[Any] = set()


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


def call(kernel: Any, functions: dict[Any, Callable[[], Any]], *arguments: Any) -> Any:
    """Run kernel(*functions, *arguments), passing the compiled functions as plain pointers.

    Each comes with a way to get its signature. One cached kernel serves all of that signature.
    """
    if (kernel, *functions) not in _ready:
        with numba.core.compiler_lock.global_compiler_lock:
            signatures = [signature() for signature in functions.values()]
            for function, signature in zip(functions, signatures, strict=True):
                if signature.args not in function.signatures:
                    function.compile(signature)
            types = *map(numba.types.FunctionType, signatures), *map(numba.typeof, arguments)
            if types not in kernel.signatures:
                kernel.compile(types)
            kernel.disable_compile()
            _ready.add((kernel, *functions))
    with _ctrl_c_held():
        return kernel(*functions, *arguments)


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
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
