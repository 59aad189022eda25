"""A real Gitea, real pushes and the real service. The config names only the forge, and the token can only read."""

import os

import pytest

from tests.support.gitea_project import REVIEW, SHIP
from tests.support.server import Reply
from tests.support.skills import failures, typed, whoever_is_asked
from tests.support.world import wait_for

pytestmark = pytest.mark.xdist_group("gitea")


def state(record):
    return f"{record.action} {record.reason}"


def test_the_whole_story(world, project):
    world.env |= {"PR_MONITOR_WATCH_EVERY": "1s", "PR_MONITOR_DELAY": "0"}
    world.up()
    project.open_pr(SHIP)
    shipped = project.pull["head"]["sha"]
    assert state(world.tick(1)) == "wait awaiting-review"

    world.enqueue(1, "--role", "review")
    world.reaches("wait awaiting-check", 1)
    assert project.pull["head"]["sha"] != world.git("rev-parse", "HEAD", cwd=project.worktree) == shipped

    world.enqueue(1, "--role", "review")
    record = world.reaches("stop ready", 1)
    assert [(run.kind, run.outcome) for run in record.runs] == [(name, "done") for name in ("review", "fix", "check")]
    assert [step.name for step in record.pull.steps] == ["ship", "review", "fix", "check"]
    assert (record.pull.round, record.pull.url) == (1, project.pull["html_url"])


def test_the_watch_wakes_a_pr_only_when_it_changes(world, project):
    world.env["PR_MONITOR_WATCH_EVERY"] = "1s"
    project.open_pr(SHIP)
    world.up()
    first, looks = world.tick(1), project.reads("/pulls?")
    world.until(lambda: project.reads("/pulls?") >= looks + 2)
    assert (world.record(1).ticked_at, world.record(1).woken_by) == (first.ticked_at, "")

    project.ask("PATCH", "/pulls/1", state="closed")
    assert world.reaches("stop closed", 1).woken_by == world.record(1).pull.digest


def test_an_outsiders_block_and_a_stale_review_start_nothing(world, project):
    project.open_pr(REVIEW.replace("publish dev", "publish outsider"))
    world.up_in_process()
    assert state(world.tick(1)) == "hold no-block"

    project.do(REVIEW)
    project.push(project.worktree, "more.txt")
    assert (state(world.tick(1)), world.agent_events()) == ("hold stale-block", [])


def test_a_fork_is_never_run(world, project):
    project.ask("POST", "/forks", user="outsider", name=f"fork-{os.urandom(4).hex()}")
    project.open_pr(REVIEW, head="outsider:topic", user="outsider")
    world.up_in_process()
    assert (state(world.tick(1)), world.agent_events()) == ("stop fork", [])


def test_a_draft_waits(world, project):
    project.open_pr(REVIEW, title="WIP: Retry failed uploads")
    world.up_in_process()
    assert (state(world.tick(1)), world.agent_events()) == ("wait draft", [])
    project.ask("PATCH", "/pulls/1", title="Retry failed uploads")
    assert world.explain(1)["reason"] == "gate-passed"


def test_a_real_conflict_holds_and_names_the_file(world, project):
    head = world.git("rev-parse", "topic")
    project.push(world.checkout, "work.txt")
    project.open_pr()
    world.up_in_process()
    record = world.tick(1)
    assert state(record) == "hold merge-conflict" and "work.txt" in record.message
    assert project.pull["head"]["sha"] == head and not world.git("status", "--porcelain", cwd=project.worktree)


def test_a_clean_pr_that_is_briefly_not_mergeable_gets_no_merge(world, project, gitea):
    project.open_pr()
    head = project.pull["head"]["sha"]
    world.up()
    with gitea.slow_trial_merges():
        project.push(world.checkout, "unrelated.txt")
        wait_for(lambda: not project.pull["mergeable"])
        before = project.reads("/pulls/1 ")
        world.enqueue(1)
        world.until(lambda: project.reads("/pulls/1 ") >= before + 2)  # The tick saw false, and looked again.
    assert state(world.until(lambda: (record := world.record(1)) and record.action and record)) == "wait no-fix-label"
    assert project.pull["head"]["sha"] == head


def test_a_token_that_will_not_do_and_a_missing_pr_are_explained(world, project, gitea):
    project.open_pr(SHIP)
    for token, cause in [
        ("0" * 40, "refused the token from GITEA_TOKEN (HTTP 401)"),
        (gitea.token("read:issue"), "required=[read:repository]"),
        (gitea.token("read:repository"), "required=[read:issue]"),
    ]:
        assert cause in world.error("pr-monitor", "explain", 1, env={"GITEA_TOKEN": token})
    wider = gitea.token("read:repository", "read:issue", "read:user")
    assert world.explain(1, env={"GITEA_TOKEN": wider})["reason"] == "awaiting-review"
    world.up_in_process()
    assert state(world.tick(99)) == "stop not-found"


def test_read_user_is_named_where_the_server_has_no_other_way_to_tell_whose_token_it_is(make_world):
    world = make_world("gitea")
    world.reviewed()
    refusals = {
        "/api/v1/user": Reply({"message": "required=[read:user], token scope=read:issue,read:repository"}, 403),
        "/login/oauth/userinfo": Reply(status=404),
    }
    world.forge.intercept = lambda request: refusals.get(request.path)
    assert "required=[read:user]" in world.error("pr-monitor", "explain", 123)


def test_after_a_rename_one_review_starts_one_fix(world, project, gitea):
    project.open_pr(SHIP, REVIEW)
    world.script(fix=[["pause", "go"]])
    world.up()
    world.enqueue(1)
    world.paused("go")
    new_name = f"gadgets-{os.urandom(4).hex()}"
    project.ask("PATCH", "", name=new_name)
    world.git("remote", "set-url", "origin", f"{gitea.url}/acme/{new_name}.git")
    world.enqueue(1)
    world.until(lambda: [record.reason for record in world.records()] == ["busy"])
    world.release("go")
    assert world.outcome(1).outcome == "no-progress"
    assert (world.tick(1).reason, len(world.agent_events())) == ("already-tried", 1)


@pytest.mark.long
def test_the_built_in_skills_take_a_change_from_ship_to_ready(world, project, gitea, model):
    world.env |= {"GITEA_TOKEN": gitea.token("write:repository", "write:issue"), "PR_MONITOR_DELAY": "0"}
    for label in project.ask("GET", "/labels"):
        project.ask("DELETE", f"/labels/{label['id']}")
    world.run("pr-monitor", "init", "--auto-review")
    (world.checkout / "upload.py").write_text("TRIES = 3\n")
    model.play(whoever_is_asked)
    typed(world, "/ship", world.checkout)
    world.up()
    record = world.until(lambda: (record := world.record(1)) and record.reason == "ready" and record, timeout=120)

    assert [(run.kind, run.outcome) for run in record.runs] == [("review", "done"), ("fix", "done"), ("check", "done")]
    assert (failures(model), [label["name"] for label in project.pull["labels"]]) == ([], ["pr-status/ready"])
    assert [file["filename"] for file in project.ask("GET", "/pulls/1/files")] == ["fix.py", "upload.py"]
