import os
import stat

import pytest

from cbl.files.atomic import replacing


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444], ids=oct)
def test_a_file_keeps_its_mode_and_its_draft_is_private(tmp_path, mode):
    (file := tmp_path / "result.csv").touch()
    file.chmod(mode)
    with replacing(file) as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("new", mode)


def test_the_file_is_synced_before_it_moves_and_its_folder_after(tmp_path, monkeypatch):
    file, synced = tmp_path / "result.csv", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, file.exists())))
    with replacing(file) as draft:
        draft.write_text("new")
    assert synced == [(file.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
