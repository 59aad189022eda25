"""HTTP for all the forges: time-outs, paging, rate limits, and what each failure means."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, cast
from urllib.parse import urljoin, urlsplit

import requests
import urllib3
from pydantic import JsonValue
from requests.adapters import HTTPAdapter
from requests.utils import default_headers

from worker.forges.answers import Answer, parse
from worker.forges.base import MOST_BYTES, MOST_COMMENTS, too_large
from worker.forges.certificates import certificate_fault, sending_options
from worker.forges.errors import (
    BadAnswer,
    BadRequest,
    ForeignPage,
    ForgeError,
    NotFound,
    RateLimited,
    Rejected,
    TokenRefused,
    Unreachable,
)
from worker.forges.log_download import ACCEPT_TEXT, follow_to_log, is_web_page, read_end
from worker.forges.quota import Pause, Quota

TIMEOUT, DEADLINE = 15, 60
PAUSE_AFTER_TIMEOUT = 10
MOST_PAGES = MOST_COMMENTS // 10
MOST_ETAGS = 1500  # The checks of a PR on GitHub take three.
_MOST_REDIRECTS = 4
_LOGIN_EXPIRED = (401, 203, 302)  # The last two are Azure's sign-in page.
_SIGN_IN = "/_signin"
_TOKEN_REFUSED = (*_LOGIN_EXPIRED, 403)
_WRITTEN, _REJECTED = (200, 201, 204), (400, 405, 409, 413, 422, 423)
_MAY_PASS = (408, 409, 422)  # For a read. GitHub gives the last two for a commit that has not reached it.
_MOVED = (301, 307, 308)  # After any other redirect, a write may have been done already.
# A rate limit is the token's, so it holds for every repository. GraphQL has a quota of its own.
# The key is the API and the quota's name, or None for all quotas.
_rate_limits: dict[tuple[str, str | None], Pause] = {}


class Received(NamedTuple):
    response: requests.Response
    content: bytes


class Credentials(NamedTuple):
    headers: dict[str, str]
    source: str


class _Call(NamedTuple):
    method: str
    url: str
    body: Any = None  # It is sent as JSON.
    etag: str = ""  # With one, "not modified" is a good answer.
    is_write: bool = False
    is_log: bool = False


class _ApiError(Answer):
    message: str = ""
    error: str = ""  # GitLab uses either key.


class _Rejection(Answer):
    """GitLab's `message` may be a list or a table. GitHub's says little without `errors`."""

    message: JsonValue = None
    error: JsonValue = None
    errors: JsonValue = None


class Http:
    def __init__(
        self, api: str, headers: dict[str, str], credentials: Callable[[], Credentials], write_gap: float = 0
    ) -> None:
        self.api, self.host, self.pace = api, urlsplit(api).netloc, 0.0
        self._find_credentials = credentials
        self._credentials: Credentials | None = None
        self._last_answers: dict[str, tuple[str, Any]] = {}  # By path, each with its ETag.
        self._after_timeout = Pause()
        self._write_gap, self._after_write = write_gap, Pause()
        self._headers = {**default_headers(), "Accept": "application/json", "User-Agent": "pr-monitor", **headers}
        # Not a session, which would follow redirects, and let a login in .netrc replace the token.
        self._adapter = HTTPAdapter()

    @cached_property
    def _options(self) -> Any:
        return sending_options(self.api)

    def get[T](self, path: str, shape: type[T]) -> T:
        return self.get_with_headers(path, shape)[1]

    def get_with_headers[T](self, path: str, shape: type[T]) -> tuple[requests.Response, T]:
        response, content = self._ask(_Call("GET", self.api + path))
        return response, parse(shape, content, self.host)

    def anonymous_header(self, name: str) -> str:
        """From the answer to a request without a token, for the API's own address."""
        return self._probe(_Call("HEAD", self.api), {}).headers.get(name, "")

    def accepts(self, path: str, headers: dict[str, str]) -> bool:
        """Whether these credentials get in. It is for choosing among several."""
        return self._probe(_Call("GET", self.api + path), headers).status_code == 200

    def end_of_log(self, path: str) -> str:
        """The last part of a text of any size. A redirect to another host is followed without the token."""
        response, content = self._ask(_Call("GET", self.api + path, is_log=True))
        if response.is_redirect:
            content = follow_to_log(response, TIMEOUT)
        elif is_web_page(response):
            raise BadAnswer(f"{self.host} sent a web page in place of the log.")
        return content.decode(errors="replace")

    def post(self, url: str, body: Any) -> Received:
        return self._ask(_Call("POST", url, body))

    def write(self, method: str, path: str, body: Any = None) -> bytes:
        return self.write_to(method, self.api + path, body).content

    def write_to(self, method: str, url: str, body: Any) -> Received:
        """It is sent again only if the forge turned it away undone: for an expired login, or a new name."""
        time.sleep(self._after_write.seconds_left)
        try:
            return self._ask(_Call(method, url, body, is_write=True))
        finally:
            self._after_write = Pause(self._write_gap)

    def pages[T](self, path: str, shape: type[list[T]]) -> Iterator[T]:
        """The items of a list whose pages are joined by `Link` headers."""
        for _ in range(MOST_PAGES):
            response, page = self.get_with_headers(path, shape)
            yield from page
            if "next" not in response.links:
                return
            # Only the query is taken from the link, whose host may be a proxy's idea of the server.
            next_query = response.links["next"]["url"].partition("?")[2]
            path = f"{path.partition('?')[0]}?{next_query}"
        raise too_large()

    def get_if_changed[T, Extract](self, path: str, shape: type[T], extract: Callable[[T], Extract]) -> Extract:
        """What `extract` makes of the answer, which the forge need not send again while it stays the same."""
        etag, known = self._last_answers.pop(path, ("", None))
        response, content = self._ask(_Call("GET", self.api + path, etag=etag))
        if response.status_code != 304:
            etag, known = response.headers.get("ETag", ""), extract(parse(shape, content, self.host))
        self._last_answers[path] = etag, known
        if len(self._last_answers) > MOST_ETAGS:
            least_recent = next(iter(self._last_answers.copy()))  # Other threads change it too.
            self._last_answers.pop(least_recent, None)
        return cast(Extract, known)

    def rate_limited(self, response: requests.Response) -> RateLimited:
        quota = Quota.of(response)
        name = _quota_name(response.request.url or "") if quota.is_spent else None
        pause = _rate_limits[self.api, name] = quota.pause()
        return RateLimited(f"{self.host} is limiting the rate of requests.", pause.retry_at)

    def not_found(self) -> NotFound:
        self._credentials = None  # The token may be another account's, and the person may switch.
        return NotFound(f"{self.host} has no such pull request, or the token cannot see it. Check both.")

    def refused(self, why: str) -> TokenRefused:
        self._credentials = None  # The person may log in again before the next tick.
        return TokenRefused(f"{self.host} {why}.")

    def _probe(self, call: _Call, headers: dict[str, str]) -> requests.Response:
        """A refusal is an answer here. An outage is still an error."""
        received = self._send(call, headers)
        if outage := self._outage(received):
            raise outage
        return received.response

    def _ask(self, call: _Call) -> Received:
        """Send it with the token. Any answer but a good one is raised as the error that it means."""
        self._check_pauses(call.url)
        remembered = self._credentials
        credentials = self._credentials = remembered or self._find_credentials()
        headers = credentials.headers | ({"If-None-Match": call.etag} if call.etag else {})
        headers |= ACCEPT_TEXT if call.is_log else {}
        received = self._follow_renames(call, headers)
        status, is_good = received.response.status_code, _is_good(received.response, call)
        if remembered and status in _LOGIN_EXPIRED and not is_good:  # What `az` and `glab` give lasts an hour or two.
            self._credentials = None
            return self._ask(call)
        self.pace = Quota.of(received.response).pace()
        if is_good:
            return received
        if call.is_write and status in _REJECTED:
            raise self._rejection(received)
        raise self._outage(received) or self._failure(received, credentials.source)

    def _check_pauses(self, url: str) -> None:
        for key in ((self.api, _quota_name(url)), (self.api, None)):
            pause = _rate_limits.get(key)
            if pause and pause.seconds_left:
                raise RateLimited(f"{self.host} has asked for a pause in requests.", pause.retry_at)
        if self._after_timeout.seconds_left:
            raise Unreachable(f"No answer from {self.host} (a request just timed out).", self._after_timeout.retry_at)

    def _follow_renames(self, call: _Call, headers: dict[str, str]) -> Received:
        for _ in range(_MOST_REDIRECTS):
            received = self._send(call, headers)
            if not received.response.is_redirect:
                break
            if call.is_write and received.response.status_code not in _MOVED:
                break
            try:
                url = urljoin(call.url, received.response.headers["Location"])
            except ValueError:
                raise BadAnswer(f"{self.host} redirected to something other than a URL.") from None
            is_same_server = urlsplit(url)[:2] == urlsplit(self.api)[:2]
            if not is_same_server or _SIGN_IN in url:
                break
            call = call._replace(url=url)
        return received

    def _send(self, call: _Call, headers: dict[str, str]) -> Received:
        deadline, content = time.monotonic() + DEADLINE, bytearray()
        try:
            request = requests.Request(call.method, call.url, self._headers | headers, json=call.body).prepare()
            with self._adapter.send(request, timeout=TIMEOUT, **self._options) as response:
                if call.is_log and response.status_code == 200:
                    return Received(response, read_end(response))
                while chunk := response.raw.read1(2**16, decode_content=True):
                    content += chunk
                    if len(content) > MOST_BYTES:
                        raise too_large()
                    if time.monotonic() > deadline:
                        raise requests.ReadTimeout
                return Received(response, bytes(content))
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            if isinstance(error, requests.Timeout | urllib3.exceptions.ReadTimeoutError):
                self._after_timeout = Pause(PAUSE_AFTER_TIMEOUT)  # Or every PR on a hung host would wait in turn.
            no_answer = Unreachable(f"No answer from {self.host} ({type(error).__name__}).")
            raise certificate_fault(error, self.host) or no_answer from None

    def _outage(self, received: Received) -> Unreachable | None:
        response, content = received
        status, quota = response.status_code, Quota.of(response)
        throttled = quota.retry_after or quota.is_spent or b"rate limit" in content.lower()
        if status == 429 or (status == 403 and throttled):
            return self.rate_limited(response)
        if status >= 500 or status in _MAY_PASS:
            why = "" if status >= 500 else self._why(content)
            retry_at = time.time() + quota.retry_after if quota.retry_after else 0
            return Unreachable(f"{self.host} answered {status}{why}.", retry_at)
        return None

    def _failure(self, received: Received, source: str) -> ForgeError:
        response, content = received
        status = response.status_code
        if response.is_redirect:
            elsewhere = urlsplit(response.headers["Location"]).netloc or self.host
            return self.refused(f"redirected to {elsewhere}, where no token is sent. Check api_url and {source}")
        if status in (404, 410) and self._api_message(content):
            return self.not_found()
        if status in (404, 410):
            return ForeignPage(f"{self.host} answered {status}, but not as its API does. If that lasts, check api_url.")
        why = self._why(content)  # It may name the scope that is missing.
        if status in _TOKEN_REFUSED:
            return self.refused(f"refused the token from {source} (HTTP {status}). Renew it, or widen its scope{why}")
        return BadRequest(f"{self.host} answered {status}{why}. Check api_url, any proxy, and the server's version.")

    def _rejection(self, received: Received) -> Rejected:
        try:
            said = parse(_Rejection, received.content, self.host)
        except BadAnswer:
            said = _Rejection()
        why = " ".join(str(part) for part in (said.message, said.error, said.errors) if part) or "no reason given"
        return Rejected(f"{self.host} rejected the change (HTTP {received.response.status_code}): {why[:500]}")

    def _why(self, content: bytes) -> str:
        message = self._api_message(content)
        return f" ({message[:300]})" if message else ""

    def _api_message(self, content: bytes) -> str:
        """What the API says went wrong, or nothing if the answer is not the API's."""
        try:
            said = parse(_ApiError, content, self.host)
        except BadAnswer:
            return ""
        return said.message or said.error


def _is_good(response: requests.Response, call: _Call) -> bool:
    if call.is_write:
        return response.status_code in _WRITTEN
    if call.is_log and response.is_redirect:
        return _SIGN_IN not in response.headers["Location"]
    return response.status_code == 200 or (response.status_code == 304 and bool(call.etag))


def _quota_name(url: str) -> str:
    return "graphql" if url.endswith("/graphql") else "rest"
