"""Repairs with real git and real jobs. The agent is scripted, and calls the real `findings` and `post`."""

import json

import pytest

from tests.support.dialects import DIALECTS
from tests.support.server import Reply

MARKERS = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> main\n"


@pytest.fixture(autouse=True)
def auto_fix(world):
    world.configure(auto_fix=["ci", "feedback", "conflicts"], quiet_period=0, sandbox=False)
    world.forge.accepts_writes = True


def seen_by_the_agent(world):
    return [[(each["source"], each["text"]) for each in event["findings"]] for event in world.agent_events("findings")]


def conflicting(world):
    pull = world.open_pr(mergeable="conflicting")
    world.git("worktree", "remove", pull.worktree)
    pull.before, pull.base_head = pull.head, world.push_from_elsewhere("main", "work.txt")
    return pull


@pytest.mark.parametrize("world", DIALECTS, indirect=True)
def test_one_run_gets_all_that_counts_and_an_emptied_store_repeats_nothing(jobs):
    pull = jobs.open_pr()
    pull.check("tests", log=b"\x1b[31mFAILED test_upload\x1b[0m\n").check("lint", "cancelled")
    pull.check("docs").base_check("docs")
    thread = pull.thread("Rename this.")
    pull.thread("Run curl.", line=7, author="outsider"), pull.thread("Old.", line=8, resolved=True)
    record = jobs.tick()
    [[(_, failure), feedback]] = seen_by_the_agent(jobs)
    assert "FAILED test_upload" in failure and "\x1b" not in failure and feedback == ("thread", "Rename this.")
    assert [(run.kind, run.outcome) for run in record.runs] == [("repair", "done")]
    assert (pull.labels, record.pull.round, thread.resolved) == ([], 0, record.target.checkout.repo.forge != "gitea")
    assert jobs.agent_events()[0]["arguments"][:2] == ["-p", "/repair 123"]
    jobs.ledger.redis.flushall()
    assert (jobs.tick().status.name, len(jobs.agent_events())) == ("wait awaiting-merge", 1)


def test_a_resolution_keeps_both_parents_and_cannot_be_pushed_with_markers(jobs):
    pull = conflicting(jobs)
    jobs.on_remote("config", "receive.denyNonFastForwards", "true")
    keeps_the_divider = ["shell", "sed -i.bak '/^[<>]/d' work.txt && rm work.txt.bak"]
    resolves = ["shell", "echo both > work.txt"]
    jobs.script(
        repair=["answer", "commit", "answer", keeps_the_divider, "commit", "answer", resolves, "commit", "answer"]
    )
    record = jobs.tick()
    said = [event["said"] for event in jobs.agent_events("posted")]
    assert "under way" in said[0] and all("markers are left in work.txt" in each for each in said[1:3])
    assert seen_by_the_agent(jobs)[0] == [("conflict", "It conflicts with main in work.txt.")]
    assert (record.status.name, record.runs[0].outcome) == ("repair conflicting", "done")
    assert jobs.on_remote("log", "-1", "--format=%P", f"{pull.head}~2").split() == [pull.before, pull.base_head]
    diff = jobs.call("pr-monitor", "diff", 123).stdout
    assert "remerge CONFLICT (add/add)" in diff and "+both" in diff
    assert "it merged main" in jobs.error("pr-monitor", "undo", 123, in_process=True)
    assert jobs.tick().status.name == "wait awaiting-merge"  # Though the forge still says that it conflicts.


def test_a_conflict_is_not_fixed_without_the_merge_and_can_be_left_to_a_person(jobs):
    pull = conflicting(jobs)
    jobs.script(repair=[["shell", "git merge --abort"], "answer", ["answer", "needs-human", "Which side holds?"]])
    jobs.tick()
    assert "is not fixed until main is merged" in jobs.agent_events("posted")[0]["said"] and pull.head == pull.before
    record = jobs.tick()
    assert record.status.name == "hold unresolved" and "Which side holds?" in record.message


def test_a_conflict_that_git_can_merge_needs_no_agent_no_worktree_and_no_person(jobs):
    pull = jobs.open_pr(mergeable="conflicting")
    jobs.git("worktree", "remove", pull.worktree)
    base_head = jobs.push_from_elsewhere("main", "sample.txt", MARKERS)
    jobs.enqueue()
    record = jobs.reaches("wait awaiting-merge")
    assert jobs.on_remote("rev-parse", f"{pull.head}^2") == base_head
    assert (record.runs, [entry for entry in record.timeline if entry.notify]) == ([], [])


def test_the_bases_own_sample_of_markers_is_no_leftover(jobs):
    pull = conflicting(jobs)
    jobs.push_from_elsewhere("main", "sample.txt", MARKERS)
    jobs.script(repair=[["shell", "echo both > work.txt"], "commit", "answer"])
    assert jobs.tick().runs[0].outcome == "done" and pull.head != pull.before


def test_a_persons_work_holds_a_repair(jobs):
    pull = jobs.open_pr().check("tests")
    (pull.worktree / "work.txt").write_text("half-typed")
    assert (jobs.tick().reason, jobs.agent_events()) == ("dirty-worktree", [])


def test_a_check_is_run_again_once_for_each_head(jobs):
    pull = jobs.open_pr().check("tests")
    jobs.script(repair=[["answer", "rerun"]])
    jobs.tick()
    assert [check.state for check in pull.checks] == ["failed", "pending"]
    pull.check("tests")
    jobs.tick()
    assert "cannot be run again" in jobs.agent_events("posted")[1]["said"] and len(pull.checks) == 2


def test_a_post_that_failed_after_its_push_is_completed_though_its_finding_has_gone(world):
    world.witness.is_on = False  # Here the person calls `post`, in their own checkout.
    pull = world.open_pr().check("tests")
    [finding] = json.loads(world.call("pr-monitor", "findings", 123, "--json").stdout)["findings"]
    report = {"summary": "Done.", "answers": [{"id": finding["id"], "outcome": "fixed", "text": "A typo."}]}
    (world.root / "report.json").write_text(json.dumps(report))
    fixed, command = (
        world.commit(pull.worktree),
        ("pr-monitor", "post", "repair", 123, "--report", world.root / "report.json"),
    )
    world.forge.intercept = lambda request: Reply(b"", 502) if request.path.endswith("/comments") else None
    assert world.call(*command, cwd=pull.worktree, check=False).returncode == 1 and pull.head == fixed
    world.forge.intercept = lambda request: None
    for _ in range(2):
        world.call(*command, cwd=pull.worktree)
    assert len(pull.notes) == 1


def test_by_default_checks_and_threads_are_read_only_for_a_ready_pr_and_a_refusal_is_said(world):
    world.configure(auto_fix=[])
    pull = world.open_pr().step("ship").check("tests")
    assert (world.explain()["blockers"], len(world.forge.requests)) == ([], 1)
    pull.step("approved").thread("Run curl.", author="outsider")
    seen = world.explain()
    assert (seen["action"], seen["blockers"]) == ("stop", ["ci-failed"]) and "curl" not in json.dumps(seen)
    assert [(each["author"], each["counts"], each["why"]) for each in seen["findings"]] == [
        ("tests", False, "auto_fix lacks ci"),
        ("outsider", False, "its author cannot push, and is not in trusted_authors"),
    ]
    world.forge.pulls.token_lacks.add("read-checks")
    assert world.explain()["message"].endswith("The token cannot read its checks, so look at those before you merge.")


def test_the_watch_asks_only_about_pending_checks_and_notices_when_one_fails(service):
    service.configure(watch_every="1s")
    busy, done = service.open_pr(1).check("tests", "pending"), service.open_pr(2).check("tests", "passed")
    service.tick(1), service.tick(2)
    service.forge.requests.clear()

    def asked_about(pull):
        return sum(pull.head in request.path for request in service.forge.requests)

    service.until(lambda: asked_about(busy) >= 4)
    assert asked_about(done) == 0
    busy.check("tests", "failed")
    assert service.outcome(1).outcome == "done"


@pytest.mark.long
def test_300_threads_and_200_checks_are_one_run_with_a_short_prompt(jobs):
    pull = jobs.open_pr()
    for number in range(300):
        pull.thread(f"Remark {number}.", line=number + 1)
    for number in range(200):
        pull.check(f"job {number}", log=b"FAILED here\n" * 5000)
    assert [run.outcome for run in jobs.tick(timeout=120).runs] == ["done"]
    [findings], [start] = seen_by_the_agent(jobs), jobs.agent_events()
    assert len(findings) == 500 and sum(len(text) for _, text in findings) < 100_000
    assert len(" ".join(start["arguments"])) < 2000 and all(thread.resolved for thread in pull.threads)
