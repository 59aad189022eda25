import pickle
from pathlib import Path

import pytest
import requests

from enqueue.times import local
from tests.support.browser import open_page
from tests.support.gallery import add_rarer_states, fill, fill_with_hostile_text


@pytest.fixture
def service(world):
    world.configure(dashboard="127.0.0.1:0")
    world.up()
    return world


def test_the_front_page_and_rq_in_a_browser(service):
    with open_page() as page:
        page.goto(service.dashboard)
        assert "No pull request is being followed" in page.inner_text("main")
        states = fill(service)
        page.locator(".pr", has_text="#135").wait_for()  # With no reload.
        assert [int(name.rpartition("#")[2]) for name in page.locator(".name").all_inner_texts()] == list(states)
        for shown, state in zip(page.locator(".state").all_inner_texts(), states.values(), strict=True):
            assert shown.startswith(state)
        ready = page.locator(".pr", has_text="#118")
        assert ready.locator(".way b").all_inner_texts() == ["ship", "review", "fix", "check"]
        assert "$1.84" in ready.inner_text()
        assert ready.locator("a").get_attribute("href") == "https://github.com/acme/widgets/pull/118"
        for number, state in add_rarer_states(service).items():
            page.locator(".pr", has_text=f"#{number}").locator(".state", has_text=state).wait_for()

        colours = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.set_viewport_size({"width": 360, "height": 700})
        assert len(colours) == 2 and page.evaluate("document.documentElement.scrollWidth") == 360

        page.click("text=Pending ticks")
        page.wait_for_selector(f"text=acme/widgets#135 role fix, due {local(service.record(135).ticks['fix'].due)}")
        page.go_back()
        page.click("text=Finished ticks")
        page.wait_for_selector("text=acme/widgets#124 hold stale-block: The newest block is for")
        assert page.faults == []


def test_outside_text_stays_text_on_both_pages(service):
    fill_with_hostile_text(service)
    ledger = service.ledger
    service.until(lambda: len(ledger.queues.named("ticks").finished_job_registry.get_job_ids()) == 3)
    judged = ledger.queues.named("ticks").finished_job_registry.get_job_ids()
    [judging] = [job for job in judged if "no-progress" in ledger.queues.named("ticks").fetch_job(job).description]
    paths = ["/", "/rq/0/view/jobs/ticks-default/finished/8/asc/1"]
    with open_page() as page:
        for path in [*paths, f"/rq/0/view/job/{judging}"]:
            page.goto(service.dashboard + path)
            page.get_by_text("<img src=x").first.wait_for()
            assert page.locator("img, a[href^=javascript]").count() == 0 and "pwned" not in page.title()
        for path in ("/rq/", "/rq/0/view/workers"):
            page.goto(service.dashboard + path)
            page.get_by_text("ticks-default").first.wait_for()
        assert page.faults == []


def test_a_foreign_host_a_post_and_requeue_change_nothing(service):
    service.enqueue(delay="1h")
    queue, url = service.ledger.queues.named("ticks"), service.dashboard
    [job] = queue.scheduled_job_registry.get_job_ids()
    service.ledger.redis.zadd(queue.failed_job_registry.key, {job: 2**40})
    for host in ("evil.example.com", "127.0.0.1.evil.example.com", "localhost@evil.example.com", "["):
        assert {requests.get(url + path, headers={"Host": host}).status_code for path in ("/", "/rq/")} <= {400, 403}
    for path in (f"/rq/requeue/{queue.name}", f"/rq/queue/{queue.name}/scheduled/empty", f"/rq/job/{job}/delete"):
        assert {requests.request(method, url + path).status_code for method in ("GET", "POST", "HEAD")} <= {403, 405}
    assert requests.post(url).status_code == 405
    assert (queue.scheduled_job_registry.get_job_ids(), queue.count, service.forge.requests) == ([job], 0, [])
    assert requests.get(url, headers={"Host": "localhost:9181"}).ok


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_rq_unpickles_nothing_and_reflects_nothing(service):
    service.enqueue(delay="1h")
    job, url = service.record().ticks["fix"].id, service.dashboard
    service.ledger.redis.hset(f"rq:job:{job}", "meta", pickle.dumps(Bomb(service.root / "unpickled")))
    assert requests.get(f"{url}/rq/0/view/job/{job}").ok
    requests.get(f"{url}/rq/0/data/job/{job}.json")
    assert not (service.root / "unpickled").exists()
    for path in ("view/jobs/';alert(1);'/queued/8/asc/1", "data/jobs/x/nope/8/asc/1.json", "view/job/gone"):
        assert requests.get(f"{url}/rq/0/{path}").status_code == 404
    assert str(service.home) not in requests.get(f"{url}/rq/").text


def test_no_transcript_is_served(service):
    service.reviewed()
    name = f"transcripts/{service.tick().runs[0].id}.jsonl"
    for path in (name, f"static/..%2f..%2f{name}", f"static/{service.home}/{name}"):
        assert requests.get(f"{service.dashboard}/{path}").status_code == 404


def test_healthz_fails_when_ticks_are_overdue(service):
    url = f"{service.dashboard}/healthz"
    service.enqueue(delay="1h")
    assert requests.get(url).text == "ok"
    (ticks := service.part("ticks")).suspend()
    record = service.record()
    late = record.ticks["fix"].model_copy(update={"id": "late", "due": record.active_at - 120})
    service.overwrite(record.model_copy(update={"ticks": {late.role: late}}))
    service.ledger.beat("ticks", "a scheduler that is alive but stuck")
    answer = requests.get(url)
    ticks.resume()
    assert answer.status_code == 503 and "over a minute late" in answer.text
    service.until(lambda: requests.get(url).ok)
