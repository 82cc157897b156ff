import os

import pytest
from commands import cbl_command

import cbl.cli

SMALL = "--network", "ring:4", "--hypotheses", 6, "--rounds", 5


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize("arguments", [("run", *SMALL), ("run", "--help"), ("run", "--gamma", 2)])
def test_a_narrow_encoding_changes_no_output(encoding, arguments):
    usual = cbl_command(*arguments)
    narrow = cbl_command(*arguments, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert "γ" in usual.stdout + usual.stderr
    assert (narrow.returncode, narrow.stdout, narrow.stderr) == (
        usual.returncode,
        usual.stdout,
        usual.stderr,
    )


def test_running_out_of_memory_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr(cbl.cli, "app", lambda: bytearray(2**60))
    monkeypatch.setattr("warnings.formatwarning", None)
    with pytest.raises(SystemExit, match="1"):
        cbl.cli.main()
    assert capsys.readouterr().err == "error: there is not enough memory.\n"
