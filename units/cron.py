"""cron: every minute, a script starts the supervisor unless it runs already or was stopped."""

import os
import shlex
import sys
from pathlib import Path

from units import files
from units.commands import Host
from units.crontab import read_crontab, remove_crontab, split_at_block, write_crontab
from units.detached import spawn_detached
from units.service import NOT_INSTALLED, Service, ServiceError, UnitState, not_installed

MAX_COMMAND_BYTES = 998
PID_FILES = (Path("/var/run/crond.pid"), Path("/var/run/cron.pid"))
START_CRON = "sudo service cron start"
NO_DAEMON = (
    "No cron daemon is running, so nothing will restart the supervisor after a crash or a reboot. "
    f"Start one, for example with `{START_CRON}`."
)
# cron reads the line before sh does: it cuts at % and halves a doubled backslash, even inside quotes.
ESCAPES = str.maketrans({"'": r"'\''", "%": r"'\%'", "\\": r"\''"})
# Exits 0 only if the lock is held. macOS has no flock command.
LOCK_IS_HELD = """\
import fcntl, sys
try: fcntl.flock(open(sys.argv[1]), fcntl.LOCK_SH | fcntl.LOCK_NB)
except BlockingIOError: sys.exit(0)
except OSError: pass
sys.exit(1)"""


def script_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.sh"


def render_script(service: Service) -> str:
    def quote(value: object) -> str:
        return shlex.quote(str(value))

    lines = [
        "#!/bin/sh",
        files.HEADER,
        f"[ -e {quote(files.stopped_flag(service))} ] && exit 0",
        f"{shlex.join([service.argv[0], '-I', '-S', '-c', LOCK_IS_HELD, str(service.pool_lock)])} && exit 0",
        f"mkdir -p {quote(service.log_file.parent)}",
        f"exec </dev/null >>{quote(service.log_file)} 2>&1",
        f"cd {quote(service.working_directory)} || exit",
        *(f"export {name}={quote(value)}" for name, value in sorted(service.env.items())),
        f"exec {shlex.join(service.argv)}",
    ]
    return "\n".join(lines) + "\n"


def render_block(service: Service) -> str:
    command = f"/bin/sh '{str(_script(service)).translate(ESCAPES)}' >/dev/null 2>&1"
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ServiceError(f"The path {service.folder} is too long for a crontab line. Use a shorter config root.")
    begin, end = _markers(service)
    return f"{begin}\n* * * * * {command}\n{end}\n"


def daemon_is_running() -> bool:
    if sys.platform == "darwin":
        return True  # launchd starts it once there is a crontab
    return any(_names_live_cron(pid_file) for pid_file in PID_FILES)


class Cron:
    name = "cron"
    owns_process = False

    def __init__(self, host: Host) -> None:
        self._host = host

    def unavailable(self) -> str | None:
        return None if self._host.has("crontab") else "crontab is not on PATH. Install cron."

    def render(self, service: Service) -> str:
        script = "".join(f"#   {line}\n" for line in render_script(service).split("\n")[:-1])
        return f"{render_block(service)}# {_script(service)} holds:\n{script}"

    def install(self, service: Service) -> None:
        wanted = render_block(service).encode()
        before, block, after = self._read_table(service)
        files.write(_script(service), render_script(service))
        if block != wanted:
            write_crontab(self._host, before + wanted + after)
        self.start(service)

    def uninstall(self, service: Service) -> None:
        before, block, after = self._read_table(service)
        if block and (before or after):
            write_crontab(self._host, before + after)
        elif block:
            remove_crontab(self._host)
        files.remove_generated(service, _script(service))

    def start(self, service: Service) -> None:
        if not (self._block(service) and _script(service).exists()):
            raise not_installed(service, self.name)
        files.prepare(service)
        files.remove(files.stopped_flag(service))
        # No richer than cron's environment, or this start could work where every later one fails.
        env = {"HOME": str(self._host.home), "PATH": "/usr/bin:/bin"}
        spawn_detached(service, ["/bin/sh", str(_script(service))], env)

    def stop(self, service: Service) -> None:
        if _script(service).exists():
            files.write(files.stopped_flag(service), "")

    def restart(self, service: Service) -> None:
        self.start(service)

    def state(self, service: Service) -> UnitState:
        if not (block := self._block(service)):
            return NOT_INSTALLED
        script = files.read(_script(service))
        return UnitState(
            installed=True,
            loaded=script is not None and not files.stopped_flag(service).exists(),
            current=block == render_block(service).encode() and script == render_script(service),
            warnings=() if daemon_is_running() else (NO_DAEMON,),
            remedy=START_CRON,
        )

    def _block(self, service: Service) -> bytes:
        return self._read_table(service)[1]

    def _read_table(self, service: Service) -> tuple[bytes, bytes, bytes]:
        table = b"" if self.unavailable() else read_crontab(self._host)
        return split_at_block(table, *_markers(service))


def _script(service: Service) -> Path:
    return script_path(service.folder, service.name)


def _markers(service: Service) -> tuple[str, str]:
    return f"# BEGIN {service.name} service", f"# END {service.name} service"


def _names_live_cron(pid_file: Path) -> bool:
    try:
        pid = int(pid_file.read_text())
    except (OSError, ValueError):
        return False
    try:
        return "cron" in Path(f"/proc/{pid}/comm").read_text()  # a restarted container reuses the pid
    except OSError:  # /proc may hide other users' processes
        return _exists(pid)


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
