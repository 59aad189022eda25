import pytest


@pytest.fixture
def pull(service):
    pull = service.open_pr(mergeable="conflicting").step("ship")
    pull.before, pull.base_head = pull.head, service.push_from_elsewhere("main")
    return pull


def untouched(service, pull):
    return (pull.head, service.git("status", "--porcelain", cwd=pull.worktree)) == (pull.before, "")


def test_a_clean_merge_is_pushed_and_nothing_else_is(service, pull):
    service.git("config", "push.followTags", "true")
    service.git("tag", "-am", "Private", "private", pull.before)
    service.commit(service.checkout, "unpushed-on-main.txt")
    record = service.tick()
    assert (record.action, record.reason, record.runs) == ("hold", "base-merged", [])
    assert service.on_remote("log", "-1", "--format=%P", pull.head).split() == [pull.before, pull.base_head]
    assert service.git("rev-parse", "HEAD", cwd=pull.worktree) == pull.before and "git pull" in record.message
    assert service.git("for-each-ref", "--format=%(objectname)", cwd=service.bare()).split() == [
        pull.base_head,
        pull.head,
    ]
    assert service.tick().reason == "awaiting-review"  # Though the forge still says that it conflicts.


def test_it_merges_the_prs_own_base(service, pull):
    service.git("push", "origin", "main:refs/heads/release")
    release = service.push_from_elsewhere("release", "release.txt")
    pull.change(base="release")
    service.tick()
    assert service.on_remote("rev-parse", f"{pull.head}^2") == release


def test_a_conflict_lists_the_files_and_touches_none(service, pull):
    service.push_from_elsewhere("main", "work.txt")
    record = service.tick()
    assert (record.reason, record.message.rpartition(": ")[2]) == ("merge-conflict", "work.txt")
    assert untouched(service, pull)


def test_a_rejected_push_leaves_the_worktree_as_it_was(service, pull):
    hook = service.bare() / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho 'protected branch' >&2; exit 1\n")
    hook.chmod(0o755)
    record = service.tick()
    assert record.reason == "git-failed" and "protected branch" in record.message
    assert untouched(service, pull) and service.git("rev-parse", "HEAD", cwd=pull.worktree) == pull.before


def test_a_persons_work_holds_it(service, pull):
    (pull.worktree / "work.txt").write_text("half-typed")
    assert service.tick().reason == "dirty-worktree"
    service.git("commit", "-qam", "Mine", cwd=pull.worktree)
    assert service.tick().reason == "unpushed-commits"
    assert untouched(service, pull) and (pull.worktree / "work.txt").read_text() == "half-typed"


def test_the_projects_merge_attributes_apply(service, pull):
    service.push_from_elsewhere("main", "work.txt")
    service.push_from_elsewhere(pull.branch, ".gitattributes", "work.txt merge=union\n")
    assert service.tick().reason == "base-merged"
    assert len(service.on_remote("show", f"{pull.head}:work.txt").splitlines()) == 2


def test_from_a_shallow_checkout(service, pull):
    shallow = service.code / "shallow"
    service.git("clone", "-q", "--no-local", "--depth=1", "-b", pull.branch, service.url(), shallow)
    assert service.tick(123, "-C", shallow).reason == "base-merged"


def test_it_makes_no_worktree(service, pull):
    service.git("worktree", "remove", pull.worktree)
    assert (service.tick().reason, pull.head, list(service.home.glob("workspaces/*"))) == (
        "no-worktree",
        pull.before,
        [],
    )


def hold_the_push(service):
    """Installs the program `hook`, which waits."""
    entered, go = service.root / "entered", service.root / "go"
    service.program("hook", f"echo > {entered}; until [ -e {go} ]; do sleep 0.05; done")
    return entered, go


def test_a_cancel_during_the_push_leaves_a_trace_of_it(service, pull):
    entered, go = hold_the_push(service)
    (service.checkout / ".git/hooks/pre-push").write_text("#!/bin/sh\nexec hook\n")
    service.enqueue()
    service.until(entered.exists)
    service.run("pr-monitor", "cancel", 123)
    go.touch()
    record = service.until(lambda: not (record := service.record()).launch and record)
    assert (record.reason, record.ticks) == ("cancelled", {}) and pull.head != pull.before
    assert record.timeline[-1].notify and pull.head[:7] in record.timeline[-1].report.text


@pytest.mark.parametrize("hook", ["pre-receive", "post-receive"])
def test_a_crash_during_the_push_ends_in_one_merge_that_is_reported(service, pull, hook):
    entered, go = hold_the_push(service)
    (service.bare() / "hooks" / hook).symlink_to(service.bin / "hook")
    service.enqueue()
    service.until(entered.exists)
    (service.bare() / "hooks" / hook).unlink()
    service.part("runs").kill()
    record = service.reaches("hold base-merged")
    assert pull.head[:7] in record.message and not go.exists()
    assert service.on_remote("rev-parse", f"{pull.head}^") == pull.before


def test_a_push_that_cannot_reach_the_remote_is_tried_again(service, pull):
    service.git("config", "remote.origin.pushurl", service.root / "away.git")
    assert service.tick(123, "--once").status.name == "wait git-failed"
    (service.root / "away.git").symlink_to(service.bare())
    service.hurry()
    assert service.reaches("hold base-merged")
