"""The key of a job: a digest of everything that decides its result."""

import functools
import hashlib
import json
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from cbl.network import Network
from cbl.problem import BaseProblem

# Raise this when a change moves any result. tests/study/test_store.py notices such a change.
ENGINE_VERSION = 1

_LIBRARIES = [sysconfig.get_path(name) for name in ("purelib", "platlib")]


def describe(job: Any) -> str:
    """A job as text. Classes and functions of the user's own count by their code."""
    return json.dumps([ENGINE_VERSION, _plain(job, ())], separators=(",", ":"))


def key_of(description: str) -> str:
    return _digest(description.encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _plain(value: Any, enclosing: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if id(value) in enclosing:
        return enclosing.index(id(value))
    plain = functools.partial(_plain, enclosing=(*enclosing, id(value)))
    match value:
        case Network() | BaseProblem():
            return [plain(type(value)), value.fingerprint]
        case np.ndarray() | np.generic() if not value.dtype.hasobject:
            return [str(value.dtype), value.shape, _digest(value.tobytes())]
        case list() | tuple():
            return [plain(item) for item in value]
        case set() | frozenset():
            return sorted(map(plain, value), key=str)
        case dict():
            return [[plain(name), plain(item)] for name, item in value.items()]
        case bytes():
            return _digest(value)
        case ModuleType():
            return [value.__name__, _source_digest(value.__name__)]
        case type() | FunctionType() if _is_installed(value.__module__):
            source = _source_digest(value.__module__)
            return [value.__qualname__, source] if source else value.__qualname__
        case type() | FunctionType() | CodeType() | property() | staticmethod() | classmethod():
            return plain(_code_parts(value))
    try:
        recipe = value.__reduce_ex__(2)
    except TypeError:
        raise ValueError(
            f"the store cannot tell whether {value!r} has changed: sweep without a store"
        ) from None
    if isinstance(recipe, str):
        return recipe
    return plain([part if i < 3 else list(part or ()) for i, part in enumerate(recipe[:5])])


def _code_parts(value: Any) -> list[Any]:
    match value:
        case type():
            members = {
                name: member
                for name, member in vars(value).items()
                if isinstance(member, FunctionType) or not name.startswith(("__", "_abc"))
            }
            return [value.__qualname__, value.__bases__, members]
        case FunctionType():
            used = {name: value.__globals__.get(name) for name in _names(value.__code__)}
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            made = value.__code__.co_filename == "<string>" and value.__name__.startswith("__")
            return (
                []
                if made
                else [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
            )
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case property():
            return [value.fget]
    return [value.__func__]


def _names(code: CodeType) -> list[str]:
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for names in inner for name in names)]


def _is_ours(module: str) -> bool:
    """The engine's version answers for these."""
    return module.partition(".")[0] in {"cbl", "theory", *sys.stdlib_module_names} - {"__main__"}


def _file_of(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file) if file else None


def _is_installed(module: str) -> bool:
    if _is_ours(module):
        return True
    file = None if module == "__main__" else _file_of(module)
    return file is not None and any(map(file.is_relative_to, _LIBRARIES))


def _source_digest(module: str) -> str | None:
    file = None if _is_ours(module) else _file_of(module)
    return _file_digest(file, file.stat().st_mtime_ns) if file else None


@functools.cache
def _file_digest(file: Path, modified: int) -> str:
    return _digest(file.read_bytes())
