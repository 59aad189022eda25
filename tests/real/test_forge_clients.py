"""The logins of the real `gh` and `glab`. Their only way out is a proxy on loopback."""

from urllib.parse import parse_qsl

import pytest
import yaml

from tests.support.builders import Pull
from tests.support.forge import TOKEN
from tests.support.private_ca import PrivateCa
from tests.support.reading import forge_of
from tests.support.server import Reply, TlsProxy
from tests.support.tools import need
from worker.forges.errors import NotFound, TokenRefused

QUIET = {
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "GLAB_CHECK_UPDATE": "false",
    "GLAB_SEND_TELEMETRY": "false",
}


@pytest.fixture
def with_client(only_loopback, make_world, monkeypatch):
    def make(dialect, name):
        world = make_world(dialect)
        (world.bin / name).symlink_to(need(name))
        monkeypatch.delenv(world.forge.dialect.VARIABLE)
        del world.env[world.forge.dialect.VARIABLE]
        no_keyring = {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={world.root}/no-bus"}
        world.env |= QUIET | no_keyring
        for variable, value in world.env.items():
            monkeypatch.setenv(variable, value)
        world.forge.add(Pull())
        return world

    return make


def write_config(world, name, content):
    path = world.user / ".config" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content))
    path.chmod(0o600)


def log_in_to_gh(world, host, **tokens):
    """The first account is the active one."""
    active, users = next(iter(tokens)), {user: {"oauth_token": token} for user, token in tokens.items()}
    write_config(world, "gh/config.yml", {"version": "1"})
    write_config(world, "gh/hosts.yml", {host: {"user": active, "oauth_token": tokens[active], "users": users}})


def test_gh_gives_its_login_and_a_switch_of_account_is_noticed_after_a_404(with_client):
    world = with_client("github", "gh")
    log_in_to_gh(world, "github.com", private="another-accounts-token", me=TOKEN)
    hidden = {"errors": [{"type": "NOT_FOUND", "path": ["repository"], "message": "Could not resolve"}]}
    world.forge.intercept = lambda request: "another" in request.headers["authorization"] and hidden
    forge = forge_of(world)
    with pytest.raises(NotFound):
        forge.read(123)
    world.run("gh", "auth", "switch", "--user", "me")
    assert forge.read(123).number == 123


def test_gh_gives_no_other_hosts_token(with_client, monkeypatch):
    world = with_client("github", "gh")
    log_in_to_gh(world, "ghe.example.com", me=TOKEN)
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", TOKEN)
    with pytest.raises(TokenRefused, match=r"No token for github\.com"):
        forge_of(world).read(123)


def test_glab_gives_an_access_token_without_a_request(with_client):
    world = with_client("gitlab", "glab")
    world.run("glab", "config", "set", "token", TOKEN, "--host", "gitlab.com")
    assert forge_of(world).token() == (TOKEN, "glab's login")
    assert world.forge.requests == []


@pytest.mark.parametrize("is_revoked", [False, True])
def test_glab_renews_a_browser_login_that_has_expired(with_client, monkeypatch, is_revoked):
    world = with_client("gitlab", "glab")
    world.git("remote", "set-url", "origin", "https://lab.example.com/acme/widgets.git")
    world.configure(repos={"lab.example.com": {"forge": "gitlab", "api_url": f"{world.forge.url}/api/v4"}})
    ca = PrivateCa(world.root)
    login = {"is_oauth2": "true", "oauth2_refresh_token": "refresh-1", "oauth2_expiry_date": "01 Jan 20 00:00 UTC"}
    login |= {"token": "two-hours-old", "client_id": "glab", "ca_cert": str(ca.file)}
    write_config(world, "glab-cli/config.yml", {"hosts": {"lab.example.com": login}})

    def as_gitlab(request):
        if request.path != "/oauth/token":
            return world.forge.serve(request)
        if is_revoked or dict(parse_qsl(request.body.decode()))["refresh_token"] != "refresh-1":
            return Reply({"error": "invalid_grant"}, 400)
        return {"access_token": TOKEN, "token_type": "Bearer", "refresh_token": "refresh-2", "expires_in": 7200}

    with TlsProxy(as_gitlab, ca.tls) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(ca.file))
        if is_revoked:
            with pytest.raises(TokenRefused, match="refused the token from glab's login"):
                forge_of(world).read(123)
        else:
            assert [forge_of(world).read(123).number for _ in range(2)] == [123, 123]
    assert "/oauth/token" in [request.path for request in proxy.requests]
