"""Labels such as torus:100 and er:100:0.2."""

import math
import re
from pathlib import Path
from typing import Any

from cbl.network.topologies import numbered
from cbl.registry import NETWORK_FORMS

KINDS = {form.partition(":")[0] for form in NETWORK_FORMS.split(", ")}
_ER = re.compile(r"er:\d+:-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?(:\d+)?")


def is_file(text: str) -> bool:
    """Whether the text is meant as a path, even of a file that is missing."""
    kind = text.strip().lower().split(":")[0]
    return Path(text).is_file() or (kind not in KINDS and Path(text).suffix[1:].isalpha())


def built(text: str, cls: Any) -> Any:
    """The network, through the class method of its kind."""
    match (label := text.strip().lower()).split(":"):
        case ["er", n, p, *seed] if _ER.fullmatch(label):
            return cls.erdos_renyi(int(n), float(p), *map(int, seed))
        case ["er-log" | "er-sqrt" as kind, n] if n.isdecimal():
            size = numbered(int(n), degree=2).size
            share = 2 * math.log(size) / size if kind == "er-log" else 2 / math.sqrt(size)
            network = cls.erdos_renyi(size, min(1.0, share))
            network.label = f"{kind}:{size}"
            return network
        case [kind, n] if kind in KINDS - {"er"} and n.isdecimal():
            return getattr(cls, kind)(int(n))
    raise ValueError(f"unknown network {text!r}. The forms are {NETWORK_FORMS}, or a file's path")
