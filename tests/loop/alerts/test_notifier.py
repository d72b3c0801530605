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


def tries(file, card):
    """How often NOTIFY was given the alert that this card is blocked."""
    alerts = map(json.loads, file.read_text().split("\n")[:-1] if file.exists() else [])
    return sum((alert["type"], alert["card"]) == ("blocked", card) for alert in alerts)


def test_an_alert_that_is_refused_waits_out_its_pause_and_delays_no_later_one(meerkat, folder, tmp_path):
    refused, wanted = (meerkat.add(folder, title, "--run", "false") for title in ("Refused", "Wanted"))
    meerkat.configure(NOTIFY=f"tee -a {tmp_path}/tried | grep -q {wanted}", RETRY_BACKOFF="1h")

    meerkat.run_until_idle()

    assert tries(tmp_path / "tried", wanted) == 1
    assert tries(tmp_path / "tried", refused) == 1


def test_each_alert_is_tried_five_times_and_then_given_up(meerkat, folder, tmp_path):
    tried = tmp_path / "tried"
    meerkat.configure(NOTIFY=f"cat >> {tried}; false", RETRY_BACKOFF=0.0001)
    first = meerkat.add(folder, "Fails", "--run", "false")
    meerkat.start()
    eventually(lambda: tries(tried, first) >= 5)

    # The second alert takes longer to use up its tries than a sixth try of the first would take to come.
    second = meerkat.add(folder, "Fails too", "--run", "false")
    eventually(lambda: tries(tried, second) >= 5 or tries(tried, first) > 5)

    assert (tries(tried, first), tries(tried, second)) == (5, 5)
