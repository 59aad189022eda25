import os
from unittest import mock

import pytest

import tests.support.tools  # noqa: F401 (it must see the environment before a test clears it)
from tests.support.world import World
from worker.forges import http


@pytest.fixture(autouse=True)
def no_ambient_environment(tmp_path):
    with mock.patch.dict(os.environ, {"HOME": str(tmp_path), "PATH": ""}, clear=True):
        yield
    http._rate_limits.clear()  # The next test's forge may get the same port.


@pytest.fixture
def make_world(tmp_path, no_ambient_environment):
    """Code that runs in the test's own process sees the environment of the first world."""
    worlds = []

    def make(*arguments, **options):
        worlds.append(World(tmp_path.resolve() / f"w{len(worlds)}", *arguments, **options))
        os.environ.update(worlds[0].env)
        return worlds[-1]

    yield make
    for world in reversed(worlds):
        world.close()


@pytest.fixture
def world(request, make_world):
    """Parametrize it, indirectly, for another forge than GitHub."""
    return make_world(getattr(request, "param", "github"))


@pytest.fixture
def service(world):
    """A world with `pr-monitor up` running."""
    world.up()
    return world


@pytest.fixture
def jobs(world):
    """A world with a store, whose jobs run in the test's own process. For tests in which nothing happens at once."""
    return world.up_in_process()
