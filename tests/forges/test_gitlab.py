import pytest

from tests.support.builders import Pull
from tests.support.reading import forge_of, state_through
from tests.support.server import Reply
from worker.forges.errors import Unreachable


@pytest.fixture
def world(make_world):
    return make_world("gitlab")


def test_nested_groups(world):
    world.forge.add(Pull(repo="acme/tools/widgets").step("review"))
    assert state_through(forge_of(world, "acme/tools/widgets")) == "fix gate-passed"
    assert world.forge.requests[0].path == "/api/v4/projects/acme%2Ftools%2Fwidgets/merge_requests/123"


def test_a_locked_request_is_waited_for(world):
    world.forge.add(Pull(state="locked").step("review"))
    with pytest.raises(Unreachable, match="locked"):
        forge_of(world).read(123)


@pytest.mark.parametrize(
    ("status", "detail", "conflicts", "expected"),
    [
        ("unchecked", "unchecked", False, "unknown"),
        ("checking", "not_approved", False, "unknown"),
        ("cannot_be_merged_recheck", "draft_status", True, "unknown"),
        ("cannot_be_merged", "not_approved", True, "conflicting"),
        (None, "conflict", False, "conflicting"),
        ("can_be_merged", "need_rebase", False, "mergeable"),
    ],
)
def test_mergeability(world, status, detail, conflicts, expected):
    world.forge.add(Pull(extra={"merge_status": status, "detailed_merge_status": detail, "has_conflicts": conflicts}))
    assert forge_of(world).read(123).mergeable == expected


def test_system_notes_are_left_out(world):
    world.forge.add(Pull().step("review").comment("approved", extra={"system": True}))
    assert state_through(forge_of(world)) == "fix gate-passed"


def test_pages_that_come_newest_first_are_put_in_order(world):
    pull = world.forge.add(Pull())
    for _ in range(120):
        pull.comment("ship")
    pull.step("review")
    world.forge.intercept = lambda request: request.query.update(sort="desc")
    assert state_through(forge_of(world)) == "fix gate-passed"


def test_an_oauth_token_whose_scopes_cannot_be_listed_lacks_nothing(world):
    only_for_access_tokens = Reply({"message": "400 Bad request - requires a personal access token"}, 400)
    world.forge.intercept = lambda request: request.path.endswith("/self") and only_for_access_tokens
    assert forge_of(world).missing_permissions(["post"]) == []
