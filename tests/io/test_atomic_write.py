import os
import stat

import pytest

from symarc.io.files import open_atomic

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_temporary_file_has_the_mode_of_its_target(tmp_path, mode):
    path = tmp_path / "run.json"
    path.write_text("old")
    path.chmod(mode)
    with open_atomic(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write("new")
    assert stat.S_IMODE(path.stat().st_mode) == mode and path.read_text() == "new"


def test_new_file_follows_the_umask(tmp_path):
    (tmp_path / "plain").touch()
    with open_atomic(tmp_path / "atomic"):
        pass
    assert (tmp_path / "atomic").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_directory_is_synced_after_the_rename(tmp_path, monkeypatch):
    path, calls = tmp_path / "run.json", []
    monkeypatch.setattr(os, "fsync", lambda fd: calls.append((os.fstat(fd).st_ino, path.exists())))
    with open_atomic(path) as file:
        file.write("new")
    assert calls == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
