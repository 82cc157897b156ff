import sys

import pytest

from cbl.cli import main


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `cbl` in this process, for its exit code, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cbl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
