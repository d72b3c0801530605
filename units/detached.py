"""No service manager, as in a container: the supervisor is started once, in a session of its own."""

import fcntl
import shlex
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from units import files
from units.service import NOT_INSTALLED, Service, ServiceError, UnitState, not_installed

UNWATCHED = (
    "No service manager watches the supervisor, so it will not come back after a crash or a reboot. "
    "Start it again with `meerkat service start`, or make `meerkat run` the container's command."
)


class Detached:
    name = "none"
    owns_process = False

    def unavailable(self) -> str | None:
        return None

    def render(self, service: Service) -> str:
        variables = [f"{name}={value}" for name, value in sorted(service.env.items())]
        return (
            f"cd {shlex.quote(str(service.working_directory))}\n"
            f"{shlex.join(['env', '-i', *variables, *service.argv])} >>{shlex.quote(str(service.log_file))} 2>&1 &\n"
        )

    def install(self, service: Service) -> None:
        files.write(_record(service), self.render(service))
        self.start(service)

    def uninstall(self, service: Service) -> None:
        files.remove_generated(service, _record(service))

    def start(self, service: Service) -> None:
        if not _record(service).exists():
            raise not_installed(service, self.name)
        files.prepare(service)
        files.remove(files.stopped_flag(service))
        if not _is_locked(service.pool_lock):
            spawn_detached(service, service.argv, service.env)

    def stop(self, service: Service) -> None:
        if _record(service).exists():
            files.write(files.stopped_flag(service), "")

    def restart(self, service: Service) -> None:
        self.start(service)

    def state(self, service: Service) -> UnitState:
        if (record := files.read(_record(service))) is None:
            return NOT_INSTALLED
        loaded = not files.stopped_flag(service).exists()
        return UnitState(installed=True, loaded=loaded, current=record == self.render(service), warnings=(UNWATCHED,))


def spawn_detached(service: Service, argv: Sequence[str], env: Mapping[str, str]) -> None:
    try:
        with service.log_file.open("ab") as log:
            process = subprocess.Popen(
                argv,
                env=env,
                cwd=service.working_directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
    except OSError as error:
        raise ServiceError(f"Cannot start {service.name}: {error}. Run install.sh again.") from error
    # If it ends before we do, it must not linger as a zombie that looks alive.
    threading.Thread(target=process.wait, daemon=True).start()


def _record(service: Service) -> Path:
    return service.folder / f"{service.name}.detached"


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
