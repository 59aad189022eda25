"""pause, resume, diff, undo and spend, and commands that name their PR."""

import json
import shlex
import time

import pytest

from enqueue.ledger import words
from enqueue.ledger.states import Blocker, Outcome, Reason
from worker.workspace import pushes


def command(world, *arguments, **options):
    return world.call("pr-monitor", *arguments, **options).stdout


def refusal(world, *arguments, **options):
    return world.error("pr-monitor", *arguments, in_process=True, **options)


def tree_of(world, name):
    return world.on_remote("rev-parse", f"{name}^{{tree}}")


def edit(name, text):
    return ["shell", f"echo {shlex.quote(text)} > {name} && git add {name} && git commit -qm 'Edit {name}'"]


PUSH, DONE = ["shell", "git push -q"], ["step", "fix"]


def test_every_state_has_plain_words():
    assert (set(words.REASONS), set(words.BLOCKERS), set(words.OUTCOMES)) == (set(Reason), set(Blocker), set(Outcome))
    entries = ["hold stale-block", "fix timed-out", "repair started", "blocked by conflict, ci-failed", "taken over"]
    shown = ["Needs a new review", "Fix timed out", "Repair started", "Has a conflict · CI failed", "Taken over"]
    assert list(map(words.of_entry, entries)) == shown and words.of_entry("check auto") == "Due for a check"


def test_a_pause_lets_a_running_agent_finish_and_holds_across_a_restart(service):
    service.reviewed(1), service.reviewed(2)
    service.script(fix_1=[["pause", "go"], "push", DONE])
    service.enqueue(1)
    service.paused("go")
    assert "until you resume" in command(service, "pause")
    service.release("go")
    assert service.outcome(1).outcome == "done"
    service.down()
    service.up()
    record = service.tick(2)
    assert (record.status.name, record.claims, len(service.agent_events())) == ("wait paused", [], 1)
    assert "Paused: no agent or merge starts" in command(service, "status")
    assert command(service, "resume") == "Resumed.\n"
    assert service.outcome(2).outcome == "done"


def test_a_pause_here_spares_other_repositories_and_holds_merges_and_reviews(jobs):
    jobs.reviewed(1, repo="acme/site"), jobs.open_pr(2).step("ship")
    jobs.reviewed(3, mergeable="conflicting").step("fix", 1)
    jobs.push_from_elsewhere("main")
    command(jobs, "pause", "--here")
    assert jobs.tick(1, repo="acme/site").runs[0].outcome == "done"
    assert jobs.tick(2, "review").status.name == "wait paused"
    assert "A merge is due" in jobs.tick(3).message and jobs.explain(3)["blocked_by"] == "paused"
    said = command(jobs, "resume", "--here", cwd=jobs.checkout_of("acme/site"))
    assert "acme/site had no pause of its own. Paused in github.com/acme/widgets" in said
    command(jobs, "resume", "--here")
    assert jobs.outcome(2).kind == "review" and jobs.reaches("hold base-merged", 3)


def test_a_pause_for_a_time_ends_by_itself_and_can_be_set_with_the_service_down(world):
    world.reviewed()
    command(world, "pause", "--for", "10m")
    world.up_in_process()
    assert world.tick().ticks["fix"].due == pytest.approx(time.time() + 600, abs=120)
    command(world, "pause", "--for", "0.5s")
    assert world.outcome().outcome == "done"
    assert "is not a duration" in refusal(world, "pause", "--for", "soon")
    assert "above 0" in refusal(world, "pause", "--for", "0")


def test_a_damaged_pause_file_pauses_everything_until_resume(jobs):
    jobs.reviewed()
    (jobs.home / "pauses.json").write_text('{"ends": {"*"')
    assert jobs.tick().status.name == "wait paused"
    command(jobs, "resume")
    assert jobs.outcome().outcome == "done"


def test_diff_and_undo_concern_only_what_the_run_pushed(jobs):
    pull = jobs.reviewed()
    merge_theirs = ["shell", "git pull -q --no-rebase --no-edit"]
    jobs.script(
        fix=[edit("a.txt", "ours \x1b[2J"), ["say", "All mended."], merge_theirs, PUSH, edit("b", "2"), PUSH, DONE]
    )
    jobs.program("claude", f"{teammates_push(jobs, pull)}\n{(jobs.bin / 'claude').read_text().splitlines()[1]}")
    [run] = jobs.tick().runs
    assert (run.number, run.said, run.asked[-17:]) == (1, "All mended.", "asks for changes.")
    assert [commit.subject[:10] for commit in run.commits] == ["Edit a.txt", "Merge bran", "Edit b"]
    shown = command(jobs, "diff", 123)
    assert "+ours \ufffd[2J" in shown and "+2" in shown and "theirs.txt" not in shown

    later = jobs.push_from_elsewhere(pull.branch, "later.txt")
    assert "Run 1 of acme/widgets#123 is undone" in command(jobs, "undo", 123)
    assert jobs.on_remote("rev-parse", f"{pull.branch}^") == later
    files = jobs.on_remote("ls-tree", "--name-only", pull.branch).split()
    assert files == ["README.md", "later.txt", "theirs.txt", "work.txt"]
    record = jobs.record()
    assert (record.status.name, record.pending) == ("stop cancelled", [])
    assert record.runs[0].undone_by == jobs.on_remote("rev-parse", pull.branch)
    assert "already gone" in refusal(jobs, "undo", 123)


def teammates_push(world, pull):
    """A command that pushes a teammate's commit, which is made now."""
    other = world.root / "teammate"
    world.git("clone", "-q", f"--branch={pull.branch}", world.url(), other)
    world.commit(other, "theirs.txt")
    return f"git -C {shlex.quote(str(other))} push -q"


def test_undo_restores_the_tree_with_the_persons_hooks_and_chooses_a_run_by_its_number(jobs):
    pull = jobs.reviewed()
    trees = [tree_of(jobs, pull.branch)]
    for round in (1, 2):
        jobs.script(fix=[edit(f"{round}.txt", "new"), ["say", f"Round {round}."], PUSH, DONE])
        jobs.tick()
        trees.append(tree_of(jobs, pull.branch))
        pull.step("check", round)
    assert "1.txt" in command(jobs, "diff", 123, "--run", 1) and "1.txt" not in command(jobs, "diff", 123)
    assert "Round 1." in command(jobs, "logs", 123, "--run", 1)
    assert "choose one from 1 to 2" in refusal(jobs, "diff", 123, "--run", 3)

    hook = jobs.checkout / ".git/hooks/commit-msg"
    with jobs.witness.person_acts():
        hook.write_text("#!/bin/sh\necho 'Checked-by: hook' >> \"$1\"\n")
        hook.chmod(0o755)
    for number in (2, 1):
        command(jobs, "undo", 123, "--run", number)
        assert tree_of(jobs, pull.branch) == trees[number - 1]
    message = jobs.on_remote("log", "-1", "--format=%B", pull.branch)
    assert message.startswith('Revert "Edit 1.txt"') and "Checked-by: hook" in message


def change_the_same_line(world, pull):
    world.push_from_elsewhere(pull.branch, "a.txt", "theirs\n")


def rewrite(world, pull):
    world.on_remote("update-ref", f"refs/heads/{pull.branch}", f"{pull.branch}^")


@pytest.mark.parametrize(
    ("steps", "afterwards", "why"),
    [
        ([edit("a.txt", "ours"), PUSH], change_the_same_line, "later work has changed the same lines of a.txt"),
        ([edit("a.txt", "ours"), PUSH], rewrite, "the branch has been rewritten since"),
        ([edit("a.txt", "ours"), PUSH], lambda _, pull: pull.change(state="merged"), "is merged"),
        ([["shell", "git commit -q --amend -m New && git push -qf"]], None, "it rewrote the branch, which was at"),
        ([["shell", "git merge -q --no-edit origin/main"], PUSH], None, "it merged main"),
        ([edit("a.txt", "unpushed")], None, "run 1 of acme/widgets#123, a fix, pushed nothing"),
    ],
)
def test_undo_refuses_clearly_and_changes_nothing(jobs, steps, afterwards, why):
    pull = jobs.reviewed()
    jobs.push_from_elsewhere("main", "on-main.txt")
    jobs.script(fix=[*steps, DONE])
    before = jobs.tick()
    if afterwards:
        afterwards(jobs, pull)
    refs = jobs.remote_refs()
    assert why in refusal(jobs, "undo", 123)
    assert (jobs.remote_refs(), jobs.record()) == (refs, before)
    if before.runs[0].pushes:
        assert "on-main.txt" not in command(jobs, "diff", 123)
        assert json.loads(command(jobs, "status", "--json"))["kept_workspaces"] == []


def test_undo_waits_for_a_running_agent_and_a_cut_short_run_keeps_its_diff(service):
    service.reviewed()
    service.script(fix=["push", ["pause", "never"]])
    service.enqueue()
    service.paused("never")
    assert "an agent is at work" in refusal(service, "undo", 123)
    command(service, "cancel", 123)
    assert service.outcome().outcome == "cancelled" and "fixed.txt" in command(service, "diff", 123)


def test_a_huge_diff_is_cut_and_says_how_to_get_the_rest(jobs, monkeypatch):
    monkeypatch.setattr(pushes, "LARGEST_PATCH", 1000)
    jobs.reviewed()
    jobs.script(fix=[["shell", "seq 5000 > big && git add big && git commit -qm Big"], PUSH, DONE])
    [push] = jobs.tick().runs[0].pushes
    shown = command(jobs, "diff", 123)
    assert len(shown) < 1400 and shown.endswith(f"git diff {push.before} {push.after}]\n")


def test_spend_by_day_repository_and_pr_and_what_is_only_held(jobs):
    jobs.reviewed(1), jobs.reviewed(2), jobs.reviewed(3, repo="acme/site")
    jobs.script(fix_1=[["spend", 1.5], "push", DONE], fix_2=[["shell", "exit 1"]], fix_3=["push", DONE])
    jobs.tick(1), jobs.tick(2), jobs.tick(3, repo="acme/site")
    command(jobs, "cancel", 2)
    found = json.loads(command(jobs, "spend", "--json"))
    assert list(found["days"].values()) == [found["total"]] == [{"runs": 3, "usd": 26.75, "held_usd": 25}]
    assert {name: total["usd"] for name, total in found["repos"].items()} == {
        "github.com/acme/widgets": 26.5,
        "github.com/acme/site": 0.25,
    }
    text = " ".join(command(jobs, "spend", "--since", "1d").split())
    assert "$26.75 for 3 run(s) today" in text and "github.com/acme/widgets#2 1 $25.00 ($25.00 of it held" in text
    assert "It holds $25.00 today" in command(jobs, "status")
    assert "kept for 90d" in refusal(jobs, "spend", "--since", "200d")


def test_a_command_that_a_message_offers_is_right_from_any_folder(jobs):
    for repo in ("acme/widgets", "acme/site"):
        jobs.open_pr(7, repo=repo, labels=["pr-status/needs-fix"])
        jobs.enqueue(7, repo=repo)
    key = "github.com/acme/site#7"
    [remedy] = jobs.until(lambda: jobs.ledger.find(key).status).report.remedies
    jobs.call(*shlex.split(remedy.command), cwd=jobs.checkout)
    jobs.until(lambda: jobs.ledger.find(key).runs)
    assert jobs.ledger.find("github.com/acme/widgets#7").runs == []

    for name in ("acme/site#7", "ACME/Site#7", "https://github.com/acme/site/pull/7"):
        assert "acme/site#7" in command(jobs, "status", name, cwd=jobs.root)
    assert f"7 may be {key} or github.com/acme/widgets#7" in refusal(jobs, "status", 7, cwd=jobs.root)
    assert "is not this checkout's repository" in refusal(jobs, "retry", "acme/other#7")


def test_status_takes_a_repository(jobs):
    jobs.enqueue(1, delay="1h"), jobs.enqueue(2, delay="1h", repo="acme/site")
    names = {
        ".": [1],
        "acme/site": [2],
        "github.com/acme/site": [2],
        "https://github.com/acme/site.git": [2],
        "a/b": [],
    }
    for name, numbers in names.items():
        assert [pr["pr"] for pr in json.loads(command(jobs, "status", name, "--json"))["prs"]] == numbers
    assert "No pull request of a/b is being followed" in command(jobs, "status", "a/b")
