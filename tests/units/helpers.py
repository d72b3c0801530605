"""A small program to keep alive, and managers that act as a private machine's user."""

import json
import pickle
import shutil
from functools import partial
from pathlib import Path

import units
from tests.support.managers import AWKWARD, PYTHON
from tests.support.waiting import eventually
from units.service import Service, ServiceError

ARGUMENTS = (AWKWARD, "", ";", "${HOME}", "$$", "a%20b", "~", "#", "ends in \\", "{name}", " 日本語 ")
PROGRAM = """\
import fcntl, json, os, signal, socket, subprocess, sys
lock = open("pool.lock", "w")
def takes(how):
    try:
        return not fcntl.flock(lock, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
# Like the supervisor, it gives way to another copy: cron's minute may come just as an install starts it.
while not takes(fcntl.LOCK_EX):
    if not takes(fcntl.LOCK_SH):
        open(f"gave-way.{os.getpid()}", "w")
        sys.exit()
    takes(fcntl.LOCK_UN)
child = subprocess.Popen(["/bin/sleep", "600"]).pid if "child" in sys.argv else None
print("started", file=sys.stderr, flush=True)
seen = {"pid": os.getpid(), "child": child, "argv": sys.orig_argv, "cwd": os.getcwd(), "env": dict(os.environ)}
with open("starts", "a") as starts:
    print(json.dumps(seen), file=starts)
if address := os.environ.get("NOTIFY_SOCKET"):
    socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", address)
signal.pause()
"""
CALL = """\
import os, pathlib, pickle, sys
sys.path.insert(0, sys.argv[1])
from units import commands, schedulers, service
host = commands.Host(pathlib.Path.home(), os.environ)
name, verb, arguments = pickle.load(sys.stdin.buffer)
try:
    result = getattr(schedulers.manager_for(name, host), verb)(*arguments) if name else schedulers.choose(host).name
except service.ServiceError as error:
    result = error
pickle.dump(result, sys.stdout.buffer)
"""


def describe(root, name="meerkat", arguments=ARGUMENTS):
    return Service(
        name=name,
        argv=(str(root / "a=b/python"), "-IS", str(root / "program.py"), *arguments),
        env={"PATH": f"{root}/bin:/usr/bin", "AWKWARD": f" {AWKWARD} \\", "EMPTY": "", "LANG": "C.UTF-8"},
        working_directory=root,
        log_file=root / "logs/service.log",
        folder=root / "service",
        pool_lock=root / "pool.lock",
    )


def make_service(machine, name="meerkat", arguments=ARGUMENTS):
    service = describe(machine.home / f"{name} root \\", name, arguments)
    Path(service.argv[0]).parent.mkdir(parents=True)
    Path(service.argv[0]).symlink_to(PYTHON)
    Path(service.argv[2]).write_text(PROGRAM)
    machine.hand_over(service.working_directory)
    return service


def starts(service):
    record = service.working_directory / "starts"
    return [json.loads(line) for line in record.read_text().split("\n")[:-1]] if record.exists() else []


def start_number(number, service):
    return eventually(lambda: starts(service)[number - 1 :])[0]


class UsersManager:
    def __init__(self, machine, name):
        self.machine, self.name = machine, name
        shutil.copytree(Path(units.__file__).parent, machine.root / "source/units", dirs_exist_ok=True)

    def __getattr__(self, verb):
        return partial(self._call, self.name, verb)

    def chosen(self):
        return self._call(None, None)

    def end_unless_owned(self, started):
        """The caller's part, under the schedulers that never signal the process."""
        if self.name in ("cron", "none"):
            self.machine.kill(started["pid"])
            eventually(lambda: started["pid"] not in self.machine.processes())

    def _call(self, name, verb, *arguments):
        request = pickle.dumps((name, verb, arguments))
        result = pickle.loads(
            self.machine.run(PYTHON, "-ISc", CALL, self.machine.root / "source", input=request).stdout
        )
        if isinstance(result, ServiceError):
            raise result
        return result
