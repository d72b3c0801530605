"""The dashboard can run code, so it answers only whoever ran ``meerkat open``, from its own pages."""

import socket

import httpx
import pytest

from supervisor.web.access import SIGN_IN_SECONDS, TICKET_SECONDS, Access, is_own_request
from supervisor.web.app import ROUTES
from tests.support.waiting import eventually
from tests.web.conftest import link_of

REQUESTS = [
    (method, route.path.format(card="PLAI-0001", action="cancel", status="todo"))
    for route in ROUTES
    for method in route.methods
]


def test_every_route_wants_the_cookie_and_its_own_host_and_origin(meerkat, signed_in, folder):
    card = {"title": "Run", "folder": str(folder), "script": "true"}
    cookie = "; ".join(f"{name}={value}" for name, value in signed_in.cookies.items())
    strangers = [
        (401, {"cookie": ""}),
        (401, {"cookie": cookie[:-1]}),
        (401, {"cookie": "", "x-meerkat-key": "9999999999-" + "0" * 32}),
        (403, {"cookie": cookie, "host": "rebound.example", "origin": "http://rebound.example"}),
        (403, {"cookie": cookie, "origin": "http://127.0.0.1:1"}),
        (403, {"cookie": cookie, "origin": "null"}),
    ]

    for method, path in [*REQUESTS, ("GET", "/nowhere")]:
        for code, headers in strangers:
            answer = signed_in.request(method, path, headers=headers, data=card)
            assert answer.status_code == code, (method, path, headers)
            assert answer.headers["content-security-policy"].startswith("default-src 'none';")

    seen = meerkat.json("status")
    assert (seen["cards"], seen["holds"]) == ([], [])


def test_a_link_works_once_and_leaves_a_program_a_strict_cookie(meerkat):
    meerkat.start()
    link = link_of(meerkat, "shop-0001")

    first, second = (httpx.get(link, trust_env=False) for _ in range(2))

    assert (first.status_code, first.headers["location"]) == (303, "/cards/shop-0001")
    assert {"httponly", "samesite=strict"} <= set(first.headers["set-cookie"].lower().split("; "))
    assert second.status_code == 401
    (token,) = first.cookies.values()
    assert token not in link + meerkat.log() + meerkat("status", "--json").stdout
    assert meerkat.state.dashboard.stat().st_mode & 0o077 == 0


def test_a_used_link_stays_used_after_a_restart(meerkat):
    meerkat.start()
    assert httpx.get(link := link_of(meerkat), trust_env=False).status_code == 303

    meerkat.kill()
    meerkat.start()

    assert (
        httpx.get(link_of(meerkat).partition("?")[0] + "?" + link.partition("?")[2], trust_env=False).status_code == 401
    )


def test_a_ticket_expires_and_fits_only_its_token():
    access = Access("a" * 64)

    assert not access.redeem(access.ticket(0), TICKET_SECONDS + 1)
    assert not access.redeem(Access("b" * 64).ticket(0), 0)
    assert not access.redeem("é-\ud800-x", 0)
    assert access.redeem(access.ticket(0), TICKET_SECONDS)


def test_a_key_lasts_30_days_fits_only_its_token_and_port_and_is_no_ticket():
    access = Access("a" * 64)
    key = access.key(9528, 0)

    assert access.admits_key(key, 9528, SIGN_IN_SECONDS)
    assert not access.admits_key(key, 9528, SIGN_IN_SECONDS + 1)
    assert not access.admits_key(key, 9529, 0)
    assert not Access("b" * 64).admits_key(key, 9528, 0)
    assert not any(access.admits_key(other, 9528, 0) for other in (f"9{key}", access.ticket(0), "é-\ud800", ""))
    assert not any(access.redeem(ticket, 0) for ticket in (key, f"key 9528 {key}"))


@pytest.mark.parametrize(
    ("host", "origin", "changes", "is_own"),
    [
        ("localhost:8000", "http://localhost:8000", True, True),
        ("127.0.0.1:9", None, False, True),
        ("127.0.0.1:9", None, True, False),
        ("127.0.0.1.example:9", None, False, False),
        ("localhost:9@example", None, False, False),
        ("", None, False, False),
    ],
)
def test_whose_request_it_is(host, origin, changes, is_own):
    assert is_own_request(host, origin, changes=changes) is is_own


def test_a_taken_port_costs_only_the_dashboard(meerkat, folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        meerkat.configure(DASHBOARD_PORT=taken.getsockname()[1])
        card = meerkat.add(folder, "Run", "--run", "true")
        meerkat.start()

        meerkat.reaches(card, "in_review")
        eventually(lambda: "DASHBOARD_PORT" in meerkat.log())
        assert meerkat.json("status")["dashboard_url"] is None
