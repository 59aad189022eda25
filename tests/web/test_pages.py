from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone, open_page, unlock
from tests.support.gallery import HOSTILE, add_rarer_states, fill, fill_with_hostile_text


@pytest.fixture
def service(world):
    world.configure(dashboard="127.0.0.1:0")
    world.up()
    return world


def test_the_front_page_in_a_browser(service):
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
        assert ready.get_by_text("On github.com").get_attribute("href") == "https://github.com/acme/widgets/pull/118"
        assert "$25.00 held until" in page.locator(".pr", has_text="#131").inner_text()
        assert page.locator(".chart g").count() == 14 and page.locator(".chart .bar").count() == 1
        for number, state in add_rarer_states(service).items():
            page.locator(".pr", has_text=f"#{number}").locator(".state", has_text=state).wait_for()

        colours = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(colours) == 2 and fits_a_phone(page)

        unlock(page, service)
        page.get_by_role("button", name="Cancel acme/widgets#141").click()
        page.get_by_role("button", name="Stop following").click()
        service.reaches("stop cancelled", 141)
        assert fits_a_phone(page) and page.faults == []


def test_outside_text_stays_text(service):
    fill_with_hostile_text(service)
    service.script(fix=[["say", HOSTILE], ["pause", "go"], ["shell", "git commit -qaF work.txt && git push -q"]])
    pull = service.reviewed(3, title=HOSTILE)
    pull.notes[-1].body = pull.notes[-1].body.replace("## review", HOSTILE)
    service.enqueue(3)
    (Path(service.paused("go") and service.agent_events()[-1]["folder"]) / "work.txt").write_text(HOSTILE)

    def shows_as_text(*places):
        for place in places:
            expect(page.locator(place).first).to_contain_text("<img src=x", timeout=40_000)
        assert page.locator("img, a[href^=javascript]").count() == 0 and page.title() != "pwned"
        assert not {"\x1b", "\u202e"} & set(page.content()) and fits_a_phone(page)

    with open_page() as page:
        unlock(page, service)
        shows_as_text(".pr h2", ".message")
        for number in (1, 2):
            page.goto(f"{service.dashboard}/pr/github.com/acme/widgets/{number}")
            shows_as_text("h1", *([".said", "#timeline"] if number == 1 else []))
        page.goto(f"{service.dashboard}/pr/github.com/acme/widgets/3")
        shows_as_text(".finding", ".progress")
        service.release("go")
        page.get_by_text("Diff", exact=True).click()
        shows_as_text(".commit-list", ".commit-header", ".added")
        assert page.faults == []


def test_an_update_that_reorders_the_page_keeps_what_the_person_did(service):
    update = """async html => {
        const {updateInPlace} = await import("/static/morph.js");
        const fresh = document.createElement("main");
        fresh.innerHTML = html;
        updateInPlace(document.querySelector("main"), fresh);
    }"""

    def show(numbers, words=""):
        card = "<details data-key={0}><summary>Card {0}</summary><code class=command>run {0}</code>{1}</details>"
        page.evaluate(update, "".join(card.format(number, words) for number in numbers))

    with open_page(viewport={"width": 400, "height": 200}) as page:
        page.route("**/live.js", lambda route: route.fulfill(body="", content_type="text/javascript"))
        page.goto(service.dashboard)
        show(range(40))
        (summary := page.get_by_text("Card 20")).click()
        page.get_by_text("run 20").click()
        summary.focus()
        show([50, 20, *range(10), *range(21, 40)], "new")
        show([*range(5, 18), 51, 20, 50, *range(21, 40)], "newer")
        expect(summary).to_be_focused()
        assert page.evaluate("String(getSelection())").strip() == "run 20"
        assert page.locator("[open]").inner_text().split() == ["Card", "20", "run", "20newer"]

        summary.scroll_into_view_if_needed()
        summary.blur()
        place = summary.bounding_box()
        show([60, 61, *range(5, 18), 51, 20, 50, *range(21, 40)])
        assert summary.bounding_box() == pytest.approx(place, abs=1) and page.faults == []


def test_a_foreign_host_is_refused(service):
    for host in ("evil.example.com", "127.0.0.1.evil.example.com", "localhost@evil.example.com", "["):
        assert requests.get(service.dashboard, headers={"Host": host}).status_code in (400, 403)
    assert requests.get(service.dashboard, headers={"Host": "localhost:9181"}).ok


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
