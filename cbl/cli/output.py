"""Printing: tables for people, JSON for programs."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Column, Table
lazy from rich.text import Text

lazy from cbl.files.atomic import replacing

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PICTURES = (".png", ".pdf", ".svg")


def save_picture(picture: Any, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_bytes(picture.to_bytes(path.suffix[1:].lower()))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    """Cells are shown as plain text, never as markup."""
    headings = [Column(Text(name), overflow="fold") for name in columns]
    table = Table(*headings, title=Text(title), title_justify="left", box=box.SIMPLE_HEAD)
    table.show_header = any(columns)
    for row in rows:
        table.add_row(*(Text(shown(cell)) for cell in row))
    Console(width=None if Console().is_terminal else 140).print(table)


def shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return "" if value is None else str(value)


def print_json(data: Any) -> None:
    """Strict JSON: NaN and infinity become null."""
    text = json.dumps(data, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    typer.echo(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2))
