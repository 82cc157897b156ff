"""What `cbl figures` and `cbl reproduce` may do to a folder that is already in use."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from commands import CBL, cbl_command

from cbl.paper import gallery
from cbl.paper.figures import table1
from cbl.paper.presets import QUICK, STANDARD

PAPER_FIGS = Path(__file__).parents[2] / "paper_figs"
RELEASED = Path(__file__).parents[1] / "released" / "1786459"
FORMAT_1 = Path(__file__).parent / "format-1"  # a few rows of that release's tables


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def entries(folder):
    return json.loads((folder / "manifest.json").read_bytes())["figures"]


def assert_refused(folder, arguments, cause):
    before = contents(folder)
    done = cbl_command(*arguments, "--out", folder)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert cause in done.stderr
    assert contents(folder) == before


@pytest.mark.parametrize("arguments", [["figures", "3"], ["figures"], ["reproduce"]])
def test_quick_results_never_replace_larger_ones(tmp_path, arguments):
    shutil.copytree(PAPER_FIGS, tmp_path, dirs_exist_ok=True)
    assert_refused(tmp_path, arguments, "standard preset")


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "my web app", "icons": []}',
        '{"format": 1, "figures": {}, "author": "me"}',
        '{"format": 1, "figures": {"fig1": "plot.py"}}',
        '{"format": 3, "figures": {}}',
        "[1, 2]",
        '{"format": 2, "figu',
    ],
)
def test_another_manifest_is_left_alone(tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(ValueError, match="not a manifest of figures"):
        gallery.compute("fig1", QUICK, tmp_path, "test")
    assert contents(tmp_path) == {"manifest.json": text.encode()}


@pytest.mark.parametrize(
    ("command", "file"),
    [("figures", "fig1.pdf"), ("reproduce", "report.html"), ("reproduce", "manifest.json")],
)
def test_a_users_own_file_is_left_alone(tmp_path, command, file):
    (tmp_path / file).write_text("{}")
    assert_refused(tmp_path, [command], file)


def test_a_figure_is_replaced_by_its_own_preset_or_a_larger_one(tmp_path):
    for preset in (QUICK, QUICK, STANDARD):
        gallery.compute("fig1", preset, tmp_path, "test")
    assert entries(tmp_path)["fig1"]["preset"] == "standard"
    for file in tmp_path.glob("fig1.*"):
        file.unlink()
    gallery.compute("fig1", QUICK, tmp_path, "test")
    assert entries(tmp_path)["fig1"]["preset"] == "quick"


def meanwhile(monkeypatch, folder, *arguments):
    """Have another command run in the folder while Table I is being computed."""
    table = table1.table

    def interrupted(*given):
        subprocess.run([*CBL, "figures", *arguments, "--out", folder], check=True)
        return table(*given)

    monkeypatch.setattr(table1, "table", interrupted)


def test_two_commands_keep_each_others_entries(tmp_path, monkeypatch):
    meanwhile(monkeypatch, tmp_path, "1")
    gallery.compute("table1", QUICK, tmp_path, "test")
    assert set(entries(tmp_path)) == {"fig1", "table1"}


def test_a_larger_result_that_arrives_meanwhile_is_kept(tmp_path, monkeypatch):
    meanwhile(monkeypatch, tmp_path, "table1", "--preset", "standard")
    with pytest.raises(ValueError, match="standard preset"):
        gallery.compute("table1", QUICK, tmp_path, "test")
    assert entries(tmp_path)["table1"]["preset"] == "standard"


def test_writers_take_turns(tmp_path):
    def write(name):
        gallery.manifest.record(tmp_path, name, {"preset": "quick", "command": name}, {"csv": b""})

    names = [f"figure-{i}" for i in range(16)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, names))
    assert set(entries(tmp_path)) == set(names)


def test_a_format_1_manifest_opens_whole(tmp_path):
    old = json.loads(Path(shutil.copy(RELEASED / "manifest.json", tmp_path)).read_bytes())
    gallery.compute("fig1", QUICK, tmp_path, "test")
    shared = {"problem": old["problem"], "seeds": old["seeds"]}
    assert entries(tmp_path)["table1"] == old["figures"]["table1"] | shared
    assert entries(tmp_path)["fig1"]["command"] == "test"


@pytest.mark.parametrize("name", ["fig2", "fig3", "savings", "frontier"])
def test_a_format_1_table_redraws_as_close_problems(tmp_path, name):
    old = pd.read_csv(shutil.copy(FORMAT_1 / f"{name}.csv", tmp_path))
    table = gallery.redraw(name, tmp_path)
    assert set(table.family) == {"close"}
    old = old.rename(columns={"family": "kind"})
    assert table[old.columns].equals(old)
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
