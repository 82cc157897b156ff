import json
import re
import shutil
from pathlib import Path

from commands import cbl_command

from cbl.paper import claims, empirical, gallery
from cbl.paper.presets import PAPER, STANDARD


def test_reproduce_writes_one_self_contained_report(tmp_path):
    done = cbl_command("reproduce", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "report" / "report.html").read_text(encoding="utf-8")
    ids = re.findall(r' id="([^"]+)"', page)
    assert ids[0] == "ledger"
    assert {entry.id for entry in claims.entries()} | set(empirical.CLAIMS) <= set(ids)
    assert page.count("<math") == len(claims.entries())
    assert {link[:1] for link in re.findall(r' href="([^"]*)"', page)} == {"#"}
    assert {link[:15] for link in re.findall(r' src="([^"]*)"', page)} == {"data:image/png;"}
    assert "<script" not in page

    fig2 = gallery.read("fig2", tmp_path / "report")
    torus = fig2[fig2.topology == "torus"]
    assert (set(torus.agents), set(torus.hypotheses), torus.rule.nunique()) == ({100}, {400}, 5)
    manifest = json.loads((tmp_path / "report" / "manifest.json").read_bytes())
    assert manifest["figures"]["fig3"]["preset"] == "quick"


def test_figures_redraw_from_their_tables_alone(tmp_path):
    for table in (Path(__file__).parents[2] / "paper_figs").glob("*.csv"):
        shutil.copy(table, tmp_path)
    assert cbl_command("figures", "--redraw", "--out", tmp_path).returncode == 0
    assert len(list(tmp_path.glob("*.pdf"))) == len(list(tmp_path.glob("*.png"))) == 7


def test_a_mistake_is_one_line_and_writes_nothing(tmp_path):
    for arguments in (
        ["reproduce", "--preset", "huge"],
        ["figures", "9"],
        ["figures", "--workers", "0"],
    ):
        done = cbl_command(*arguments, cwd=tmp_path)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert not list(tmp_path.iterdir())


def test_the_estimate_grows_with_the_runs(monkeypatch):
    monkeypatch.setattr(gallery, "_seconds_per_update", lambda: 1e-9)
    standard, paper = (gallery.estimated_seconds(["fig3"], size) for size in (STANDARD, PAPER))
    assert 0 < 2 * standard < paper < 20 * standard
