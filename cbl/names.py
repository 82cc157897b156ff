"""The names of agents, hypotheses and signals: spelling, order, matching and fingerprints."""

import hashlib
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

Names = tuple[Hashable, ...]
_WHOLE_FLOAT = re.compile(r"-?\d+[.,]0+|-?\d(\.\d+)?e\+\d\d")  # as pandas and NumPy write integers


class Dropped(tuple):
    """The names of the nodes that a network left out, with their other marks in its file."""

    ids: Names = ()
    places: tuple[int, ...] = ()
    among = 0  # the number of nodes in the file


def clean(name: object) -> str:
    return unicodedata.normalize("NFC", str(name)).strip()


def key(name: object) -> str:
    """What two spellings of a name share: 7, "7" and "7.0"; "North" and " north"."""
    text = str(name)
    if text.isascii() and text.isalnum():
        return text.lower()
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if _WHOLE_FLOAT.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text


def is_integer(name: object) -> bool:
    return is_whole(key(name))


def is_whole(spelling: str) -> bool:
    """`is_integer`, for a name's `key`."""
    return len(spelling) < 19 and spelling.removeprefix("-").isdecimal()


def distinct(values: Iterable[Any]) -> list[Any]:
    """Whole numbers in rising order, and other names in order of first appearance."""
    names = list(dict.fromkeys(values))
    return sorted(names, key=lambda name: int(key(name))) if all(map(is_integer, names)) else names


def factorised(cells: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """The different cells in order of first appearance, and each cell's place among them."""
    firsts: dict[Any, int] = {}
    first = np.fromiter(map(firsts.setdefault, cells, count()), np.int64)
    place = (first == np.arange(first.size)).cumsum() - 1
    return list(firsts), place[first]


def listed(values: Sequence[Any], most: int = 6) -> str:
    shown = ", ".join(repr(storable(value)) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def storable(name: Any) -> int | float | str:
    """A name as JSON and NPZ can hold it."""
    name = name.item() if isinstance(name, np.generic) else name
    return name if isinstance(name, int | float | str) else str(name)


def locate(wanted: Iterable[Any], among: Sequence[Any]) -> np.ndarray:
    """The place of each wanted name, or -1. Another spelling will do if it fits one name only."""
    loose: dict[str, int] = {}
    for place, name in enumerate(among):
        spelling = key(name)
        loose[spelling] = -1 if spelling in loose else place
    exact = {name: place for place, name in enumerate(among)}
    places = [exact[name] if name in exact else loose.get(key(name), -1) for name in wanted]
    return np.array(places, dtype=np.int64)


def unplaced(wanted: Sequence[Any], places: np.ndarray) -> list[Any]:
    return [name for name, place in zip(wanted, places, strict=True) if place < 0]


def match(wanted: Sequence[Any], among: Sequence[Any], sides: tuple[str, str]) -> np.ndarray:
    """The place of each wanted name among the others, which must be the same names."""
    places = locate(wanted, among)
    places[np.setdiff1d(np.arange(len(places)), np.unique(places, return_index=True)[1])] = -1
    absent = unplaced(wanted, places)
    spare = [among[i] for i in np.setdiff1d(np.arange(len(among)), places).tolist()]
    if absent or spare:
        pairs = zip(sides, (absent, spare), strict=True)
        faults = "; ".join(f"only {side} has {listed(names)}" for side, names in pairs if names)
        raise ValueError(f"{sides[0]} and {sides[1]} name different agents: {faults}")
    return places


def fingerprint(*parts: Any) -> str:
    """A hex digest of arrays and of plain values, such as names."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype.str}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            spelt = [storable(each) for each in part] if isinstance(part, tuple) else part
            digest.update(f"<{spelt!r}>".encode())
    return digest.hexdigest()
