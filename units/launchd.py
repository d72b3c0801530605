"""launchd: an agent in the user's desktop session, or in their background session where there is no desktop."""

import plistlib
import time
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from units import files
from units.commands import Completed, Host, describe_failure, require_success
from units.launchctl import agents_folder, domain_of, is_loaded, loaded_after, target_of
from units.service import NOT_INSTALLED, OPEN_FILES, STOP_SECONDS, Service, ServiceError, UnitState, not_installed

Job = dict[str, Any]

SESSION_KEY = "LimitLoadToSessionType"
SESSIONS = {"gui": "Aqua", "user": "Background"}
BUSY = (5, 37)  # what bootstrap exits with while launchd is still letting go of the label
BOOTSTRAP_PAUSES = (0.1, 0.2, 0.5, 1, 2, 4)
UNLOAD_SECONDS = STOP_SECONDS + 15


def label(name: str) -> str:
    return f"com.meerkat.{name}"


def plist_path(home: Path, name: str) -> Path:
    return agents_folder(home) / f"{label(name)}.plist"


def describe_job(service: Service) -> Job:
    return {
        "Label": label(service.name),
        "ProgramArguments": list(service.argv),
        "EnvironmentVariables": dict(service.env),
        "WorkingDirectory": str(service.working_directory),
        "StandardOutPath": str(service.log_file),
        "StandardErrorPath": str(service.log_file),
        "RunAtLoad": True,
        "KeepAlive": True,
        "ExitTimeOut": STOP_SECONDS,
        "AbandonProcessGroup": True,  # runs outlive the supervisor
        "ProcessType": "Interactive",  # any other type throttles the builds that agents run
        "SoftResourceLimits": {"NumberOfFiles": OPEN_FILES},
    }


class Launchd:
    name = "launchd"
    owns_process = True

    def __init__(self, host: Host) -> None:
        self._host = host

    def unavailable(self) -> str | None:
        if self._host.has("launchctl"):
            return None
        return "launchctl is not on PATH, and only macOS has it. Choose another scheduler with --scheduler."

    def render(self, service: Service) -> str:
        return plistlib.dumps(describe_job(service)).decode()

    def install(self, service: Service) -> None:
        self._unload(service)  # only loading reads the plist
        self._load(service, describe_job(service))

    def uninstall(self, service: Service) -> None:
        if not self.unavailable():
            self._unload(service)
            if self._path(service).exists():
                self._in_each_domain("enable", service)  # or launchd would remember a stop for ever
        files.remove(self._path(service))

    def start(self, service: Service) -> None:
        if not (job := self._installed_job(service)):
            raise not_installed(service, self.name)
        if not self._loaded_targets(service):
            self._load(service, job)

    def stop(self, service: Service) -> None:
        if self._path(service).exists():
            attempts = self._in_each_domain("disable", service)
            if all(done.returncode for done in attempts):
                require_success(attempts[-1], "The service would return at the next login. Try again.")
        self._unload(service)

    def restart(self, service: Service) -> None:
        if targets := self._loaded_targets(service):
            done = self._launchctl("kickstart", "-k", targets[0])
            require_success(done, "Load the service afresh with `meerkat service install`.")
        else:
            self.start(service)

    def state(self, service: Service) -> UnitState:
        if (job := self._installed_job(service)) is None:
            return NOT_INSTALLED
        job.pop(SESSION_KEY, None)
        loaded = not self.unavailable() and bool(self._loaded_targets(service))
        return UnitState(installed=True, loaded=loaded, current=job == describe_job(service))

    def _load(self, service: Service, job: Job) -> None:
        kind = "gui" if is_loaded(self._host, domain_of("gui")) else "user"
        target, path = _target(kind, service), self._path(service)
        files.prepare(service)
        # Naming one kind of session keeps a later login from loading a second copy into the other.
        files.write(path, plistlib.dumps(job | {SESSION_KEY: SESSIONS[kind]}).decode())
        self._launchctl("enable", target)
        for pause in (0, *BOOTSTRAP_PAUSES):
            time.sleep(pause)
            done = self._launchctl("bootstrap", domain_of(kind), str(path))
            if is_loaded(self._host, target):
                return
            if done.returncode not in BUSY:
                break
        raise ServiceError(
            f"launchd did not load {label(service.name)}: {describe_failure(done)}. The service is not running. "
            "Check that it is allowed under Login Items in System Settings, then run `meerkat service start`."
        )

    def _unload(self, service: Service) -> None:
        for target in self._loaded_targets(service):
            done = self._launchctl("bootout", target)
            if loaded_after(self._host, [target], UNLOAD_SECONDS):
                raise ServiceError(
                    f"launchd still holds {target} {UNLOAD_SECONDS} s after {describe_failure(done)}. "
                    f"See `launchctl print {target}`, then try again."
                )

    def _installed_job(self, service: Service) -> Job | None:
        """Empty if the file is damaged."""
        if (text := files.read(self._path(service))) is None:
            return None
        try:
            return dict(plistlib.loads(text.encode()))
        except (ValueError, TypeError, ExpatError):
            return {}

    def _loaded_targets(self, service: Service) -> list[str]:
        return [target for kind in SESSIONS if is_loaded(self._host, target := _target(kind, service))]

    def _in_each_domain(self, verb: str, service: Service) -> list[Completed]:
        return [self._launchctl(verb, _target(kind, service)) for kind in SESSIONS]

    def _path(self, service: Service) -> Path:
        return plist_path(self._host.home, service.name)

    def _launchctl(self, *arguments: str) -> Completed:
        return self._host.run("launchctl", *arguments, timeout=UNLOAD_SECONDS)


def _target(kind: str, service: Service) -> str:
    return target_of(kind, label(service.name))
