import numpy as np
import pandas as pd
import pytest

from cbl.paper import cells, empirical, gallery
from cbl.paper.empirical import Measurement, verdict
from cbl.paper.figures import fig3


def number(value, failed=0):
    return Measurement("bits", value, value - 0.01, value + 0.01, failed, limit=0.1)


def ordering(low, high):
    return Measurement("a ÷ b", (low + high) / 2, low, high, 0, limit=None)


@pytest.mark.parametrize(
    ("measurements", "expected"),
    [
        ([number(0.02), number(0.11)], "reproduced"),
        ([number(0.12)], "partly"),
        ([number(0.05, failed=1)], "partly"),
        ([number(0.05), number(0.5)], "partly"),
        ([number(0.15), number(0.5)], "not reproduced"),
        ([ordering(0.8, 0.99)], "reproduced"),
        ([ordering(0.8, 1.01)], "not reproduced"),
    ],
)
def test_the_rule_for_verdicts(measurements, expected):
    assert verdict(measurements) == expected


def test_verdicts_follow_the_table():
    table = gallery.read("savings")
    shares = [column for column in table if column.startswith("bits_ratio")]
    for factor, expected in ((0.01, "reproduced"), (100, "not reproduced")):
        changed = table.assign(**{name: table[name] * factor for name in shares})
        found = empirical.assess(changed).set_index("id").verdict
        assert set(found["torus-top-1"]) == {expected}
    with pytest.raises(ValueError, match="paper's size"):
        empirical.assess(table.assign(hypotheses=100))


def runs(outcomes, rounds):
    line = {"topology": "path", "agents": 9, "hypotheses": 10, "gap": 0.1, "normalised": False}
    full = {"rule": "full", "omega": 1.0, "outcome": "converged", "rounds": 10.0}
    ours = {"rule": "top:1", "omega": 0.1, "outcome": outcomes, "rounds": rounds}
    table = pd.concat(
        pd.DataFrame({**line, **part, "seed": range(len(rounds)), "gamma": 0.1})
        for part in (full, ours)
    )
    return table.assign(bits=table.rounds)


def test_failed_runs_are_counted_and_shown():
    table = cells.summarised(
        runs(["converged", "converged", "capped", "diverged"], [20, 40, 90, 7])
    )
    cell = table.iloc[1]
    assert (cell.runs, cell.capped, cell.diverged, cell.rounds, cell.rounds_ratio) == (
        4,
        1,
        1,
        50,
        5,
    )
    assert [text.get_text() for text in fig3.draw(table).axes[0].texts] == ["×2"]


def test_an_interval_covers_the_mean_95_times_in_100():
    draws = np.random.default_rng(0).normal(50, 5, (200, 5))
    found = pd.DataFrame(cells.summarised(runs("converged", rounds)).iloc[1] for rounds in draws)
    assert 0.9 < ((found.rounds_low < 50) & (found.rounds_high > 50)).mean() < 0.99
