"""One sheet of an Excel workbook, as CSV text."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy from openpyxl import load_workbook

from cbl.files.opening import check_size, read_bytes
from cbl.names import listed, locate

ENDINGS = (".xlsx", ".xlsm")


def sheet_text(file: Path, sheet: str | None, megabytes: int, most_cells: int) -> str:
    data = io.BytesIO(read_bytes(file, megabytes))
    try:
        with zipfile.ZipFile(data) as archive:
            check_size(sum(each.file_size for each in archive.infolist()), megabytes)
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not count
            rows = _rows(data, sheet, most_cells)
    except ValueError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise ValueError(f"this is not a whole Excel workbook ({error!r})") from None
    text, width = io.StringIO(), max(map(len, rows), default=0)
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue()


def _rows(data: io.BytesIO, name: str | None, most_cells: int) -> list[list[str]]:
    values, formulas = (load_workbook(data, True, data_only=only) for only in (True, False))
    title = _chosen(values, name)
    rows: list[list[str]] = []
    width, empty = 0, set()
    for cells in _cells(values[title]):
        width = max(width, len(cells))
        if width * (len(rows) + 1) > most_cells:
            raise ValueError(f"the table has more cells than the limit, {most_cells:,}")
        rows.append(["" if c.value is None else str(c.value).replace("\n", " ") for c in cells])
        # A formula that gives "" has the type of text. Gaps between cells have no row.
        empty |= {
            c.coordinate
            for c in cells
            if c.value is None and c.data_type == "n" and hasattr(c, "row")
        }
    for cell in (cell for cells in (_cells(formulas[title]) if empty else ()) for cell in cells):
        if cell.data_type == "f" and cell.coordinate in empty:
            raise ValueError(
                f"cell {cell.coordinate} holds a formula that was never computed: "
                "open the workbook in a spreadsheet program, and save it"
            )
    return rows


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs declare too small a range, and rows would be lost
    return sheet.iter_rows()


def _chosen(book: Any, name: str | None) -> str:
    titles = [sheet.title for sheet in book.worksheets]
    if name is not None:
        if (place := locate([name], titles)[0]) < 0:
            raise ValueError(f"there is no sheet {name!r} among {listed(titles)}")
        return titles[place]
    used = [t for t in titles if any(c.value is not None for row in _cells(book[t]) for c in row)]
    if len(used) > 1:
        raise ValueError(
            f"it has the sheets {listed(used)}: choose one, as in sheet={used[0]!r} "
            "(--sheet, for a network), or save it as a file of its own"
        )
    return (used or titles)[0]
