"""The committed figures, against the package and against fresh runs."""

import json
from pathlib import Path

import pytest

import cbl
from cbl.paper import empirical, figures, gallery
from cbl.paper.presets import OMEGAS, STANDARD
from cbl.study.identity import ENGINE_VERSION

ROOT = Path(__file__).parents[2]
FIGURES = ROOT / "paper_figs"


def test_the_package_ships_the_committed_tables():
    manifest = json.loads((FIGURES / "manifest.json").read_bytes())["figures"]
    assert {(manifest[name]["preset"], manifest[name]["engine"]) for name in figures.NAMES} == {
        ("standard", ENGINE_VERSION)
    }
    shipped = list(gallery.STORED.glob("*.csv"))
    assert len(shipped) >= 5
    assert [
        file.name for file in shipped if file.read_bytes() != (FIGURES / file.name).read_bytes()
    ] == []


@pytest.mark.parametrize(
    ("name", "hypotheses"), [("fig3", [400] * 4), ("fig4", STANDARD.fig4_hypotheses)]
)
def test_every_cell_of_the_paper_is_there(name, hypotheses):
    table = gallery.read(name)
    assert len(table) == 3 * sum(1 + sum(omega * m >= 1 for omega in OMEGAS) for m in hypotheses)
    assert table.groupby("topology").runs.min().to_dict() == {
        "path": 5,
        "torus": 100,
        "complete": 100,
    }


@pytest.mark.parametrize(
    ("name", "topology", "n", "m", "omega"),
    [
        ("fig3", "torus", 25, 400, 1),
        ("fig3", "complete", 25, 400, 0.05),
        ("fig3", "path", 25, 400, 0.01),
        ("fig4", "torus", 100, 100, 0.2),
    ],
)
def test_a_cell_recomputes_from_its_seeds(name, topology, n, m, omega):
    """Within 5%: at a tuned γ, top_k amplifies another processor's rounding."""
    cell = (
        gallery.read(name)
        .set_index(["topology", "agents", "hypotheses", "omega"])
        .loc[topology, n, m, omega]
    )
    rule = cbl.CompressedBeliefs(cbl.compress.parse(cell.rule), cell.gamma)
    runs = cbl.sweep(network=f"{topology}:{n}", hypotheses=m, rule=rule, seeds=range(cell.runs))
    assert (runs.rounds.mean(), runs.bits.mean()) == pytest.approx(
        (cell.rounds, cell.bits), rel=0.05
    )


def test_the_docs_give_the_computed_verdicts():
    page = (ROOT / "docs" / "figures.md").read_text(encoding="utf-8")
    for _, claim in empirical.assess(gallery.read("savings")).groupby("id"):
        cells = [f"**{row.verdict}**. {row.ours}" for row in claim.itertuples()]
        assert f"| {' | '.join([claim.paper.iloc[0], *cells])} |" in page
