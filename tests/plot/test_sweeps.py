import pandas as pd
import pytest
from scipy import stats

import cbl

TABLE = pd.DataFrame(
    {
        "rule": ["$a"] * 7,
        "hypotheses": [20] * 4 + [10] * 3,
        "outcome": ["converged"] * 3 + ["capped"] + ["converged"] * 3,
        "rounds": [10, 20, 60, 1000, 5, 6, 7],
    }
)


def test_it_draws_means_and_students_intervals_and_counts_failures():
    figure = cbl.plot.sweep(TABLE, "hypotheses", "rounds")
    (axes,) = figure.axes
    line, _, (bars,) = axes.containers[0]
    assert line.get_xydata().tolist() == [[10, 6], [20, 30]]
    expected = stats.ttest_1samp([10, 20, 60], 0).confidence_interval()
    assert bars.get_segments()[1][:, 1] == pytest.approx(list(expected))
    assert [text.get_text() for text in axes.texts] == ["1 failed"]
    assert figure.to_bytes("png")


def test_different_settings_are_not_averaged():
    with pytest.raises(ValueError, match="different hypotheses would share a point"):
        cbl.plot.sweep(TABLE, "rule", "rounds")
    assert cbl.plot.sweep(TABLE, "rule", "rounds", by="hypotheses").to_bytes("png")


def test_an_unknown_column_is_named():
    with pytest.raises(ValueError, match="no column 'agents'; it has rule"):
        cbl.plot.sweep(TABLE, "agents")
