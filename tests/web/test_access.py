"""The key, and `pr-monitor open`."""

import json
import socket
import stat
import sys
import time
from unittest import mock

import pytest

from tests.support.browser import open_page, unlock
from tests.support.pages import PR, pages_of
from tests.support.server import Reply, Server
from worker import dashboard

ACTIONS = ["/pause", "/resume", *(f"{PR}/{name}" for name in ("retry", "review", "cancel", "runs/1/undo"))]


@pytest.fixture
def client(jobs):
    with pages_of(jobs) as client:
        yield client


def everything_stored(world):
    redis = world.ledger.redis
    return {name: redis.dump(name) for name in redis.scan_iter()}, world.remote_refs()


def test_without_the_key_or_from_elsewhere_nothing_changes_and_nothing_private_is_served(jobs, client):
    jobs.script(fix=[["say", "private words"], "push", ["step", "fix"]])
    jobs.reviewed()
    jobs.tick()
    before, asked, key = everything_stored(jobs), len(jobs.forge.requests), dashboard.stored_key(jobs.home)
    posts = {rule.endpoint for rule in client.application.url_map.iter_rules() if rule.endpoint.startswith("buttons")}
    assert len(posts) == len(ACTIONS)
    for headers in (
        {},
        {"Authorization": "Bearer "},
        {"Authorization": "Bearer None"},
        {"Authorization": f"Bearer {key[:-1]}é"},
        {"Authorization": f"Bearer {dashboard.new_ticket(jobs.home)}"},
        client.key | {"Origin": "http://localhost:3000"},
        client.key | {"Origin": "null"},
        client.key | {"Sec-Fetch-Site": "same-site"},
        client.key | {"Host": "evil.example.com", "Origin": "http://evil.example.com"},
    ):
        assert {client.post(path, headers=headers).status_code for path in ACTIONS} == {403}
        assert client.get(f"{PR}/runs/1/diff", headers=headers).status_code == 403
        shown = client.get(PR, headers=headers).text + client.get("/", headers=headers).text
        assert not [text for text in ("private words", "data-post", "data-diff", "Open findings", key) if text in shown]
    assert {client.get(path, headers=client.key).status_code for path in ACTIONS} == {405}
    assert (everything_stored(jobs), len(jobs.forge.requests)) == (before, asked)

    diff = client.get(f"{PR}/runs/1/diff", headers=client.key)
    assert "fixed.txt" in diff.text and diff.headers["Cache-Control"] == "no-store"


def test_a_ticket_works_once_and_for_a_while(jobs, client):
    def exchange(ticket, **headers):
        return client.post("/key", headers={"Ticket": ticket, **headers}).status_code

    ticket = dashboard.new_ticket(jobs.home)
    with mock.patch("time.time", return_value=time.time() - dashboard.TICKET_LASTS - 1):
        old = dashboard.new_ticket(jobs.home)
    assert {exchange(bad) for bad in ("", "..", "é", old, f"9{old}", dashboard.new_ticket(jobs.root))} == {403}
    assert [exchange(ticket, Origin="http://localhost:3000"), exchange(ticket), exchange(ticket)] == [403, 200, 403]


def test_the_key_is_private_and_deleting_it_locks_everyone_out(jobs, client):
    path = jobs.home / "dashboard-key.json"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and json.loads(path.read_text())["format"] == 1
    assert client.post("/resume", headers=client.key).status_code != 403
    path.unlink()
    for headers in (client.key, {"Authorization": "Bearer None"}):
        assert client.post("/pause", headers=headers).status_code == 403
    path.write_text("damaged")
    assert client.post("/key", headers={"Ticket": dashboard.new_ticket(jobs.home)}).status_code == 200


def test_open_says_why_there_is_nothing_to_open(world):
    def error():
        return world.call("pr-monitor", "open", check=False).stderr

    assert "the pages are off" in error()
    with Server(lambda _: Reply(status=404)) as another_program:
        world.configure(dashboard=another_program.url.removeprefix("http://"))
        assert "do not answer" in error()
    assert "pr-monitor up" in error() and not dashboard.stored_key(world.home)


def test_open_finds_the_pages_at_their_configured_address(world):
    """A service that was killed has left another address behind."""
    with Server(lambda _: Reply(status=404)) as gone, socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        world.configure(dashboard=(address := f"127.0.0.1:{reserved.getsockname()[1]}"))
        world.spawn(sys.executable, "-P", "-m", "worker.service", "web")
        world.until((world.home / "dashboard-address.json").exists)
        dashboard.announce(world.home, gone.url)
        assert f"\nhttp://{address}/#ticket=" in world.call("pr-monitor", "open").stdout


def test_open_gives_a_browser_the_key_and_nobody_else(world):
    world.configure(dashboard="127.0.0.1:0")
    world.up()
    world.enqueue(delay="1h")
    world.program("browser", f'echo "$1" > "{world.root}/opened"')
    url = world.dashboard
    assert "is not followed" in world.call("pr-monitor", "open", 7, check=False).stderr
    said = world.run("pr-monitor", "open", 123, env={"BROWSER": "browser"}).stdout
    link, key = (world.root / "opened").read_text().strip(), dashboard.stored_key(world.home)
    assert said == f"Opened {url}{PR}\n"

    neighbour = Server(lambda _: Reply(b"<p>Another site</p>", headers={"Content-Type": "text/html"}))
    with neighbour, open_page() as page:
        page.goto(link)
        page.get_by_role("button", name="Retry").wait_for()
        assert page.url == url + PR and page.faults == []

        page.goto(neighbour.url)
        assert page.evaluate("localStorage.length + document.cookie.length") == 0
        record = world.record()
        attempt = """([url, key]) => Promise.allSettled([
            fetch(url, {method: "POST", mode: "no-cors", credentials: "include"}),
            fetch(url, {method: "POST", headers: {Authorization: `Bearer ${key}`}})])"""
        page.evaluate(attempt, [f"{url}{PR}/cancel", key])
        assert world.record() == record

        page.goto(url)
        page.get_by_role("button", name="Pause").wait_for()
        page.evaluate("localStorage.clear()")
        page.goto(link)
        page.get_by_text("This link has been used").wait_for()
        page.get_by_text("This page is read-only").wait_for()
        assert page.locator("main button").count() == 0
        unlock(page, world, 123)  # In the tab that already shows that page.
    assert key not in link + world.log.read_text() + str(neighbour.requests)
    assert link.partition("=")[2] not in world.log.read_text()

    world.down()
    assert not (world.home / "dashboard-address.json").exists()
