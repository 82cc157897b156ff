import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cbl
from cbl.paper import gallery
from cbl.paper.figures import frontier
from cbl.study.sweeping import TUNING_SEED


@pytest.fixture(scope="module")
def stored():
    return gallery.read("frontier")


def made_up(*runs):
    """Each rule is (family, label, rounds, bits), with a number for each seed; NaN diverged."""
    rows = [
        {"topology": "torus", "family": family, "rule": label, "period": 1, "seed": seed}
        | {"rounds": t, "bits_per_link": b, "outcome": "diverged" if np.isnan(b) else "converged"}
        for family, label, rounds, bits in runs
        for seed, (t, b) in enumerate(zip(*np.broadcast_arrays(rounds, bits), strict=True))
    ]
    return pd.DataFrame(rows)


def gains_with(long=(900, [10, 10, 10]), short=(150, [40, 40, 40]), cheap=(300, 320, 900)):
    table = made_up(
        ("full", "full", 100, [9000] * 3),
        ("paper", "dear", 200, [500] * 3),
        ("paper", "cheap", 900, cheap),
        ("narrow", "narrow", 900, [100] * 3),
        ("sign", "batching alone", 900, [1] * 3),
        ("batched", cbl.BatchedGossip(200).label, *long),
        ("batched", cbl.BatchedGossip(20).label, *short),
    )
    return frontier.gains(table).iloc[0]


def test_gains_are_against_the_cheapest_of_the_papers_rules():
    gains = gains_with()
    assert (gains.baseline, gains.met_200, gains.met_20) == ("cheap", True, True)
    figures = gains[["gain_200", "rounds_200", "gain_20", "rounds_20", "narrow_gain_200"]]
    assert figures.tolist() == pytest.approx([32, 1, 8, 1.5, 10])


def test_each_target_can_be_missed_on_bits_or_on_rounds():
    assert not gains_with(long=(900, [11] * 3)).met_200
    assert not gains_with(long=(901, [10] * 3)).met_200
    assert not gains_with(short=(150, [41] * 3)).met_20
    assert not gains_with(short=(151, [40] * 3)).met_20


def test_failed_runs_never_raise_the_gain():
    assert gains_with(long=(900, [10, np.nan, np.nan])).gain_200 == 0
    assert gains_with(cheap=(300, np.nan, np.nan)).gain_200 == pytest.approx(30)


def test_the_stored_table_is_the_standard_preset(stored):
    size = frontier.SIZES["standard"]
    assert set(zip(stored.agents, stored.hypotheses, strict=True)) == {(100, 400)}
    assert stored.seed.max() < TUNING_SEED
    for topology in frontier.TOPOLOGIES:
        rules = frontier.contestants(size.exceptions.get(topology, size.entries))
        seeds = stored[stored.topology == topology].groupby("rule").seed.nunique()
        assert seeds.to_dict() == {rule.label: 10 for _, rule in rules}


def test_the_stored_table_meets_both_targets(stored):
    assert frontier.gains(stored)[["met_200", "met_20"]].all(axis=None)


@pytest.mark.parametrize(
    ("topology", "rule", "tolerance"),
    [
        ("torus", cbl.BatchedGossip(200), 0.06),
        ("ring", cbl.BatchedGossip(20), 0.05),
        ("er-log", cbl.CompressedBeliefs(cbl.Full()), 0.01),
        ("er-sqrt", cbl.rivals.PeriodicFloat16(200), 0.01),
        ("path", cbl.rivals.SpanningTree(60), 0.01),
        ("complete", cbl.CompressedBeliefs(cbl.TopK(1), centre=True), 0.3),
    ],
)
def test_stored_runs_recompute(stored, topology, rule, tolerance):
    """Elsewhere the last bits may differ. That can move a crossing by a message, and top_k at a
    tuned γ amplifies it into a different run, which is then as close as another seed would be."""
    row = stored.set_index(["topology", "rule", "seed"]).loc[topology, rule.label, 3]
    rule = rule if np.isnan(row.gamma) else replace(rule, gamma=row.gamma)
    setting = cbl.Problem.random(100, 400), cbl.Network.parse(f"{topology}:100"), rule
    reached = cbl.run(*setting, until=1e-8, stay=2, seed=3).reached
    assert reached.rounds == pytest.approx(row.rounds, rel=tolerance)
    assert reached.bits_per_link == pytest.approx(row.bits_per_link, rel=tolerance)


def test_the_quick_figure_draws_from_its_csv_and_says_that_it_is_small(stored):
    table = pd.read_csv(io.StringIO(frontier.table("quick", workers=1).to_csv(index=False)))
    assert (table[table.family == "batched"].outcome == "converged").all()
    quick, standard = (frontier.draw(each).legends[0].get_title() for each in (table, stored))
    assert "scaled down" in quick.get_text()
    assert "scaled down" not in standard.get_text()
