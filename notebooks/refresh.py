"""Execute the notebooks and save their outputs: `python notebooks/refresh.py [NOTEBOOK ...]`."""

import base64
import io
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import execute
from PIL import Image


def with_256_colours(png: str) -> str:
    """About a third of the size, and alike to the eye."""
    image, smaller = Image.open(io.BytesIO(base64.b64decode(png))), io.BytesIO()
    image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(smaller, "png")
    return base64.b64encode(smaller.getvalue()).decode()


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        execute(notebook, cwd=folder, record_timing=False, coalesce_streams=True)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # Standard error holds the progress bars.
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]
            for each in cell.outputs:
                if "image/png" in each.get("data", ()):
                    each.data["image/png"] = with_256_colours(each.data["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb")):
        print(path)
        refresh(Path(path))
