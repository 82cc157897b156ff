import signal
import sys

import pytest
from hypothesis import settings

from cbl.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def interruptible():
    """A shell's background job ignores Ctrl-C, and a test of it would then never end."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `cbl` in this process, for its exit code, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cbl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
