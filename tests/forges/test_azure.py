import pytest

from tests.support.builders import Pull
from tests.support.dialects.azure import SIGN_IN_PAGE
from tests.support.reading import forge_of, state_through
from worker.forges.errors import NotFound


@pytest.fixture
def world(make_world):
    return make_world("azure")


def test_the_sign_in_page_is_a_refusal(world):
    world.forge.intercept = lambda _: SIGN_IN_PAGE
    line = world.error("pr-monitor", "explain", 123, env={"AZURE_DEVOPS_EXT_PAT": "expired-token"})
    assert "refused the token from AZURE_DEVOPS_EXT_PAT (HTTP 203)" in line
    assert world.forge.requests[0].headers["x-tfs-fedauthredirect"] == "Suppress"


def test_a_project_with_a_space_goes_all_the_way(world):
    world.up_in_process()
    world.reviewed(repo="My Project/widgets")
    assert world.tick(repo="My Project/widgets").runs[0].kind == "fix"
    assert "/org/My%20Project/_apis/git/repositories/widgets/pullRequests/123/labels" in [
        r.path for r in world.forge.requests
    ]


def test_a_lagging_trial_merge_launches_nothing(world):
    world.up_in_process()
    pull = world.reviewed()
    pull.extra = {"lastMergeSourceCommit": {"commitId": pull.head}, "mergeStatus": "conflicts"}
    world.push_from_elsewhere(pull.branch)
    assert (world.tick().reason, world.agent_events()) == ("stale-block", [])


def test_a_branch_whose_name_only_starts_the_same_is_not_the_head(world):
    world.forge.add(Pull(124, branch="topic-2", pinned="b" * 40))
    world.forge.add(Pull().step("review"))
    assert state_through(forge_of(world)) == "fix gate-passed"


@pytest.mark.parametrize(
    "fields", [{"isDeleted": True}, {"isDeleted": True, "content": None}, {"commentType": "system"}]
)
def test_deleted_and_system_comments_are_left_out(world, fields):
    world.forge.add(Pull().step("review").comment("approved", extra=fields))
    assert state_through(forge_of(world)) == "fix gate-passed"


@pytest.mark.parametrize("digits", range(1, 8))
def test_times_are_compared_as_times(world, digits):
    later = "2026-06-01T09:00:00." + "5".ljust(digits, "1") + "Z"
    world.forge.add(Pull().step("review", created_at=later).comment("ship", created_at="2026-06-01T09:00:00Z"))
    assert state_through(forge_of(world)) == "fix gate-passed"


@pytest.mark.parametrize("other", ["acme/gadgets", "elsewhere/widgets"])
def test_another_repositorys_id_is_not_found(world, other):
    world.forge.add(Pull(repo=other).step("review"))
    with pytest.raises(NotFound, match="no such pull request"):
        forge_of(world).read(123)


@pytest.mark.parametrize(("listed", "state"), [("ID-reviewer", "fix gate-passed"), ("me", "hold no-block")])
def test_an_account_is_given_by_id_never_by_display_name(world, listed, state):
    world.configure(trusted_authors=[listed])
    world.forge.add(Pull().step("review", author="reviewer"))
    assert state_through(forge_of(world)) == state


def test_the_watch_lists_only_the_prs_of_the_authors_that_it_follows(world):
    for number in range(1000, 1600):
        world.forge.add(Pull(number, author="somebody"))
    world.forge.add(Pull(1))
    world.forge.add(Pull(2, state="merged"))
    world.forge.add(Pull(3, author="teammate"))
    forge = forge_of(world)
    assert forge.glance([1, 404])[404].state == "closed"
    forge.glance([1, 2, 3])
    world.forge.requests.clear()
    states = {number: glance.state for number, glance in forge.glance([1, 2, 3]).items()}
    assert states == {1: "open", 2: "closed", 3: "open"} and len(world.forge.requests) == 2
