"""What a value is, as text that changes when it does: the key of stored runs and of machine code.

Code counts by its instructions and by all that it names. A library counts by its version, and the
parts of this package that a caller trusts count by the digest of their source.
"""

import dis
import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

import numpy as np

_ROOT = Path(__file__).parents[1]
_PACKAGES = ("cbl", "theory")
_STANDARD = sys.stdlib_module_names - {"__main__"}


class Opaque(Exception):
    """A value, such as an open file, of which we cannot tell whether it has changed."""


def digest(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()[:32]


def read_sources() -> dict[str, str]:
    """The digest of each of this package's modules, as it is on disk."""
    files = sorted(file for name in _PACKAGES for file in (_ROOT / name).rglob("*.py"))
    return {".".join(file.relative_to(_ROOT).parts): digest(file.read_bytes()) for file in files}


_SOURCES_AT_IMPORT = read_sources()


def source_digest(modules: tuple[str, ...], sources: dict[str, str] = _SOURCES_AT_IMPORT) -> str:
    return digest(str([item for item in sources.items() if _within(item[0], modules)]))


class Description:
    """`text` describes the value. `foreign` is whether it holds any code that is not trusted."""

    def __init__(self, value: Any, trusted: tuple[str, ...]) -> None:
        self.trusted, self.foreign = trusted, False
        self._enclosing: list[int] = []
        self._code: dict[Any, int] = {}
        try:
            self.text = json.dumps(self._as_json(value), separators=(",", ":"))
        except Exception as error:  # any object's own __reduce__ may refuse in its own way
            raise Opaque(str(error)) from error

    def _as_json(self, value: Any) -> Any:
        if isinstance(value, LazyImportType):
            value = value.resolve()
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, type | FunctionType | ModuleType):
            return self._of_code(value)
        if id(value) in self._enclosing:
            return self._enclosing.index(id(value))
        self._enclosing.append(id(value))
        as_json = self._of_data(value)
        self._enclosing.pop()
        return as_json

    def _of_data(self, value: Any) -> Any:
        as_json = self._as_json
        if isinstance(getattr(type(value), "fingerprint", None), cached_property):
            return [as_json(type(value)), value.fingerprint]
        match value:
            case np.ma.MaskedArray():
                return as_json([value.data, np.ma.getmaskarray(value)])
            case np.ndarray() | np.generic() if not value.dtype.hasobject:
                return [str(value.dtype), value.shape, digest(value.tobytes())]
            case list() | tuple():
                return [as_json(item) for item in value]
            case set() | frozenset():
                return sorted(map(as_json, value), key=str)
            case dict():
                return [[as_json(name), as_json(item)] for name, item in value.items()]
            case bytes():
                return digest(value)
            case CodeType():
                return as_json([value.co_code, value.co_consts, value.co_names])
            case property():
                return as_json(value.fget)
            case cached_property():
                return as_json(value.func)
            case object(__wrapped__=wrapped):  # a static method, a cache or a compiled function
                return as_json([wrapped, getattr(value, "targetoptions", None)])
        recipe = value.__reduce_ex__(2)
        if isinstance(recipe, str):
            return recipe
        return as_json([part if i < 3 else list(part or ()) for i, part in enumerate(recipe[:5])])

    def _of_code(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            name = module = value.__name__
        else:  # a decorator's wrapper borrows another's __module__, but keeps its own globals
            name = value.__qualname__
            module = getattr(value, "__globals__", {}).get("__name__", value.__module__) or ""
        wrapped = vars(value).get("__wrapped__")
        if _within(module, self.trusted) or module.partition(".")[0] in _STANDARD:
            return [name, self._as_json(wrapped)] if wrapped else name
        self.foreign = True
        if installation := _installation(module):
            return [name, *installation, self._as_json(wrapped)]
        if value in self._code:
            return self._code[value]
        self._code[value] = len(self._code)
        return [name, digest(json.dumps(self._as_json(_parts(value))))]


def _parts(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        codes = list(_nested(value.__code__))
        used = {name: value.__globals__.get(name) for code in codes for name in code.co_names}
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        imported = list(_imports(codes, value.__globals__.get("__package__")))
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used, imported]
    members = {
        name: member
        for name, member in vars(value).items()
        if not name.startswith(("__annotate", "_abc"))
        and (isinstance(member, FunctionType) or not name.startswith("__"))
    }
    return [getattr(value, "__bases__", None), members]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _imports(codes: list[CodeType], package: str | None) -> Iterator[ModuleType]:
    """The modules that these bodies import when they run."""
    for code in codes:
        if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for level, step in zip(steps, steps[2:], strict=False):
                if step.opname == "IMPORT_NAME":
                    with suppress(ImportError):
                        yield import_module("." * level.argval + step.argval, package)


def _within(module: str, packages: tuple[str, ...]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def _installation(module: str) -> tuple[str, int] | None:
    """A library's version, and when it was installed. None for code that someone may be editing."""
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if _within(module, (*_PACKAGES, "__main__")):
        return None
    if {"site-packages", "dist-packages"}.isdisjoint(file.parts):
        return None
    library = sys.modules[module.partition(".")[0]]
    return str(getattr(library, "__version__", "")), file.stat().st_mtime_ns
