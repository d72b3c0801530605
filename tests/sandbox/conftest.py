import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.repositories import git


@pytest.fixture
def shop(meerkat, stub, repo, confined):
    """A project whose runs are confined. Returns a function that adds a card with these steps, and runs it."""
    meerkat.configure(WORKFLOW="no")
    meerkat("project", "add", repo, *confined)

    def deliver(*steps, status="in_review", **fields):
        card = meerkat.post("shop", description="\n".join(steps), **fields)
        meerkat.run_until_idle()
        assert meerkat.status_of(card) == status, meerkat("logs", card).stdout + str(meerkat.show(card)["waiting"])
        return card

    return deliver


@pytest.fixture
def subjects(repo):
    return lambda card: git(repo, "log", "--reverse", "--format=%s", f"main..lane/{card}").split("\n")


class SaysItsPort(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(self.server.server_port).encode())


@pytest.fixture
def two_servers():
    """The ports of two web servers on loopback."""
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), SaysItsPort) for _ in range(2)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    yield [server.server_port for server in servers]
    for server in servers:
        server.shutdown()
        server.server_close()
