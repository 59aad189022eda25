import json

import pytest

from enqueue.checkout import find_checkout, find_target
from enqueue.config import Config
from enqueue.errors import Problem

GITHUB = ("github", "https://github.com", "acme/widgets")
AZURE = ("azure", "https://dev.azure.com/org", "My Project/widgets")
SERVERS = {
    "tfs.example.com": {"forge": "azure"},
    "tea.example.com": {"forge": "gitea"},
    "lab.example.com": {"forge": "gitlab"},
    "sub.example.com": {"forge": "gitlab", "api_url": "https://sub.example.com/gitlab/api/v4"},
}
URLS = {
    "https://github.com/acme/widgets": GITHUB,
    "https://GitHub.com/acme/widgets.git/": GITHUB,
    "https://x-access-token:hunter2hunter2@github.com/acme/widgets.git": GITHUB,
    "git@github.com:acme/widgets.git": GITHUB,
    "github.com:/acme/widgets": GITHUB,
    "git://github.com/acme/widgets.git": GITHUB,
    "ssh://git@github.com:22/acme/widgets.git": GITHUB,
    "ssh://git@ssh.github.com:443/acme/widgets.git": GITHUB,
    "git@Work:acme/widgets.git": GITHUB,
    "gh:acme/widgets": GITHUB,
    "https://org@dev.azure.com/org/My%20Project/_git/widgets": AZURE,
    "git@ssh.dev.azure.com:v3/org/My%20Project/widgets": AZURE,
    "ssh://git@ssh.dev.azure.com:22/v3/org/My%20Project/widgets": AZURE,
    "https://org.visualstudio.com/My%20Project/_git/widgets": AZURE,
    "https://org.visualstudio.com/DefaultCollection/My%20Project/_git/widgets": AZURE,
    "org@vs-ssh.visualstudio.com:v3/org/My%20Project/widgets": AZURE,
    "azure:v3/org/My%20Project/widgets": AZURE,
    "https://dev.azure.com/org/_git/widgets": ("azure", "https://dev.azure.com/org", "widgets/widgets"),
    "https://org.visualstudio.com/_git/widgets": ("azure", "https://dev.azure.com/org", "widgets/widgets"),
    "https://dev.azure.com/org/100%2525/_git/widgets": ("azure", "https://dev.azure.com/org", "100%25/widgets"),
    "https://tfs.example.com/tfs/Main/shop/_git/widgets": ("azure", "https://tfs.example.com/tfs/Main", "shop/widgets"),
    "git@gitlab.com:acme/tools/widgets.git": ("gitlab", "https://gitlab.com", "acme/tools/widgets"),
    "ssh://git@lab.example.com:2222/acme/tools/widgets.git": (
        "gitlab",
        "https://lab.example.com",
        "acme/tools/widgets",
    ),
    "https://sub.example.com/gitlab/acme/widgets.git": ("gitlab", "https://sub.example.com/gitlab", "acme/widgets"),
    "http://tea.example.com:3000/git/acme/widgets.git": ("gitea", "http://tea.example.com:3000/git", "acme/widgets"),
    "https://codeberg.org/acme/widgets.git": ("gitea", "https://codeberg.org", "acme/widgets"),
}


def found(world, remote=None, folder=None):
    repo = find_checkout(str(folder or world.checkout), remote, Config()).repo
    return repo.forge, repo.site, repo.slug


def test_remote_urls(world):
    (world.user / ".ssh").mkdir()
    (world.user / ".ssh/config").write_text(
        "Host Work\n HostName github.com\nHost azure\n HostName ssh.dev.azure.com\n"
    )
    world.git("config", "url.https://github.com/.insteadOf", "gh:")
    world.configure(repos=SERVERS)
    for url, expected in URLS.items():
        world.git("remote", "set-url", "origin", url)
        assert found(world) == expected, url


def test_credentials_in_the_url_are_never_stored_or_shown(world):
    world.git("remote", "set-url", "origin", "https://me:hunter2@github.com/acme/widgets.git")
    said = world.enqueue().stdout
    [order] = world.home.glob("outbox/*.json")
    world.git("remote", "set-url", "origin", "https://me:hunter2@unknown.example.com/acme/widgets.git")
    assert "hunter2" not in said + order.read_text() + world.error("enqueue-monitor", 123)


def test_the_only_remote_need_not_be_origin(world):
    world.git("remote", "rename", "origin", "forge")
    world.git("branch", "--unset-upstream")
    assert found(world) == GITHUB


def test_the_branchs_upstream_comes_before_origin(world):
    world.git("remote", "add", "work", "git@ssh.dev.azure.com:v3/org/My%20Project/widgets")
    world.git("config", "branch.main.remote", "work")
    assert (found(world), found(world, "origin")) == (AZURE, GITHUB)
    world.git("switch", "--detach")
    assert found(world) == GITHUB
    world.configure(repos={"github.com/acme/widgets": {"remote": "work"}})
    assert found(world) == AZURE


def test_a_local_remote_needs_the_repository_named(world):
    world.git("remote", "set-url", "origin", world.bare())
    with pytest.raises(Problem, match="local path"):
        found(world)
    world.configure(repo="acme/widgets")
    assert found(world) == GITHUB


@pytest.mark.parametrize(
    ("remote", "pr"),
    [
        ("git@github.com:acme/widgets.git", "#7"),
        ("git@github.com:acme/widgets.git", "https://github.com/Acme/Widgets/pull/7/files#diff"),
        ("git@gitlab.com:acme/pull/widgets.git", "https://gitlab.com/acme/pull/widgets/-/merge_requests/7"),
        ("git@gitea.com:acme/widgets.git", "https://gitea.com/acme/widgets/pulls/7"),
        (
            "git@ssh.dev.azure.com:v3/org/My%20Project/w",
            "https://org.visualstudio.com/My%20Project/_git/w/pullrequest/7?_a=files",
        ),
    ],
)
def test_a_pr_by_number_or_url(world, remote, pr):
    world.git("remote", "set-url", "origin", remote)
    assert find_target(pr, str(world.checkout), None, Config()).pr == 7


def test_any_folder_of_any_worktree_names_the_same_checkout(world):
    deep = world.open_pr().worktree / "src" / "deep"
    deep.mkdir(parents=True)
    world.run("enqueue-monitor", 123, cwd=deep)
    [order] = world.home.glob("outbox/*.json")
    assert json.loads(order.read_text())["target"]["checkout"]["git_dir"] == str(world.checkout / ".git")
