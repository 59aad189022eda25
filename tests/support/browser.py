"""Headless Chromium, kept off the network."""

import os
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.tools import need


@contextmanager
def open_page(**options):
    """A page whose `faults` collects script errors, failed loads, and any request that leaves loopback."""
    quiet = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
    environment = {"HOME": os.environ["HOME"], "PATH": os.defpath}
    chromium = need("chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=quiet, env=environment).new_page(**options)
        page.faults = []
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and page.faults.append(message.text))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or page.faults.append(r.url))
        yield page


def unlock(page, world, *arguments):
    """Go where `pr-monitor open` says, and wait until the page has the key."""
    assert world.dashboard  # It is listening.
    page.goto(world.call("pr-monitor", "open", *arguments).stdout.split()[-1])
    page.locator(".top button").wait_for()


def wait_for_a_refresh(page):
    """A refresh starts only when the one before it has been shown."""
    for _ in range(2):
        page.wait_for_event("request", lambda request: request.resource_type == "fetch")


def tab_to(page, locator):
    for _ in range(100):
        if locator.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard does not reach {locator}")


def fits_a_phone(page):
    usual = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(usual)
    return width == 360
