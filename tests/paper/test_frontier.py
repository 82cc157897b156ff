from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cbl
from cbl.paper import gallery
from cbl.paper.experiment import FIRST_SEED, Setting
from cbl.paper.figures import frontier
from cbl.paper.figures.hard_cases import hard_cases
from cbl.paper.presets import GAP, QUICK, SIX_TOPOLOGIES


@pytest.fixture(scope="module")
def stored():
    return gallery.read("frontier")


def made_up(*runs):
    """Each rule is (kind, label, rounds, bits), with a number for each seed; NaN diverged."""
    rows = [
        {"family": "close", "topology": "torus", "kind": kind, "rule": label, "period": 1}
        | {"seed": seed, "rounds": t, "bits_per_link": b}
        | {"outcome": "diverged" if np.isnan(b) else "converged"}
        for kind, label, rounds, bits in runs
        for seed, (t, b) in enumerate(zip(*np.broadcast_arrays(rounds, bits), strict=True))
    ]
    return pd.DataFrame(rows)


def gains_with(long=(10, 10, 10), cheap=(160, 320, 640)):
    table = made_up(
        ("full", "full", 100, [9000] * 3),
        ("paper", "dear", 200, [500] * 3),
        ("paper", "cheap", 900, cheap),
        ("narrow", "narrow", 900, [100] * 3),
        ("sign", "batching alone", 900, [1] * 3),
        ("batched", cbl.BatchedGossip(200).label, 450, long),
        ("batched", cbl.BatchedGossip(20).label, 150, [40] * 3),
    )
    return frontier.gains(table).set_index("period")


def test_gains_are_against_the_cheapest_of_the_papers_rules():
    gains = gains_with()
    assert set(gains.baseline) == {"cheap"}
    figures = gains[["gain", "rounds", "rounds_full", "narrow_gain"]].to_numpy()
    assert figures == pytest.approx(np.array([[32, 0.5, 4.5, 10], [8, 1 / 6, 1.5, 2.5]]))
    spread = 2 ** (4.303 / 3**0.5)  # Student's t, with 2 degrees of freedom
    interval = gains.gain_low[200], gains.gain_high[200]
    assert interval == pytest.approx((32 / spread, 32 * spread), rel=1e-3)


def test_failed_runs_never_raise_the_gain():
    assert gains_with(long=(10, 10, np.nan)).gain[200] == 0
    assert gains_with(cheap=(100, 400, np.nan)).gain[200] == pytest.approx(20)


def test_the_stored_table_is_the_standard_preset(stored):
    assert set(zip(stored.agents, stored.hypotheses, strict=True)) == {(100, 400), (100, 2)}
    seeds = stored.groupby(["family", "topology", "rule"]).seed.nunique()
    for setting in (Setting(kind, 100, 400, gap) for kind in SIX_TOPOLOGIES for gap in (None, GAP)):
        expected = {
            rule.label: 6 if setting.slow else 10 for _, rule in frontier.contestants(setting)
        }
        assert seeds[setting.family, setting.topology].to_dict() == expected
    assert set(stored.family) == {"planted", "close", *hard_cases(QUICK)}


def test_the_docs_give_the_stored_gains(stored):
    docs = Path(__file__).parents[2] / "docs"
    page = (docs / "rules.md").read_text() + (docs / "robustness.md").read_text()
    for row in frontier.gains(stored, [cbl.SocialSampling()]).itertuples():
        assert f"| {row.gain:.1f} | {row.gain_low:.1f} | {row.gain_high:.1f} |" in page
    for row in frontier.gains(stored).itertuples():
        digits = ".1f" if row.gain < 10 else ".0f"
        gain, low, high = (format(x, digits) for x in (row.gain, row.gain_low, row.gain_high))
        assert f"| {row.topology} | {row.baseline} | {gain} | {low} | {high} |" in page
    for row in frontier.shortlist_gains(stored).itertuples():
        gains = " | ".join(f"{x:,.0f}" for x in (row.gain, row.gain_low, row.gain_high))
        assert f"| {row.topology} | {gains} | {row.rounds:.2f} |" in page
        assert f"| {row.narrow_gain:.0f} | {row.broadcast_gain:.0f} |" in page


def test_a_broadcast_serves_all_neighbours_unless_their_messages_differ():
    kinds = ["batched", "shortlist", "tree"] * 2
    topologies = ["path"] * 3 + ["complete"] * 3
    table = pd.DataFrame({"topology": topologies, "agents": 5, "kind": kinds, "bits_per_link": 40})
    # The trees have 3 parents and 1. Each sends 8 messages, of 40 bits on the path and else 100.
    expected = [40, 8 * 40 / 5, (4 + 3) * 40 / 5, 40, 20 * 40 / 5, (4 + 1) * 100 / 5]
    assert frontier.broadcast(table).bits_per_link.tolist() == pytest.approx(expected)


def test_a_table_from_before_shortlist_gossip_is_drawn(stored):
    old = stored.query("kind != 'shortlist' and family in ('planted', 'close')")
    figure = frontier.draw(old)
    assert "shortlist" not in figure.legends[0].get_title().get_text()
    assert figure.axes[0].get_title() == "planted, path: 8×"


@pytest.mark.parametrize(
    ("family", "topology", "rule", "tolerance"),
    [
        ("close", "torus", cbl.BatchedGossip(200), 0.1),
        ("planted", "er-sqrt", cbl.ShortlistGossip(200), 0.2),
        ("planted", "ring", cbl.BatchedGossip(20), 0.05),
        ("close", "er-log", cbl.CompressedBeliefs(cbl.Full()), 0.01),
        ("planted", "torus", cbl.rivals.PeriodicFloat16(200), 0.01),
        ("close", "path", cbl.rivals.SpanningTree(60), 0.01),
        ("planted", "complete", cbl.CompressedBeliefs(cbl.TopK(1), centre=True), 0.3),
    ],
)
def test_stored_runs_recompute(stored, family, topology, rule, tolerance):
    """Elsewhere the last bits may differ. That can move a crossing by a message, and top_k at a
    tuned γ amplifies it into a different run, which is then as close as another seed would be."""
    seed = FIRST_SEED + 3
    by_run = stored.set_index(["family", "topology", "rule", "seed"])
    row = by_run.loc[family, topology, rule.label, seed]
    rule = rule if np.isnan(row.gamma) else replace(rule, gamma=row.gamma)
    problem = {"planted": cbl.Problem.planted, "close": cbl.Problem.random}[family](
        100, 400, seed=seed
    )
    result = cbl.run(problem, cbl.Network.parse(f"{topology}:100"), rule, until=1e-8, seed=seed)
    assert result.rounds == pytest.approx(row.rounds, rel=tolerance)
    assert result.bits_per_link == pytest.approx(row.bits_per_link, rel=tolerance)


def test_a_small_figure_has_every_entry_and_says_that_it_is_small(stored, monkeypatch):
    monkeypatch.setattr(frontier, "SIX_TOPOLOGIES", ("path", "torus"))
    table = frontier.table(replace(QUICK, agents=9, hypotheses=20, slow_runs=2, frontier_runs=2))
    assert list(table) == list(stored) and set(table.kind) == set(stored.kind)
    assert (table[table.kind.isin(["batched", "shortlist"])].outcome == "converged").all()
    small, standard = (frontier.draw(each).legends[0].get_title() for each in (table, stored))
    assert "scaled down" in small.get_text()
    assert "scaled down" not in standard.get_text()
