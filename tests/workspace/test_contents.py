"""A workspace behaves like the person's checkout."""

import os

import pytest

from tests.support.workspaces import checkout_of, with_submodule, workspace_for

REFUSE = '#!/bin/sh\necho "refused in $PWD" >&2; exit 1\n'


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def in_git_hooks(world, top):
    write(top / ".git/hooks/pre-commit", REFUSE, 0o755)


def linked_from_git_hooks(world, top):
    write(top / "scripts/check", REFUSE, 0o755)
    (top / ".git/hooks/pre-commit").unlink()
    (top / ".git/hooks/pre-commit").symlink_to("../../scripts/check")


def git_hooks_is_a_link(world, top):
    write(top / "my-hooks/pre-commit", REFUSE, 0o755)
    (top / ".git/hooks").rename(top / ".git/old-hooks")
    (top / ".git/hooks").symlink_to("../my-hooks")


def as_husky_does(world, top):
    write(top / ".husky/_/pre-commit", '#!/bin/sh\n. "${0%/*}/h"\n', 0o755)
    write(top / ".husky/_/h", REFUSE)
    write(top / ".husky/_/.gitignore", "*")
    world.git("config", "core.hooksPath", ".husky/_")


def absolute_path_into_the_checkout(world, top):
    write(top / "my hooks/pre-commit", REFUSE, 0o755)
    world.git("config", "core.hooksPath", top / "my hooks")


def beside_the_checkout(world, top):
    write(top.parent / "hooks/pre-commit", REFUSE, 0o755)
    world.git("config", "core.hooksPath", "../hooks")


def global_hooks(world, top):
    write(world.user / "hooks/pre-commit", REFUSE, 0o755)
    world.git("config", "--global", "core.hooksPath", "~/hooks")


@pytest.mark.parametrize(
    "install",
    [
        in_git_hooks,
        linked_from_git_hooks,
        git_hooks_is_a_link,
        as_husky_does,
        absolute_path_into_the_checkout,
        beside_the_checkout,
        global_hooks,
    ],
)
def test_hooks_however_they_are_installed(world, install):
    pull = world.reviewed()
    workspace_for(world, pull)  # They reach a workspace that was made before them, too.
    install(world, world.checkout)
    workspace = workspace_for(world, pull)
    for folder in (world.checkout, workspace):
        refusal = world.run("git", "commit", "--allow-empty", "-m", "Try", cwd=folder, check=False)
        assert (refusal.returncode, refusal.stderr) == (1, f"refused in {folder}\n")
    assert world.git("status", "--porcelain", cwd=workspace) == ""


def test_identity_credentials_excludes_and_only_the_prs_remote(world):
    pull = world.reviewed()
    world.commit(world.checkout, "unpushed-on-main.txt")
    world.git("config", "user.name", 'Local "Name"')
    world.git("config", "http.extraHeader", "Authorization: hunter2")
    world.git("remote", "add", "upstream", "https://github.com/other/widgets.git")
    write(world.user / "work.gitconfig", "[user]\nemail = work@example.com\n")
    write(world.user / "forge.gitconfig", "[http]\nextraHeader = X-Once: 1\n")
    world.git("config", "--global", f"includeIf.gitdir:{world.checkout}/.path", "work.gitconfig")
    world.git("config", "--global", "includeIf.hasconfig:remote.*.url:https://github.com/**.path", "forge.gitconfig")
    write(world.checkout / ".git/info/exclude", "*.mine\n")
    base = world.push_from_elsewhere("main")
    workspace = workspace_for(world, pull)

    def there(*arguments):
        return world.git(*arguments, cwd=workspace)

    assert (there("config", "user.name"), there("config", "user.email")) == ('Local "Name"', "work@example.com")
    assert there("config", "--get-all", "http.extraHeader").splitlines() == ["X-Once: 1", "Authorization: hunter2"]
    holders = [path for path in world.home.rglob("*config") if "hunter2" in path.read_text()]
    assert [(workspace in path.parents, path.stat().st_mode & 0o777) for path in holders] == [(False, 0o600)]
    assert (there("remote"), there("rev-parse", "origin/main"), there("check-ignore", "a.mine")) == (
        "origin",
        base,
        "a.mine",
    )
    assert there("branch", "--format=%(refname:short) %(upstream:short)") == "topic-123 origin/topic-123"


def test_a_command_that_is_typed_in_a_workspace_is_about_the_checkout(world):
    assert checkout_of(world, workspace_for(world, world.reviewed())) == checkout_of(world)


def test_a_relative_remote(world):
    pull = world.reviewed()
    world.git("remote", "set-url", "origin", "../../../remotes/acme/widgets.git")
    world.configure(repo="acme/widgets")
    workspace = workspace_for(world, pull)
    commit = world.commit(workspace)
    world.git("push", "-q", cwd=workspace)
    assert pull.head == commit


@pytest.mark.parametrize("branch", ["función/重试", "--upload-pack=touch", "-f", "$(id);x", 'a"b'])
def test_any_branch_name(world, branch):
    pull = world.open_pr(branch=branch)
    workspace = workspace_for(world, pull)
    commit = world.commit(workspace)
    world.git("push", "-q", cwd=workspace)
    assert pull.head == commit


def test_the_named_ignored_files_and_claudes_local_settings_are_copied(world):
    top = world.checkout
    world.commit(top, ".gitignore", ".env*\nnode_modules/\n.venv/\nsecret.key\n")
    pull = world.reviewed()
    write(
        top / ".worktreeinclude",
        "\ufeff.env*\r\nnode_modules/\r\nnot-ignored.txt\r\n.venv/\r\nlocal [1].ini\r\n*.ini\r\n",
    )
    world.commit(top, ".gitignore", (top / ".gitignore").read_text() + "*.ini\n")  # The PR's branch lacks this line.
    names = [".env", "api/.env.test", "node_modules/pad/cli.js", "local [1].ini", ".claude/settings.local.json"]
    for name in (*names, "secret.key", "not-ignored.txt", ".venv/pyvenv.cfg", ".venv/bin/pytest"):
        write(top / name, name)
    (top / "node_modules/pad/link.js").symlink_to(top / "node_modules/pad/cli.js")
    workspace = workspace_for(world, pull)

    assert [(workspace / name).read_text() for name in names] == names
    assert (workspace / "node_modules/pad/link.js").resolve() == workspace / "node_modules/pad/cli.js"
    assert not any((workspace / name).exists() for name in ("secret.key", "not-ignored.txt", ".venv"))
    assert world.git("status", "--porcelain", cwd=workspace) == ""

    (workspace / ".env").write_text("changed by an agent")
    for name in ("api/.env.test", "local [1].ini"):
        (top / name).unlink()
    assert workspace_for(world, pull) == workspace and (workspace / ".env").read_text() == ".env"
    assert not any((workspace / name).exists() for name in ("api/.env.test", "local [1].ini"))


def test_a_copy_never_replaces_a_tracked_file_or_follows_a_link_out(world):
    pull = world.reviewed()
    (outside := world.root / "outside").mkdir()
    (pull.worktree / "config").symlink_to(outside)
    world.git("add", "config", cwd=pull.worktree)
    world.commit(pull.worktree, ".env", "the PR's")
    world.git("push", "-q", cwd=pull.worktree)
    for name in (".worktreeinclude", ".git/info/exclude"):
        write(world.checkout / name, ".env\n")
    for name in (".env", "config/.env"):
        write(world.checkout / name, "the person's")
    assert ((workspace_for(world, pull) / ".env").read_text(), os.listdir(outside)) == ("the PR's", [])


def test_a_copy_is_not_made_where_a_macs_disk_would_take_it_for_a_tracked_file(world):
    pull = world.reviewed()
    world.commit(pull.worktree, ".ENV", "the PR's")
    world.git("push", "-q", cwd=pull.worktree)
    for name in (".worktreeinclude", ".git/info/exclude", ".env"):
        write(world.checkout / name, ".env\n")
    assert ".env" not in os.listdir(workspace_for(world, pull))


def test_submodules_follow_the_head(world):
    library = with_submodule(world)
    pull = world.reviewed()
    workspace = workspace_for(world, pull)
    assert (workspace / "vendor/lib/lib.txt").read_text() == "v1\n"
    newer = world.commit(library, "lib.txt", "v2\n")
    world.git("update-index", "--cacheinfo", f"160000,{newer},vendor/lib", cwd=pull.worktree)
    world.git("commit", "-qm", "Take the newer library", cwd=pull.worktree)
    world.git("push", "-q", cwd=pull.worktree)
    assert workspace_for(world, pull) == workspace and (workspace / "vendor/lib/lib.txt").read_text() == "v2\n"
    assert world.git("status", "--porcelain", cwd=workspace) == ""


def test_a_submodule_that_the_person_does_without_need_not_be_reachable(world):
    library = with_submodule(world)
    pull = world.reviewed()
    world.git("submodule", "-q", "deinit", "--all")
    library.rename(world.root / "gone")
    assert os.listdir(workspace_for(world, pull) / "vendor/lib") == []


def test_only_ignored_files_pass_from_one_pr_to_the_next(world):
    world.commit(world.checkout, ".gitignore", "build/\n")
    world.git("tag", "v1.0")  # Neither is pushed.
    first, second = world.open_pr(1, branch="feature"), world.open_pr(2)
    world.commit(first.worktree, "first.txt")
    world.git("push", "-q", cwd=first.worktree)
    workspace = workspace_for(world, first)
    write(workspace / "build/warm", "")
    write(workspace / ".git/hooks/commit-msg", REFUSE, 0o755)
    for command in (("tag", "agents"), ("branch", "spare"), ("config", "user.name", "An agent")):
        world.git(*command, cwd=workspace)
    world.git("push", "-q", "origin", ":feature")
    world.git("push", "-q", "origin", f"{second.branch}:refs/heads/feature/two")

    assert workspace_for(world, second.change(branch="feature/two")) == workspace
    assert (workspace / "build/warm").exists() and not (workspace / "first.txt").exists()
    refs = world.git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags", cwd=workspace)
    assert refs.split() == ["refs/heads/feature/two", "refs/tags/v1.0"]
    world.commit(workspace)
    assert world.git("log", "-1", "--format=%an", cwd=workspace) == "Developer"
