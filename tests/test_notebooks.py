import re
from pathlib import Path

import nbformat
import pytest
from nbconvert.preprocessors import ExecutePreprocessor

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def shown(notebook):
    """For each cell, the kinds of thing that it shows."""
    return [
        {kind for each in cell.outputs for kind in each.get("data", [each.get("name")])}
        - {"stderr"}
        for cell in code_cells(notebook)
    ]


@each_notebook
def test_a_notebook_runs_asserts_and_shows_what_is_saved(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    saved = shown(notebook)
    assert any("assert " in cell.source for cell in code_cells(notebook))
    ExecutePreprocessor(timeout=600).preprocess(notebook, {"metadata": {"path": tmp_path}})
    assert set().union(*shown(notebook)) & {"image/png", "text/latex", "text/html"}
    assert shown(notebook) == saved, "run notebooks/refresh.py"


@each_notebook
def test_saved_outputs_are_small_and_hold_no_path_or_progress_bar(path):
    assert path.stat().st_size < 400_000
    for cell in code_cells(nbformat.read(path, as_version=4)):
        for each in cell.outputs:
            text = each.get("text") or each.get("data", {}).get("text/plain", "")
            assert each.get("name") != "stderr"
            assert not re.search(r"(?<![\w)/])/[a-z]+/\w+/|\r", text), text
