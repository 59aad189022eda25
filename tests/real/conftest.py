import ctypes
import fcntl
import socket
import struct
import sys

import pytest

from tests.support.gitea import running_gitea
from tests.support.gitea_project import Project
from tests.support.model import real_claude

_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1


@pytest.fixture
def only_loopback():
    """Where we may, put this thread and all that it starts in a network namespace of their own."""
    if sys.platform != "linux":
        yield
        return
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as usual:
        entered = libc.unshare(_CLONE_NEWNET) == 0
        if entered:
            with socket.socket() as control:
                fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        yield
        assert not entered or libc.setns(usual.fileno(), _CLONE_NEWNET) == 0


@pytest.fixture
def model(world):
    with real_claude(world) as model:
        yield model


@pytest.fixture(scope="session")
def gitea():
    """Its tests are in one xdist group, so that only one is started."""
    with running_gitea() as server:
        yield server


@pytest.fixture
def project(world, gitea):
    return Project(world, gitea)
