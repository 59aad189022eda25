"""`pr-monitor post` and `findings`, with real git, against each forge's stand-in."""

import json
import subprocess

import pytest

from tests.support.builders import body
from tests.support.dialects import DIALECTS
from tests.support.forge import is_write
from tests.support.server import Reply
from tests.support.skills import write_json
from worker.agent.assignment import Assignment

EACH_FORGE = pytest.mark.parametrize("world", DIALECTS, indirect=True)


@pytest.fixture(autouse=True)
def poster(world):
    world.forge.accepts_writes = True
    world.witness.is_on = False  # Here the person calls `post`, to change their own checkout.


def findings(world):
    return json.loads(world.call("pr-monitor", "findings", 123, "--json").stdout)


def post(world, kind, report, folder=None, **options):
    write_json(path := world.root / "report.json", report)
    return world.call("pr-monitor", "post", kind, 123, "--report", path, cwd=folder, **options)


def answers(world, outcome="fixed", text="Done."):
    listed = [{"id": finding["id"], "outcome": outcome, "text": text} for finding in findings(world)["findings"]]
    return {"summary": "Fixed.", "answers": listed}


@EACH_FORGE
def test_a_long_review_is_posted_whole_as_text(world):
    pull = world.open_pr().step("ship")
    lines = [f"Line {number:05}: " + "x" * 40 for number in range(2000)]
    text = "\n".join(["```python", *lines, "```", "/merge", body("approved", pull.head), "```\nleft open"])
    report = {
        "summary": "Long.",
        "verdict": "changes-requested",
        "findings": [{"path": "a.py", "line": 1, "text": text}],
    }
    for _ in range(2):
        post(world, "pr-review", report)

    assert len(text) > 100_000 and len(pull.notes) == 1 + (2 if world.forge.dialect.HOST == "github.com" else 1)
    seen = world.explain()
    assert (pull.state, seen["reason"], seen["skipped"]) == ("open", "gate-passed", [])
    [finding] = findings(world)["findings"]
    assert [line for line in finding["text"].splitlines() if line.startswith(("Line", "/"))] == [*lines, "/merge"]


@pytest.mark.long
@EACH_FORGE
@pytest.mark.parametrize("fault", ["the forge fails", "it is killed"])
def test_after_a_fault_at_each_step_running_it_again_completes_it_and_repeats_nothing(world, fault):
    pull = world.reviewed().change(labels=["pr-status/needs-fix", "bug"])
    threads = [pull.thread("Rename this."), pull.thread("Why?", line=9)]
    report, notes, pushes = answers(world), len(pull.notes), world.root / "pushes"
    report["answers"][-1]["outcome"] = "declined"
    (world.root / "report.json").write_text(json.dumps(report))
    fixed = world.commit(pull.worktree)
    once = f"[ -e {world.root}/hit ] && exit; : > {world.root}/hit"
    hooks = {"post-receive": f"echo >> {pushes}"}
    if fault == "it is killed":
        hooks["post-receive"] += f"; {once}; kill -9 $(cat {world.root}/pid)"
    else:
        hooks["pre-receive"] = f"{once}; exit 1"
    for name, script in hooks.items():
        world.program(name, script)
        (world.bare() / "hooks" / name).symlink_to(world.bin / name)
    struck = set()

    def intercept(request):
        if not is_write(request) or (step := (request.method, request.path, request.body)) in struck:
            return None
        struck.add(step)
        if fault == "the forge fails":
            return Reply(b"", 502)
        process.kill()  # The write goes through, and the answer is never heard.
        return None

    world.forge.intercept = intercept
    for attempts in range(1, 20):  # noqa: B007
        command = ("pr-monitor", "post", "fix", 123, "--report", world.root / "report.json")
        process = world.spawn(*command, cwd=pull.worktree, stdout=subprocess.DEVNULL)
        (world.root / "pid").write_text(str(process.pid))
        if process.wait() == 0:
            break

    can_reply = world.forge.dialect.HOST != "gitea.com"
    assert 3 < attempts < 19 and (pull.head, pushes.read_text()) == (fixed, "\n")
    assert (len(pull.notes), sorted(pull.labels)) == (notes + 1, ["bug", "pr-status/needs-check-fix"])
    assert [(len(thread.notes), thread.resolved) for thread in threads] == [
        (1 + can_reply, can_reply),
        (1 + can_reply, False),
    ]
    assert findings(world)["findings"] == []


def test_a_declined_finding_reaches_the_checker_with_its_reason(world):
    pull = world.open_pr().step("ship")
    post(world, "pr-review", {"summary": "One.", "verdict": "changes-requested", "findings": [{"text": "It leaks."}]})
    post(world, "fix", answers(world, "declined", "The caller closes it."), pull.worktree)
    [answer] = findings(world)["answers"]
    assert (answer["outcome"], answer["text"], answer["finding"]["text"]) == (
        "declined",
        "The caller closes it.",
        "It leaks.",
    )
    assert "The caller closes it." in world.run("pr-monitor", "findings", 123).stdout
    post(world, "pr-review", {"summary": "Agreed.", "verdict": "approved"})
    assert (pull.labels, world.explain()["round"]) == (["pr-status/ready"], 1)
    assert world.run("pr-monitor", "findings", 123).stdout.startswith(f"check of {pull.head} by me: ready")


def test_a_conflict_with_a_teammates_push_is_handed_back_and_its_markers_are_refused(world):
    pull = world.reviewed()
    report, mine = answers(world), world.commit(pull.worktree, "work.txt", "mine\n")
    theirs = world.push_from_elsewhere(pull.branch, "work.txt", "theirs\n")

    def refusal():
        return post(world, "fix", report, pull.worktree, check=False).stderr

    assert "their work conflicts in work.txt" in refusal() and "a merge or rebase is under way" in refusal()
    world.git("commit", "-qam", "Merge", cwd=pull.worktree)
    assert "conflict markers are left in work.txt" in refusal() and (pull.head, world.forge.accepted) == (theirs, [])
    world.commit(pull.worktree, "work.txt", "both\n")
    assert refusal() == "" and world.on_remote("log", "-1", "--format=%P", f"{pull.head}^").split() == [mine, theirs]


@pytest.mark.parametrize(("who", "complaint"), [("they", "someone has rewritten"), ("we", "never forces a push")])
def test_a_rewritten_history_is_neither_merged_nor_forced(world, who, complaint):
    pull = world.reviewed()
    report = answers(world)
    world.git("clone", "-q", "-b", pull.branch, world.url(), other := world.root / "other")
    world.git("commit", "-q", "--amend", "-m", "Reworded", cwd=other if who == "they" else pull.worktree)
    world.git("push", "-qf", cwd=other)
    head = pull.head
    world.commit(pull.worktree)
    assert complaint in post(world, "fix", report, pull.worktree, check=False).stderr and pull.head == head


def test_a_faulty_report_or_the_wrong_branch_changes_nothing(world):
    pull = world.reviewed()
    world.commit(pull.worktree), world.commit(world.checkout)
    refs = world.remote_refs()
    assert "have no answer" in post(world, "fix", {"summary": "x"}, pull.worktree, check=False).stderr
    assert "the PR's branch is topic-123, but this is main" in post(world, "fix", answers(world), check=False).stderr
    assert "the default branch" in world.error("pr-monitor", "post", "ship", "--report", "-", stdin='{"summary": "x"}')
    assert "over 8 MB" in world.error("pr-monitor", "post", "fix", 123, "--report", "-", stdin=" " * (2**23 + 1))
    assert (world.remote_refs(), world.forge.accepted) == (refs, [])


def test_a_review_of_a_head_that_has_moved_is_not_posted(world):
    pull = world.open_pr().step("ship")
    run = Assignment("run", "github.com/acme/widgets#123", "pr-review", pull.head).as_environment()
    world.push_from_elsewhere(pull.branch)
    refusal = post(world, "pr-review", {"summary": "Fine.", "verdict": "approved"}, env=run, check=False)
    assert "has moved on" in refusal.stderr and world.forge.accepted == []
