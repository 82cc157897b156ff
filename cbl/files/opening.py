"""What every reader does first: unpack the file within a limit, and put its name in any error."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cbl.validation import fits_in_memory

_ARCHIVES = {".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z"}
_OTHER_TABLES = {".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".pkl"}


@contextmanager
def reading(path: str | Path) -> Iterator[Path]:
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"{path}: there is no such file")
    try:
        if file.is_dir():
            raise ValueError("this is a folder, not a file")
        if ending(file) in _ARCHIVES:
            raise ValueError(f"{ending(file)} files are not read: unpack it first")
        if ending(file) in _OTHER_TABLES:
            raise ValueError(f"{ending(file)} files are not read: save the table as CSV or .xlsx")
        yield file
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def ending(file: Path) -> str:
    """In lower case, and before any .gz."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def check_size(size: int, megabytes: int) -> None:
    if size > megabytes * 1e6:
        raise ValueError(f"the file has {size / 1e6:,.0f} MB, and the limit is {megabytes:,} MB")


def read_bytes(file: Path, megabytes: int) -> bytes:
    if file.suffix.lower() != ".gz":
        check_size(file.stat().st_size, megabytes)
        return file.read_bytes()
    try:
        with gzip.open(file) as stream:
            stream.seek(megabytes * 10**6)  # unpacks without keeping
            if stream.read(1):
                raise ValueError(f"unpacked, the file has more than the limit, {megabytes:,} MB")
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"this is not a whole gzip file ({error})") from None


def read_text(file: Path, megabytes: int, encoding: str | None = None) -> str:
    data = io.BytesIO(read_bytes(file, megabytes))
    try:
        return io.TextIOWrapper(data, encoding or "utf-8").read().removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"there is no text encoding called {encoding!r}") from None
    except UnicodeError as error:
        raise ValueError(
            f"it is not {encoding or 'UTF-8'} text ({error}): save the file as UTF-8, or name its "
            "encoding, as in encoding='cp1252' or 'utf-16' (--encoding)"
        ) from None


def read_arrays(file: Path) -> dict[str, np.ndarray]:
    """The arrays of an NPZ file, by their names in lower case. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(file) as archive:
            fits_in_memory("unpacking it", sum(each.file_size for each in archive.infolist()))
        with np.load(file, allow_pickle=False) as arrays:
            return {name.lower(): _array(arrays, name) for name in arrays.files}
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError) as error:
        raise ValueError(f"this is not a whole NPZ file ({error})") from None


def _array(arrays: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(arrays[name])
    except ValueError:
        raise ValueError(
            f"{name!r} is damaged, or holds Python objects, which are never loaded: save numbers "
            "as arrays of one shape, and names as np.array(names, dtype=str)"
        ) from None


def check_version(found: object, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise ValueError(
            f"its format version is {found!r}, and this release reads up to {newest}: "
            "upgrade compressed-beliefs"
        )
