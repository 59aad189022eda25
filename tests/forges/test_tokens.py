import pytest

from enqueue.config import Config
from enqueue.remotes import identify
from enqueue.targets import Checkout
from worker.forges.errors import TokenRefused
from worker.forges.registry import open_forge

HOSTS = ["github.com", "ghe.example.com", "gitlab.com", "lab.example.com", "gitea.com", "dev.azure.com/org"]
OWN_SERVERS = {"ghe.example.com": {"forge": "github"}, "lab.example.com": {"forge": "gitlab"}}


def token_for(host):
    config = Config()
    repo = identify([f"https://{host}/acme/widgets"], config)
    forge = open_forge(Checkout(repo=repo, git_dir="", remote="origin", box="default"), config)
    try:
        return forge.token().value
    except TokenRefused:
        return None


@pytest.mark.parametrize(
    ("variables", "settings", "receivers"),
    [
        ({"GH_TOKEN": "secret"}, {}, ["github.com"]),
        ({"GITHUB_TOKEN": "secret"}, {}, ["github.com"]),
        ({"GH_ENTERPRISE_TOKEN": "secret"}, {}, ["ghe.example.com"]),
        ({"GITHUB_ENTERPRISE_TOKEN": "secret", "GH_HOST": "other.example.com"}, {}, []),
        ({"GITLAB_TOKEN": "secret"}, {}, ["lab.example.com"]),
        ({"GITLAB_TOKEN": "secret", "GITLAB_HOST": "https://gitlab.com"}, {}, ["gitlab.com"]),
        ({"GITEA_TOKEN": "secret"}, {}, ["gitea.com"]),
        ({"AZURE_DEVOPS_EXT_PAT": "secret"}, {}, ["dev.azure.com/org"]),
        ({"PR_MONITOR_TOKEN": "secret"}, {}, ["github.com"]),
        ({}, {"token": "secret"}, ["github.com"]),
        ({}, {"token": "secret", "forge": "gitea"}, ["gitea.com"]),
        ({}, {"repos": OWN_SERVERS | {"gitlab.com/acme": {"token": "secret"}}}, ["gitlab.com"]),
    ],
)
def test_a_token_goes_to_one_host(world, monkeypatch, variables, settings, receivers):
    monkeypatch.delenv("GH_TOKEN")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    world.configure(**{"repos": OWN_SERVERS} | settings)
    assert [host for host in HOSTS if token_for(host) == "secret"] == receivers


@pytest.mark.parametrize(
    ("host", "tool", "arguments"),
    [
        ("ghe.example.com", "gh", "auth token --hostname ghe.example.com"),
        ("lab.example.com", "glab", "config get token --host lab.example.com"),
    ],
)
def test_a_tools_login_is_the_fallback_and_cannot_pass_on_another_hosts_variable(world, host, tool, arguments):
    world.configure(repos=OWN_SERVERS)
    world.program(tool, 'echo "${GH_TOKEN:-$*}"' if tool == "gh" else 'echo "$*"')
    assert token_for(host).startswith(arguments)


def test_teas_login_for_the_host_is_used(world):
    (world.user / ".tea").mkdir()
    logins = "logins:\n- {url: 'https://codeberg.org', token: other}\n- {url: 'https://gitea.com', token: mine}\n"
    (world.user / ".tea/tea.yml").write_text(logins)
    assert token_for("gitea.com") == "mine"


def test_no_token_names_the_remedies(world):
    line = world.error("pr-monitor", "explain", 123, env={"GH_TOKEN": ""})
    assert "No token for github.com: set GH_TOKEN, log in with gh" in line
