"""Machine code on disk. A file that is missing, damaged or cannot be written costs only time."""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from platformdirs import user_cache_path

from cbl.files.atomic import replacing
from cbl.identity import Description, Opaque, digest, source_digest

_KERNEL = ("cbl.kernel",)
_FOLDER = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("compressed-beliefs"))
_TOOLS = sys.version, numba.__version__, llvmlite.__version__, source_digest(_KERNEL)
_CHECKSUM_BYTES = 32


class Cache(caching.NullCache):
    """One file for each function and signature, in a folder for each processor and compiler.

    Numba's own cache misses edits to callees and constants in other files, and trusts its files.
    """

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(OSError, Opaque):
            data = self._file(sig).read_bytes()
            checksum, payload = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(payload).digest():
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # it holds addresses of this process
            return
        payload = serialize.dumps(cres._reduce())
        with suppress(OSError, Opaque):
            (file := self._file(sig)).parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as draft:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)

    def _file(self, signature: Any) -> Path:
        function, processor = self.dispatcher, self.dispatcher.targetctx.codegen().magic_tuple()
        place = function.__module__, function.py_func.__code__.co_firstlineno
        settings = sorted(item for item in os.environ.items() if _changes_code(item[0]))
        enclosed = [cell.cell_contents for cell in function.py_func.__closure__ or ()]
        key = Description([function, enclosed, place, str(signature), settings], _KERNEL).text
        return _FOLDER / digest(str((_TOOLS, processor))) / f"{digest(key)}.code"


def _changes_code(variable: str) -> bool:
    return variable.startswith("NUMBA_") and variable != "NUMBA_CACHE_DIR"
