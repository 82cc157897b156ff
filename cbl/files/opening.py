"""What every reader does first: check the file's size, and put its name in any error."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from cbl.checks import fits_in_memory

_NOT_TEXT = {".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".mat", ".pkl", ".zip", ".gz"}


@contextmanager
def reading(path: str | Path) -> Iterator[Path]:
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"{path}: there is no such file")
    try:
        if file.is_dir():
            raise ValueError("this is a folder, not a file")
        if file.suffix.lower() in _NOT_TEXT:
            raise ValueError(f"{file.suffix} files are not read: save the table as CSV, in UTF-8")
        yield file
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def check_size(file: Path, megabytes: int) -> None:
    if (size := file.stat().st_size / 1e6) > megabytes:
        raise ValueError(f"the file has {size:,.0f} MB, and the limit is {megabytes:,} MB")


def read_text(file: Path, megabytes: int) -> str:
    check_size(file, megabytes)
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not UTF-8: save the file as UTF-8 text") from None


def read_arrays(file: Path) -> dict[str, np.ndarray]:
    """The arrays of an NPZ file, by their names in lower case. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(file) as archive:
            fits_in_memory("unpacking it", sum(each.file_size for each in archive.infolist()))
        with np.load(file, allow_pickle=False) as arrays:
            return {name.lower(): np.asarray(arrays[name]) for name in arrays.files}
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError) as error:
        raise ValueError(f"this is not a whole NPZ file ({error})") from None
    except ValueError as error:
        if "pickle" in str(error):
            raise ValueError(
                "it holds Python objects, which are never loaded: save numbers as arrays of "
                "one shape, and names as np.array(names, dtype=str)"
            ) from None
        raise


def check_version(found: object, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise ValueError(
            f"its format version is {found!r}, and this release reads up to {newest}: "
            "upgrade compressed-beliefs"
        )
