"""Reading the end of a log of any size, also from the storage host that a forge redirects to."""

import time
from contextlib import closing
from urllib.parse import urljoin, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from worker.forges.certificates import certificate_fault, sending_options
from worker.forges.errors import BadAnswer, ForgeError, NotFound, Unreachable
from worker.policy.logs import END_IS_MISSING

KEPT_BYTES = 2**20
MOST_BYTES, MOST_SECONDS = 256 * 2**20, 60
ACCEPT_TEXT = {"Accept": "text/plain, */*"}
_MOST_REDIRECTS = 4


def read_end(response: requests.Response) -> bytes:
    """Its last lines. If a limit is reached first, a line is added that says so."""
    deadline, size, end, note = time.monotonic() + MOST_SECONDS, 0, bytearray(), ""
    while not note and (chunk := response.raw.read1(2**16, decode_content=True)):
        size += len(chunk)
        end += chunk
        del end[:-KEPT_BYTES]
        if size > MOST_BYTES:
            note = f"\n{END_IS_MISSING} it is over {MOST_BYTES // 2**20} MB."
        elif time.monotonic() > deadline:
            note = f"\n{END_IS_MISSING} reading it took over {MOST_SECONDS} seconds."
    # Half a line may hold half a secret, which could not be recognised and hidden.
    if size > KEPT_BYTES:
        end = end.partition(b"\n")[2] or end
    if note:
        end = end.rpartition(b"\n")[0] or end
    return bytes(end) + note.encode()


def follow_to_log(redirect: requests.Response, timeout: float) -> bytes:
    """The URL is signed, so it needs no token, and is itself a secret: an error names only its host."""
    response = redirect
    for _ in range(_MOST_REDIRECTS):
        url, host = _destination(response)
        try:
            # Not a session, which would follow any redirect, and send a login from .netrc.
            request = requests.Request("GET", url, ACCEPT_TEXT).prepare()
            with (
                closing(HTTPAdapter()) as adapter,
                adapter.send(request, timeout=timeout, **sending_options(url)) as response,
            ):
                if response.is_redirect:
                    continue
                if response.status_code != 200 or is_web_page(response):
                    raise _failure(response.status_code, host)
                return read_end(response)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            no_answer = Unreachable(f"No answer from {host}, which has the log ({type(error).__name__}).")
            raise certificate_fault(error, host) or no_answer from None
    raise BadAnswer(f"{host} redirected too often for a log.")


def is_web_page(response: requests.Response) -> bool:
    """Such as a proxy's sign-in page."""
    return response.headers.get("Content-Type", "").lower().startswith("text/html")


def _destination(redirect: requests.Response) -> tuple[str, str]:
    """The URL, and its host."""
    source = urlsplit(redirect.url)
    try:
        url = urljoin(redirect.url, redirect.headers["Location"])
        destination = urlsplit(url)
    except ValueError:
        raise BadAnswer(f"{source.hostname} redirected to something other than a URL.") from None
    if destination.scheme not in ("https", source.scheme) or not destination.hostname:
        raise BadAnswer(f"{source.hostname} redirected to a log that is not served over https.")
    return url, destination.hostname


def _failure(status: int, host: str) -> ForgeError:
    """Never `TokenRefused` or `RateLimited`, since this host knows nothing of the token."""
    if status in (404, 410):
        return NotFound(f"{host} no longer has the log.")
    if status == 200:
        return BadAnswer(f"{host} sent a web page in place of the log.")
    return Unreachable(f"{host}, which has the log, answered {status}.")
