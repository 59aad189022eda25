"""`az` is a stand-in. Its files and keyring entries are as the azure-devops extension's source writes them."""

import pytest

from tests.support.builders import Pull
from tests.support.dialects.azure import NO_TENANT
from tests.support.forge import TOKEN
from tests.support.reading import forge_of
from tests.support.server import Reply
from worker.forges.errors import TokenRefused, Unreachable

TENANT = "11111111-2222-3333-4444-555555555555"
KEY = "azdevops-cli:https://dev.azure.com/org"


@pytest.fixture
def world(make_world, monkeypatch):
    world = make_world("azure")
    monkeypatch.delenv("AZURE_DEVOPS_EXT_PAT")
    world.forge.add(Pull())
    return world


def organisation(world, tenant, pass_through):
    """It takes an Entra token only if the pass-through header is as the account needs it."""

    def refuse(request):
        sent = request.headers.get("authorization", "")
        fits = request.headers.get("x-vss-forcemsapassthrough") == pass_through
        if not sent or (sent.startswith("Bearer") and not fits):
            return Reply({"message": "TF400813"}, 401, {"X-VSS-ResourceTenant": tenant})
        return None

    world.forge.intercept = refuse


def store_pat(world, key, in_file=None):
    folder = world.user / ".azure/azuredevops"
    folder.mkdir(parents=True)
    (folder / "organization_list").write_text(f"{key}\n")
    if in_file:
        (folder / "personalAccessTokens").write_text(f"[{key}]\npersonal access token = {in_file}\n")


@pytest.mark.parametrize("tenant", [NO_TENANT, TENANT])
@pytest.mark.parametrize("pass_through", ["true", None])
def test_personal_and_work_accounts_both_get_in(world, tenant, pass_through):
    organisation(world, tenant, pass_through)
    world.program("az", f"echo {TOKEN}")
    assert forge_of(world).read(123).number == 123


def test_the_token_is_for_the_organisations_tenant_not_for_the_default_one(world):
    organisation(world, f"{NO_TENANT}, {TENANT}", None)
    world.program("az", f'case "$*" in *"--tenant {TENANT}") echo {TOKEN};; *) echo of-the-default-tenant;; esac')
    assert forge_of(world).read(123).number == 123
    assert not any("default" in request.headers.get("authorization", "") for request in world.forge.requests)


def test_only_a_guid_reaches_azs_command_line(world):
    organisation(world, "--debug", "true")
    world.program("az", f'case "$*" in *--debug*) echo spoilt;; *) echo {TOKEN};; esac')
    assert forge_of(world).read(123).number == 123


@pytest.mark.parametrize("key", [KEY, "azdevops-cli:https://org.visualstudio.com", "azdevops-cli: default"])
def test_a_stored_pat_serves_when_the_entra_login_is_refused(world, key):
    world.program("az", "echo of-no-member")
    store_pat(world, key, in_file=TOKEN)
    assert forge_of(world).read(123).number == 123
    assert world.forge.requests[-1].headers["x-vss-forcemsapassthrough"] == "true"


@pytest.mark.parametrize(
    ("program", "arguments"),
    [
        ("security", f"find-generic-password -s {KEY} -a Personal Access Token -w"),
        ("secret-tool", f"lookup service {KEY} username Personal Access Token"),
    ],
)
def test_a_stored_pat_is_found_in_the_keyring(world, program, arguments):
    store_pat(world, KEY)
    world.program(program, f'[ "$*" = "{arguments}" ] && echo {TOKEN}')
    assert forge_of(world).read(123).number == 123


def test_an_expired_pat_does_not_hide_a_good_login_and_is_named_when_alone(world):
    store_pat(world, KEY, in_file="expired-token")
    with pytest.raises(TokenRefused, match="refused the token from az devops login"):
        forge_of(world).read(123)
    world.program("az", f"echo {TOKEN}")
    assert forge_of(world).read(123).number == 123


def test_another_organisations_pat_is_not_used(world):
    store_pat(world, f"{KEY}-two", in_file=TOKEN)
    with pytest.raises(TokenRefused, match="No token"):
        forge_of(world).read(123)


def test_a_server_of_ones_own_gets_only_the_pat_that_was_stored_for_it(world):
    world.git("remote", "set-url", "origin", "https://tfs.example.com/org/acme/_git/widgets")
    world.configure(repos={"tfs.example.com": {"forge": "azure", "api_url": f"{world.forge.url}/org"}})
    world.program("az", f"echo {TOKEN}")
    store_pat(world, "azdevops-cli: default", in_file=TOKEN)
    with pytest.raises(TokenRefused, match="No token"):
        forge_of(world).read(123)
    assert world.forge.requests == []


def test_an_outage_is_not_taken_for_a_refused_login(world):
    world.program("az", f"echo {TOKEN}")
    world.forge.intercept = lambda _: Reply({}, 503)
    with pytest.raises(Unreachable):
        forge_of(world).read(123)
