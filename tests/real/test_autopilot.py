"""The stories that only autopilot can finish, all at once. `make stories` tells the rest too, and adds faults."""

import pytest

from tests.support.stories import ALL
from tests.support.stories.stage import staged

pytestmark = [pytest.mark.xdist_group("gitea"), pytest.mark.long]
NAMES = ["a_push_after_approval", *(name for name, story in ALL.items() if "repair" in story.runs)]


def test_each_story_ends_mergeable_with_no_needless_run(world, gitea):
    with staged(world, gitea) as stage:
        endings = stage.tell(NAMES, timeout=600)

    wrong = {name: ending for name, ending in endings.items() if ending.miss or ending.runs != ALL[name].runs}
    assert not wrong, "\n".join(f"{name}: {each.runs}\n{each.miss}\n{each.timeline}" for name, each in wrong.items())
