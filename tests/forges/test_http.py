"""A forge that is down, limits the rate, refuses, or sends its callers elsewhere."""

import secrets
import threading
import time
import traceback
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from supervisor.forges import http
from supervisor.forges.forge import ForgeRefused, ForgeUnavailable
from tests.support.forges.serving import Response, Server
from tests.support.repositories import commit_files, git
from tests.support.waiting import eventually


@pytest.fixture
def front(github_hub):
    return github_hub.front()


@pytest.fixture
def forge(github_hub, front):
    return github_hub.forge(url=front.url)


@pytest.fixture
def serve():
    servers = []
    yield lambda answer: servers.append(Server(answer)) or servers[-1]
    for server in servers:
        server.end()


def test_a_front_passes_git_and_the_api_on_and_tells_of_writes(hub, tmp_path):
    front, number, seen = hub.front(), hub.open_issue("owner", "Fix it"), []
    front.after_write = lambda: seen.append(len(hub.comments(number)))
    forge = hub.forge(url=front.url)

    forge.comments(number)
    forge.add_comment(number, "Queued")

    assert seen == [1]
    assert [(each.method, each.status, each.had_token) for each in front.requests] == [
        ("GET", 200, True),
        ("POST", 201, True),
    ]
    git(tmp_path, "clone", hub.clone_url("bot").replace(hub.url[7:], front.url[7:]), "work")
    commit = commit_files("work", {"big.txt": secrets.token_hex(2**20)})  # sent in chunks
    git("work", "push")
    eventually(lambda: hub.branches() == {"main": commit})


def test_a_wrong_token_is_refused_and_not_quoted(hub):
    for token, words in {"wrong-secret": "401.*valid", "secret\nword": "one word", "sécret": "one word"}.items():
        with pytest.raises(ForgeRefused, match=words) as caught:
            hub.forge(token=token).rights()
        assert "cret" not in caught.value.message


@pytest.mark.parametrize(
    "reply",
    [
        (502, {}, b"<html>Bad gateway</html>"),
        (200, {"content-type": "text/html"}, b"<html>Sign in</html>"),
        (200, {}, b'[{"id": 1}]'),
        (304, {}),
        (307, {"location": "/api/v3/user"}),
    ],
)
def test_what_is_not_the_apis_reply_is_an_outage(forge, front, reply):
    front.fail_with = reply
    for call in (forge.rights, lambda: forge.labelled_issues("meerkat"), lambda: forge.close_issue(1)):
        with pytest.raises(ForgeUnavailable):
            call()

    front.fail_with = None
    assert forge.rights().login == "bot"


def test_a_forge_that_is_down_or_silent_is_an_outage(github_hub, forge, front, serve, monkeypatch):
    front.end()
    with pytest.raises(ForgeUnavailable, match="cannot be reached"):
        forge.rights()

    monkeypatch.setattr(http, "CALL_SECONDS", 0.1)
    released = threading.Event()
    silent = serve(lambda _: released.wait() and Response(204))
    with pytest.raises(ForgeUnavailable, match="in time"):
        github_hub.forge(url=silent.url).rights()
    released.set()


@pytest.mark.parametrize("status", [401, 403, 404, 422])
def test_a_refusal_has_the_forges_words_but_never_the_token(github_hub, forge, front, status):
    token = github_hub.token("bot")
    headers = {"x-ratelimit-remaining": "4000", "x-ratelimit-reset": "9999999999"}
    front.fail_with = (status, headers, b'{"message": "No use for %s"}' % token.encode())

    with pytest.raises(ForgeRefused, match=r"No use for \[token\]") as caught:
        forge.rights()

    assert token not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "reply",
    [
        (429, {}),
        (429, {"retry-after": "Fri, 15 Jan 2027 08:00:00 GMT"}),
        (403, {"retry-after": "600"}),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "9999999999"}),
        (403, {}, b'{"message": "You have exceeded a secondary rate limit."}'),
    ],
)
def test_nothing_is_sent_while_the_rate_is_limited(forge, front, reply):
    front.fail_with = reply
    for _ in range(3):
        with pytest.raises(ForgeUnavailable, match="limits the rate"):
            forge.rights()
        front.fail_with = None

    assert len(front.requests) == 1


def test_calls_go_on_when_the_limit_ends(forge, front):
    def rights():
        with suppress(ForgeUnavailable):
            return forge.rights()

    began, front.fail_with = time.monotonic(), (429, {"retry-after": "1"})
    assert rights() is None
    front.fail_with = None

    eventually(rights)
    assert time.monotonic() - began >= 1


def test_no_redirect_or_link_takes_the_token_elsewhere(forge, front, serve):
    asked = []
    elsewhere = serve(lambda request: asked.append(request) or Response.of_json(200, []))

    front.fail_with = (307, {"location": f"{elsewhere.url}/api/v3/user"})
    with pytest.raises(ForgeRefused, match="--forge-url"):
        forge.rights()
    front.fail_with = (200, {"link": f'<{elsewhere.url}/next>; rel="next"'}, b"[]")
    with pytest.raises(ForgeRefused, match="more than 100 pages"):
        forge.comments(1)

    assert asked == []


def test_only_other_hosts_are_reached_through_a_proxy(github_hub, serve, monkeypatch):
    asked = []
    proxy = serve(lambda request: asked.append(request.target) or Response.of_json(200, []))
    monkeypatch.setenv("HTTP_PROXY", proxy.url)

    github_hub.forge().rights()
    github_hub.forge(url="http://forge.invalid").labelled_issues("meerkat")

    assert [target.partition("/api")[0] for target in asked] == ["http://forge.invalid"]


def test_calls_are_sent_one_at_a_time(github_hub, serve):
    busy, overlaps = threading.Lock(), []

    def answer(_):
        overlaps.append(busy.locked())
        with busy:
            threading.Event().wait(0.02)  # a slow forge
        return Response.of_json(200, [])

    forge = github_hub.forge(url=serve(answer).url)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(forge.comments, range(4)))

    assert overlaps == [False] * 4


def test_the_cache_forgets_what_was_used_longest_ago(github_hub, forge, front, monkeypatch):
    monkeypatch.setattr(http, "CACHED_REPLIES", 2)
    for _ in range(3):
        github_hub.open_issue("owner", "Fix it")

    for number in (1, 2, 1, 3, 1, 2):
        forge.issue(number)

    assert [each.status for each in front.requests] == [200, 200, 304, 200, 304, 200]


@pytest.mark.anyio
async def test_a_huge_log_is_read_in_little_memory(serve):
    log = Response(200, {}, b"2027-01-15T08:00:00.1234567Z noise\n" * 1_000_000 + b"the end")
    client = http.ForgeHttp(serve(lambda request: log if request.target == "/log" else Response(404)).url, "token")
    assert await client.end_of_log("/expired") is None

    tracemalloc.start()
    try:
        end = await client.end_of_log("/log")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        await client.aclose()

    assert end.endswith("noise\nthe end")
    assert peak < len(log.body) / 4
