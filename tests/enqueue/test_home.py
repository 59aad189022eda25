import os
from pathlib import Path

import pytest

from enqueue.errors import Problem
from enqueue.home import private_folder, socket_path


@pytest.mark.parametrize(
    ("owner", "mode", "is_writable", "is_accepted"),
    [(0, 0o700, True, True), (0, 0o700, False, False), (0, 0o1777, True, False), (502, 0o700, True, False)],
    ids=["a mount of Docker Desktop", "really root's", "like /tmp", "another user's"],
)
def test_a_home_that_is_reported_as_anothers(tmp_path, monkeypatch, owner, mode, is_writable, is_accepted):
    real_stat = Path.stat

    def stat(path, **options):
        status = real_stat(path, **options)
        return os.stat_result([0o40000 | mode, *status[1:4], owner, owner, *status[6:]]) if path == tmp_path else status

    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", stat)
        patch.setattr(os, "getuid", lambda: 501)
        patch.setattr(os, "access", lambda *_: is_writable)
        if is_accepted:
            assert private_folder(tmp_path) == tmp_path
        else:
            with pytest.raises(Problem, match="belongs to another user"):
                private_folder(tmp_path)


def test_the_stores_socket_fits_a_mac_whatever_the_users_name():
    homes = [Path("/Users", letter * n, "Library/Application Support/pr-monitor") for letter in "aé" for n in range(80)]
    paths = list(map(socket_path, homes))
    assert max(len(bytes(path)) for path in paths) < 104 and len(set(paths)) == len(set(homes))
    assert paths[10].parent == homes[10]
