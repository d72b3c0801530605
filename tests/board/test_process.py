"""The board as a process: its lock, port, pointers and files."""

import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from supervisor.foundation.transport.embedded import EXIT_ALREADY_RUNNING, build_id
from supervisor.foundation.transport.pointer import read_pointer


def test_a_killed_board_comes_back_with_its_cards_token_and_port(start):
    first = start().ready()
    card, health = first.card(first.project()), first.health()
    assert (health["pid"], health["build"]) == (first.process.pid, build_id())
    assert {path.stat().st_mode & 0o077 for path in [first.files.data_dir, *first.files.data_dir.iterdir()]} == {0}
    first.process.kill()
    first.ended()

    second = start(port=first.pointer.port, env={"TASKD_TOKEN": "configured"}).ready()
    assert (second.read(card), second.token) == (card, first.token)
    assert [second.health()[name] for name in ("board_id", "revision")] == [health["board_id"], health["revision"]]
    assert read_pointer(second.user_pointer) == second.pointer
    assert second.http.get("/projects", headers={"authorization": "Bearer configured"}).status_code == 200
    second.process.send_signal(signal.SIGINT)
    assert second.ended() == (0, "")
    assert not second.files.pointer.exists()
    assert not second.user_pointer.exists()


def test_a_second_board_disturbs_neither_the_folder_nor_the_pointer_of_the_first(start):
    first = start().ready()
    same_folder, other_folder = start(), start(folder="other")
    status, errors = same_folder.ended()
    assert status == EXIT_ALREADY_RUNNING
    assert "already runs" in errors
    assert other_folder.ready().health()["board_id"] != first.health()["board_id"]
    other_folder.stop()
    assert read_pointer(first.user_pointer) == read_pointer(first.files.pointer) == first.pointer


def test_a_taken_port_is_an_error_unless_any_will_do(start):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        strict, easy = start(port=port, folder="strict"), start(port=port, flags=["--any-port"])
        status, errors = strict.ended()
        assert (status, errors.count("\n")) == (1, 1)
        assert f"port {port} is taken" in errors
        assert easy.ready().pointer.port != port


def test_an_unwritable_user_pointer_is_not_fatal(start, home):
    (home / "file").touch()
    assert start(host="localhost", user_pointer=home / "file/runtime.json").ready().stop() == (0, "")


def test_the_board_listens_on_ipv6(start):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    board = start(host="::1").ready()
    assert board.url.startswith("http://[::1]:")
    assert board.health()["status"] == "ok"


def write_database(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def tear_a_page(path):
    write_database(path, "CREATE TABLE board (id); CREATE TABLE tasks (id); PRAGMA user_version = 1")
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


@pytest.mark.parametrize(
    ("spoil", "remedy"),
    [
        (lambda path: path.write_bytes(b"not a database" * 100), "backup"),
        (tear_a_page, "backup"),
        (lambda path: write_database(path, "CREATE TABLE other (id)"), "backup"),
        (lambda path: write_database(path, "PRAGMA user_version = 99"), "Upgrade"),
    ],
)
def test_a_database_that_we_cannot_read_is_left_untouched(start, home, spoil, remedy):
    path = home / "data/meerkat-board.db"
    path.parent.mkdir()
    spoil(path)
    before = path.read_bytes()
    status, errors = start().ended()
    assert (status, errors.count("\n"), path.read_bytes()) == (1, 1, before)
    assert str(path) in errors
    assert remedy in errors


def test_a_busy_or_full_database_refuses_the_write_and_recovers(start):
    board = start().ready()
    body = {"project_id": board.project(), "title": "x", "description": "x" * 500_000}
    with closing(sqlite3.connect(board.files.database)) as stranger:
        stranger.execute("BEGIN IMMEDIATE")
        answer = board.send("POST", "/tasks", body)
    assert (answer.status_code, answer.headers["retry-after"], answer.json()["error"]["code"]) == (503, "1", "DB_BUSY")
    if sys.platform == "linux":
        process = psutil.Process(board.process.pid)
        soft, hard = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (400_000, hard))
        assert board.refusal("POST", "/tasks", body)["code"] == "DB_BUSY"
        process.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))
    assert board.get("/tasks")["tasks"] == []
    assert board.call("POST", "/tasks", body)["task"]["identifier"].endswith("-0001")


def test_the_board_loads_none_of_the_heavy_libraries():
    script = "import sys, supervisor.board.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-I", "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"pydantic", "httpx", "structlog", "psutil"} & set(loaded.split())
