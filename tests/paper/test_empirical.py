from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cbl.paper import empirical, experiment, gallery
from cbl.paper.empirical import Measurement, verdict
from cbl.paper.figures import fig2, fig3, numbers, savings
from cbl.paper.presets import GAP, QUICK
from cbl.study import jobs
from cbl.study.scheduler import Scheduler
from cbl.study.sweeping import TUNING_SEED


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


def scaled(table, rows, prefix, factor):
    columns = [f"{prefix}{end}" for end in ("", "_low", "_high")]
    return table.assign(**{name: table[name].mask(rows, table[name] * factor) for name in columns})


def test_each_familys_verdicts_follow_its_own_rows():
    table = gallery.read("numbers")
    for cheap, dear in (("planted", "close"), ("close", "planted")):
        changed = scaled(table, table.family == cheap, "bits_ratio", 0.01)
        changed = scaled(changed, table.family == dear, "bits_ratio", 100)
        found = empirical.assess(changed).query("id == 'torus-top-1'")
        assert set(zip(found.family, found.verdict, strict=True)) == {
            (cheap, "reproduced"),
            (dear, "not reproduced"),
        }
    with pytest.raises(ValueError, match="paper's size"):
        empirical.assess(table.assign(hypotheses=100))


@pytest.mark.parametrize(("won", "lost"), [("bits", "rounds"), ("rounds", "bits")])
def test_a_claim_counts_once_at_its_more_favourable_reading(won, lost):
    table = gallery.read("numbers")
    qsgd = table.rule.str.startswith("qsgd")
    assessed = empirical.assess(scaled(scaled(table, qsgd, won, 0.01), qsgd, lost, 100))
    readings = assessed[assessed.id.str.startswith("qsgd-faster")]
    assert set(zip(readings.id, readings.verdict, strict=True)) == {
        (f"qsgd-faster/{won}", "reproduced"),
        (f"qsgd-faster/{lost}", "not reproduced"),
    }
    tally = empirical.tally(readings)
    assert tally.to_numpy().tolist() == [[1, 0, 0]] * 4
    assert list(tally.index) == list(zip(readings.family, readings.variant, strict=True))[:4]


def runs(outcomes, rounds):
    line = {"family": "planted", "topology": "path", "agents": 9, "hypotheses": 10}
    line |= {"gap": np.nan, "normalised": False, "gamma": 0.1}
    full = {"rule": "full", "omega": 1.0, "outcome": "converged", "rounds": 10.0}
    ours = {"rule": "top:1", "omega": 0.1, "outcome": outcomes, "rounds": rounds}
    table = pd.concat(
        pd.DataFrame({**line, **part, "seed": range(len(rounds))}) for part in (full, ours)
    )
    return table.assign(bits=table.rounds, problem_seed=table.seed)


def test_failed_runs_are_counted_and_shown():
    outcomes = ["converged", "converged", "capped", "diverged"]
    table = experiment.summarised(runs(outcomes, [20, 40, 90, 7]))
    cell = table.iloc[1][["runs", "capped", "diverged", "rounds", "rounds_ratio"]]
    assert cell.tolist() == [4, 1, 1, 50, 5]
    assert [text.get_text() for text in fig3.draw(table).axes[0].texts] == ["2 failed"]


def test_an_interval_covers_the_mean_95_times_in_100():
    draws = np.random.default_rng(0).normal(50, 5, (200, 5))
    found = pd.DataFrame(
        experiment.summarised(runs("converged", rounds)).iloc[1] for rounds in draws
    )
    assert 0.9 < ((found.rounds_low < 50) & (found.rounds_high > 50)).mean() < 0.99


@pytest.mark.parametrize(("topology", "gap"), [("torus", None), ("path", GAP)])
def test_each_run_has_its_own_problem_and_tuning_has_others(monkeypatch, topology, gap):
    drawn, built = {jobs.Search: set(), jobs.Trial: set()}, jobs.Job.built_problem

    def noted(job):
        drawn[type(job)].add(job.problem.seed)
        return built(job)

    monkeypatch.setattr(jobs.Job, "built_problem", noted)
    chosen = experiment.top_k([experiment.Setting(topology, 9, 200, gap)], [0.005])
    table = experiment.summarised(experiment.measured(chosen, QUICK, Scheduler()))
    assert table.problems.tolist() == table.runs.tolist() == [len(drawn[jobs.Trial])] * 2
    assert max(drawn[jobs.Trial]) < TUNING_SEED <= min(drawn[jobs.Search])
    assert 1 / 4 <= table.gamma[1] / 0.005 <= 8 and table.bits_ratio[1] < 0.3


def test_fig2_gives_the_median_error_with_its_interval():
    """Run k of 100 has the error exp(−kt/1000) until t = 100."""
    histories = [
        {"round": [0, 100], "bits": [0, 700], "belief": [0, k / 100], "error": [1, np.exp(-k / 10)]}
        for k in range(1, 101)
    ]
    table = pd.DataFrame({"outcome": "converged", "problem_seed": range(100), "history": histories})
    point = fig2.curve(table).set_index("round").loc[50]
    assert (point.bits, point.belief) == pytest.approx((350, 0.2525))
    ranks = -20 * np.log(point[["error_high", "error", "error_low"]].to_numpy(float))
    assert ranks == pytest.approx([40, 50.5, 61], abs=0.01)


@pytest.mark.parametrize("figure", [numbers, savings])
def test_a_small_table_has_the_stored_columns_and_draws(figure):
    tiny = replace(QUICK, agents=9, hypotheses=20, fig3_agents=(9,), fig4_hypotheses=(40,))
    table = figure.table(replace(tiny, runs=3, side_runs=3, slow_runs=3, tuning_runs=1))
    assert list(table) == list(gallery.read(figure.__name__.rpartition(".")[2]))
    axes = figure.draw(table).axes[0]
    assert "scaled down" in axes.get_xlabel() + axes.get_title()


def test_the_papers_numbers_are_marked_on_its_figures():
    table = gallery.read("fig3")
    full = table.set_index(["topology", "agents", "omega"]).bits["torus", 100, 1]
    (stars,) = (line for line in fig3.draw(table).axes[4].lines if line.get_marker() == "*")
    assert stars.get_xydata() == pytest.approx(
        np.array([[0.0025, 0.025 * full], [0.1, 0.1 * full]])
    )
