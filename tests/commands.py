"""Running `cbl` as a user does."""

import importlib.util
import shutil
import subprocess
import sys

import pytest

CBL = [sys.executable, "-m", "cbl"]

needs_mpi = pytest.mark.skipif(
    not (shutil.which("mpiexec") and importlib.util.find_spec("mpi4py")), reason="no MPI"
)


def cbl_command(*arguments, launcher=(), **options):
    command = [*launcher, *CBL, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
