"""Each page's Python runs in one namespace, and then its `cbl` lines from the ```sh blocks."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from commands import cbl_command

import cbl
import theory
from cbl.paper import claims

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@each_page
def test_the_examples_run(page, tmp_path):
    for text in blocks(page, "toml"):
        name = text.partition("\n")[0].removeprefix("# ")
        (tmp_path / name).write_text(text, encoding="utf-8")
    if python := blocks(page, "python"):
        (tmp_path / "page.py").write_text("\n".join(python), encoding="utf-8")
        done = subprocess.run(
            [sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("cbl "):
            done = cbl_command(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
            assert done.returncode == 0, f"{line}\n{done.stderr}"


@each_page
def test_links_and_named_files_exist(page):
    text = page.read_text(encoding="utf-8")
    links = [page.parent / link for link in re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", text)]
    named = [ROOT / name for name in re.findall(r"`((?:cbl|theory|tests)/[\w/.]+)`", text)]
    assert [path for path in links + named if not path.exists()] == []


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in (*cbl.__all__, *theory.__all__) if f"`{name}`" not in page] == []


def test_the_map_of_equations_cites_real_claims():
    lines = (ROOT / "docs" / "equations.md").read_text(encoding="utf-8").splitlines()
    cited = re.findall("`(.+?)`", " ".join(line.split("|")[-2] for line in lines if "|" in line))
    assert len(cited) > 20 and set(cited) <= {entry.id for entry in claims.entries()}
