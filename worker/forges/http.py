"""HTTP for all the forges: time-outs, paging, rate limits, and what each failure means."""

import json
import re
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from worker.forges.base import MOST_BYTES, MOST_COMMENTS, Forge, listed, too_large
from worker.forges.tokens import Token, TokenSources, find_token
from worker.policy.obstacles import Obstacle
from worker.policy.pull import Glance

Glances = dict[int, Glance]
Answer = tuple[requests.Response, bytes]

TIMEOUT, DEADLINE = 15, 60
_LOW_QUOTA = 0.2
_LOGIN_EXPIRED = (401, 203, 302)  # The last two are Azure's sign-in page.
# A rate limit is the token's, so it holds for every repository. GraphQL, our only POST, has a quota of its own.
_quiet_until: dict[tuple[str, str | None], float] = {}


class HttpForge(Forge):
    tokens: ClassVar[TokenSources]
    headers: ClassVar[dict[str, str]] = {}

    @abstractmethod
    def default_api(self) -> str: ...

    def authorization(self, token: Token) -> str:
        return f"Bearer {token.value}"

    @cached_property
    def http(self) -> "Http":
        api = (self.settings.api_url or self.default_api()).rstrip("/")
        return Http(api, self.headers, self._credentials)

    def pace(self) -> float:
        return self.http.pace

    def _credentials(self) -> tuple[str, str]:
        token = find_token(self.tokens, self.repo, self.config)
        return self.authorization(token), token.source


class Http:
    def __init__(self, api: str, headers: dict[str, str], credentials: Callable[[], tuple[str, str]]) -> None:
        self.api, self.host, self.pace = api, urlsplit(api).netloc, 0.0
        self._find_credentials = credentials
        self._credentials: tuple[str, str] | None = None
        self._unchanged: dict[str, tuple[str, Glances]] = {}
        self._session = requests.Session()
        self._session.headers.update({"Accept": "application/json", "User-Agent": "pr-monitor", **headers})
        # Take the proxies and certificates from the environment, but never a login from .netrc.
        self._options: Any = self._session.merge_environment_settings(api, {}, True, None, None)
        self._session.trust_env = False

    def get(self, path: str) -> Any:
        return self._ask("GET", self.api + path)[1]

    def query(self, url: str, query: str, variables: dict[str, Any]) -> tuple[requests.Response, Any]:
        return self._ask("POST", url, body={"query": query, "variables": variables})

    def pages(self, path: str) -> Iterator[Any]:
        url = self.api + path
        for _ in range(MOST_COMMENTS // 10):
            response, page = self._ask("GET", url)
            yield from listed(page)
            if "next" not in response.links:
                return
            # Only the query is taken from the link, whose host may be a proxy's idea of the server.
            url = f"{url.partition('?')[0]}?{urlsplit(response.links['next']['url']).query}"
        raise too_large()

    def get_if_changed(self, path: str, extract: Callable[[Any], Glances]) -> Glances:
        """What `extract` makes of the answer, which the forge need not send again while it stays the same."""
        tag, known = self._unchanged.get(path, ("", {}))
        response, answer = self._ask("GET", self.api + path, tag=tag)
        if response.status_code != 304:
            known = extract(answer)
            self._unchanged[path] = response.headers.get("ETag", ""), known
        return known

    def rate_limited(self, response: requests.Response) -> Obstacle:
        left, _, reset = _quota(response)
        until = _retry_after(response) or (reset if left == 0 else 0) or time.time() + 60
        _quiet_until[self.api, response.request.method if left == 0 else None] = until = min(until, time.time() + 86400)
        return Obstacle("forge-unreachable", f"{self.host} is limiting the rate of requests.", until)

    def _ask(self, method: str, url: str, body: Any = None, tag: str = "") -> tuple[requests.Response, Any]:
        if (until := max(_quiet_until.get((self.api, kind), 0) for kind in (method, None))) > time.time():
            raise Obstacle("forge-unreachable", f"{self.host} has asked for a pause in requests.", until)
        remembered = self._credentials
        authorization, source = self._credentials = remembered or self._find_credentials()
        headers = {"Authorization": authorization} | ({"If-None-Match": tag} if tag else {})
        response, content = self._follow_renames(method, url, headers, body)
        if remembered and response.status_code in _LOGIN_EXPIRED:  # What `az` and `glab` give lasts an hour or two.
            self._credentials = None
            return self._ask(method, url, body, tag)
        self._mind_quota(response)
        if tag and response.status_code == 304:
            return response, None
        if response.status_code != 200:
            raise self._failure(response, content, source)
        try:
            return response, json.loads(content)
        except ValueError:
            message = f"{self.host} answered with something other than whole JSON. If that lasts, check api_url."
            raise Obstacle("forge-unreachable", message) from None

    def _follow_renames(self, method: str, url: str, headers: dict[str, str], body: Any) -> Answer:
        for _ in range(4):
            response, content = self._send(method, url, headers, body)
            url = urljoin(url, response.headers.get("Location", ""))
            if not response.is_redirect or urlsplit(url)[:2] != urlsplit(self.api)[:2] or "/_signin" in url:
                break
        return response, content

    def _send(self, method: str, url: str, headers: dict[str, str], body: Any) -> Answer:
        deadline, content = time.monotonic() + DEADLINE, bytearray()
        try:
            request = self._session.prepare_request(requests.Request(method, url, headers, json=body))
            # Straight to the adapter: the session would read a redirect's whole body, and follow it.
            with self._session.get_adapter(url).send(request, timeout=TIMEOUT, **self._options) as response:
                while chunk := response.raw.read1(2**16, decode_content=True):
                    content += chunk
                    if len(content) > MOST_BYTES:
                        raise too_large()
                    if time.monotonic() > deadline:
                        raise requests.ReadTimeout
                return response, bytes(content)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise Obstacle("forge-unreachable", f"No answer from {self.host} ({type(error).__name__}).") from None

    def _failure(self, response: requests.Response, content: bytes, source: str) -> Obstacle:
        status = response.status_code
        throttled = _retry_after(response) or _quota(response)[0] == 0 or b"rate limit" in content.lower()
        if status == 429 or (status == 403 and throttled):
            return self.rate_limited(response)
        if status >= 500 or status == 408:
            return Obstacle("forge-unreachable", f"{self.host} answered {status}.", _retry_after(response))
        if status in (404, 410):
            return self.not_found()
        if response.is_redirect:
            elsewhere = urlsplit(response.headers["Location"]).netloc or self.host
            return self.refused(f"redirected to {elsewhere}, where no token is sent. Check api_url and {source}")
        said = re.search(rb'"message": *"([^"]{1,300})', content)  # It may name the scope that is missing.
        why = f" ({said[1].decode(errors='replace')})" if said else ""
        return self.refused(f"refused the token from {source} (HTTP {status}). Renew it, or widen its scope{why}")

    def not_found(self) -> Obstacle:
        return Obstacle("not-found", f"{self.host} has no such pull request, or the token cannot see it. Check both.")

    def refused(self, why: str) -> Obstacle:
        self._credentials = None  # The person may log in again before the next tick.
        return Obstacle("forge-refused", f"{self.host} {why}.")

    def _mind_quota(self, response: requests.Response) -> None:
        left, limit, reset = _quota(response)
        low = left is not None and left < _LOW_QUOTA * limit
        until_reset = min(max(reset - time.time(), 0), 3600)
        # When the quota is low, the watch may have a tenth of what is left. The rest is for ticks.
        spread = min(max(60, until_reset / max((left or 0) / 10, 1)), until_reset or 60) if low else 0
        self.pace = max(spread, _retry_after(response) - time.time())


def _number(response: requests.Response, name: str) -> float | None:
    text = response.headers.get(f"X-{name}") or response.headers.get(name) or ""
    return float(text) if text.isdecimal() else None


def _quota(response: requests.Response) -> tuple[float | None, float, float]:
    """How many requests are left, of how many, until when."""
    left, limit, reset = (_number(response, f"RateLimit-{name}") for name in ("Remaining", "Limit", "Reset"))
    return left, limit or 0, reset or 0


def _retry_after(response: requests.Response) -> float:
    if "Retry-After" not in response.headers:
        return 0
    try:
        return time.time() + urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
    except urllib3.exceptions.InvalidHeader:
        return 0
