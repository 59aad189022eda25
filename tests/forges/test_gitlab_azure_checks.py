"""Checks, logs, reruns, own pull requests and permissions, on GitLab and Azure DevOps."""

from datetime import datetime

import pytest

from tests.support.builders import HEAD, Note, Pull
from tests.support.checks import EVERYTHING, checks_of, states
from tests.support.dialects.azure_ci import BUILD, STATUS, listing, policy_json
from tests.support.server import Reply
from worker.forges.errors import Rejected, TokenRefused
from worker.policy.pull import OwnPull

OLD, MERGE = "0" * 40, "e" * 40
MONDAY, TUESDAY, WEDNESDAY = (f"2026-06-0{day}T09:00:00Z" for day in (1, 2, 3))


def only(name):
    return pytest.mark.parametrize("world", [name], indirect=True)


@pytest.fixture(params=["gitlab", "azure"])
def world(request, make_world):
    return make_world(request.param)


def answer_with(world, answers):
    """Each key is the end of a path."""
    replies = {end: each if isinstance(each, Reply) else Reply(each) for end, each in answers.items()}
    world.forge.intercept = lambda request: next((replies[end] for end in replies if request.path.endswith(end)), None)


def requests_for(world, action):
    world.forge.requests.clear()
    action()
    return len(world.forge.requests)


def test_only_the_latest_attempt_on_the_head_counts(forge, pull):
    assert states(forge) == {}
    pull.check("gone", head=OLD).check("ci/gone", head=OLD, is_external=True).check("late", "pending", head=OLD)
    assert states(forge) == {}
    expected = {state: state for state in ("pending", "passed", "failed", "cancelled", "optional")}
    for state in expected:
        pull.check(state, "failed").check(state, state, at=MONDAY)
    pull.check("ci/scan", "passed", is_external=True, at=MONDAY).check("ci/scan", is_external=True, at=TUESDAY)
    pull.check("ci/hint", "optional", is_external=True)
    assert states(forge) == expected | {"ci/scan": "failed", "ci/hint": "optional"}
    checks = checks_of(forge)
    assert (checks["failed"].finished_at, checks["pending"].finished_at) == (datetime.fromisoformat(MONDAY), None)


def test_many_checks_take_few_requests(world, forge, pull):
    pull.check("0", "pending")
    checks_of(forge)
    assert requests_for(world, lambda: checks_of(forge)) == {"gitlab": 3, "azure": 2}[forge.repo.forge]
    for number in range(510):
        pull.check(str(number), "passed" if number % 100 else "failed")
    assert list(states(forge).values()).count("failed") == 6
    assert len(states(forge)) == 510


def test_the_base_names_its_checks_as_the_head_does(forge, pull):
    pull.base = "release/1"
    assert forge.base_checks("release/1") == forge.base_checks("gone") == []
    for name, is_external in (("unit", False), ("docs / build", False), ("ci/scan", True)):
        pull.check(name, is_external=is_external).base_check(name, is_external=is_external)
    pull.check("lint", "passed").base_check("lint").base_check("lint", "passed")
    assert {check.name: check.state for check in forge.base_checks("release/1")} == states(forge)


def test_a_log_is_text_and_may_be_missing(forge, pull):
    pull.check("docs / build", log=b'one\n"two"\n').check("scan", log=b"unseen", is_external=True)
    checks = checks_of(forge)
    assert [forge.check_log(checks[name]) for name in ("docs / build", "scan")] == ['one\n"two"\n', ""]
    pull.checks = []
    assert forge.check_log(checks["docs / build"]) == ""


def test_reruns_start_new_attempts(world, forge, pull):
    world.forge.accepts_writes = True
    pull.check("unit").check("docs / build").check("scan", is_external=True)
    read, before = forge.read(123), checks_of(forge)
    for name in ("unit", "docs / build"):
        forge.rerun(read, before[name])
    assert states(forge) == {"unit": "pending", "docs / build": "pending", "scan": "failed"}
    assert checks_of(forge)["unit"].attempt != before["unit"].attempt
    assert not before["scan"].can_rerun
    with pytest.raises(Rejected, match="cannot start scan"):
        forge.rerun(read, before["scan"])


def test_a_token_that_lacks_something_is_refused_and_told_what(world, forge, pull):
    world.forge.accepts_writes = True
    pull.check("unit")
    check, read = checks_of(forge)["unit"], forge.read(123)
    assert forge.missing_permissions(EVERYTHING) == []
    cases = {
        "read-checks": (lambda: checks_of(forge), {"gitlab": ["the Reporter role"], "azure": ["Code (Read)"]}),
        "read-logs": (lambda: forge.check_log(check), {"gitlab": ["the Reporter role"], "azure": ["Build (Read)"]}),
        "rerun": (lambda: forge.rerun(read, check), {"gitlab": ["api"], "azure": []}),
        "post": (lambda: forge.add_comment(read, "Hello."), {"gitlab": ["api"], "azure": []}),
    }
    for need, (action, missing) in cases.items():
        world.forge.pulls.token_lacks = {need}
        with pytest.raises(TokenRefused):
            action()
        assert forge.missing_permissions([need]) == missing[forge.repo.forge]
        assert forge.missing_permissions([]) == []
    world.forge.pulls.token_lacks = {"read-logs"}
    assert (states(forge), forge.base_checks("main")) == ({"unit": "failed"}, [])


def test_own_pulls_are_the_open_ones_here(world, forge):
    for other in (Pull(1, author="teammate"), Pull(2, state="merged"), Pull(3, repo="acme/gadgets")):
        world.forge.add(other)
    world.forge.add(Pull(4, title="Mine", created_at=MONDAY))
    assert forge.own_pulls() == [OwnPull(4, "Mine", datetime.fromisoformat(MONDAY))]
    assert requests_for(world, forge.own_pulls) == 1


def test_a_second_request_for_changes_has_its_own_id_and_time(forge, pull):
    seen = []
    for at in (MONDAY, TUESDAY):
        pull.reviews.append(Note("", author="teammate", state="changes_requested", created_at=at))
        pull.reviews.append(Note("", author="reporter", state="changes_requested", created_at=WEDNESDAY))
        seen += [each for each in forge.feedback(forge.read(123)).requests if each.author.startswith("teammate")]
    assert [each.created_at for each in seen] == list(map(datetime.fromisoformat, (MONDAY, TUESDAY)))
    assert seen[0].id != seen[1].id


def pipeline(**fields):
    return {"id": 5, "project_id": 1, "sha": HEAD, "status": "failed", "source": "push"} | fields


@only("gitlab")
def test_gitlab_counts_a_merged_results_pipeline_only_for_its_own_head(world, forge, pull):
    pull.extra = {"head_pipeline": pipeline(sha=MERGE, source="merge_request_event")}
    jobs = [{"id": 1, "name": "unit", "status": "running"}]
    for parents, expected in (([OLD, HEAD], {"unit": "pending"}), ([OLD, "1" * 40], {}), ([HEAD], {})):
        answer_with(world, {MERGE: {"parent_ids": parents}, f"{MERGE}/statuses": jobs, "/bridges": []})
        assert states(forge) == expected


@only("gitlab")
def test_gitlab_jobs_of_every_kind(world, forge, pull):
    pull.extra = {"head_pipeline": pipeline()}
    statuses = [
        {"id": 1, "name": "deploy", "status": "manual", "allow_failure": True},
        {"id": 2, "name": "gate", "status": "manual"},
        {"id": 3, "name": "later", "status": "skipped"},
        {"id": 4, "name": "another pipeline's", "status": "failed", "pipeline_id": 4},
    ]
    bridges = [
        {"id": 5, "name": "far", "status": "failed", "downstream_pipeline": pipeline(id=6, project_id=2)},
        {"id": 6, "name": "lax", "status": "failed", "allow_failure": True, "downstream_pipeline": pipeline(id=7)},
    ]
    child = [{"id": 8, "name": "unit", "status": "failed"}]
    answer_with(world, {"/statuses": statuses, "/5/bridges": bridges, "/7/jobs": child, "/7/bridges": []})
    own = {"deploy": "passed", "gate": "pending", "later": "passed"}
    assert states(forge) == own | {"far": "failed", "lax / unit": "optional"}
    assert not checks_of(forge)["far"].can_rerun


@only("gitlab")
def test_gitlab_with_an_invalid_configuration_a_private_fork_or_no_ci(world, forge, pull):
    pull.extra = {"head_pipeline": pipeline(yaml_errors="jobs:unit has no script")}
    answer_with(world, {"/statuses": [], "/bridges": []})
    [check] = checks_of(forge).values()
    assert (check.state, check.summary, forge.check_log(check)) == ("failed", "jobs:unit has no script", "")
    answer_with(world, {"/statuses": Reply({"message": "404 Project Not Found"}, 404)})
    with pytest.raises(TokenRefused, match="private fork"):
        checks_of(forge)
    world.forge.pulls.token_lacks = {"read-checks"}
    answer_with(world, {"%2Fwidgets": {"builds_access_level": "disabled"}})
    assert (states(forge), forge.missing_permissions(EVERYTHING)) == ({}, [])


@only("gitlab")
def test_gitlab_retries_a_job_once(world, forge, pull):
    world.forge.accepts_writes = True
    pull.check("unit")
    read, check = forge.read(123), checks_of(forge)["unit"]
    forge.rerun(read, check)
    with pytest.raises(Rejected, match="already"):
        forge.rerun(read, check)
    assert len(pull.checks) == 2


@only("gitlab")
def test_gitlab_tells_the_role_but_not_the_scopes_of_an_oauth_token(world, forge):
    answer_with(world, {"/self": Reply({"message": "400 Bad request"}, 400), "/members/all/1": {"access_level": 20}})
    assert forge.missing_permissions(EVERYTHING) == ["the Developer role"]


@only("azure")
def test_azure_policies_of_every_kind(world, forge, pull):
    expired = {"buildId": 1, "lastMergeSourceCommitId": OLD, "isExpired": True}
    disabled = policy_json(BUILD, "a", "rejected", displayName="disabled")
    disabled["configuration"]["isEnabled"] = False
    evaluations = [
        disabled,
        policy_json(BUILD, "b", "queued", displayName="expired") | {"context": expired},
        policy_json(BUILD, "c", "queued", False, displayName="manual", manualQueueOnly=True),
        policy_json(BUILD, "d", "queued", displayName="gate", manualQueueOnly=True),
        policy_json(BUILD, "e", "approved", displayName="twin"),
        policy_json(BUILD, "f", "approved", displayName="twin"),
        policy_json(STATUS, "g", "queued", statusGenre="ci", statusName="awaited"),
        policy_json(STATUS, "h", "queued", False, statusGenre="ci", statusName="never posted"),
        policy_json(STATUS, "i", "rejected", statusGenre="ci", statusName="failed on an older push"),
    ]
    answer_with(world, {"/evaluations": listing(evaluations)})
    pending = dict.fromkeys(["expired", "gate", "ci/awaited", "ci/failed on an older push"], "pending")
    assert states(forge) == pending | dict.fromkeys(["manual", "twin", "twin (2)"], "passed")


@only("azure")
def test_azure_dates_a_status_that_names_no_push(world, forge, pull):
    pushes = [(1, MONDAY, OLD), (2, TUESDAY, HEAD)]
    iterations = [{"id": n, "createdDate": at, "sourceRefCommit": {"commitId": head}} for n, at, head in pushes]
    posted = {"before": "2026-06-01T12:00:00Z", "after": WEDNESDAY}
    statuses = [{"id": 1, "context": {"name": name}, "state": "error", "creationDate": posted[name]} for name in posted]
    answer_with(world, {"/statuses": listing(statuses), "/iterations": listing(iterations)})
    assert states(forge) == {"after": "failed"}


@only("azure")
def test_azure_says_why_a_build_without_a_log_failed(world, forge, pull):
    build_id = pull.check("unit").checks[0].id
    check = checks_of(forge)["unit"]
    job = {"type": "Job", "result": "failed", "issues": [{"message": "The agent was lost."}]}
    answer_with(world, {"/timeline": {"records": [job]}})
    assert forge.check_log(check) == "The agent was lost."
    invalid = {"id": 1, "definition": {"name": "unit"}, "validationResults": [{"result": "error", "message": "Line 3"}]}
    answer_with(world, {f"/builds/{build_id}": invalid, "/timeline": Reply(status=204)})
    assert forge.check_log(check) == "Line 3"


@only("azure")
def test_azure_finds_an_old_servers_vote_with_no_further_request(world, forge, pull):
    pull.request_changes("")
    forge.account()  # It is asked for once.
    properties = {"CodeReviewVoteResult": {"$value": -5}, "CodeReviewVotedByTfId": {"$value": "IDTEAMMATE"}}
    comments = [{"id": 1, "commentType": "system", "publishedDate": MONDAY}]
    answer_with(world, {"/threads": listing([{"id": 9, "comments": comments, "properties": properties}])})
    read = forge.read(123)
    world.forge.requests.clear()
    [request] = forge.feedback(read).requests
    assert (request.created_at, world.forge.requests) == (datetime.fromisoformat(MONDAY), [])
