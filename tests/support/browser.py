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
