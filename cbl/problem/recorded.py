"""Recorded observations, from a file."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from cbl.files.opening import reading
from cbl.files.table import Table, is_number
from cbl.problem.base import BaseProblem, UnknownSignal

EMPTY_ROWS = ("rounds", "skip")


def read_observations(
    path: str | Path,
    problem: BaseProblem,
    *,
    agents: Sequence[Hashable] | None = None,
    empty_rows: str | None = None,
    settle: int = 0,
    encoding: str | None = None,
    sheet: str | None = None,
) -> np.ndarray:
    """Read a table with a row for each round and a column for each agent.

    Cells hold what `problem.observe` takes, and an empty cell is nothing seen.

    Args:
        path: The file.
        problem: Columns are found by its agents' names; other columns are passed over.
        agents: Names to use if it has none, such as `network.names`; or else 0, 1, 2 and so on.
        empty_rows: Whether rows of bare separators are silent "rounds" or spacers to "skip".
            Between other rows they are refused, unless this or a `round` column decides.
        settle: As in `observe`.
        encoding, sheet: As in `Network.read`.

    Returns:
        The observations that `run` takes.

    Example:
        >>> np.savetxt("seen.csv", [[3, 0], [1, 2]], "%d", ",", header="b,a", comments="")
        >>> cbl.read_observations("seen.csv", cbl.Problem.random(2, 5), agents="ab").tolist()
        [[0, 3], [2, 1]]
    """
    if empty_rows is not None and empty_rows not in EMPTY_ROWS:
        raise ValueError(f"empty_rows must be one of {EMPTY_ROWS}, got {empty_rows!r}")
    names = problem.agent_names or list(range(problem.agents) if agents is None else agents)
    if len(names) != problem.agents:
        raise ValueError(f"agents has {len(names)} names, but the problem has {problem.agents}")
    with reading(path) as file:
        table = _rounds(_below_header(Table.read(file, encoding, sheet), names), empty_rows)
        columns = table.columns(names)
        numeric = np.array(list(map(problem.reads_numbers, range(problem.agents))))
        cells = readings = table.numbers(columns[numeric], True, problem.missing.values)
        if not numeric.all():
            cells = table.cells[:, columns]
            cells[:, numeric] = readings
        try:
            return problem.observe(cells, settle=settle)
        except UnknownSignal as error:
            place = table.where(error.row, columns[error.agent])
            raise ValueError(f"{place}: {error.reason}") from None


def _below_header(whole: Table, names: Sequence[Hashable]) -> Table:
    table = whole.under(names)
    # With agents called 0, 1, 2, a row of signals can look like the header.
    for row in whole.cells[: len(whole) - len(table) - 1]:
        if all(map(is_number, row[table.columns(names)])):
            raise ValueError(
                "the table needs a header that names the agents, above its first round"
            )
    return table


def _rounds(table: Table, empty_rows: str | None) -> Table:
    filled, (counter,) = table.filled(), table.columns(["round"])
    if counter >= 0:
        _check_counting(filled, counter)
        return filled
    if empty_rows == "rounds":
        return table
    silent = (table.widths == 0) & (table.lines < filled.lines[-1])
    if empty_rows is None and silent.any():
        raise ValueError(
            f"line {table.lines[silent.argmax()]} has only separators: a round in which nobody saw "
            "anything, or a spacer? Pass empty_rows='rounds' or 'skip' (--empty-rows), or number "
            "the rounds in a column called round"
        )
    return filled


def _check_counting(table: Table, column: int) -> None:
    """A table that was sorted, or lost rows, would otherwise pass for another recording."""
    numbers = table.numbers([column])[:, 0]
    if (wrong := np.flatnonzero(np.diff(numbers) != 1)).size:
        raise ValueError(
            f"{table.where(wrong[0] + 1, column)}: round {numbers[wrong[0] + 1]:g} follows round "
            f"{numbers[wrong[0]]:g}, but rounds must count up by one"
        )
