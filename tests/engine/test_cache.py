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
