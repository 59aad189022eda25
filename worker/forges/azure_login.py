"""The logins of `az`: an Entra token from `az login`, or the PAT that `az devops login` stored."""

import configparser
import os
import re
import shutil
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from enqueue.programs import ProgramFailed, output_of
from worker.forges.http import Http
from worker.forges.tokens import Token, checked

WHO_AM_I = "/_apis/connectionData"
_SERVICE = "dev.azure.com"
_DEVOPS_RESOURCE = "499b84ac-1321-427f-aa17-267ca6975798"
_NO_TENANT = "00000000-0000-0000-0000-000000000000"
_WORK_LOGIN, _PERSONAL_LOGIN = "az's login", "az's login as a personal account"
_PAT_ACCOUNT = "Personal Access Token"  # The user name under which `az devops login` stores one.


def headers_for(token: Token) -> dict[str, str]:
    """A personal Microsoft account needs the pass-through header. With it, a tenant's guest is refused."""
    if token.source in ("SYSTEM_ACCESSTOKEN", _WORK_LOGIN, _PERSONAL_LOGIN):
        authorization = f"Bearer {token.value}"
    else:
        authorization = "Basic " + b64encode(f":{token.value}".encode()).decode()
    pass_through = {} if token.source == _WORK_LOGIN else {"X-VSS-ForceMsaPassThrough": "true"}
    return {"Authorization": authorization} | pass_through


def find_login(http: Http, site: str) -> Token | None:
    """The first that the organisation accepts. If it accepts none, the first, so that the refusal is reported."""
    refused = []
    for token in map(checked, _logins(http, site)):
        if http.accepts(WHO_AM_I, headers_for(token)):
            return token
        refused.append(token)
    return refused[0] if refused else None


def _logins(http: Http, site: str) -> Iterator[Token]:
    # An Entra token is for Microsoft's service, not for a server of one's own.
    if urlsplit(site).hostname == _SERVICE and shutil.which("az"):
        tenant = _tenant_of_organisation(http)
        if value := _entra_token(tenant):
            sources = (_WORK_LOGIN, _PERSONAL_LOGIN) if tenant else (_PERSONAL_LOGIN, _WORK_LOGIN)
            yield from (Token(value, source) for source in sources)
    for key in _stored_keys(site):
        if value := _stored_pat(key):
            yield Token(value, "az devops login")


def _tenant_of_organisation(http: Http) -> str | None:
    """It tells anyone who asks without a token. An organisation of personal accounts has none."""
    named = http.anonymous_header("X-VSS-ResourceTenant")
    tenants = re.findall(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", named.lower())
    return next((tenant for tenant in tenants if tenant != _NO_TENANT), None)


def _entra_token(tenant: str | None) -> str:
    command = f"az account get-access-token --resource {_DEVOPS_RESOURCE} --query accessToken -o tsv".split()
    return (tenant and _answer_of(*command, "--tenant", tenant)) or _answer_of(*command)


def _stored_keys(site: str) -> list[str]:
    """Those of its entries that serve this organisation. Its list of them spares us a needless keyring prompt."""
    url = urlsplit(site.lower())
    organisation = url.path.strip("/").partition("/")[0]
    keys = [f"azdevops-cli:{url.scheme}://{url.netloc}/{organisation}"]
    if url.hostname == _SERVICE:
        keys += [f"azdevops-cli:https://{organisation}.visualstudio.com", "azdevops-cli: default"]
    try:
        listed = (_folder() / "organization_list").read_text(errors="replace").splitlines()
    except OSError:
        return []
    return [key for key in keys if key in listed]


def _stored_pat(key: str) -> str:
    """It is in the macOS keychain, in the Linux desktop's keyring, or in a file where there is neither."""
    return (
        _answer_of("security", "find-generic-password", "-s", key, "-a", _PAT_ACCOUNT, "-w")
        or _answer_of("secret-tool", "lookup", "service", key, "username", _PAT_ACCOUNT)
        or _pat_in_file(key)
    )


def _pat_in_file(key: str) -> str:
    file = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, UnicodeError):
        file.read(_folder() / "personalAccessTokens")
    return file.get(key, _PAT_ACCOUNT, fallback="")


def _folder() -> Path:
    az_folder = Path(os.environ.get("AZURE_CONFIG_DIR") or Path.home() / ".azure")
    return Path(os.environ.get("AZURE_DEVOPS_EXT_CONFIG_DIR") or az_folder / "azuredevops")


def _answer_of(*command: str) -> str:
    try:
        return output_of(*command).strip()
    except ProgramFailed:
        return ""
