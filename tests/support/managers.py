"""A throwaway user on a private machine, with a real ``systemd --user``, a real cron or a fake launchd.

The machine is a mount and a pid namespace. Its user, its /run and its crontabs exist nowhere else, and the kernel
ends everything in it when its first process ends, which happens even if pytest is killed.
"""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.fake_launchctl import install_launchctl
from tests.support.waiting import eventually, missing

USER, UID = "meerkat-test", 54321
PYTHON = "/usr/bin/python3"  # the one that runs the tests may be in a folder that only root can enter
SYSTEMD, CRON = "/lib/systemd/systemd", "/usr/sbin/cron"
SYSTEM_PATH = "/usr/bin:/bin"
AWKWARD = 'o\'neil "é ñ" 100%h $HOME a\\b \\%\\\\ &<>'
CRONTAB_HEADER_LINES = 3
AS_USER = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]

BOOT = f"""
for table in passwd group; do mount --bind "$1/$table" /etc/$table; done
mount -t tmpfs -o mode=755 tmpfs /run
install -d -o {UID} -m 700 /run/user/{UID}
if [ -d /var/spool/cron/crontabs ]; then
    mount -t tmpfs -o mode=1730,gid=$(stat -c %g /var/spool/cron/crontabs) tmpfs /var/spool/cron/crontabs
    mount -t tmpfs -o mode=755 tmpfs /etc/cron.d
    : >/run/empty
    [ ! -e /etc/crontab ] || mount --bind /run/empty /etc/crontab
fi
# Ignoring SIGCHLD reaps the orphans.
exec {PYTHON} -ISc 'import signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); print("up"); sys.stdout.flush()
sys.stdin.read()'
"""
FAKE_LOGINCTL = """#!/bin/sh
case "$*" in
*enable-linger*) [ ! -e "$HOME/../deny-linger" ] && : >"$HOME/../linger" ;;
*) if [ -e "$HOME/../linger" ]; then echo Linger=yes; else echo Linger=no; fi ;;
esac
"""


class Machine:
    def __init__(self, root, home):
        self.root, self.home = root, home
        self.programs = root / "bin"  # first on the user's PATH, and on no scheduler's
        self.env = {"HOME": str(home), "USER": USER, "LANG": "C.UTF-8", "PATH": f"{self.programs}:{root / 'tools'}"}
        self.init = None
        self.launchd = None
        self.daemons = []

    def run(self, *argv, env=None, cwd=None, expect=0, input=b""):
        """Run a command as the user."""
        variables = [f"{name}={value}" for name, value in {**self.env, **(env or {})}.items()]
        command = self.inside(*AS_USER, "env", "-i", "-C", cwd or self.home, *variables, *argv)
        done = subprocess.run(command, input=input, capture_output=True, check=False)
        said = (done.stdout + done.stderr).decode(errors="replace")
        assert expect is None or done.returncode == expect, f"{argv} exited {done.returncode}\n{said}"
        return done

    def inside(self, *argv):
        return ["nsenter", f"--target={self.init}", "--mount", "--pid", *map(str, argv)]

    def start_daemon(self, *argv):
        self.daemons.append(subprocess.Popen(self.inside(*argv), stdin=subprocess.DEVNULL))

    def hand_over(self, path):
        subprocess.run(["chown", "-hR", f"{UID}:{UID}", path], check=True)
        return path

    def deny_linger(self):
        (self.root / "deny-linger").touch()

    def kill(self, pid):
        self.run("sh", "-c", f"kill -9 {pid}")

    def processes(self):
        """Command lines by pid, as they are numbered inside."""
        found = {}
        for folder in Path(f"/proc/{self.init}/root/proc").glob("[0-9]*"):
            with suppress(OSError):
                if command := (folder / "cmdline").read_bytes():
                    found[int(folder.name)] = command.replace(b"\0", b" ").decode(errors="replace")
        return found

    def crontab(self):
        """The user's table as cron reads it, or None. ``crontab -l`` would disguise carriage returns."""
        table = Path(f"/proc/{self.init}/root/var/spool/cron/crontabs/{USER}")
        return table.read_bytes().split(b"\n", CRONTAB_HEADER_LINES)[-1] if table.exists() else None

    def wait_for_cron(self):
        """Return once cron has read the user's table, and started its jobs twice."""
        minutes, table = self.home / "minutes", self.crontab()
        minutes.unlink(missing_ok=True)
        self.run("crontab", "-", input=table + b"* * * * * echo >>minutes\n")
        eventually(lambda: minutes.exists() and minutes.stat().st_size >= 2)
        self.run("crontab", "-", input=table)


@contextmanager
def machine_with(scheduler, home_name=AWKWARD):
    """``scheduler`` may be ``none``, for a machine where no daemon runs."""
    if os.geteuid() != 0:
        missing("a private machine needs root")
    _require("unshare", "nsenter", "setpriv", PYTHON)
    with ExitStack() as after:
        # Not under pytest's own folder, which the user could not enter.
        root = Path(after.enter_context(tempfile.TemporaryDirectory(prefix="meerkat-machine-")))
        machine = Machine(root, root / home_name)
        _furnish(machine)
        cgroup = after.enter_context(_cgroup(root.name)) if scheduler == "systemd" else None
        after.enter_context(_running(machine))
        if scheduler == "systemd":
            _start_systemd(machine, cgroup)
        elif scheduler == "cron":
            _start_cron(machine)
        elif scheduler == "launchd":
            machine.launchd = install_launchctl(machine.programs, root / "launchd", PYTHON)
            machine.hand_over(machine.launchd.folder)
        yield machine


def _require(*programs):
    for program in programs:
        if not shutil.which(program, path=SYSTEM_PATH):
            missing(f"{program} is not installed")


def _furnish(machine):
    root = machine.root
    machine.home.mkdir()
    machine.programs.mkdir()
    (machine.programs / "loginctl").write_text(FAKE_LOGINCTL)
    (machine.programs / "loginctl").chmod(0o755)
    (root / "passwd").write_text(f"{Path('/etc/passwd').read_text()}{USER}:*:{UID}:{UID}::{machine.home}:/bin/sh\n")
    (root / "group").write_text(f"{Path('/etc/group').read_text()}{USER}:*:{UID}:\n")
    root.chmod(0o755)
    machine.hand_over(root)
    # Every test's PATH has this folder of links, which leaves out the agents that are installed.
    shutil.copytree(Path(shutil.which("sh")).parent, root / "tools", symlinks=True)
    # It leaves these out too, but here they reach only the private machine.
    for program in filter(None, (shutil.which(name, path=SYSTEM_PATH) for name in ("crontab", "systemctl"))):
        (root / "tools" / Path(program).name).symlink_to(program)


@contextmanager
def _running(machine):
    command = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", BOOT, "sh", machine.root]
    try:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as outer:
            if outer.stdout.readline() != b"up\n":
                missing("mount and pid namespaces are not allowed here")
            machine.init = psutil.Process(outer.pid).children()[0].pid
            yield machine
    finally:
        for daemon in machine.daemons:
            daemon.wait()


@contextmanager
def _cgroup(name):
    mounts = [mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2"]
    try:
        cgroup = Path(mounts[0], name)
        cgroup.mkdir()
    except (IndexError, OSError):
        missing("systemd needs a writable cgroup2 tree")
    try:
        yield cgroup
    finally:
        eventually(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)


def _start_systemd(machine, cgroup):
    _require(SYSTEMD, "systemctl")
    machine.hand_over(cgroup)
    machine.env["XDG_RUNTIME_DIR"] = f"/run/user/{UID}"
    env = ["env", "-i", "PATH=/usr/bin:/bin", f"HOME={machine.home}", f"XDG_RUNTIME_DIR=/run/user/{UID}"]
    enter = 'echo $$ >"$0/cgroup.procs"; mkdir -p /run/systemd/system; exec "$@"'
    machine.start_daemon("sh", "-ec", enter, cgroup, *AS_USER, *env, SYSTEMD, "--user")
    eventually(lambda: machine.run("systemctl", "--user", "is-active", "default.target", expect=None).returncode == 0)


def _start_cron(machine):
    _require(CRON, "crontab")
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None) or missing("faketime is not installed")
    # A minute passes in a second for cron. Its jobs keep the true clock.
    machine.start_daemon("env", "-i", f"LD_PRELOAD={library}", "FAKETIME=+0 x60", CRON, "-f")
    eventually(lambda: any(command.startswith(CRON) for command in machine.processes().values()))
    eventually(Path(f"/proc/{machine.init}/root/run/crond.reboot").exists)
