import os
import subprocess
import tempfile

from supervisor.cli.hosting.status_socket import ask_status
from tests.support.meerkat import COMMAND, PREFIX
from tests.support.waiting import eventually

SECRET = "sk-planted-0123456789"


def test_the_status_that_a_supervisor_answers_hides_secrets(meerkat, folder):
    with tempfile.TemporaryDirectory() as state:  # short enough for a socket
        meerkat.env |= {f"{PREFIX}STATE_DIR": state, "SHOP_API_KEY": SECRET}
        meerkat.configure(AGENT_ENV="SHOP_API_KEY")
        meerkat("pause")
        meerkat.add(folder, f"Use {SECRET}", "--run", "true")
        environ = {**os.environ, **meerkat.env}
        with subprocess.Popen([*COMMAND, "run"], env=environ) as supervisor:
            try:
                eventually(lambda: ask_status(environ))

                assert [card["title"] for card in ask_status(environ)["cards"]] == ["Use <secret>"]
            finally:
                supervisor.terminate()
