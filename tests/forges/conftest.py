import pytest

from tests.support.builders import Pull
from tests.support.reading import forge_of


@pytest.fixture
def pull(world):
    return world.forge.add(Pull())


@pytest.fixture
def forge(world):
    return forge_of(world)
