"""A folder's record of how each figure in it was made, which says what may be replaced."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError

from cbl.files.atomic import replacing
from cbl.paper.presets import PRESETS

FORMAT = 2
_SUFFIXES = ("csv", "pdf", "png")


class _Entry(BaseModel):
    model_config = ConfigDict(extra="allow")

    preset: str
    command: str


class _Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1, 2]
    figures: dict[str, _Entry]
    # Format 1 gave these once, for all figures.
    problem: Any = None
    seeds: Any = None


def read(folder: Path) -> dict[str, dict[str, Any]]:
    """Each figure's entry, by name."""
    path = folder / "manifest.json"
    if not path.exists():
        return {}
    try:
        manifest = _Manifest.model_validate_json(path.read_bytes())
    except ValidationError:
        raise ValueError(
            f"{path} is not a manifest of figures in format 1 or {FORMAT}: it is another "
            "program's, damaged, or from a later release. Move it, or choose another --out"
        ) from None
    shared = manifest.model_dump(include={"problem", "seeds"}, exclude_none=True)
    return {name: shared | entry.model_dump() for name, entry in manifest.figures.items()}


def check_replaceable(folder: Path, names: Iterable[str], preset: str) -> None:
    """Refuse to replace files that were not made here, or results of a larger preset."""
    entries, rank = read(folder), {name: i for i, name in enumerate(PRESETS)}
    for name in names:
        files = [path for end in _SUFFIXES if (path := folder / f"{name}.{end}").exists()]
        if files and name not in entries:
            raise ValueError(
                f"{files[0]} would be replaced, and no manifest says that cbl made it. "
                "Move it, or choose another --out"
            )
        if files and rank.get(made := entries[name]["preset"], 0) > rank.get(preset, 0):
            raise ValueError(
                f"{files[0]} is from the {made} preset, which is larger than {preset}. "
                f"Pass --preset {made}, or choose another --out"
            )


def record(folder: Path, name: str, entry: dict[str, Any], files: dict[str, bytes]) -> None:
    """Write a figure's files, by suffix, and its entry. Other commands wait their turn."""
    with FileLock(folder / ".manifest.lock"), ExitStack() as drafts:
        check_replaceable(folder, [name], entry["preset"])
        whole = {"format": FORMAT, "figures": read(folder) | {name: entry}}
        contents = {"manifest.json": json.dumps(whole, indent=2).encode() + b"\n"}
        contents |= {f"{name}.{end}": data for end, data in files.items()}
        for file, data in contents.items():  # none replaces its file until all are written
            drafts.enter_context(replacing(folder / file)).write_bytes(data)
