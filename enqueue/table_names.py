"""The names of `[repos]` tables: their one spelling, and the repositories that each covers."""

import re

from enqueue.urls import PUBLIC_HOSTS, parse_url

_PAGES = "pulls?|merge_requests|issues|tree|blob|src|commits?|compare|branches|tags|releases|actions|settings|wiki"


def table_name(key: str) -> str:
    """`host/owner/name`, the start of it, or a pattern for it, however it was pasted."""
    key = key.strip().lower()
    url = re.sub(r"(/_git/[^/]+)/.*", r"\1", _as_url(key))  # On Azure, what follows the repository is a page.
    if not (location := parse_url(url)):
        return key
    name = f"{location.host}/{_without_page(location.host, location.path.lower())}"
    return re.sub(r"(/_git)?(/\**)*$", "", name)


def covers(name: str, address: str) -> bool:
    """Whether the table is for this repository, or for its host or an owner of it."""
    address = address.lower()
    for spelling in (name, name.removeprefix("www.")):
        if re.match(_as_regex(spelling) + "(/|$)", address) or _is_page_of(spelling, address):
            return True
    return False


def narrowness(name: str) -> tuple[int, bool, int, bool]:
    """A sort key. The deeper name is the narrower, and then the one that is spelt out more fully."""
    bare = name.removeprefix("www.")
    return name.count("/"), "*" not in name, len(bare.replace("*", "")), name == bare


def _as_url(key: str) -> str:
    is_scp = re.match(r"[^/:]+@[^/:]+:[^@]*$|[^/:@]+:(?!\d+(/|$))[^@]*$", key)  # `host:3000/owner` has a port.
    return key if "://" in key or is_scp else f"https://{key}"


def _without_page(host: str, path: str) -> str:
    if PUBLIC_HOSTS.get(host) in ("github", "gitea") or host.endswith(".ghe.com"):
        return "/".join(path.split("/")[:2])
    path = path.partition("/-/")[0]
    return re.sub(r"^([^/]+/.+?)/(pulls?|merge_requests)/\d+(/.*)?$", r"\1", path)


def _is_page_of(name: str, address: str) -> bool:
    """On a server of one's own, `a/b/issues` may be a page or a repository. Only the address can tell."""
    return address.count("/") >= 2 and bool(re.match(rf"{re.escape(address)}/({_PAGES})(/|$)", name))


def _as_regex(pattern: str) -> str:
    return re.escape(pattern).replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
