"""Writes the files in ``released/`` by running the release: ``python -m tests.compatibility.record [FILE...]``.

Those files are what later versions are held to. Record one again only to cover more, and never to make a test pass.
"""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

from tests.compatibility import names, surface, tour
from tests.compatibility.night import leave_a_night_unfinished
from tests.compatibility.release import COMMIT, RECORDS, install_release
from tests.compatibility.user import user_of
from tests.support.legacy import legacy_home
from tests.support.processes import end_processes_under

# These read the release's internals, which is safe because the release never changes.
PASSED_ON = "from supervisor.loop.environment import BASE_NAMES; print(*BASE_NAMES)"
ROUTES = """
from supervisor.board.routes.table import READS, WRITES
from supervisor.web.app import ROUTES
print("board GET /health", "board GET /meta", "board GET /api/v1/events", sep="\\n")
for method, path, _ in READS + WRITES:
    print("board", method, "/api/v1" + path)
for route in ROUTES:
    for action in ("accept", "reject", "answer", "cancel", "retry") if "{action}" in route.path else [""]:
        print("dashboard", min(route.methods), route.path.replace("{action}", action))
"""
# Only a migration from TaskPanel's loop makes a job that waits to be taken over.
INHERIT = """
import anyio, pathlib, sys
from loopstate.paths import StateDir
from loopstate.store import open_store
from supervisor.install.takeover.importing import import_cards
old, new = map(pathlib.Path, sys.argv[1:])
with open_store(StateDir(new)) as store, store.change():
    for job in anyio.run(import_cards, old, "claude").jobs:
        store.queue.save(job)
"""


def output_of(python, *arguments):
    return subprocess.run([python, "-I", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


@contextmanager
def scratch_user(python):
    """A user of the release with a new HOME, whose PATH has none of this machine's agents or service managers."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve() / "home"
        (home / "bin").mkdir(parents=True)
        for tool in ("git", "sh", "cat", "cp", "dirname", "env", "sleep", "touch"):
            (home / "bin" / tool).symlink_to(shutil.which(tool))
        env = {"HOME": str(home), "PATH": str(home / "bin"), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
        try:
            with mock.patch.dict(os.environ, env, clear=True), user_of(home, python) as user:
                yield user
        finally:
            end_processes_under(home)


def as_text(described):
    return "".join(f"{line}\n" for line in surface.format_surface(described))


def json_keys(python):
    with scratch_user(python) as user:
        return as_text(tour.json_keys(user))


def runs(python):
    with scratch_user(python) as user:
        return as_text(tour.what_runs_get(user, [*output_of(python, "-c", PASSED_ON).split(), *tour.ALSO_SET]))


def state(python):
    with scratch_user(python) as user:
        leave_a_night_unfinished(user)
        (user.home / "old/bin").mkdir(parents=True)
        output_of(python, "-c", INHERIT, legacy_home(user.home / "old"), user.root / "loop")
        with closing(sqlite3.connect(user.root / "loop/state.db")) as db:
            [(version,)] = db.execute("PRAGMA user_version")
            dump = "\n".join([*db.iterdump(), f"PRAGMA user_version = {version};\n"])
        return re.sub(rf"\b{re.escape(socket.gethostname())}\b", "laptop", dump.replace(str(user.home), "/home/user"))


RECORDERS = {
    "names.txt": lambda python: output_of(python, names.__file__),
    "commands.txt": lambda python: as_text(json.loads(output_of(python, surface.__file__))["commands"]),
    "settings.txt": lambda python: as_text(json.loads(output_of(python, surface.__file__))["settings"]),
    "routes.txt": lambda python: output_of(python, "-c", ROUTES),
    "json-keys.txt": json_keys,
    "runs.txt": runs,
    "state-format-2.sql": state,
}


def main(files):
    with tempfile.TemporaryDirectory() as folder:
        python = install_release(Path(folder))
        for file in files or RECORDERS:
            comment = "--" if file.endswith(".sql") else "#"
            heading = f"{comment} Recorded from {COMMIT} by tests/compatibility/record.py. Do not edit.\n"
            (RECORDS / file).write_text(heading + RECORDERS[file](python))


if __name__ == "__main__":
    main(sys.argv[1:])
