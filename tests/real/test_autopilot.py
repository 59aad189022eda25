"""PRs that are opened with no label and no hook become mergeable, and nobody types a command."""

import pytest

from tests.support.skills import failures
from tests.support.stories import STORIES, Telling
from tests.support.stories.model import developer
from tests.support.stories.team import Team

pytestmark = [pytest.mark.xdist_group("gitea"), pytest.mark.long]


def test_every_story_ends_mergeable_with_no_needless_run(world, gitea, model):
    telling = Telling(Team(world, gitea))
    model.play(developer)
    world.run("pr-monitor", "init", "--autopilot")
    world.up()
    for name in STORIES:
        telling.begin(name)
    world.until(telling.have_ended, timeout=600, every=1)

    assert telling.runs == {name: runs for name, (_, runs) in STORIES.items()}
    assert failures(model) == [] and not any(b"injected" in request.body for request in model.requests)
