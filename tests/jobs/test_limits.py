"""One fix for each review, and a bound on what a loop can spend."""

import time

from tests.support.builders import Pull
from tests.support.server import Reply
from worker.jobs.run import STALE_AFTER


def test_one_review_starts_one_fix_until_retry(jobs):
    pull = jobs.reviewed()
    jobs.script(fix=[])
    jobs.tick()
    assert (jobs.tick().reason, jobs.explain()["blocked_by"]) == ("already-tried", "already-tried")
    jobs.run("pr-monitor", "retry", 123)
    assert jobs.outcome(count=2).outcome == "no-progress"
    pull.change(labels=[])
    jobs.run("pr-monitor", "retry", 123)
    assert len(jobs.reaches("wait no-fix-label").runs) == len(jobs.agent_events()) == 2


def test_a_run_counts_as_its_whole_budget_until_it_reports_a_cost(world):
    world.configure(run_budget_usd=10, daily_budget_usd=15)
    world.up()
    for number in (1, 2, 3):
        world.reviewed(number)
    world.script(fix=[["pause", "go"], ["spend", 3], ["step", "fix"]])
    world.enqueue(1)
    world.paused("go")
    assert world.tick(2).reason == "budget"
    world.release("go")
    assert world.outcome(2).outcome == "done"
    assert (world.tick(3).reason, world.ledger.spent_today()) == ("budget", 6)


def test_a_change_while_a_run_waits_for_a_worker_prevents_its_launch(world):
    world.configure(max_agents=1, watch_every=0)
    world.up()
    _, pull = world.reviewed(1), world.reviewed(2)
    world.script(fix_1=[["pause", "go"]])
    world.enqueue(1)
    world.paused("go")
    world.enqueue(2)
    assert world.reaches("fix gate-passed", 2).launch
    world.push_from_elsewhere(pull.branch)
    world.release("go")
    world.reaches("hold stale-block", 2)
    assert [start["pr"] for start in world.agent_events()] == [1]


def test_a_change_during_a_slow_clone_prevents_the_launch(service):
    service.configure(watch_every=0)
    pull, entered, go = service.reviewed(), service.root / "entered", service.root / "go"
    service.program("post-checkout", f"echo > {entered}; until [ -e {go} ]; do sleep 0.05; done")
    service.git("config", "core.hooksPath", service.bin)
    service.enqueue()
    service.until(lambda: entered.exists() and time.time() - entered.stat().st_mtime > STALE_AFTER)
    pull.change(labels=["pr-status/ready"])
    go.touch()
    assert (service.reaches("stop ready").claims, service.agent_events()) == ([], [])


def test_two_clones_launch_one_fix(service):
    service.reviewed()
    service.script(fix=[["pause", "go"]])
    service.git("clone", "-q", service.url(), service.root / "second")
    for caller in [
        service.spawn("enqueue-monitor", 123, "--delay=0", cwd=c) for c in (service.checkout, service.root / "second")
    ]:
        assert caller.wait() == 0
    service.paused("go")
    service.release("go")
    service.outcome()
    service.run("enqueue-monitor", 123, "--delay=0", cwd=service.root / "second")
    assert service.reaches("hold already-tried") and len(service.agent_events()) == 1


def test_two_prs_of_one_branch_never_have_two_agents(service):
    first = service.reviewed(1)
    service.forge.add(Pull(2, branch=first.branch, bare=first.bare)).step("review")
    service.script(fix=[["pause", "go"]])
    service.enqueue(1)
    service.paused("go")
    assert (service.tick(2).reason, len(service.agent_events())) == ("busy", 1)
    service.release("go")
    assert service.outcome(2).started_at >= service.outcome(1).ended_at


def test_a_runs_outcome_waits_for_the_forge_to_answer(service):
    service.reviewed()
    service.script(fix=[["step", "fix"], ["pause", "go"]])
    service.enqueue()
    service.paused("go")
    service.forge.intercept = lambda _: Reply(b"", 503)
    service.release("go")
    service.until(lambda: "waits for the forge" in service.log.read_text())
    service.forge.intercept = lambda _: None
    assert service.outcome().outcome == "done"
