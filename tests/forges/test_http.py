import subprocess
import sys
import time

import pytest

from tests.support.builders import Pull
from tests.support.forge import TOKEN
from tests.support.reading import forge_of, state_through
from tests.support.server import Reply, Server
from tests.support.world import wait_for
from worker.faults import decision_for
from worker.forges import http
from worker.forges.errors import ForgeError, NotFound, RateLimited, TokenRefused, TooLarge, Unreachable


def failure(world, reply):
    world.forge.intercept = lambda _: reply() if callable(reply) else reply
    with pytest.raises(ForgeError) as caught:
        forge_of(world).read(123)
    return caught.value


def shift_clock(monkeypatch, name, seconds):
    clock = getattr(time, name)
    monkeypatch.setattr(time, name, lambda: clock() + seconds)


def limited(kind):
    return {"errors": [{"type": kind, "message": "API limit exceeded"}]}


@pytest.mark.parametrize(
    ("status", "body", "headers", "wait"),
    [
        (429, {}, {"Retry-After": 120}, 120),
        (403, {"message": "secondary"}, {"Retry-After": 30}, 30),
        (403, {"message": "You have exceeded a secondary rate limit"}, {}, 60),
        (403, {}, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 600}, 600),
        (429, {}, {"RateLimit-Remaining": 0, "RateLimit-Reset": 300}, 300),
        (200, limited("RATE_LIMITED"), {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 900}, 900),
        (200, limited("RATE_LIMIT"), {}, 60),
    ],
)
def test_a_rate_limit_is_waited_out_without_further_requests(world, status, body, headers, wait):
    headers = {name: value + int(time.time()) * name.endswith("Reset") for name, value in headers.items()}
    for _ in range(2):
        error = failure(world, Reply(body, status, headers))
        assert isinstance(error, RateLimited)
        assert error.retry_at == pytest.approx(time.time() + wait, abs=10)
    assert len(world.forge.requests) == 1


def test_a_spent_rest_quota_stops_the_watch_but_no_tick(world):
    world.forge.add(Pull())
    spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 600}
    world.forge.intercept = lambda request: request.method == "GET" and Reply({}, 403, spent)
    with pytest.raises(RateLimited, match="limiting"):
        forge_of(world).glance([123])
    assert state_through(forge_of(world)) == "wait no-fix-label"


@pytest.mark.parametrize(("dialect", "tool"), [("azure", "az"), ("gitlab", "glab"), ("github", "gh")])
def test_a_tools_login_that_has_expired_is_asked_for_again(make_world, monkeypatch, dialect, tool):
    world = make_world(dialect)
    monkeypatch.delenv(world.forge.dialect.VARIABLE)
    world.forge.add(Pull())
    world.program(tool, "echo an-hour-old")
    forge = forge_of(world)
    world.forge.intercept = lambda r: r.method != "HEAD" and world.forge.dialect.answer(r, world.forge.pulls)
    forge.read(123)
    world.forge.intercept = lambda _: None
    world.program(tool, f"echo {TOKEN}")
    assert state_through(forge) == "wait no-fix-label"


@pytest.mark.parametrize(
    ("status", "state", "blames_the_token"),
    [
        *((status, "hold forge-refused", True) for status in (401, 403)),
        *((status, "hold forge-refused", False) for status in (400, 405, 407)),
        *((status, "wait forge-unreachable", False) for status in (409, 422)),
    ],
)
def test_only_a_refusal_of_the_token_is_blamed_on_it(world, status, state, blames_the_token):
    error = failure(world, Reply({"message": "Its own words"}, status))
    assert decision_for(error, None).status.name == state
    assert "Its own words" in str(error) and ("token" in str(error)) == blames_the_token


def test_after_a_404_the_token_and_whose_it_is_are_looked_up_again(make_world, monkeypatch):
    world = make_world("gitlab")
    world.forge.add(Pull().step("review"))
    monkeypatch.setenv("GITLAB_TOKEN", "a-strangers-token")
    stranger = {"/api/v4/user": {"id": 7, "username": "stranger"}}
    hidden = Reply({"message": "404 Project Not Found"}, 404)
    world.forge.intercept = lambda r: "stranger" in r.headers["authorization"] and stranger.get(r.path, hidden)
    forge = forge_of(world)
    assert forge.account() == "stranger"
    with pytest.raises(NotFound):
        forge.read(123)
    monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
    assert (state_through(forge), forge.account()) == ("fix gate-passed", "me")


def test_a_forge_that_hangs_times_out(world, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT", 0.2)
    assert "ReadTimeout" in str(failure(world, world.forge.closing.wait))


def test_after_a_time_out_the_client_sends_nothing_for_ten_seconds(world, monkeypatch):
    forge = forge_of(world)
    world.forge.add(Pull())
    world.forge.intercept = lambda _: world.forge.closing.wait()
    with monkeypatch.context() as patch, pytest.raises(Unreachable, match="ReadTimeout"):
        patch.setattr(http, "TIMEOUT", 0.2)
        forge.read(123)
    wait_for(lambda: world.forge.requests)
    world.forge.intercept = lambda _: None
    with pytest.raises(Unreachable) as caught:
        forge.read(123)
    assert caught.value.retry_at == pytest.approx(time.time() + 10, abs=3)
    assert len(world.forge.requests) == 1

    shift_clock(monkeypatch, "monotonic", 10)
    assert forge.read(123).number == 123


def test_setting_the_wall_clock_back_does_not_lengthen_a_pause(world, monkeypatch):
    world.forge.add(Pull())
    limit = Reply({}, 429, {"Retry-After": 30})
    failure(world, limit)
    shift_clock(monkeypatch, "time", -86400)
    assert failure(world, limit).retry_at == pytest.approx(time.time() + 30, abs=5)

    world.forge.intercept = lambda _: None
    shift_clock(monkeypatch, "monotonic", 30)
    assert forge_of(world).read(123).number == 123


def test_the_errors_can_be_imported_without_any_adapter():
    code = "import sys, worker.forges.errors; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "requests" not in loaded
    assert [name for name in loaded if name.startswith("worker.forges.")] == ["worker.forges.errors"]


def test_an_answer_over_64_mb_is_refused(world):
    assert isinstance(failure(world, Reply(b" " * (2**26 + 1))), TooLarge)


def test_the_token_does_not_follow_a_redirect_to_another_server(world):
    with Server(lambda _: {}) as elsewhere:
        assert isinstance(failure(world, Reply(b"", 307, {"Location": elsewhere.url})), TokenRefused)
        assert elsewhere.requests == []


def test_a_redirect_on_the_same_server_is_followed(make_world):
    world = make_world("gitea")
    world.forge.add(Pull(repo="acme/renamed"))
    world.forge.intercept = lambda r: (
        "/widgets/" in r.path and Reply(b"", 301, {"Location": r.path.replace("widgets", "renamed")})
    )
    assert state_through(forge_of(world)) == "wait no-fix-label"


def test_netrc_does_not_replace_the_token(world):
    (world.user / ".netrc").write_text("machine 127.0.0.1 login someone password from-netrc\n")
    world.forge.add(Pull())
    forge_of(world).read(123)
    assert world.forge.requests[0].headers["authorization"] == f"Bearer {TOKEN}"


def test_an_unchanged_list_is_not_sent_again(world):
    world.forge.add(Pull())
    forge = forge_of(world)
    assert forge.glance([123]) == forge.glance([123]) != {}
    assert ["if-none-match" in request.headers for request in world.forge.requests] == [False, True]


@pytest.mark.parametrize(("left", "pace"), [(4000, 0), (900, 60), (100, 360), (1, 3600)])
def test_the_watch_slows_as_the_quota_runs_low(world, left, pace):
    quota = {"X-RateLimit-Limit": 5000, "X-RateLimit-Remaining": left, "X-RateLimit-Reset": int(time.time()) + 3600}
    world.forge.intercept = lambda _: Reply([], headers=quota)
    forge = forge_of(world)
    forge.glance([123])
    assert forge.pace() == pytest.approx(pace, abs=10)
