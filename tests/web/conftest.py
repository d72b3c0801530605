import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import eventually, missing

# Looked up now, before a test's own PATH is in force.
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]

expect.set_options(timeout=60_000)


def link_of(meerkat, *card):
    eventually(lambda: meerkat.state.dashboard.exists() and meerkat.json("status")["dashboard_url"])
    return meerkat("open", "--no-browser", *card).stdout.strip()


@pytest.fixture
def signed_in(meerkat):
    """A client of a running supervisor's dashboard, as a program is that followed the link of ``meerkat open``."""
    meerkat.start()
    link = httpx.URL(link_of(meerkat))
    origin = f"http://127.0.0.1:{link.port}"
    with httpx.Client(base_url=origin, headers={"origin": origin}, trust_env=False, timeout=60) as client:
        assert client.get(link, follow_redirects=True).status_code == 200
        yield client


@pytest.fixture
def page():
    """A page in Chromium. Its ``errors`` are what the console and the scripts complained of."""
    if CHROMIUM is None:
        missing("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_context().new_page()
        page.errors = []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        browser.close()
