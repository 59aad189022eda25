import errno
import os

import pytest

from enqueue.files import save_durably


def test_a_file_is_private_and_a_write_that_fails_leaves_it_as_it_was(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "note.json"
    save_durably(path, "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError):
        save_durably(path, b"new")
    assert (os.listdir(tmp_path), path.read_text(), path.stat().st_mode & 0o777) == (["note.json"], "old", 0o600)
