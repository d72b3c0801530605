"""``meerkat open``."""

import os
import signal
import subprocess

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
