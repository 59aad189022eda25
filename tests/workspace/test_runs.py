"""Workspaces on the real service."""

import json
from pathlib import Path

import pytest

from worker.workspace.pool import all_workspaces


def event(record, what):
    return [str(event.report) for event in record.timeline if event.what == what][-1]


def test_the_persons_work_holds_a_fix_but_not_a_review_and_the_hold_lifts_by_itself(service):
    service.configure(watch_every=0)
    pull = service.reviewed()
    (pull.worktree / "work.txt").write_text("half-typed")
    assert service.tick(123, "--role", "review").runs[0].outcome == "done"
    record = service.tick()
    assert (record.reason, service.explain()["blocked_by"]) == ("dirty-worktree", "dirty-worktree")
    assert record.ticks["fix"].due - record.ticked_at["fix"] <= 31

    requests = len(service.forge.requests)
    service.hurry()
    service.until(lambda: service.record().ticks["fix"].due > record.ticks["fix"].due - 29)
    assert (service.record().reason, len(service.forge.requests)) == ("dirty-worktree", requests)
    service.git("restore", "work.txt", cwd=pull.worktree)
    service.hurry()
    assert service.outcome(count=2).outcome == "done"


def test_without_isolate_a_clean_worktree_at_the_head_is_used_and_otherwise_the_timeline_says_why(jobs):
    jobs.configure(isolate=False, setup_command=["sh", "-c", "echo > set-up"])
    pull = jobs.reviewed()
    assert jobs.tick().runs[0].folder == str(pull.worktree) and not (pull.worktree / "set-up").exists()
    jobs.push_from_elsewhere(pull.branch)
    pull.step("check", 1)
    record = jobs.tick()
    assert Path(record.runs[1].folder).parent == jobs.home / "workspaces"
    assert "is not at the PR's head" in event(record, "fix started") and not (pull.worktree / "theirs.txt").exists()


def test_without_isolate_an_agents_own_leftovers_hold_nothing_but_a_later_edit_does(jobs):
    jobs.configure(isolate=False)
    pull = jobs.reviewed()
    jobs.script(fix=[["shell", "echo half > work.txt"]])
    jobs.tick()
    jobs.run("pr-monitor", "retry", 123)
    assert jobs.outcome(count=2).folder != str(pull.worktree)
    (pull.worktree / "work.txt").write_text("the person goes on with it")
    jobs.run("pr-monitor", "retry", 123)
    assert jobs.reaches("hold dirty-worktree")


def test_the_set_up_runs_before_a_fix_shows_in_status_and_leaves_nothing_to_commit(service):
    go = service.root / "go"
    script = f"mkdir -p deps; echo run >> deps/log; echo churn >> README.md; until [ -e {go} ]; do sleep 0.05; done"
    service.configure(setup_command=["sh", "-c", script])
    service.script(fix=[["shell", "git add --all"], "push", ["step", "fix"]])
    pull = service.open_pr().step("ship")
    folder = Path(service.tick(123, "--role", "review").runs[0].folder)
    assert not (folder / "deps").exists()
    service.enqueue()
    service.until(lambda: service.status()[123]["activity"] == "running setup_command")
    assert "Running setup_command" in service.run("pr-monitor", "status").stdout and service.record().claims[1:] == []
    go.touch()
    assert service.outcome(count=2).outcome == "done"
    assert service.git("diff", "--name-only", f"{pull.head}^", pull.head, cwd=service.bare()) == "fixed.txt"
    service.tick(service.reviewed(124).number)
    assert (folder / "deps/log").read_text() == "run\nrun\n"


def test_a_set_up_that_fails_holds_and_uses_no_claim(jobs):
    jobs.configure(setup_command=["sh", "-c", "seq 100; echo 'no such package' >&2; echo > junk; exit 3"])
    jobs.reviewed()
    record = jobs.tick()
    assert (record.action, record.reason, record.claims, record.runs) == ("hold", "setup-failed", [], [])
    assert "status 3" in record.message and record.message.endswith("99 | 100 | no such package")
    jobs.configure(setup_command=[])
    assert jobs.tick().runs[0].outcome == "done" and len(all_workspaces(jobs.home)) == 1


@pytest.mark.parametrize("how", ["cancel", "stop"])
def test_a_slow_first_checkout_shows_in_status_and_can_be_cut_short(service, how):
    service.reviewed()
    waiting, go = service.root / "waiting", service.root / "go"
    service.git("config", "filter.tripwire.smudge", f"echo > {waiting}; until [ -e {go} ]; do sleep 0.05; done; cat")
    service.enqueue()
    service.until(waiting.exists)
    assert service.status()[123]["activity"] == "making a workspace"
    if how == "cancel":
        service.run("pr-monitor", "cancel", 123)
        go.touch()
        service.until(lambda: all_workspaces(service.home)[0].state.phase == "ready")
        assert (service.record().runs, service.agent_events()) == ([], [])
    else:
        service.down()
        go.touch()
        service.up()
        assert service.outcome().outcome == "done" and len(all_workspaces(service.home)) == 1


def test_what_a_good_run_leaves_behind_is_set_aside_and_the_workspace_serves_again(jobs):
    pull = jobs.reviewed()
    jobs.script(fix=["push", ["shell", "echo 87% > .coverage; echo churn >> work.txt"], ["step", "fix"]])
    first = jobs.tick().runs[0]
    aside = jobs.home / "leftovers" / first.id
    assert str(aside) in str(first.report) and (aside / ".coverage").read_text() == "87%\n"
    assert (aside / "work.txt").read_text().endswith("churn\n")
    pull.step("check", 1)
    assert jobs.tick().runs[1].folder == first.folder


def test_what_a_failed_run_leaves_is_kept_and_listed_and_holds_nothing(service):
    service.reviewed()
    service.script(fix=[["shell", "echo half > work.txt"]])
    first = service.tick().runs[0]
    service.script()
    service.run("pr-monitor", "retry", 123)
    assert service.outcome(count=2).outcome == "done"
    assert f"Earlier work is set aside in {first.folder}" in event(service.record(), "fix started")
    assert Path(first.folder, "work.txt").read_text() == "half\n"
    [kept] = json.loads(service.run("pr-monitor", "status", "--json").stdout)["kept_workspaces"]
    assert (kept["path"], kept["holds"]) == (first.folder, "changed files")
    assert first.folder in service.run("pr-monitor", "status").stdout


def test_a_checkout_that_is_gone(world):
    world.reviewed()
    world.enqueue()
    with world.witness.person_acts():
        world.checkout.rename(world.root / "moved")
    world.up()
    assert world.reaches("hold no-checkout")


def test_a_remote_that_cannot_be_reached_gives_gits_own_message(jobs):
    pull = jobs.reviewed()
    pull.change(pinned=pull.head)
    jobs.bare().rename(jobs.root / "moved")
    record = jobs.tick()
    assert record.status.name == "wait git-failed" and "does not appear to be a git repository" in record.message


def test_a_remote_branch_that_is_ahead_of_the_forge_waits(jobs):
    pull = jobs.reviewed()
    pull.change(pinned=pull.head)
    jobs.push_from_elsewhere(pull.branch)
    record = jobs.tick(123, "--once")
    assert (record.action, record.reason, list(record.ticks)) == ("wait", "head-moved", ["fix"])
