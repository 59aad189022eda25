"""Outside text made safe to store and to print."""

import os
import re

_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|_KEY|_PAT)$")
_SHORTEST_SECRET = 8  # Hiding anything shorter would garble ordinary words.
_URL = r"(?P<address>[A-Za-z+]{1,20}://[^\s\"<>?]*)(?:\?(?P<query>[^\s\"<>]*))?"
# What git writes before a remote's URL, and the commands that take one.
_BEFORE_REMOTE = (
    r"(?:\bfatal: .*|\bgit [a-z-]+: .*|\bgit (?:clone|fetch|pull|push|ls-remote|remote) (?:\S+ ){0,4}"
    r"|(?:unable to access|repository|failed for|fetch|refs to|redirecting to|remote|url =) "
    r"|(?m:^) *(?:From|To|Fetching|Pushing to) )['\"]?\Z"
)
_REMOTE_ADDRESS = r"^(?!https?:)|\.git/?$|/info/refs$|/git-(?:upload|receive)-pack$"
_AZURE_REPOSITORY = r"/_git/[^/]+/?$"
_AZURE_PAGE_QUERY = r"(?:path|version|anchor|_a)="
_SECRET_PARAMETER = r"(?i)((?:^|&)[\w-]*(?:token|secret|password|signature|api[_-]?key|access[_-]?key)=)[^&#]+"
_secrets = {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}


def keep_secret(value: str) -> None:
    """Have `plain` hide this value from now on."""
    _secrets.add(value)


def plain(text: str, limit: int = 4000) -> str:
    """One line of at most `limit` characters, with no secret and nothing that a terminal would obey."""
    for secret in tuple(_secrets):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    text = re.sub(_URL, _hide_query, text)
    text = printable(re.sub(r"[\t\n\r\u2028\u2029]+", " ", text))
    return text if len(text) <= limit else text[: limit - 1] + "…"


def printable(text: str) -> str:
    """With its lines and tabs, but nothing else that a terminal would obey."""
    controls = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(controls, "\ufffd", text.replace("\r\n", "\n"))


def _hide_query(url: re.Match[str]) -> str:
    """A remote's URL loses all its query. Any other loses only the values that are named as secrets."""
    query = (url["query"] or "").rstrip("'`)].,:;")
    if not query:
        return url[0]
    punctuation = url["query"][len(query) :]
    shown = "***" if _is_remote(url) else re.sub(_SECRET_PARAMETER, r"\1***", query)
    return f"{url['address']}?{shown}{punctuation}"


def _is_remote(url: re.Match[str]) -> bool:
    before = url.string[max(url.start() - 300, 0) : url.start()]
    if re.search(_BEFORE_REMOTE, before) or re.search(_REMOTE_ADDRESS, url["address"], re.IGNORECASE):
        return True
    return bool(re.search(_AZURE_REPOSITORY, url["address"])) and not re.match(_AZURE_PAGE_QUERY, url["query"])
