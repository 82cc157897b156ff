"""A list of results that have ids, and that a notebook shows as a table."""

from collections.abc import Iterable
from html import escape
from typing import Any, ClassVar


class Listing[Item](list[Item]):
    """It takes an id, as well as a position, as its index."""

    columns: ClassVar[tuple[str, ...]]

    def summary(self) -> str:
        raise NotImplementedError

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return {vars(each)["id"]: each for each in self}[key]
        return super().__getitem__(key)

    def rows(self) -> list[list[str]]:
        return [[getattr(each, column) for column in self.columns] for each in self]

    def __repr__(self) -> str:
        return "\n".join([*map(repr, self), self.summary()])

    def _repr_html_(self) -> str:
        return f"{html_table(self.columns, self.rows())}<p>{escape(self.summary())}</p>"


def html_table(heading: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        opening = f'<{tag} style="text-align:left;vertical-align:top">'
        return f"<tr>{''.join(f'{opening}{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{row('th', heading)}{''.join(row('td', cells) for cells in rows)}</table>"
