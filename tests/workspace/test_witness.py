"""The check that every other test relies on must be able to fail."""

import pytest


@pytest.mark.parametrize("command", ["echo x > README.md", "git tag x", "git config a.b c", "git stash -qu"])
def test_it_sees_a_change(world, command):
    (world.checkout / "untracked.txt").touch()
    world.witness.start()
    world.program("pr-monitor", command)
    world.run("pr-monitor")
    with pytest.raises(AssertionError, match="changed the person's files"):
        world.witness.stop()
    world.witness.is_on = False


@pytest.mark.parametrize(
    ("command", "seen"), [("git push -q --dry-run origin main:other", "pre-push"), ("git hash-object README.md", "cat")]
)
def test_it_sees_a_hook_or_a_filter(world, command, seen):
    world.program("pr-monitor", command)
    world.run("pr-monitor")
    assert [seen in words[0] for words in world.witness.hooks_and_filters()] == [True]
    world.witness.is_on = False
