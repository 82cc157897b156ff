"""The figures, one a module: `table(preset, **running)` computes, and `draw(table)` draws.

`running` holds the store, workers or executor of `cbl.sweep`. A picture needs only its table.
"""

from importlib import import_module
from typing import Any

NAMES = ("table1", "fig1", "fig2", "fig3", "fig4", "numbers", "savings", "frontier")


def name_of(given: str) -> str:
    """A figure's name, from that name or from its number in the paper."""
    name = f"fig{given}" if given.isdecimal() else given.lower()
    if name not in NAMES:
        raise ValueError(f"unknown figure {given!r}; choose from 1, 2, 3, 4, {', '.join(NAMES)}")
    return name


def module(name: str) -> Any:
    return import_module(f"{__name__}.{name_of(name)}")
