"""Writing a file so that a failure leaves the earlier one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A draft to write to, with the same suffix. It becomes `path` if the block ends well.

    It takes the mode of the file that it replaces, and is on disk before that one is gone.
    """
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        if target.exists():
            draft.touch(0o600)
        yield draft
        _sync(draft, os.O_RDWR)
        with suppress(OSError):  # it is new, or its disk has no modes
            shutil.copymode(target, draft)
        draft.replace(target)
        with suppress(OSError):  # Windows and some network disks cannot sync a folder
            _sync(target.parent, os.O_RDONLY)
    finally:
        draft.unlink(missing_ok=True)


def _sync(path: Path, access: int) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_target(path: str | Path, suffixes: Sequence[str]) -> None:
    """Refuse a path that could not be written, before the work that would fill it."""
    target = Path(path).resolve()
    if Path(path).suffix.lower() not in suffixes:
        fault = "its name must end in " + " or ".join(", ".join(suffixes).rsplit(", ", 1))
    elif not target.parent.is_dir():
        fault = f"there is no folder {Path(path).parent}"
    elif target.exists() and not target.is_file():
        fault = "it is a folder or a device"
    elif not all(os.access(each, os.W_OK) for each in (target, target.parent) if each.exists()):
        fault = "permission is denied"
    else:
        return
    raise ValueError(f"cannot write {path}: {fault}")
