"""Labelled samples, from a file, a DataFrame or an array: which columns are agents, and of what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from cbl.files.opening import reading
from cbl.files.table import TOTAL, Table, is_counting, is_number, is_word
from cbl.names import clean, key, listed, locate
from cbl.problem.readings import Missing, readings_of
from cbl.validation import unmasked

_ROW_NAMES = re.compile(r"|unnamed: 0.*|rownames?|\.\.\.1")  # as pandas and R call them
_NO_AGENT = re.compile(r"id|index|row|date|timestamp|(remark|note|comment)s?|unnamed: \d+|")
_FEW_WORDS = 8
_ADVICE = (
    "If that column is not an agent, name it in ignore=; if its values are names, in categorical=; "
    "and list any code for nothing seen in missing="
)


@dataclass(frozen=True)
class Choice:
    """The columns that a user names."""

    agents: Sequence[Any] | None
    ignore: Sequence[Any]
    categorical: Sequence[Any]

    @classmethod
    def of(cls, agents: Any, ignore: Any, categorical: Any) -> Choice:
        def several(given: Any) -> list[Any]:
            return [given] if isinstance(given, str | Integral) else list(given)

        return cls(None if agents is None else list(agents), several(ignore), several(categorical))


def from_file(
    path: str | Path, labels: Any, choice: Choice, missing: Missing, **how: Any
) -> tuple[Any, list[np.ndarray], list[Any]]:
    """The agents' names, each one's readings as floats or as words, and each sample's label."""
    if not isinstance(labels, str | Integral):
        raise ValueError("with a file, labels is the name or the number of the column of labels")
    with reading(path) as file:
        table = Table.read(file, how["encoding"], how["sheet"])
        table = _below_header(table, labels, how["header"], missing).filled()
        label = table.column(labels)
        places, categorical = _agents(table.header, len(table.places), table.column, label, choice)
        names = [table.header[j] for j in places] if table.header else None
        table.columns(names or [])  # refuses a repeated one
        hypotheses, code = table.names([label], "label")
        found = [hypotheses[v] for v in code[:, 0]]
        _check_labels(found, missing, lambda row: f"line {table.lines[row]}")
        worded = [j for j in places if j in categorical or _are_words(table.cells[:, j], missing)]
        numeric = [j for j in places if j not in worded]
        try:
            numbers = dict(
                zip(numeric, table.numbers(numeric, True, missing.values).T, strict=True)
            )
        except ValueError as error:
            raise ValueError(f"{error}. {_ADVICE}") from None
    return names, [numbers.get(j, table.cells[:, j]) for j in places], found


def _below_header(table: Table, labels: Any, header: bool | None, missing: Missing) -> Table:
    if isinstance(labels, str):
        if header is False:
            raise ValueError("without a header, labels is the number of its column, from 0")
        return table.under([labels])
    table = table[int((table.widths > 1).argmax()) :].filled()  # lone cells are titles
    top, label = table.cells[0], table.cells[:, table.column(labels)]
    if header is None:
        words = [is_word(cell) and key(cell) not in missing.values for cell in top]
        over_numbers = any(
            w and is_number(last) for w, last in zip(words, table.cells[-1], strict=True)
        )
        if over_numbers == (label[0] in label[1:]) or is_counting(top):
            raise ValueError(
                f"line {table.lines[0]} may be a header or a sample: pass header=True or False"
            )
        header = over_numbers
    if not header and (odd := table.lengths != table.lengths[0]).any():
        raise ValueError(
            f"line {table.lines[odd.argmax()]} has {table.lengths[odd.argmax()]} cells, and line "
            f"{table.lines[0]} has {table.lengths[0]}: without a header they must be alike"
        )
    return table.below(0) if header else table


def from_memory(
    samples: Any, labels: Any, choice: Choice, missing: Missing
) -> tuple[Any, list[np.ndarray], list[Any]]:
    """As `from_file`, for a DataFrame or an array."""
    framed = hasattr(samples, "columns")
    if framed:
        header = list(samples.columns)
        columns = [samples.iloc[:, j] for j in range(len(header))]
    else:
        samples = unmasked(samples, None)
        array = np.asarray(samples, dtype=object if isinstance(samples, list) else None)
        if array.ndim != 2:
            raise ValueError(f"samples must be [sample, agent], got shape {array.shape}")
        columns = list(array.T)
        header = list(range(len(columns)) if choice.agents is None else choice.agents)
        if len(header) != len(columns):
            raise ValueError(f"agents must name each of the array's {len(columns)} columns")

    def place(name: Any) -> int:
        if (j := locate([name], header)[0]) < 0:
            raise ValueError(f"there is no column {name!r} in {listed(header)}")
        return j

    label = None
    if isinstance(labels, str | Integral):
        labels = columns[label := place(labels)]
    elif framed and hasattr(labels, "iloc"):
        label = _own_column(samples, labels, choice)
    if np.shape(labels) != (len(samples),) or not len(samples):
        raise ValueError(
            f"samples must be [sample, agent] with one label each: got shape {np.shape(samples)} "
            f"and labels of shape {np.shape(labels)}"
        )
    labels = unmasked(labels, None)
    found = [
        clean(v) if isinstance(v, str) else v for v in getattr(labels, "tolist", labels.__iter__)()
    ]
    _check_labels(found, missing, "sample {}".format)
    places, categorical = _agents(header, len(header), place, label, choice)
    readings = []
    for j in places:
        if choice.agents is None and label is None and columns[j].tolist() == found:
            raise ValueError(
                f"the column {header[j]!r} equals the labels: pass labels={header[j]!r} if it "
                "holds them, or list all the agents in agents="
            )
        cells = np.asarray(columns[j])
        try:
            worded = j in categorical or (cells.dtype.kind in "OUT" and _are_words(cells, missing))
            readings.append(cells.astype(object) if worded else readings_of(columns[j], missing))
        except ValueError as error:
            raise ValueError(f"{error}. {_ADVICE}") from None
    return [header[j] for j in places] if framed or choice.agents else None, readings, found


def _own_column(frame: Any, labels: Any, choice: Choice) -> int | None:
    """The place of the column that a Series of labels was taken from, if any."""
    if not frame.index.equals(labels.index) and set(frame.index) == set(labels.index):
        raise ValueError(
            "the samples and the labels have the same index in different orders: pass "
            "labels.loc[samples.index] to match by index, or labels.to_numpy() by position"
        )
    name = getattr(labels, "name", None)
    if name not in list(frame.columns) or name in choice.ignore or choice.agents is not None:
        return None
    place = list(frame.columns).index(name)
    own, other = frame.iloc[:, place].factorize()[0], labels.factorize()[0]
    if np.array_equal(own, other):  # even under other names
        return place
    if isinstance(name, str):
        raise ValueError(
            f"the labels are called {name!r}, like a column that differs from them: name that "
            "column in ignore= if they were made from it, or list all the agents in agents="
        )
    return None


def _agents(
    header: Sequence[Any], width: int, place: Any, label: int | None, choice: Choice
) -> tuple[list[int], list[int]]:
    """The places of the agents, and of those whose readings are said to be words."""
    others = [label, *map(place, choice.ignore)]
    if choice.agents is not None:
        places = list(map(place, choice.agents))
        if label in places:
            raise ValueError("the column of the labels cannot be an agent too")
    else:
        others += [0] if header and _ROW_NAMES.fullmatch(key(header[0])) else []
        places = [j for j in range(width) if j not in others]
        for j in places if header else ():
            if _NO_AGENT.fullmatch(key(header[j])):
                raise ValueError(
                    f"column {j}, called {header[j]!r}, does not look like an agent: name it in "
                    "ignore=, or list all the agents in agents="
                )
    if not places:
        raise ValueError("no column is left to be an agent")
    return places, list(map(place, choice.categorical))


def _are_words(cells: np.ndarray, missing: Missing) -> bool:
    """Whether they name signals. Dates and damaged numbers have digits; ids do not repeat."""
    seen = [cell for cell in cells.tolist() if not missing.covers(cell)]
    words = set(seen)
    if not all(isinstance(word, str) and not re.match(r"\W*\d", word) for word in words):
        return False
    repeated = len(words) < len(seen) and len(words) <= max(_FEW_WORDS, len(seen) / 2)
    return repeated and not set(map(key, words)) <= missing.values.keys()


def _check_labels(labels: list[Any], missing: Missing, where: Any) -> None:
    for name in dict.fromkeys(labels):
        spelling = key(name)
        if missing.is_blank(name):
            fault = f"has no label, only {name!r}: remove it, or give it one"
        elif TOTAL.fullmatch(spelling) and (spelling != "total" or labels.count(name) == 1):
            fault = f"is a row of totals, {name!r}: remove it"
        else:
            continue
        raise ValueError(f"{where(list(map(str, labels)).index(str(name)))} {fault}")
