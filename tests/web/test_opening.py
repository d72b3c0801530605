"""``meerkat open``."""

import os
import signal
import socket
import subprocess

import psutil

from tests.support.meerkat import COMMAND
from tests.support.waiting import eventually


def test_ctrl_c_neither_waits_for_the_browser_nor_closes_it(meerkat, tmp_path):
    browser, opened, close, closed = (tmp_path / name for name in ("browser", "opened", "close", "closed"))
    browser.write_text(f"#!/bin/sh\ntouch {opened}\nuntil test -e {close}; do sleep 0.05; done\ntouch {closed}\n")
    browser.chmod(0o755)
    env = {**os.environ, **meerkat.env, "BROWSER": str(browser)}

    with subprocess.Popen([*COMMAND, "open"], env=env, stdout=subprocess.PIPE, start_new_session=True) as alone:
        try:
            eventually(opened.exists)
            os.killpg(alone.pid, signal.SIGINT)
            alone.communicate(timeout=60)
        finally:
            close.touch()
            alone.kill()

    eventually(closed.exists)


def test_with_no_supervisor_it_serves_on_the_chosen_port(meerkat):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    meerkat.configure(DASHBOARD_PORT=port)
    command, env = [*COMMAND, "open", "--no-browser"], {**os.environ, **meerkat.env}

    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as alone:
        link = alone.stdout.readline()
        alone.kill()

    assert link.startswith(f"http://127.0.0.1:{port}/")


def test_the_dashboard_is_loaded_by_open_and_not_before(meerkat):
    supervisor = psutil.Process(meerkat.start().pid)
    eventually(lambda: meerkat.json("status")["dashboard_url"])

    def connections_to_the_state():
        return sum(file.path == str(meerkat.state.database) + "-wal" for file in supervisor.open_files())

    eventually(lambda: connections_to_the_state() == 1)
    meerkat("open", "--no-browser")

    eventually(lambda: connections_to_the_state() == 2)
