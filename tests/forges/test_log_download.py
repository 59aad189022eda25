import gzip
import tracemalloc

import pytest
import requests

from tests.support.server import Reply, Server
from worker.forges import log_download
from worker.forges.errors import BadAnswer, ForgeError, NotFound, RateLimited, TokenRefused, Unreachable
from worker.forges.http import Credentials, Http
from worker.policy.logs import END_IS_MISSING

SIGNED = "/log?sig=signed-0123456789"


def text(body, status=200, **headers):
    return Reply(body, status, {"Content-Type": "text/plain"} | {k.replace("_", "-"): v for k, v in headers.items()})


def redirect(url):
    return Reply(b"", 302, {"Location": url})


@pytest.fixture
def storage():
    with Server(lambda _: text(b"the log")) as server:
        yield server


@pytest.fixture
def api(storage):
    with Server(lambda _: redirect(storage.url + SIGNED)) as server:
        yield server


@pytest.fixture
def client(api):
    return Http(
        api.url, {"X-Api-Version": "1"}, lambda: Credentials({"Authorization": "Bearer token-0123456789"}, "a test")
    )


def test_another_host_gets_no_token_no_header_of_ours_and_no_login_from_netrc(client, api, storage, tmp_path):
    (tmp_path / ".netrc").write_text("default login me password from-netrc")
    assert [client.end_of_log("/job") for _ in range(2)] == ["the log"] * 2
    assert [request.headers["authorization"] for request in api.requests] == ["Bearer token-0123456789"] * 2
    assert api.requests[0].headers["accept"].startswith("text/plain")
    for request in storage.requests:
        assert set(request.headers) <= {"host", "accept", "accept-encoding", "user-agent"}
        assert request.query == {"sig": "signed-0123456789"}


def test_that_host_is_reached_through_its_own_proxy(client, api, storage, monkeypatch):
    api.answer = lambda _: redirect(f"http://localhost:{storage.server_port}{SIGNED}")
    with Server(lambda _: text(b"by proxy")) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert client.end_of_log("/job") == "by proxy" and len(proxy.requests) == 1 and not storage.requests


def test_a_redirect_from_https_to_http_is_not_followed(storage):
    response = requests.Response()
    response.url, response.headers["Location"] = "https://127.0.0.1/job", storage.url + SIGNED
    with pytest.raises(BadAnswer, match="https"):
        log_download.follow_to_log(response, timeout=15)
    assert not storage.requests


def test_a_large_log_needs_little_memory_and_loses_only_its_start(client, api, storage):
    log = b"a line of the log\n" * 2**21 + b"the end \xff"
    for server, reply in ((storage, text(gzip.compress(log, 1), Content_Encoding="gzip")), (api, text(log))):
        server.answer = lambda _, reply=reply: reply
        tracemalloc.start()
        end = client.end_of_log("/job")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert end.startswith("a line of the log\n") and end.endswith("\nthe end \ufffd")
        assert 10**6 < len(end) <= 2**20 and peak < len(log) / 4


@pytest.mark.parametrize(("limit", "value", "why"), [("MOST_BYTES", 2**20, "1 MB"), ("MOST_SECONDS", -1, "seconds")])
def test_at_a_limit_it_says_that_the_end_is_missing(client, storage, monkeypatch, limit, value, why):
    monkeypatch.setattr(log_download, limit, value)
    storage.answer = lambda _: text(b"a line\n" * 2**18 + b"the end")
    *lines, note = client.end_of_log("/job").splitlines()
    assert set(lines) == {"a line"} and note.startswith(END_IS_MISSING) and why in note


def test_errors_have_their_usual_meaning_and_hold_no_signed_url(client, api, storage):
    page = Reply(b"<html>Sign in</html>", headers={"Content-Type": "text/html; charset=utf-8"})
    for server, reply, kind in [
        (storage, text(SIGNED.encode(), 404), NotFound),
        (storage, text(SIGNED.encode(), 403), Unreachable),
        (storage, text(b"", 429), Unreachable),
        (storage, text(b"cut off", Content_Length=100), Unreachable),
        (storage, page, BadAnswer),
        (storage, redirect(SIGNED), BadAnswer),
        (storage, redirect(f"http://[{SIGNED}"), BadAnswer),
        (storage, redirect(f"file://{SIGNED}"), BadAnswer),
        (api, redirect(f"http://127.0.0.1:no-port{SIGNED}"), Unreachable),
        (api, redirect(f"{storage.url}/_signin{SIGNED}"), TokenRefused),
        (api, page, BadAnswer),
        (api, Reply({"message": "Gone"}, 410), NotFound),
        (api, Reply({"message": "Forbidden"}, 403), TokenRefused),
        (api, Reply({}, 502), Unreachable),
        (api, Reply({}, 429), RateLimited),
    ]:
        server.answer = lambda _, reply=reply: reply
        with pytest.raises(ForgeError) as caught:
            client.end_of_log("/job")
        assert type(caught.value) is kind and "signed-" not in str(caught.value), reply
