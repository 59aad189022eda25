"""A browser on the real service, with a real Gitea behind it."""

import shlex
import signal
from datetime import date

import pytest
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone, open_page, tab_to, unlock, wait_for_a_refresh
from tests.support.gitea_project import FIX, REVIEW, SHIP
from tests.support.world import signal_all

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("gitea")]
expect.set_options(timeout=40_000)


@pytest.fixture
def page(world, project):
    world.env |= {"PR_MONITOR_DASHBOARD": "127.0.0.1:0", "GITEA_TOKEN": project.gitea.token("all")}
    with open_page(viewport={"width": 1100, "height": 500}) as page:
        yield page


def press(page, name, confirm=None):
    """By keyboard alone."""
    tab_to(page, page.locator("main").get_by_role("button", name=name))
    page.keyboard.press("Enter")
    if confirm:
        tab_to(page, page.get_by_role("button", name=confirm))
        page.keyboard.press("Enter")


def test_each_button_has_its_effect(world, project, page):
    project.open_pr(SHIP)
    world.script(review=[["shell", REVIEW]], fix=[["say", "I cannot reach the database."]])
    world.configure(delay=0)
    world.up()
    world.tick(1)
    unlock(page, world)
    tab_to(page, page.locator("a.name"))
    page.keyboard.press("Enter")
    runs, notice = page.locator("#runs"), page.locator("#notice")

    press(page, "Pause")
    expect(page.locator(".banner")).to_contain_text("aused")
    press(page, "Review now")
    world.reaches("wait paused", 1)
    assert world.agent_events() == []
    press(page, "Resume")
    assert (world.outcome(1).kind, world.outcome(1, count=2).outcome) == ("review", "no-progress")
    expect(page.locator("#findings")).to_contain_text("No test.")
    expect(runs).to_contain_text("I cannot reach the database.")

    tree = world.git("rev-parse", "topic^{tree}")
    looking = [["say", "Looking at upload()."], ["shell", "echo tool-output"], ["pause", "go"]]
    world.script(fix=[*looking, "push", ["shell", FIX], ["spend", 1.5], ["say", "I added a test."]])
    press(page, "Retry")
    expect(page.locator(".progress li")).to_have_text(["Looking at upload().", "Bash"])
    assert "tool-output" not in page.content()
    world.release("go")
    fix = page.locator("#run-3")
    expect(fix.locator(".state")).to_have_text("Done")
    expect(fix.locator(".said")).to_have_text("I added a test.")
    assert "$1.50" in fix.inner_text() and project.pull["head"]["sha"][:7] in fix.inner_text()
    assert f"{date.today().day} {date.today():%b}" in page.inner_text("#timeline")
    expect(page.locator("#findings")).to_contain_text("None.")
    tab_to(page, fix.locator("summary"))
    page.keyboard.press("Enter")
    expect(fix.locator(".file summary")).to_contain_text("fixed.txt +1")
    wait_for_a_refresh(page)
    assert fix.locator(".added").is_visible() and fits_a_phone(page)

    world.script(check=[["pause", "never"]])
    press(page, "Review now")
    world.paused("never")
    expect(page.locator(".held")).to_contain_text("$25.00 held until")
    press(page, "Cancel", confirm="Go back")
    wait_for_a_refresh(page)
    assert not world.record(1).launch.cancelled
    press(page, "Cancel", confirm="Stop following")
    assert world.outcome(1, count=4).outcome == "cancelled"
    expect(notice).to_contain_text("no longer followed")

    pushed = project.pull["head"]["sha"]
    press(page, "Undo", confirm="Push the revert")
    expect(fix).to_contain_text("Undone by")
    world.git("fetch", "-q")
    assert world.git("rev-parse", "origin/topic^", "origin/topic^{tree}").split() == [pushed, tree]
    assert page.faults == []


def test_the_front_page_keeps_your_place_and_says_when_it_is_out_of_date(world, project, page):
    project.open_pr(SHIP, REVIEW)
    world.script(fix=[])
    world.up()
    for number in range(11, 19):
        world.enqueue(number, delay="1h")
    world.tick(1)
    unlock(page, world)

    page.locator(".pr .command").click()
    command = page.evaluate("String(getSelection())").strip()
    world.call("pr-monitor", "cancel", 11)
    expect(page.locator(".pr", has_text="#11").locator(".state")).to_have_text("Cancelled")
    assert page.evaluate("String(getSelection())").strip() == command

    link = page.locator("a.name", has_text="#14")
    link.evaluate("link => (link.focus(), link.scrollIntoView({block: 'center'}))")
    place = link.bounding_box()
    world.enqueue(19, delay="1h")
    page.locator(".pr", has_text="#19").wait_for()
    assert link.bounding_box() == pytest.approx(place, abs=1) and page.evaluate("scrollY") > 0
    expect(link).to_be_focused()

    elsewhere = world.checkout_of("acme/other")
    world.call(*shlex.split(command), cwd=elsewhere)
    assert world.outcome(1, count=2) and len([record for record in world.records() if record.target.pr == 1]) == 1

    warning, web = page.locator(".warning:visible"), world.part("web")
    signal_all([web], signal.SIGSTOP)
    try:
        expect(warning).to_be_in_viewport()
        assert "not answering" in warning.inner_text() and "Service up" not in page.inner_text("main")
    finally:
        signal_all([web], signal.SIGCONT)
    expect(warning).to_have_count(0)

    signal_all([ticks := world.part("ticks")], signal.SIGSTOP)
    try:
        expect(warning).to_contain_text("The service is down")
        expect(warning).to_be_in_viewport()
    finally:
        signal_all([ticks], signal.SIGCONT)
    expect(warning).to_have_count(0)

    world.down()
    expect(warning).to_contain_text("not answering")
    expect(warning).to_be_in_viewport()
