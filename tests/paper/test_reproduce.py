import re
import shutil
from pathlib import Path

from commands import cbl_command

from cbl.paper import claims, empirical, figures, gallery, report
from cbl.paper.presets import PAPER, STANDARD


def test_reproduce_writes_one_self_contained_report_that_leads_with_the_finding(tmp_path):
    done = cbl_command("reproduce", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "report" / "report.html").read_text(encoding="utf-8")
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert {entry.id for entry in claims.entries()} | {*empirical.CLAIMS, *figures.NAMES} <= {*ids}
    assert page.count('<div class="formula"><math') == len(claims.entries())
    assert set(re.findall(r' href="([^"]*)"', page)) <= {f"#{id}" for id in ids}
    pictures = re.findall(r' src="([^"]*)"', page)
    assert {picture[:15] for picture in pictures} == {"data:image/png;"}
    assert len(set(pictures)) == len(pictures) == len(figures.NAMES) + 2
    assert "<script" not in page

    unfolded = page.partition("<details")[0]
    assert re.findall(r' id="([^"]+)"', unfolded) == ["method", "finding", "errata", "numbers"]
    assert "2 faults and 2 harmless slips" in unfolded and "The method works" in unfolded
    assert not re.search("<details[^>]* open", page)

    # Each of the paper's three numbers is stored, and was measured again on other problems.
    share = r"<td>([\d.]+)% \([^)]*\)</td>"
    pairs = [(float(a), float(b)) for a, b in re.findall(share * 2, page)]
    assert len(pairs) == 3 and all(0.7 < a / b < 1.4 for a, b in pairs)


def test_a_formula_is_cut_only_at_its_outermost_signs():
    pieces = report._mathml(r"x \le \frac{a + b}{c} + \left(d + e\right)").split("</math>")
    letters = ["".join(re.findall(r">(\w)<", piece)) for piece in pieces]
    assert letters == ["x", "abc", "de", ""]


def test_figures_redraw_from_their_tables_alone(tmp_path):
    for table in (Path(__file__).parents[2] / "paper_figs").glob("*.csv"):
        shutil.copy(table, tmp_path)
    assert cbl_command("figures", "--redraw", "--out", tmp_path).returncode == 0
    assert (
        len(list(tmp_path.glob("*.pdf"))) == len(list(tmp_path.glob("*.png"))) == len(figures.NAMES)
    )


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
    standard, paper = (gallery.estimated_seconds(["numbers"], size) for size in (STANDARD, PAPER))
    assert 0 < 2 * standard < paper < 20 * standard
