"""The committed figures, against the package, fresh runs and the docs."""

import json
from pathlib import Path

import numpy as np
import pytest

import cbl
from cbl.paper import empirical, experiment, figures, gallery
from cbl.paper.figures import numbers, scaling
from cbl.paper.presets import OMEGAS, STANDARD

ROOT = Path(__file__).parents[2]
FIGURES = ROOT / "paper_figs"


def test_the_package_reads_the_committed_tables():
    manifest = json.loads((FIGURES / "manifest.json").read_bytes())["figures"]
    assert {manifest[name]["preset"] for name in figures.NAMES} == {"standard"}
    assert gallery.STORED.samefile(FIGURES)


def cells_at(hypotheses):
    return 3 * sum(1 + sum(omega * m >= 1 for omega in OMEGAS) for m in hypotheses)


@pytest.mark.parametrize(
    ("name", "count"),
    [("fig2", 30), ("fig3", cells_at([400] * 4)), ("fig4", cells_at(STANDARD.fig4_hypotheses))],
)
def test_every_cell_of_the_paper_has_100_planted_problems(name, count):
    table = gallery.read(name)
    assert table.groupby(["topology", "agents", "hypotheses", "rule"]).ngroups == count
    assert set(zip(table.family, table.runs, table.problems, strict=True)) == {
        ("planted", 100, 100)
    }


def test_every_verdict_has_at_least_six_problems_behind_it():
    assert gallery.read("numbers").groupby("family").problems.min().to_dict() == {
        "planted": 100,
        "close": 6,
    }


def test_the_verdicts_use_the_runs_of_the_figures():
    keys = ["family", "normalised", "topology", "agents", "hypotheses", "omega"]
    judged = gallery.read("numbers").query("experiment == 'cells'")
    for name in ("fig3", "fig4"):
        both = judged.merge(gallery.read(name), on=keys)
        assert len(both) >= 2 and both.bits_x.equals(both.bits_y)


@pytest.mark.parametrize(
    ("name", "family", "topology", "n", "m", "omega"),
    [
        ("fig3", "planted", "torus", 25, 400, 1),
        ("fig3", "planted", "path", 25, 400, 0.01),
        ("fig4", "planted", "complete", 100, 100, 0.05),
        ("numbers", "close", "torus", 25, 400, 0.1),
    ],
)
def test_a_cell_recomputes_from_its_seeds(name, family, topology, n, m, omega):
    """Within 5%: at a tuned γ, top_k amplifies another processor's rounding."""
    keys = ["normalised", "family", "topology", "agents", "hypotheses", "omega"]
    table = gallery.read(name).set_index(keys).sort_index()
    cell = table.loc[[(False, family, topology, n, m, omega)]].iloc[0]
    draw = {"planted": cbl.Problem.planted, "close": cbl.Problem.random}[family]
    network = cbl.Network.parse(f"{topology}:{n}")
    rule = cbl.CompressedBeliefs(cbl.compress.parse(cell.rule), cell.gamma)
    runs = [
        cbl.run(draw(n, m, seed=seed), network, rule, until=1e-8, stay=1, seed=seed)
        for seed in range(experiment.FIRST_SEED, experiment.FIRST_SEED + cell.runs)
    ]
    means = np.mean([(run.rounds, run.bits) for run in runs], axis=0)
    assert means == pytest.approx((cell.rounds, cell.bits), rel=0.05)


def test_the_docs_give_the_computed_verdicts():
    page = (ROOT / "docs" / "figures.md").read_text(encoding="utf-8")
    assessed = empirical.assess(gallery.read("numbers"))
    for _, claim in assessed.groupby("id"):
        assert f"| {' | '.join([claim.paper.iloc[0], *claim.verdict])} |" in page
    for variant, counts in empirical.tally(assessed).iterrows():
        assert f"| {', '.join(variant)} | {' | '.join(map(str, counts))} |" in page
    assert empirical.RULE in " ".join(page.split())


def test_the_readme_gives_the_measured_shares():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    shares = numbers.headline(gallery.read("numbers")).query("omega < 0.1").bits_ratio
    assert len(shares) == 4 and [x for x in shares if f"{x:.1%}" not in readme] == []


@pytest.mark.parametrize(
    ("name", "size"), [("fig3", "agents == 25"), ("fig4", "hypotheses == 100")]
)
def test_the_predictions_recompute_and_are_near_the_measurements(name, size):
    table = gallery.read(name)
    cells = table.query(f"topology == 'path' and {size}")
    stored = cells.filter(like="predicted_")
    again = experiment.with_predictions(cells.drop(columns=stored.columns), scaling.PREDICTED)
    assert again[stored.columns].to_numpy() == pytest.approx(stored.to_numpy(), rel=0.02)
    assert (stored.predicted_gamma < 0.99 * cells.gamma).any()
    assert (abs(table.predicted_rounds / table.rounds - 1) < 0.2).mean() > 0.9
    assert any(
        line.get_linestyle() == ":" for line in figures.module(name).draw(table).axes[0].lines
    )
