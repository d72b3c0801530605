"""A real Gitea: on loopback, in a temporary folder, with SQLite and no outside connections."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from tests.support.real_agents import TOOLS
from tests.support.waiting import eventually, missing

PROGRAM = TOOLS / "gitea/bin/gitea"
PASSWORD = "not-a-secret-1"
CONFIG = """\
RUN_USER = {account}
WORK_PATH = {root}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {root}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
SECRET_KEY = {secret}
PASSWORD_HASH_ALGO = pbkdf2_v1
[repository]
DEFAULT_BRANCH = main
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[migrations]
ALLOWED_DOMAINS = none.invalid
[log]
LEVEL = Warn
"""


class GiteaServer:
    """A context manager. Gitea does not run as root, so root starts it as ``nobody``."""

    def __enter__(self):
        if not PROGRAM.exists():
            missing(f"{PROGRAM} is not there: run tests/install-forges")
        self.tokens = {}
        self._account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        with ExitStack() as stack:
            self._settle(stack)
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            self.url = f"http://127.0.0.1:{port}"
            self.http = stack.enter_context(httpx.Client(base_url=self.url, trust_env=False, timeout=60))
            values = {"account": self._account.pw_name, "root": self._root, "port": port}
            (self._root / "app.ini").write_text(CONFIG.format(**values, secret=secrets.token_hex(16)))
            os.chown(self._root / "app.ini", self._account.pw_uid, -1)
            server = self._spawn("web")
            stack.callback(_stop, server)
            eventually(lambda: self._is_up(server), timeout=120)
            account = ["--username", "admin", "--password", PASSWORD, "--email", "admin@example.invalid"]
            made = self._spawn("admin", "user", "create", "--admin", "--must-change-password=false", *account)
            assert made.wait() == 0, self._log()
            self._make_token("admin", ["all"])
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def ask(self, user, method, path, body=None):
        """Call the API as a user, and return the response, whatever its status."""
        headers = {"authorization": f"token {self.tokens[user]}"}
        return self.http.request(method, f"/api/v1{path}", json=body, headers=headers)

    def api(self, user, method, path, body=None):
        """The same for a call that must succeed. Returns its JSON."""
        return json_of(self.ask(user, method, path, body))

    def add_user(self, name, scopes=("all",)):
        body = {"username": name, "email": f"{name}@example.invalid", "password": PASSWORD}
        self.api("admin", "POST", "/admin/users", {**body, "must_change_password": False})
        self._make_token(name, scopes)

    def _make_token(self, user, scopes):
        body = {"name": "tests", "scopes": list(scopes)}
        made = self.http.post(f"/api/v1/users/{user}/tokens", json=body, auth=(user, PASSWORD))
        self.tokens[user] = json_of(made)["sha1"]

    def _settle(self, stack):
        """Put the program in a folder where its account can run it. The checkout and TMPDIR may be closed to it."""
        for parent in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
            with ExitStack() as attempt, suppress(OSError):
                self._root = Path(attempt.enter_context(tempfile.TemporaryDirectory(prefix="gitea-", dir=parent)))
                os.chown(self._root, self._account.pw_uid, -1)
                shutil.copyfile(PROGRAM, self._root / "gitea")
                (self._root / "gitea").chmod(0o755)
                if self._spawn("--version").wait() == 0:
                    stack.enter_context(attempt.pop_all())
                    return
        missing(f"{self._account.pw_name} can run Gitea in no temporary folder")

    def _spawn(self, *arguments):
        account = self._account
        demotion = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
        with (self._root / "gitea.log").open("a") as log:
            return subprocess.Popen(
                [self._root / "gitea", "--config", self._root / "app.ini", *arguments],
                env={"HOME": str(self._root), "USER": account.pw_name, "PATH": f"{os.defpath}:{PROGRAM.parent}"},
                cwd=self._root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **demotion,
            )

    def _is_up(self, server):
        assert server.poll() is None, self._log()
        with suppress(httpx.TransportError):
            return self.http.get("/api/v1/version").is_success
        return False

    def _log(self):
        return (self._root / "gitea.log").read_text()


def json_of(response):
    call = f"{response.request.method} {response.url.path}"
    assert response.is_success, f"Gitea answered {call} with {response.status_code}: {response.text}"
    return response.json() if response.content else None


def _stop(server):
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)  # its data is about to be thrown away
    server.wait()
