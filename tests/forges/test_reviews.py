"""The body of a formal review is read like a comment."""

import pytest

from tests.support.builders import Note, Pull
from tests.support.reading import forge_of, state_through


@pytest.fixture(params=["github", "gitea"])
def world(request, make_world):
    return make_world(request.param)


@pytest.fixture
def pull(world):
    return world.forge.add(Pull(labels=["pr-status/needs-fix"]))


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({}, "fix gate-passed"),
        ({"state": "pending"}, "hold no-block"),
        ({"state": "dismissed"}, "hold no-block"),
        ({"trusted": False}, "hold no-block"),
    ],
)
def test_a_published_review_by_a_trusted_author_counts(world, pull, fields, state):
    pull.review("review", **fields)
    assert state_through(forge_of(world)) == state


def test_reviews_and_comments_are_ordered_together(world, pull):
    pull.comment("ship").review("review")
    assert state_through(forge_of(world)) == "fix gate-passed"
    pull.comment("fix", 1)
    assert state_through(forge_of(world)) == "hold not-a-review"


@pytest.mark.parametrize(("before", "after"), [(150, 0), (0, 150), (99, 100)])
def test_the_review_may_be_on_any_page(world, pull, before, after):
    pull.notes = [Note("chatter") for _ in range(120)]
    pull.reviews = [Note("chatter") for _ in range(before)]
    pull.review("review").reviews += [Note("chatter") for _ in range(after)]
    forge = forge_of(world)
    assert state_through(forge) == "fix gate-passed"
    assert len(forge.read(123).comments) == 120 + before + 1 + after


def test_other_peoples_pending_reviews_do_not_end_the_paging(world, pull):
    pull.reviews = [Note("draft", trusted=False, state="pending") for _ in range(60)]
    pull.review("review")
    assert state_through(forge_of(world)) == "fix gate-passed"
