import sys

import pytest

from tests.support.server import Server
from worker.jobs.notify import without_mentions


@pytest.fixture
def target(service):
    with Server(lambda _: {}) as server:
        service.configure(notify=[server.url.replace("http", "json")])
        yield server


def titles(target):
    return [request.json["title"] for request in target.requests]


def test_a_hold_is_notified_once_over_five_ticks(service, target):
    pull = service.open_pr(labels=["pr-status/needs-fix"])
    for _ in range(5):
        service.tick()
    service.tick(pull.step("ready").number)
    service.until(lambda: len(target.requests) >= 2)
    assert titles(target) == ["acme/widgets#123: Needs a review", "acme/widgets#123: Ready to merge"]
    assert "no valid review" in target.requests[0].json["message"]


def test_only_a_run_that_is_not_done_is_notified(service, target):
    service.reviewed(1), service.reviewed(2)
    service.script(fix_2=[])
    service.tick(1), service.tick(2)
    assert service.until(lambda: titles(target)) == ["acme/widgets#2: Fix got nowhere"]


def test_a_dead_target_delays_no_tick_and_its_url_stays_out_of_the_log(service, target):
    target.answer = lambda _: service.forge.closing.wait()
    service.configure(notify=["json://127.0.0.1:1/hunter2", "nonsense://hunter2", *service.config["notify"]])
    for number in (1, 2, 3):
        service.open_pr(number, labels=["pr-status/needs-fix"])
        service.tick(number)
    service.until(lambda: len(target.requests) >= 2)
    service.reviewed()
    assert service.tick().runs[0].outcome == "done"
    assert "target 1 did not take" in service.log.read_text() and "hunter2" not in service.log.read_text()


@pytest.mark.parametrize(("platform", "program"), [("linux", "notify-send"), ("darwin", "osascript")])
def test_with_no_target_the_desktop_hears_and_gets_the_text_as_text(jobs, monkeypatch, platform, program):
    heard = jobs.root / "heard"
    jobs.program(program, f"printf '%s\\0' \"$@\" >> {heard}")
    jobs.configure(dashboard="127.0.0.1:9181")
    monkeypatch.setattr(sys, "platform", platform)
    jobs.open_pr(title='<b>"x" & \\n</b>', labels=["pr-status/needs-fix"])
    jobs.tick()
    *options, heading, body, _ = jobs.until(lambda: heard.exists() and heard.read_text()).split("\0")
    assert (options[-1], heading) == ("--", "acme/widgets#123: Needs a review")
    title = {"linux": '&lt;b&gt;"x" &amp; \\\\n&lt;/b&gt;', "darwin": '<b>"x" & \\n</b>'}[platform]
    assert body.startswith(title) and body.endswith("\nhttp://127.0.0.1:9181/pr/github.com/acme/widgets/123")


def test_a_title_pings_nobody(service, target):
    service.open_pr(title="Tell @everyone and <!channel>", labels=["pr-status/needs-fix"])
    service.tick()
    [request] = service.until(lambda: target.requests)
    assert "Tell @\u200beveryone and <!\u200bchannel>" in request.json["message"]


@pytest.mark.parametrize(
    "mention",
    ["@everyone", "x@here", "@Channel", "_@all_", "a/@all", "@alice", "@**all**", "<@123>", "<@&1>", "<!subteam^S1>"],
)
def test_a_mention_is_broken_invisibly(mention):
    sent = without_mentions(f"Hello {mention}.")
    assert mention not in sent and sent.replace("\u200b", "") == f"Hello {mention}."


@pytest.mark.parametrize(
    "text",
    [
        "git clone git@github.com:acme/widgets.git",
        "git reset --hard @{u} HEAD@{1}",
        "npm install @types/node @all-contributors/cli left-pad@1.3",
        "cd /home/me@corp/node_modules/@scope",
    ],
)
def test_commands_and_paths_stay_copyable(text):
    assert without_mentions(text) == text
