"""Alerts reach NOTIFY, whether that is a command or a URL."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.waiting import eventually


def test_a_notifier_that_hangs_delays_nothing_and_its_alert_is_tried_again(meerkat, folder, tmp_path):
    meerkat.configure(NOTIFY=f"mkdir {tmp_path}/first && exec tail -f /dev/null; cat >> {tmp_path}/sent")
    failing = meerkat.add(folder, "Fails", "--run", "false")
    meerkat.start()
    eventually((tmp_path / "first").exists)

    meerkat.reaches(meerkat.post("plain", meta={"run": "true"}), "in_review")

    assert not (tmp_path / "sent").exists()
    eventually(lambda: (tmp_path / "sent").exists() and f'"card": "{failing}"' in (tmp_path / "sent").read_text())


def test_an_alert_goes_to_a_url(meerkat, folder):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.timeout = 45
        meerkat.configure(NOTIFY=f"json://127.0.0.1:{server.server_port}/secret-path")
        card = meerkat.add(folder, "Fails", "--run", "false")
        meerkat.start()
        server.handle_request()

    assert f"{card} is blocked" in received[0]["message"]
    assert "secret-path" not in meerkat.log() + meerkat("config", "list").stdout
