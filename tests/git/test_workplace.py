"""Where the agent runs, with real git. No case may lose or push a person's work."""

from pathlib import Path

import pytest


def folder_of_run(world, *flags):
    record = world.tick(123, *flags)
    assert record.runs and record.runs[-1].outcome == "done", record.message
    return Path(world.agent_events()[-1]["folder"])


def in_private_clone(world, *flags):
    return folder_of_run(world, *flags).parent == world.home / "clones"


def test_a_worktree_that_is_behind_is_fast_forwarded(service):
    pull = service.open_pr()
    service.push_from_elsewhere(pull.branch)
    pull.step("review")
    assert folder_of_run(service) == pull.worktree and (pull.worktree / "theirs.txt").exists()
    assert service.git("rev-parse", "HEAD", cwd=pull.worktree) == pull.head


@pytest.mark.parametrize("branch", ["función/重试", "--upload-pack=touch", "-f", "$(id);x"])
@pytest.mark.parametrize("isolate", [False, True])
def test_any_branch_name(service, branch, isolate):
    service.configure(isolate=isolate)
    pull = service.open_pr(branch=branch)
    service.push_from_elsewhere(branch)
    reviewed = pull.step("review").head
    assert in_private_clone(service) == isolate
    assert service.git("rev-parse", f"{pull.head}^", cwd=service.bare()) == reviewed


@pytest.mark.parametrize("branch", ["a:refs/heads/main", "*", "../main", "a b", "a\0b"])
def test_a_name_that_git_would_read_as_more_than_a_branch_is_refused(service, branch):
    pull = service.reviewed()
    pull.change(pinned=pull.head, branch=branch)
    assert (service.tick().reason, service.agent_events()) == ("git-failed", [])


def test_changed_files_hold_a_fix_but_not_a_review(service):
    pull = service.reviewed()
    (pull.worktree / "work.txt").write_text("half-typed")
    head = pull.head
    assert (service.tick().reason, service.explain()["blocked_by"]) == ("dirty-worktree", "dirty-worktree")
    assert service.agent_events() == []
    assert in_private_clone(service, "--role", "review")
    assert ((pull.worktree / "work.txt").read_text(), pull.head) == ("half-typed", head)


def test_a_rebase_under_way_holds(service):
    pull = service.reviewed()
    service.run("git", "rebase", "--exec", "false", "main", cwd=pull.worktree, check=False)
    assert service.tick().reason == "dirty-worktree"


def test_unpushed_commits_hold_until_they_are_dealt_with(service):
    pull = service.reviewed()
    head, mine = pull.head, service.commit(pull.worktree, "mine.txt")
    assert service.tick().reason == "unpushed-commits"
    assert (pull.head, service.git("rev-parse", "HEAD", cwd=pull.worktree)) == (head, mine)
    service.git("reset", "--hard", head, cwd=pull.worktree)
    assert folder_of_run(service) == pull.worktree


def test_unpushed_commits_hold_with_no_worktree_and_no_ref_is_moved(service):
    pull = service.open_pr()
    service.commit(pull.worktree, "mine.txt")
    service.git("worktree", "remove", pull.worktree)
    service.push_from_elsewhere(pull.branch)
    pull.step("review")
    refs = service.git("for-each-ref")
    assert (service.tick().reason, service.git("for-each-ref")) == ("unpushed-commits", refs)


def test_untracked_files_keep_the_agent_out(service):
    pull = service.reviewed()
    service.git("config", "status.showUntrackedFiles", "no")
    (pull.worktree / "notes.txt").write_text("mine")
    assert in_private_clone(service)
    assert (pull.worktree / "notes.txt").read_text() == "mine"
    assert "notes.txt" not in service.git("ls-tree", pull.head, cwd=service.bare())


def test_an_ignored_file_is_never_overwritten_by_catching_up(service):
    pull = service.open_pr()
    (service.checkout / ".git/info/exclude").write_text("secrets.txt\n")
    (pull.worktree / "secrets.txt").write_text("mine")
    service.push_from_elsewhere(pull.branch, "secrets.txt")
    pull.step("review")
    assert in_private_clone(service) and (pull.worktree / "secrets.txt").read_text() == "mine"


def test_never_in_the_main_working_tree(service):
    pull = service.reviewed()
    service.git("worktree", "remove", pull.worktree)
    service.git("switch", pull.branch)
    head = pull.head
    (service.checkout / "work.txt").write_text("typing")
    assert service.tick().reason == "dirty-worktree"
    service.git("restore", "work.txt")
    assert in_private_clone(service) and service.git("rev-parse", "HEAD") == head != pull.head


def test_a_private_clone_has_the_checkouts_remote_identity_and_credentials(service):
    pull = service.reviewed()
    service.git("worktree", "remove", pull.worktree)
    service.commit(service.checkout, "unpushed-on-main.txt")
    service.git("config", "user.name", "Local Name")
    service.git("config", "http.extraHeader", "Authorization: hunter2")
    (service.user / "work.gitconfig").write_text("[user]\nemail = work@example.com\n")
    service.git("config", "--global", f"includeIf.gitdir:{service.checkout}/.path", "work.gitconfig")
    clone = folder_of_run(service)
    assert service.git("log", "-1", "--format=%an %ae", pull.head, cwd=service.bare()) == "Local Name work@example.com"
    assert service.git("config", "--get-all", "http.extraHeader", cwd=clone) == "Authorization: hunter2"
    assert "hunter2" not in (clone / ".git/config").read_text()
    assert service.git("rev-parse", "origin/main", cwd=clone) == service.git("rev-parse", "main", cwd=service.bare())
    assert service.git("branch", "--format=%(refname:short)", cwd=clone) == pull.branch


@pytest.mark.parametrize("kind", ["--depth=1", "--filter=blob:none", "--single-branch", "--bare", "--sparse"])
def test_a_private_clone_is_whole_whatever_kind_of_checkout_it_comes_from(service, kind):
    (service.checkout / "deep").mkdir()
    for _ in range(2):
        service.commit(service.checkout, "deep/file.txt")
    service.git("push", "-q")
    pull, checkout = service.reviewed(), service.root / "other"
    service.git("config", "uploadpack.allowFilter", "true", cwd=service.bare())
    service.git("clone", "-q", "--no-local", kind, service.url(), checkout)
    reviewed = pull.head
    clone = folder_of_run(service, "-C", checkout)
    assert clone.parent == service.home / "clones" and (clone / "deep/file.txt").exists()
    assert service.git("rev-parse", f"{pull.head}^", cwd=service.bare()) == reviewed


def test_a_relative_remote_works_from_a_private_clone(service):
    service.reviewed()
    service.git("remote", "set-url", "origin", "../../../remotes/acme/widgets.git")
    service.configure(repo="acme/widgets", isolate=True)
    assert in_private_clone(service)


def test_a_private_clone_follows_a_forced_push_and_goes_when_the_monitoring_stops(service):
    service.configure(isolate=True)
    pull = service.reviewed()
    clone = folder_of_run(service)
    service.commit(pull.worktree, "rewritten.txt")
    service.git("push", "--force", cwd=pull.worktree)
    pull.step("check", 1)
    assert folder_of_run(service) == clone and (clone / "rewritten.txt").exists()
    pull.step("ready", 2)
    service.tick()
    service.until(lambda: not list(service.home.glob("clones/*")))


@pytest.mark.parametrize(
    ("leftover", "reason"),
    [
        ("echo half > work.txt", "dirty-worktree"),
        ("git commit -q --allow-empty -m Unpushed", "unpushed-commits"),
        ("echo half > work.txt && git stash -q", "gate-passed"),
        ("echo new > new.txt", "gate-passed"),
    ],
)
def test_a_private_clone_is_kept_while_it_holds_work(service, leftover, reason):
    service.configure(isolate=True)
    pulls = [service.reviewed(123), service.reviewed(124)]
    service.script(fix=[], fix_123=[["shell", leftover]])
    clones = [Path(service.tick(number).runs[0].folder) for number in (123, 124)]
    service.script(fix=[])
    since = service.record().ticked_at["fix"]
    service.run("pr-monitor", "retry", 123)
    assert (
        service.until(lambda: (r := service.record()).ticked_at["fix"] > since and not r.launch and r).reason == reason
    )
    for pull in pulls:
        service.tick(pull.change(state="closed").number)
    service.until(lambda: not clones[1].exists())
    assert clones[0].exists()


def test_a_checkout_that_is_gone(world):
    world.reviewed()
    world.enqueue()
    world.checkout.rename(world.root / "moved")
    world.up()
    assert world.reaches("hold no-checkout")


def test_a_remote_that_cannot_be_reached_gives_gits_own_message(service):
    pull = service.reviewed()
    pull.change(pinned=pull.head)
    service.bare().rename(service.root / "moved")
    record = service.tick()
    assert record.reason == "git-failed" and "does not appear to be a git repository" in record.message


def test_a_remote_branch_that_is_ahead_of_the_forge_waits(service):
    pull = service.reviewed()
    pull.change(pinned=pull.head)
    service.push_from_elsewhere(pull.branch)
    record = service.tick(123, "--once")
    assert (record.action, record.reason, list(record.ticks)) == ("wait", "head-moved", ["fix"])
