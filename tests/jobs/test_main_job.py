"""From `enqueue-monitor 123` to `/fix`, with nothing patched."""

import time
from datetime import datetime

import pytest

from tests.support.forge import TOKEN


def test_a_review_that_asks_for_changes_starts_one_fix_in_a_workspace(world):
    world.env |= {"CLAUDECODE": "1", "CLAUDE_CODE_MESSAGING_SOCKET": "x", "CLAUDE_CODE_SESSION_ID": "parent"}
    world.up()
    world.reviewed()
    world.enqueue(delay="1s")
    run = world.outcome()

    [start] = world.agent_events()
    assert start["folder"] == run.folder and run.folder.startswith(f"{world.home}/workspaces/widgets-")
    arguments = start["arguments"]
    assert arguments[:7] == ["-p", "/fix 123", "--output-format", "stream-json", "--verbose", "--session-id", run.id]
    assert arguments[7] == "--append-system-prompt" and "Nobody can answer" in arguments[8]
    assert arguments[9:] == ["--permission-mode", "dontAsk", "--max-budget-usd", "25"]
    environment = start["environment"]
    assert not {"CLAUDECODE", "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_SESSION_ID"} & environment.keys()
    assert environment["GH_REPO"] == "github.com/acme/widgets"
    assert environment["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] == "1"
    assert environment["BASH_DEFAULT_TIMEOUT_MS"] == environment["BASH_MAX_TIMEOUT_MS"] == "1710000"

    status = world.status()[123]
    assert (status["repo"], status["action"], status["reason"]) == ("acme/widgets", "fix", "gate-passed")
    assert [(r["action"], r["outcome"], r["cost_usd"]) for r in status["runs"]] == [("fix", "done", 0.25)]
    assert datetime.fromisoformat(status["next_tick_at"]).timestamp() == pytest.approx(run.ended_at + 900, abs=10)

    assert world.tick().reason == "awaiting-check"
    assert len(world.agent_events()) == 1
    stored = b"".join(path.read_bytes() for path in (world.home / "store").rglob("*.aof"))
    assert b"acme/widgets" in stored and TOKEN.encode() not in stored and TOKEN not in world.log.read_text()


def test_a_stale_review_starts_nothing(service):
    pull = service.reviewed()
    service.push_from_elsewhere(pull.branch)
    record = service.tick()
    assert (record.action, record.reason, service.agent_events()) == ("hold", "stale-block", [])
    service.until(lambda: "acme/widgets#123 hold stale-block: The newest report is about" in service.log.read_text())


def test_role_review_reviews_then_checks_and_does_not_follow(service):
    pull = service.open_pr().step("ship")
    assert service.tick(123, "--role", "review").ticks == {}
    pull.step("fix", 1)
    record = service.tick(123, "--role", "review")
    assert [start["arguments"][1] for start in service.agent_events()] == ["/pr-review 123", "/pr-review 123 --check"]
    assert [(run.kind, run.outcome) for run in record.runs] == [("review", "done"), ("check", "done")]


def test_a_tick_is_never_early(service):
    service.open_pr()
    before = time.time()
    service.enqueue(delay="2s")
    assert service.reaches("wait no-fix-label").ticked_at["fix"] >= before + 2


def test_repositories_share_one_service(service):
    pulls = [service.reviewed(1), service.reviewed(2, repo="acme/gadgets")]
    for pull in pulls:
        service.enqueue(pull.number, repo=pull.repo)
    assert [service.outcome(number).outcome for number in (1, 2)] == ["done", "done"]
    assert {start["folder"].split("/")[-1].split("-")[0] for start in service.agent_events()} == {"widgets", "gadgets"}


def test_a_checkouts_own_worker_py_is_never_imported(world):
    world.reviewed()
    for name in ("worker.py", "enqueue.py"):
        for folder in (world.checkout, world.root):
            (folder / name).write_text("raise SystemExit('shadowed')")
    world.up()
    assert world.tick().runs[0].outcome == "done"


def test_a_branch_cannot_choose_what_claude_is(world):
    world.env["PATH"] = f".::{world.env['PATH']}"
    pull = world.open_pr()
    (pull.worktree / "claude").touch(mode=0o755)
    world.commit(pull.worktree, "claude", "#!/bin/sh\nexit 9\n")
    world.git("push", "-q", cwd=pull.worktree)
    pull.step("review")
    world.up()
    assert world.tick().runs[0].outcome == "done"
