import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

SCRIPT = """
import os, pathlib
import cbl

class Announcing(cbl.LogLinear):
    def begin(self, network, log_prior):
        pathlib.Path(str(os.getpid())).touch()
        return super().begin(network, log_prior)

cbl.sweep(network="ring:9", rule=Announcing(), rounds=10**9, seeds=range(4), workers=2)
"""


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_their_sweep(tmp_path, how):
    sweep = psutil.Popen([sys.executable, "-c", SCRIPT], cwd=tmp_path, stderr=subprocess.DEVNULL)
    family = [sweep]
    try:
        wait_until(lambda: len(list(Path(tmp_path).iterdir())) == 3)  # the sweep and two workers
        family += sweep.children()
        sweep.send_signal(how)
        wait_until(lambda: all(map(ended, family)))
    finally:
        for process in family:
            if not ended(process):
                process.kill()
