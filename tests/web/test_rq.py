"""The RQ dashboard under /rq."""

import pickle
import re
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest
import requests
from flask import Flask
from playwright.sync_api import expect
from rq.results import Result
from waitress import wasyncore
from waitress.server import create_server

from enqueue.config import Config
from enqueue.times import local
from tests.support.browser import open_page
from tests.support.gallery import HOSTILE, fill_with_hostile_text
from worker.service.rq_adapter import ThreadWorker
from worker.web.app import create_app
from worker.web.rq import mount_rq_dashboard

REGISTRIES = ["queued", "scheduled", "deferred", "started", "finished", "failed", "canceled"]
LINE = "acme/widgets#124 hold stale-block: The newest report is about " + "0123456789" * 30 + ". The end."
CUT_OFF = """[...document.querySelectorAll('html, .section :not(select)')]
    .filter(box => box.clientWidth && box.scrollWidth > box.clientWidth + 1).map(box => box.cloneNode().outerHTML)"""
expect.set_options(timeout=40_000)


@pytest.fixture
def queue(jobs):
    jobs.works_in_process = False  # The made-up jobs stay where they are put.
    return jobs.ledger.queues.named("ticks")


@pytest.fixture
def client(jobs):
    """On a bare app, so that no guard of the other pages stands in for the dashboard's own."""
    app = Flask(__name__)
    mount_rq_dashboard(app, jobs.ledger)
    return app.test_client()


@pytest.fixture
def site(jobs):
    sockets = {}
    server = create_server(create_app(Config().settings), map=sockets, listen="127.0.0.1:0")
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    yield f"http://127.0.0.1:{server.effective_port}"
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(lambda: wasyncore.close_all(sockets))
    thread.join()


def add_jobs(queue, registry, numbers, description=LINE):
    redis = queue.connection
    redis.sadd(queue.redis_queues_keys, queue.key)
    for number in numbers:
        job = queue.create_job(
            "builtins.print", job_id=f"{registry}-{number}", description=description, status=registry
        )
        job.save()
        if registry == "queued":
            queue.push_job_id(job.id)
        else:
            entry = f"{job.id}:execution" if registry == "started" else job.id
            redis.zadd(getattr(queue, f"{registry}_job_registry").key, {entry: 2**40 + number})
        if registry == "failed":
            Result.create_failure(job, ttl=3600, exc_string=f"Traceback:\n  {description}")
    return job


def add_busy_worker(queue, job):
    worker = ThreadWorker(queue, "busy", queue.connection, handlers=None)
    worker.register_birth()
    worker.prepare_execution(job)
    return worker


def refresh_often(page):
    page.evaluate("POLL_INTERVAL = 100")


def faults(page):
    """With no workers, /healthz answers 503."""
    return [fault for fault in page.faults if "503" not in fault]


def test_paging_in_every_registry_and_both_orders(client, queue):
    for registry in REGISTRIES:
        add_jobs(queue, registry, range(21))
        for order, numbers in (("asc", range(21)), ("dsc", range(20, -1, -1))):
            paths = [f"/rq/0/data/jobs/{queue.name}/{registry}/8/{order}/{page}.json" for page in (1, 2, 3, 4)]
            pages = [client.get(path).json["jobs"] for path in paths]
            assert [len(page) for page in pages] == [8, 8, 5, 0]
            assert [job["id"] for page in pages for job in page] == [f"{registry}-{number}" for number in numbers]


def test_no_route_changes_anything_with_any_method(client, queue):
    redis = queue.connection
    for registry in REGISTRIES:
        job = add_jobs(queue, registry, range(2))
    add_busy_worker(queue, job)
    redis.delete("rq:job:queued-0", job.key)  # RQ tidies up after missing jobs and workers as it reads.
    redis.sadd("rq:workers", "rq:worker:gone")
    options = client.application.redis_conn.connection_pool.connection_kwargs
    options["socket_timeout"] = 5
    before = {key: redis.dump(key) for key in redis.scan_iter()}

    parts = {"instance_number": "0", "queue_name": queue.name, "job_id": "failed-1", "order": "asc"}
    parts |= {"per_page": "8", "page": "1", "filename": "css/main.css"}
    rules = [rule.rule for rule in client.application.url_map.iter_rules() if rule.rule.startswith("/rq/")]
    templates = [re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule) for rule in rules]
    for path in {template.format(registry_name=name, **parts) for template in templates for name in REGISTRIES}:
        for method in ("POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
            assert client.open(path, method=method, follow_redirects=True).status_code == 405, (method, path)
        expected = {403, 405} if re.search("requeue|delete|empty|compact", path) else {200}
        for method in ("GET", "HEAD"):
            with client.open(path, method=method, follow_redirects=True) as answer:
                assert answer.status_code in expected, (method, path)

    assert {key: redis.dump(key) for key in redis.scan_iter()} == before
    assert options["socket_timeout"] == 5


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_it_unpickles_nothing_and_reflects_nothing(jobs, client, queue):
    job = add_jobs(queue, "scheduled", [1])
    queue.connection.hset(job.key, "meta", pickle.dumps(Bomb(jobs.root / "unpickled")))
    assert client.get(f"/rq/0/view/job/{job.id}").status_code == 200
    client.get(f"/rq/0/data/job/{job.id}.json")
    client.get(f"/rq/0/data/jobs/{queue.name}/scheduled/8/asc/1.json")
    assert not (jobs.root / "unpickled").exists()
    odd = ["0/view/jobs/';alert(1);'/queued/8/asc/1", "0/view/jobs/x/queued/8/up/1", "1/view/workers"]
    for path in [*odd, "0/data/jobs/x/nope/8/asc/1.json", "0/data/jobs/x/queued/0/asc/1.json", "0/view/job/gone"]:
        assert client.get(f"/rq/{path}").status_code == 404
    assert 'href="/"' in client.get("/rq/0/view/job/gone").text
    assert str(jobs.home) not in client.get("/rq/").text


def test_a_foreign_host_is_refused(site):
    for host in ("evil.example.com", "127.0.0.1.evil.example.com", "localhost@evil.example.com", "["):
        assert requests.get(f"{site}/rq/", headers={"Host": host}).status_code in (400, 403)


def test_real_ticks_are_shown_and_outside_text_stays_text(jobs, site):
    fill_with_hostile_text(jobs)
    jobs.enqueue(135, delay="1h")
    queue = jobs.ledger.queues.named("ticks")
    finished = map(queue.fetch_job, queue.finished_job_registry.get_job_ids())
    [judging] = [job for job in finished if "no-progress" in job.description]
    failed = add_jobs(queue, "failed", [1], HOSTILE)
    lists = [f"jobs/{queue.name}/{registry}/8/asc/1" for registry in ("finished", "failed")]
    with open_page() as page:
        for path in [*lists, f"job/{judging.id}", f"job/{failed.id}"]:
            page.goto(f"{site}/rq/0/view/{path}")
            page.get_by_text("<img src=x").first.wait_for()
            assert page.locator("img, a[href^=javascript]").count() == 0 and "pwned" not in page.title()
        page.get_by_role("link", name="Jobs").click()
        page.wait_for_selector(f"text=acme/widgets#135 role fix, due {local(jobs.record(135).ticks['fix'].due)}")
        assert faults(page) == []


def test_every_page_fits_a_phone_in_the_dark_and_has_only_controls_that_work(site, queue):
    add_jobs(queue, "queued", [1])
    job = add_jobs(queue, "failed", range(30))
    add_busy_worker(queue, job)
    lists = [f"jobs/{queue.name}/{registry}/2/asc/1" for registry in ("queued", "failed")]
    with open_page(viewport={"width": 360, "height": 700}, color_scheme="dark") as page:
        for path in ["queues", "workers", *lists, f"job/{job.id}"]:
            page.goto(f"{site}/rq/0/view/{path}")
            page.locator("tr[data-role]:not([data-role^=loading]), .description-scroll").first.wait_for()
            assert page.evaluate(CUT_OFF) == [], path
            assert page.locator(":is(button, .btn, [disabled], .disabled, a[href='#']):visible").count() == 0
            expect(page.locator(".container")).to_have_css("background-color", "rgb(25, 29, 37)")
            page.keyboard.press("Tab")
            expect(page.locator(":focus")).to_have_attribute("href", "/")
        assert faults(page) == []


def test_the_controls_of_a_list_by_keyboard(jobs, site, queue):
    add_jobs(queue, "finished", range(21))
    add_jobs(jobs.ledger.queues.named("runs"), "finished", [1])
    with open_page() as page:
        page.goto(f"{site}/rq/0/view/jobs/{queue.name}/started/8/asc/1")
        for control, key, path, rows in [
            ("#select-registry", "ArrowDown", "ticks-default/finished/8/asc/1", 8),
            (".page-link:text('2')", "Enter", "ticks-default/finished/8/asc/2", 8),
            (".page-link:text('»')", "Enter", "ticks-default/finished/8/asc/3", 5),
            ("#select-sort-order", "ArrowDown", "ticks-default/finished/8/dsc/1", 8),
            ("#select-per-page", "ArrowUp", "ticks-default/finished/9/dsc/1", 9),
            ("#select-queue", "ArrowUp", "runs-default/finished/9/dsc/1", 1),
        ]:
            page.press(control, key)
            page.wait_for_url(f"**/{path}")
            expect(page.locator("[data-role=job]")).to_have_count(rows)
        page.go_back()
        expect(page.locator("#select-queue")).to_have_value("ticks-default")
        for wrong in ("0", ""):
            page.fill("#select-per-page", wrong)
            page.press("#select-per-page", "Enter")
        page.press(".job_id a >> nth=0", "Enter")
        page.wait_for_url("**/job/finished-20")
        assert faults(page) == []


def test_times_are_local(site, queue):
    job = add_jobs(queue, "finished", [1])
    job.created_at = datetime(2024, 3, 5, 12, 30, 15, 987654, UTC)
    job.ended_at = datetime.now(UTC)
    job.save()
    with open_page(timezone_id="America/Los_Angeles", locale="en-US") as page:
        page.goto(f"{site}/rq/0/view/job/{job.id}")
        assert "3/5/2024, 4:30:15" in page.inner_text("p:has-text('Created at')")
        assert re.search("(second|minute)s? ago", page.inner_text("p:has-text('Ended at')"))


def test_a_refresh_keeps_the_focus_the_selection_and_the_place(site, queue):
    add_jobs(queue, "finished", range(40))
    with open_page() as page:
        page.goto(f"{site}/rq/0/view/jobs/{queue.name}/finished/40/dsc/1")
        refresh_often(page)
        page.add_style_tag(content="* { overflow-anchor: none }")  # As in a browser with no scroll anchoring.
        row = page.locator("[data-job-id=finished-20]")
        row.locator("a").focus()
        row.locator(".description").evaluate("line => getSelection().selectAllChildren(line)")
        place = row.bounding_box()["y"]
        add_jobs(queue, "finished", range(40, 43))
        page.wait_for_selector("[data-job-id=finished-42]")
        assert row.bounding_box()["y"] == pytest.approx(place, abs=1) and page.evaluate("scrollY") > 0
        assert page.inner_text(":focus") == "finished-20" and page.evaluate("String(getSelection())") == LINE
        shown = page.locator(".job_id").all_inner_texts()
        assert shown == [f"finished-{number}" for number in range(42, 2, -1)]

        page.focus(".page-link:text('»')")
        add_jobs(queue, "finished", range(43, 81))
        expect(page.locator(":focus")).to_have_attribute("href", re.compile("/dsc/3$"))


@pytest.mark.long
def test_a_warning_is_in_sight_while_the_service_hangs_or_is_stopped(world):
    world.configure(dashboard="127.0.0.1:0")
    world.up()
    job = add_jobs(world.ledger.queues.named("ticks"), "failed", [1])
    with open_page(viewport={"width": 360, "height": 400}) as page:
        page.goto(f"{world.dashboard}/rq/0/view/job/{job.id}")
        refresh_often(page)
        page.locator(".exc_info").scroll_into_view_if_needed()
        warning = page.get_by_role("alert")
        (web := world.part("web")).suspend()
        try:
            expect(warning).to_contain_text("The service is not answering")
            expect(warning).to_be_in_viewport(ratio=1)
            assert page.evaluate("scrollY") > 0
        finally:
            web.resume()
        job.connection.hset(job.key, "description", "It refreshes again.")
        page.wait_for_selector("text=It refreshes again.")
        expect(warning).to_be_empty()

        job.delete()
        expect(warning).to_contain_text("This job has expired")
        world.down()
        expect(warning).to_contain_text("The service is not answering")
