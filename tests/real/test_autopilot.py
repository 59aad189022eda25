"""Every story at once: PRs become mergeable, and nobody types a command. `make stories` adds random faults."""

import pytest

from tests.support.stories import ALL
from tests.support.stories.stage import staged

pytestmark = [pytest.mark.xdist_group("gitea"), pytest.mark.long]


def test_every_story_ends_mergeable_with_no_needless_run(world, gitea):
    with staged(world, gitea) as stage:
        endings = stage.tell(ALL, timeout=1200)

    wrong = {name: ending for name, ending in endings.items() if ending.miss or ending.runs != ALL[name].runs}
    assert not wrong, "\n".join(f"{name}: {each.runs}\n{each.miss}\n{each.timeline}" for name, each in wrong.items())
