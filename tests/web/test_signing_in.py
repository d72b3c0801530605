"""A browser stays signed in, and tells other servers on 127.0.0.1 nothing that opens the dashboard."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from loopstate.dashboard import dashboard_to_serve, read_dashboard
from supervisor.web.access import Access
from tests.web.conftest import link_of
from tests.web.test_guard import REQUESTS

TITLE = "A private title"


@pytest.fixture
def neighbour():
    """Another server on 127.0.0.1. Its ``received`` holds the headers of every request."""

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            server.received.append({name.lower(): value for name, value in self.headers.items()})
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>A dev server</h1>")

    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def assert_useless(meerkat, received, folder):
    """Replay each set of headers on every route, as it came and with only its cookies, under the dashboard's origin."""
    origin = meerkat.json("status")["dashboard_url"].removesuffix("/")
    own = {"host": origin.removeprefix("http://"), "origin": origin, "sec-fetch-site": "same-origin"}
    replays = [*received, *({"cookie": cookie} for cookie in {each.get("cookie", "") for each in received})]
    card = {"title": "Run", "folder": str(folder), "script": "true"}
    with httpx.Client(base_url=origin, trust_env=False, timeout=60) as client:
        shell = client.get("/", headers={"sec-fetch-dest": "document"}).text
        for headers in replays:
            for method, path in [*REQUESTS, ("GET", "/?ticket=guessed")]:
                answer = client.request(method, path, headers=headers | own, data=card if method == "POST" else None)
                assert answer.status_code == 401 or answer.text == shell, (method, path)
                assert TITLE not in answer.text
                assert "set-cookie" not in answer.headers
    seen = meerkat.json("status")
    assert ([card["title"] for card in seen["cards"]], seen["holds"]) == ([TITLE], [])


def test_what_another_server_receives_opens_nothing(meerkat, folder, page, neighbour):
    meerkat.add(folder, TITLE, "--run", "true")
    meerkat.start()
    page.goto(link_of(meerkat))
    expect(page.locator("#cards")).to_contain_text(TITLE)
    dashboard = page.url

    page.evaluate("url => { location = url }", neighbour.url)
    page.wait_for_url(neighbour.url + "/")
    page.evaluate("url => fetch(url + '?ticket=guessed', {mode: 'no-cors'}).catch(() => {})", dashboard)
    page.evaluate("url => { location = url + '?ticket=guessed' }", dashboard)
    expect(page.locator("#cards")).to_contain_text(TITLE)
    page.goto(neighbour.url + "/cards/PLAI-0001")

    assert_useless(meerkat, neighbour.received, folder)
    assert page.evaluate("() => localStorage.length") == 0
    assert read_dashboard(meerkat.state).token not in json.dumps(page.context.storage_state())


def test_the_first_releases_cookie_opens_nothing_and_a_program_still_gets_in(meerkat, folder, page, neighbour):
    meerkat.add(folder, TITLE, "--run", "true")
    old = Access("a" * 64)
    meerkat.state.dashboard.write_text(json.dumps({"version": 1, "token": old.token, "port": 0, "pid": None}))
    page.context.add_cookies([{"name": old.cookie_name, "value": old.token, "url": neighbour.url}])
    page.goto(neighbour.url)
    assert old.token in neighbour.received[0]["cookie"]
    meerkat.start()

    page.goto(link_of(meerkat))

    expect(page.locator("#cards")).to_contain_text(TITLE)
    assert_useless(meerkat, neighbour.received, folder)
    new = read_dashboard(meerkat.state)
    assert dashboard_to_serve(meerkat.state) == new
    for name in (old.cookie_name, Access(new.token).cookie_name):
        assert TITLE in httpx.get(new.url, cookies={name: new.token}, trust_env=False, timeout=60).text


def test_one_link_serves_reloads_history_and_a_second_tab_but_no_second_browser(meerkat, repo, page):
    card = meerkat.add(repo, TITLE, "--run", "seq 300 > numbers.txt; echo '<h1>markup</h1>'")
    meerkat.start()
    meerkat.reaches(card, "in_review")
    link = link_of(meerkat, card)
    page.goto(link)
    bookmark = page.url
    assert bookmark == link.partition("?")[0]

    page.evaluate("() => scrollTo(0, 900)")
    page.reload()
    page.wait_for_function("() => scrollY === 900")
    page.keyboard.press("c")
    expect(page.get_by_label("Title")).to_be_focused()
    page.keyboard.type("Half typed")
    page.go_back()
    page.wait_for_function("() => scrollY === 900")
    page.go_forward()
    expect(page.get_by_label("Title")).to_have_value("Half typed")
    assert page.errors == []

    tab = page.context.new_page()
    for address in (bookmark, link):
        tab.goto(address)
        expect(tab.get_by_role("heading", level=1)).to_have_text(TITLE)
    tab.goto(f"{bookmark}/transcript")
    expect(tab.locator("body")).to_contain_text("<h1>markup</h1>")

    stranger = page.context.browser.new_page()
    stranger.goto(link)
    expect(stranger.locator("#refusal")).to_contain_text("That link has been used")
