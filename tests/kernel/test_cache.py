import os
import shutil
import subprocess
import sys
from pathlib import Path

import cbl

SCRIPT = """
from numba.core import event
import cbl
with event.install_recorder("numba:compile") as recorder:
    rule = cbl.CompressedBeliefs(cbl.ScaledSign(), 0.1)
    result = cbl.run(cbl.Problem.random(4, 9), cbl.Network.path(4), rule, rounds=9)
print(cbl.__file__, result.log_beliefs.sum(), cbl.ScaledSign()([1, 3])[0], len(recorder.buffer))
"""


def test_compiled_code_is_reused_until_its_source_changes(tmp_path):
    copy = tmp_path / "cbl"
    shutil.copytree(Path(cbl.__file__).parent, copy)
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }

    def process(script=SCRIPT):
        output = subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
        )
        file, *numbers = output.strip().rsplit(" ", 3)
        assert Path(file).resolve().is_relative_to(copy.resolve())
        return [float(number) for number in numbers]

    def edit(file, old, new):
        source = (copy / file).read_text(encoding="utf-8")
        assert old in source
        (copy / file).write_text(source.replace(old, new), encoding="utf-8")

    beliefs, scale, compilations = process()
    assert scale == 2 and compilations > 0
    assert process() == [beliefs, 2, 0]

    edit("compress/sign.py", "mean(values, m)", "mean(values, m) / 2")
    changed, scale, fewer = process()
    assert changed != beliefs and scale == 1 and 0 < fewer < compilations / 2

    edit("kernel/rows.py", "v.total(sums) / m", "v.total(sums) / m * 4")  # a helper of the operator
    assert process("import cbl; print(cbl.__file__, 0, cbl.ScaledSign()([1, 3])[0], 0)")[1] == 4


TOP = "import cbl; print(cbl.TopK(2)([1, -5, 3]).tolist())"


def top_two(folder, **environment):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | environment
    command = [sys.executable, "-B", "-W", "error", "-c", TOP]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


def test_a_constant_in_another_file_is_not_frozen_and_damage_is_mended(tmp_path):
    shutil.copytree(Path(cbl.__file__).parent, tmp_path / "cbl")
    assert top_two(tmp_path) == "[0.0, -5.0, 3.0]"
    files = [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    flipped = bytearray(files[0].read_bytes())
    flipped[len(flipped) // 2] ^= 0xFF
    files[0].write_bytes(flipped)
    files[1].write_bytes(b"")
    assert top_two(tmp_path) == "[0.0, -5.0, 3.0]"
    assert files[0].read_bytes() != flipped and files[1].stat().st_size

    source = (file := tmp_path / "cbl/compress/sparsifier.py").read_text(encoding="utf-8")
    for old, new in {
        "K, VALUE_BITS, INDEX_BITS =": "VALUE_BITS, K, INDEX_BITS =",
        "k, value_bits, index_bits =": "value_bits, k, index_bits =",
        "self.nonzeros(m), self._value_bits": "self._value_bits, self.nonzeros(m)",
    }.items():
        assert old in source
        source = source.replace(old, new)
    file.write_text(source, encoding="utf-8")
    assert top_two(tmp_path) == "[0.0, -5.0, 3.0]"


def test_each_processor_has_its_own_folder(tmp_path):
    top_two(tmp_path)
    top_two(tmp_path, NUMBA_CPU_NAME="generic")
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_it_runs_where_nothing_can_be_written(tmp_path):
    """A file stands where each folder would go, so that not even root can make it."""
    ignore = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(cbl.__file__).parent, tmp_path / "cbl", ignore=ignore)
    for place in (tmp_path / "cache", *(folder / "__pycache__" for folder in copy.glob("*/"))):
        place.touch()
    assert top_two(tmp_path, XDG_CACHE_HOME=str(tmp_path / "cache")) == "[0.0, -5.0, 3.0]"
