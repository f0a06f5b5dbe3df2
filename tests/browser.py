"""Fixtures and checks for tests in a real browser."""

import errno
import shutil
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 390, "height": 844}
DISK_FULL_MESSAGE = "The disk that holds /srv/<b>data</b> is full."


@pytest.fixture(scope="session")
def browser():
    names = ["chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def make_page(browser, live_server, make_client, settings):
    """make_page(user, **context_options) returns a page signed in as `user`, or anonymous for None.

    Paths are relative to the live server. A script error or a violation of the content security
    policy fails the test.
    """
    contexts, errors = [], []

    def record_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def open_page(user, **options):
        context = browser.new_context(base_url=live_server.url, **{"viewport": LAPTOP} | options)
        contexts.append(context)
        if user:
            name = settings.SESSION_COOKIE_NAME
            value = make_client(user).cookies[name].value
            context.add_cookies([{"name": name, "value": value, "url": live_server.url}])
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", record_violation)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


def reopen_online(page, url):
    """Leave `page` while it is still offline, then restore the connection and open `url`."""
    # Chromium's offline emulation lapses while a page unloads, which would let that page send.
    page.evaluate("() => { window.fetch = () => Promise.reject(new TypeError('Offline')) }")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("about:blank")
    page.context.set_offline(False)
    page.goto(url)


def assert_accessible(page):
    # Contrast is measured at the end of a colour transition. A progress bar's animation never ends.
    page.evaluate("document.getAnimations().forEach(it => it.transitionProperty && it.finish())")
    options = {"runOnly": WCAG, "resultTypes": ["violations"], "preload": False}
    violations = Axe().run(page, options=options).response["violations"]
    found = [(each["id"], [node["html"] for node in each["nodes"][:3]]) for each in violations]
    assert found == [], f"{page.url}: {found}"


@contextmanager
def fill_disk(function_path):
    """Make the function at `function_path` fail as it would on a full disk."""
    with (
        patch(function_path, side_effect=OSError(errno.ENOSPC, "No space left on device")),
        patch("mtifl_eval.core.middleware.diagnose_full_disk", return_value=DISK_FULL_MESSAGE),
    ):
        yield
