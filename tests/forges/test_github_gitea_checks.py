"""Checks, logs, reruns, own PRs, permissions and dismissed reviews, on GitHub and Gitea."""

from datetime import datetime

import pytest

from tests.support.builders import HEAD, Note, Pull
from tests.support.checks import EVERYTHING, checks_of, states
from tests.support.reading import forge_of
from tests.support.server import Reply
from worker.forges.errors import Rejected, TokenRefused

both = pytest.mark.parametrize("world", ["github", "gitea"], indirect=True)
on_gitea = pytest.mark.parametrize("world", ["gitea"], indirect=True)
AT = "2026-03-01T10:00:00Z"


def record_statuses(world):
    statuses = []

    def serve(request):
        reply = world.forge.serve(request)
        statuses.append(getattr(reply, "status", 200))
        return reply

    world.forge.intercept = serve
    return statuses


@both
def test_only_the_latest_attempt_on_the_head_counts(pull, forge):
    assert states(forge) == {}
    expected = {state: state for state in ("pending", "passed", "failed", "cancelled", "optional")}
    pull.check("old", head="0" * 40).check("passed", "failed")
    for state in expected:
        pull.check(state, state, at=AT)
    pull.check("outside", is_external=True, at=AT)
    assert states(forge) == expected | {"outside": "failed"}
    before = checks_of(forge)
    assert before["failed"].finished_at == before["outside"].finished_at == datetime.fromisoformat(AT)
    assert before["pending"].finished_at is None
    assert before["failed"].url.startswith("https://")

    pull.check("failed")
    assert checks_of(forge)["failed"].attempt != before["failed"].attempt


@both
def test_jobs_of_one_name_stay_apart_and_are_named_the_same_on_the_base(pull, forge):
    pull.change(base="release/1").check("api / test").check("web / test", "passed").base_check("api / test")
    assert states(forge) == {"api / test": "failed", "web / test": "passed"}
    assert [(check.name, check.state) for check in forge.base_checks("release/1")] == [("api / test", "failed")]
    assert forge.base_checks("gone") == []


@both
def test_hundreds_of_checks_are_read_whole(pull, forge):
    for number in range(205):
        pull.check(f"job {number}").check(f"outside {number}", is_external=True)
    assert list(states(forge).values()) == ["failed"] * 410


@both
def test_a_job_has_a_log_until_it_expires(world, pull, forge):
    pull.check("test", log=b"First.").check("test", log=b"Second.")
    pull.check("expired").check("outside", is_external=True, log=b"Elsewhere.")
    logs = {name: forge.check_log(check) for name, check in checks_of(forge).items()}
    assert logs == {"test": "Second.", "expired": "", "outside": ""}
    assert not any("authorization" in request.headers for request in world.forge.pulls.log_host.requests)


@both
def test_a_token_may_be_refused_the_checks_or_only_their_logs(world, pull, forge):
    pull.check("test")
    world.forge.pulls.token_lacks = {"read-logs"}
    assert states(forge) == {"test": "failed"}
    world.forge.pulls.token_lacks = {"read-checks"}
    with pytest.raises(TokenRefused):
        states(forge)


@both
def test_own_pulls_are_the_open_ones_of_this_account_and_repository(world, forge):
    world.forge.add(Pull(2, author="teammate"))
    world.forge.add(Pull(3, state="merged"))
    world.forge.add(Pull(4, "acme/other"))
    world.forge.add(Pull(5, title="Mine", created_at=AT))
    assert [(own.number, own.title, own.created_at) for own in forge.own_pulls()] == [
        (5, "Mine", datetime.fromisoformat(AT))
    ]
    statuses = record_statuses(world)
    forge.own_pulls()
    assert statuses == [304 if world.forge.dialect.HOST == "github.com" else 200]

    for number in range(6, 110):
        world.forge.add(Pull(number))
    for world.forge.pulls.token_lacks in (set(), {"read-issues"}):
        assert sorted(own.number for own in forge.own_pulls()) == list(range(5, 110))


@both
def test_a_dismissed_reviews_comments_are_no_feedback_and_a_second_request_is_new(pull, forge):
    pull.thread("Withdrawn.").notes[0].state = "dismissed"
    pull.thread("Stands.", line=4)
    pull.request_changes("No.")
    first = forge.feedback(forge.read(123))
    assert [thread.comments[0].body for thread in first.threads] == ["Stands."]

    pull.request_changes("No.")
    [again] = forge.feedback(forge.read(123)).requests
    assert again.id != first.requests[0].id
    assert again.created_at == datetime.fromisoformat(pull.reviews[-1].created_at)


def test_only_a_person_revives_a_dismissed_thread(pull, forge):
    thread = pull.thread("Withdrawn.")
    thread.notes[0].state = "dismissed"
    thread.notes.append(Note("I agree.", author="coderabbitai[bot]"))
    assert forge.feedback(forge.read(123)).threads == []
    thread.notes.append(Note("Still true.", author="teammate"))
    [revived] = forge.feedback(forge.read(123)).threads
    assert [comment.body for comment in revived.comments] == ["Still true."]


@pytest.mark.parametrize(("auto_fix", "requests"), [([], 2), (["feedback"], 1)])
def test_threads_come_with_the_pull_request_where_every_tick_needs_them(world, pull, auto_fix, requests):
    world.configure(auto_fix=auto_fix)
    forge = forge_of(world)
    pull.request_changes("No.", author="outsider").thread("Hm.", author="outsider")
    pull.notes = [Note("/fix", author="teammate")]
    feedback = forge.feedback(forge.read(123))
    assert (len(feedback.threads), len(feedback.requests), feedback.can_push) == (1, 1, {"teammate"})
    assert len(world.forge.requests) == requests

    pull.notes += [Note("Hm.", author="outsider") for _ in range(100)]
    for line in range(100):
        pull.thread("Hm.", line=line, author="outsider")
    feedback = forge.feedback(forge.read(123))
    assert (len(feedback.threads), feedback.can_push) == (101, {"teammate"})
    assert len(world.forge.requests) == requests + (requests + 2)


def test_a_token_that_is_refused_the_threads_still_reads_the_rest(world, pull):
    world.configure(auto_fix=["feedback"])
    forge = forge_of(world)
    pull.comment("ship").thread("Hm.")
    world.forge.pulls.token_lacks = {"read-threads"}
    forge.read(123)
    statuses = record_statuses(world)
    read = forge.read(123)
    assert len(read.comments) == len(statuses) == 1
    with pytest.raises(TokenRefused):
        forge.feedback(read)

    world.forge.pulls.token_lacks = set()
    assert len(forge.feedback(forge.read(123)).threads) == 1


def test_unchanged_checks_cost_no_quota_and_old_heads_are_forgotten(world, pull, forge, monkeypatch):
    monkeypatch.setattr("worker.forges.http.MOST_ETAGS", 6)
    pull.check("test", "pending")
    statuses = record_statuses(world)
    for head in (HEAD, "1" * 40, HEAD, "2" * 40, HEAD, "1" * 40):
        assert len(forge.checks(123, head)) == (head == HEAD)
    assert statuses == [status for status in (200, 200, 304, 200, 304, 200) for _ in range(3)]


def test_a_fine_grained_token_sees_the_same_through_actions(world, pull, forge):
    pull.check("ci / test").check("ci / test").check("ci / lint", "pending").check("try", "optional")
    pull.check("outside", is_external=True)
    usual = checks_of(forge)
    world.forge.pulls.token_lacks = {"read-check-runs"}
    statuses = record_statuses(world)
    assert checks_of(forge) == checks_of(forge) == usual
    assert statuses.count(403) == 1

    world.forge.pulls.token_lacks.add("read-logs")
    with pytest.raises(TokenRefused):
        checks_of(forge)


def test_a_server_without_actions_still_has_statuses(world, pull, forge):
    pull.check("outside", is_external=True)
    world.forge.intercept = lambda request: "/actions/" in request.path and Reply({"message": "Not Found"}, 404)
    assert states(forge) == {"outside": "failed"}


def progress(result):
    is_done = result not in ("queued", "in_progress")
    return {"status": "completed" if is_done else result, "conclusion": result if is_done else None}


@pytest.mark.parametrize(
    ("runs", "expected"),  # Each run is its event, its result, and the result of its job `test`.
    [
        ([("pull_request", "failure", "failure"), ("pull_request", "success", "success")], {"ci / test": "passed"}),
        ([("pull_request", "cancelled", "cancelled"), ("pull_request", "queued", None)], {"ci": "pending"}),
        ([("push", "failure", "timed_out"), ("pull_request", "success", "success")], {"ci / test": "failed"}),
        ([("push", "cancelled", "cancelled"), ("pull_request", "success", "skipped")], {"ci / test": "passed"}),
        ([("push", "in_progress", "success")], {"ci / test": "passed", "ci": "pending"}),
        ([("push", "failure", "success")], {"ci / test": "passed", "ci": "failed"}),
        ([("push", "startup_failure", None)], {"ci": "failed"}),
        ([("pull_request", "action_required", None)], {"ci": "pending"}),
    ],
)
def test_the_runs_of_one_workflow(world, forge, runs, expected):
    lists = {"runs": [], "check-runs": []}
    for id, (event, result, job) in enumerate(runs, 1):
        run = {"id": id, "check_suite_id": id, "path": ".github/workflows/ci.yaml", "event": event, "updated_at": AT}
        lists["runs"].insert(0, run | progress(result))
        if job:
            lists["check-runs"].append({"id": id, "name": "test", "check_suite": {"id": id}} | progress(job))

    def serve(request):
        kind = request.path.rpartition("/")[2]
        key = "workflow_runs" if kind == "runs" else "check_runs"
        return kind in lists and {"total_count": len(lists[kind]), key: lists[kind]}

    world.forge.intercept = serve
    assert states(forge) == expected


def test_two_jobs_of_one_workflow_are_started_again_by_one_request(world, pull, forge):
    world.forge.accepts_writes = True
    pull.check("ci / test").check("ci / lint").check("ci / build", "pending").check("outside", is_external=True)
    read, checks = forge.read(123), checks_of(forge)
    assert checks["ci / test"].can_rerun and not checks["outside"].can_rerun
    with pytest.raises(Rejected, match="cannot start outside"):
        forge.rerun(read, checks["outside"])
    with pytest.raises(Rejected, match="rest of its workflow"):
        forge.rerun(read, checks["ci / test"])

    pull.check("ci / build", "passed")
    world.forge.pulls.token_lacks = {"rerun"}
    with pytest.raises(TokenRefused):
        forge.rerun(read, checks["ci / test"])

    world.forge.pulls.token_lacks = set()
    forge.rerun(read, checks["ci / test"])
    forge.rerun(read, checks["ci / lint"])
    assert len(world.forge.accepted) == 1
    assert [name for name, state in states(forge).items() if state == "pending"] == ["ci / lint", "ci / test"]


def test_what_a_github_token_is_seen_to_lack(world, forge):
    for world.forge.pulls.token_lacks, needs, missing in [
        (set(), EVERYTHING, []),
        ({"read-check-runs", "rerun"}, EVERYTHING, []),
        ({"read-checks"}, ["read-checks"], ["Commit statuses: read", "Actions: read"]),
        ({"read-checks"}, ["post"], []),
        ({"read-logs"}, ["read-checks"], []),
        ({"read-logs"}, EVERYTHING, ["Actions: read and write"]),
        ({"post"}, EVERYTHING, ["repo"]),
        ({"post"}, ["read-checks", "read-logs"], []),
    ]:
        assert forge.missing_permissions(needs) == missing
    assert not world.forge.writes


@on_gitea
def test_what_a_gitea_token_is_seen_to_lack(world, forge):
    for world.forge.pulls.token_lacks, needs, missing in [
        (set(), EVERYTHING, []),
        ({"read-checks"}, ["read-checks"], ["read:repository"]),
        ({"read-logs"}, ["read-checks"], []),
        ({"read-logs"}, EVERYTHING, ["ownership of the repository, for the logs of Actions"]),
        ({"post"}, EVERYTHING, ["write:repository", "write:issue"]),
    ]:
        assert forge.missing_permissions(needs) == missing


@on_gitea
def test_a_status_that_changes_between_two_pages_is_not_lost(world, pull, forge):
    for number in range(51):
        pull.check(f"job {number}", "pending")

    def move_the_last_to_the_front(request):
        if request.query["page"] == "2":
            pull.checks = pull.checks[1:]
            pull.check("job 0")

    world.forge.intercept = move_the_last_to_the_front
    assert states(forge)["job 0"] == "failed"
