import pytest


@pytest.fixture
def pull(world):
    pull = world.open_pr(mergeable="conflicting").step("ship")
    pull.before, pull.base_head = pull.head, world.push_from_elsewhere("main")
    return pull


def untouched(world, pull):
    return (pull.head, world.git("status", "--porcelain", cwd=pull.worktree)) == (pull.before, "")


def test_a_clean_merge_is_pushed_and_nothing_else_is(jobs, pull):
    jobs.git("config", "push.followTags", "true")
    jobs.git("tag", "-am", "Private", "private", pull.before)
    jobs.commit(jobs.checkout, "unpushed-on-main.txt")
    record = jobs.tick()
    assert (record.action, record.reason, record.runs) == ("hold", "base-merged", [])
    assert jobs.on_remote("log", "-1", "--format=%P", pull.head).split() == [pull.before, pull.base_head]
    assert jobs.git("rev-parse", "HEAD", cwd=pull.worktree) == pull.before and "git pull" in record.message
    assert jobs.git("for-each-ref", "--format=%(objectname)", cwd=jobs.bare()).split() == [
        pull.base_head,
        pull.head,
    ]
    assert jobs.tick().reason == "awaiting-review"  # Though the forge still says that it conflicts.


def test_it_merges_the_prs_own_base(jobs, pull):
    jobs.git("push", "origin", "main:refs/heads/release")
    release = jobs.push_from_elsewhere("release", "release.txt")
    pull.change(base="release")
    jobs.tick()
    assert jobs.on_remote("rev-parse", f"{pull.head}^2") == release


def test_a_conflict_lists_the_files_and_touches_none(jobs, pull):
    jobs.push_from_elsewhere("main", "work.txt")
    record = jobs.tick()
    assert (record.reason, record.message.rpartition(": ")[2]) == ("merge-conflict", "work.txt")
    assert untouched(jobs, pull)


def test_a_rejected_push_leaves_the_worktree_as_it_was(jobs, pull):
    hook = jobs.bare() / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho 'protected branch' >&2; exit 1\n")
    hook.chmod(0o755)
    record = jobs.tick()
    assert record.reason == "git-failed" and "protected branch" in record.message
    assert untouched(jobs, pull) and jobs.git("rev-parse", "HEAD", cwd=pull.worktree) == pull.before


def test_a_persons_work_holds_it(jobs, pull):
    (pull.worktree / "work.txt").write_text("half-typed")
    assert jobs.tick().reason == "dirty-worktree"
    jobs.git("commit", "-qam", "Mine", cwd=pull.worktree)
    assert jobs.tick().reason == "unpushed-commits"
    assert untouched(jobs, pull) and (pull.worktree / "work.txt").read_text() == "half-typed"


def test_the_projects_merge_attributes_apply(jobs, pull):
    jobs.push_from_elsewhere("main", "work.txt")
    jobs.push_from_elsewhere(pull.branch, ".gitattributes", "work.txt merge=union\n")
    assert jobs.tick().reason == "base-merged"
    assert len(jobs.on_remote("show", f"{pull.head}:work.txt").splitlines()) == 2


def test_from_a_shallow_checkout(jobs, pull):
    shallow = jobs.code / "shallow"
    jobs.git("clone", "-q", "--no-local", "--depth=1", "-b", pull.branch, jobs.url(), shallow)
    assert jobs.tick(123, "-C", shallow).reason == "base-merged"


def test_it_makes_no_worktree(jobs, pull):
    jobs.git("worktree", "remove", pull.worktree)
    assert (jobs.tick().reason, pull.head, list(jobs.home.glob("workspaces/*"))) == (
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


def test_a_push_that_cannot_reach_the_remote_is_tried_again(jobs, pull):
    jobs.git("config", "remote.origin.pushurl", jobs.root / "away.git")
    assert jobs.tick(123, "--once").status.name == "wait git-failed"
    (jobs.root / "away.git").symlink_to(jobs.bare())
    jobs.hurry()
    assert jobs.reaches("hold base-merged")
