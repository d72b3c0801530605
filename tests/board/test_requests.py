"""The token, and input that is not what a route expects."""

import socket
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.board.routes.table import READS, WRITES
from supervisor.foundation.vocabulary import MAX_BODY_BYTES
from tests.board.harness import REASON, report

ROUTES = [(method, path) for method, path, _ in READS + WRITES]
WRONG_VALUES = [None, True, -1, 1.5, "", "x", [], [[]], ["x"], {}, {"x": []}]
QUERY_NAMES = "project_id status assignee assignee_id kind label target meta parent review_of limit offset after order"


def send_without_token(board, method, path, **headers):
    request = board.http.build_request(method, path)
    del request.headers["authorization"]
    request.headers.update(headers)
    return board.http.send(request)


def test_every_route_but_health_wants_the_token_even_on_loopback(board):
    for method, path in [*ROUTES, ("GET", "/events"), ("GET", f"{board.url}/meta"), ("GET", "/unknown")]:
        answer = send_without_token(board, method, f"{path}?token={board.token}")
        assert (answer.status_code, answer.json()["error"]["details"]) == (401, {"reason": "missing_token"})
    wrong = send_without_token(board, "GET", "/projects", authorization=f"Bearer {board.token[:-1]}")
    assert (wrong.status_code, wrong.json()["error"]["details"]) == (401, {"reason": "bad_token"})
    assert send_without_token(board, "GET", f"{board.url}/health").json()["data"]["embedded"] is True
    assert board.get(f"{board.url}/meta")["dbPath"] == str(board.files.database)


def test_an_unknown_method_is_an_unknown_route(board):
    error = board.refusal("DELETE", "/tasks")
    assert (error["http"], error["details"]) == (404, {"method": "DELETE", "path": "/api/v1/tasks"})


@pytest.mark.parametrize(
    "value",
    [b"", b"\xff", rb'"\u0000"', rb'"\ud800"', rb'{"\udfff":1}', b"NaN", b"1e999", b"9" * 20, b"9" * 5000]
    + [b"[" * depth + b"]" * depth for depth in (40, 100_000)],
    ids=lambda value: f"{value[:12]}-{len(value)}",
)
def test_what_cannot_be_stored_is_refused(board, value):
    answer = board.http.post("/tasks", content=b'{"project_id":"demo","title":"x","meta":{"a":%s}}' % value)
    assert (answer.status_code, answer.json()["error"]["code"]) == (400, "VALIDATION_FAILED")


def test_an_oversize_body_is_refused_before_it_arrives(board):
    head = f"POST /api/v1/tasks HTTP/1.1\r\nHost: board\r\nAuthorization: Bearer {board.token}\r\n"
    with socket.create_connection(("127.0.0.1", board.pointer.port), timeout=10) as connection:
        connection.sendall(f"{head}Content-Length: {10**12}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert board.http.post("/tasks", content=iter([b" " * MAX_BODY_BYTES, b"{}"])).status_code == 413


def variants(value):
    """The value with one part, at any depth, replaced by something else."""
    yield from WRONG_VALUES
    if isinstance(value, dict):
        yield from (value | {key: variant} for key in value for variant in variants(value[key]))
    elif isinstance(value, list) and value:
        yield from ([variant, *value[1:]] for variant in variants(value[0]))


CARD = {"title": "x", "labels": ["a"], "meta": {"acceptance": ["a"]}, "kind": "task", "assignee": "a"}
FULL_REPORT = report(round=1, seg="a", leftovers="a", author={"kind": "pi", "id": "a"})


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/projects", {"id": "zz", "name": "x", "meta": {"prefix": "zz"}, "readme": "x"}),
        ("POST", "/tasks", CARD | {"project_id": "demo", "idem": None, "review_of": None, "identifier": None}),
        ("PATCH", "/tasks/{}", CARD | {"acceptance_drop": [], "assignee_id": None, "if_version": 0}),
        ("POST", "/tasks/{}/move", {"to": "blocked", "blocked_reason": "defect", "reason": REASON, "if_version": 0}),
        ("POST", "/tasks/{}/deliver", {"report": FULL_REPORT, "if_version": 0}),
        ("POST", "/tasks/{}/comments", {"body": "x", "kind": "note", "refs": ["a"]}),
        ("POST", "/tasks/{}/relations", {"type": "blocks", "target": "x"}),
        ("POST", "/tasks/{}/sessions", {"seg": "a", "owner": "a", "pid": 1, "status": "running", "meta": {}}),
    ],
)
def test_a_field_of_any_type_never_breaks_the_board(board, method, path, body):
    path = path.format(board.claimed()["id"])
    for variant in variants(body):
        assert board.send(method, path, variant).status_code < 500, variant


TEXT = st.text() | st.sampled_from(["\0", "9" * 30, "²", "0001-01-01T00:00+23:00", "9999-12-31T23:59:59.9999999", "="])


@settings(max_examples=200)
@given(
    route=st.sampled_from(ROUTES),
    segment=st.none() | TEXT,
    query=st.dictionaries(st.sampled_from(QUERY_NAMES.split()), TEXT, max_size=2),
    actor=st.dictionaries(st.sampled_from(["id", "kind"]), st.sampled_from([*WRONG_VALUES, "\0", "\ud800"])),
)
def test_no_path_query_or_actor_breaks_the_board(board, route, segment, query, actor):
    segment = board.card()["id"] if segment is None else quote(segment, safe="")
    pairs = "&".join(f"{name}={quote(value)}" for name, value in query.items())
    answer = board.send(route[0], f"{route[1].format(ref=segment, id=segment)}?{pairs}", actor=actor)
    assert answer.status_code < 500
    assert answer.json()["ok"] == (answer.status_code == 200)
