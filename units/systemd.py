"""systemd: a unit in the user's own manager."""

import os
from contextlib import suppress
from pathlib import Path

from units import files
from units.commands import Completed, Host, describe_failure, require_success
from units.service import NOT_INSTALLED, OPEN_FILES, STOP_SECONDS, Service, ServiceError, UnitState, not_installed

START_SECONDS = 60
DOWN = ("inactive", "failed")

UNIT = """\
{header}
[Unit]
Description=Meerkat supervisor ({name})
StartLimitIntervalSec=0

[Service]
Type=notify
# systemd refuses a program whose path holds a quote or a backslash, but takes it as an argument.
ExecStart=/bin/sh -c 'exec "$$@"' {name} {arguments}
WorkingDirectory={directory}
{environment}StandardOutput=append:{log}
StandardError=inherit
Restart=always
RestartSec=3
WatchdogSec=120
TimeoutStartSec={start_seconds}
TimeoutStopSec={stop_seconds}
# Runs outlive the supervisor, and one that runs out of memory takes no other with it.
KillMode=process
OOMPolicy=continue
LimitNOFILE={open_files}:524288

[Install]
WantedBy=default.target
"""


def unit_path(home: Path, name: str) -> Path:
    return home / ".config/systemd/user" / f"{name}.service"


def render_unit(service: Service) -> str:
    log = _bare(service.log_file)
    if log.endswith(("\\", " ")):
        raise ServiceError(f"systemd cannot log to {log!r}, which ends in a backslash or a space. Rename it.")
    return UNIT.format(
        header=files.HEADER,
        name=service.name,
        arguments=" ".join(_quoted(argument).replace("$", "$$") for argument in service.argv),
        # The slash keeps a final space, and stops a final backslash from joining the next line.
        directory=_bare(service.working_directory) + "/",
        environment="".join(f"Environment={_quoted(f'{key}={value}')}\n" for key, value in sorted(service.env.items())),
        log=log,
        start_seconds=START_SECONDS,
        stop_seconds=STOP_SECONDS,
        open_files=OPEN_FILES,
    )


class Systemd:
    name = "systemd"
    owns_process = True

    def __init__(self, host: Host) -> None:
        self._host = host

    def unavailable(self) -> str | None:
        try:
            done = self._host.run("systemctl", "--user", "show-environment", timeout=10)
        except ServiceError as error:
            return str(error)
        if done.returncode == 0:
            return None
        return (
            f"No systemd user manager answers: {describe_failure(done)}. "
            "Log in directly rather than through su or sudo, or choose another scheduler with --scheduler."
        )

    def render(self, service: Service) -> str:
        return render_unit(service)

    def install(self, service: Service) -> None:
        if reason := self.unavailable():
            raise ServiceError(reason)
        files.write(self._path(service), render_unit(service))
        self._require("daemon-reload")
        if not self._lingers():
            with suppress(ServiceError):  # state() warns for as long as it is off
                self._host.run("loginctl", "--no-ask-password", "enable-linger")
        self.restart(service)

    def uninstall(self, service: Service) -> None:
        path = self._path(service)
        answers = self.unavailable() is None
        if answers:
            self.stop(service)
        files.remove(path, path.parent / "default.target.wants" / path.name)
        if answers:
            self._require("daemon-reload")
            self._systemctl("reset-failed", path.name)

    def start(self, service: Service) -> None:
        self._bring_up(service, "start")

    def stop(self, service: Service) -> None:
        if self._is_up(service):
            self._require("stop", self._path(service).name)
        if self._path(service).exists():
            self._require("disable", self._path(service).name)

    def restart(self, service: Service) -> None:
        self._bring_up(service, "restart")

    def state(self, service: Service) -> UnitState:
        if (unit := files.read(self._path(service))) is None:
            return NOT_INSTALLED
        current = unit == render_unit(service)
        if reason := self.unavailable():
            return UnitState(installed=True, loaded=False, current=current, warnings=(reason,))
        warnings = () if self._lingers() else (self._linger_warning(),)
        return UnitState(
            installed=True,
            loaded=self._is_up(service),
            current=current,
            warnings=warnings,
            remedy=self._linger_command(),
        )

    def _bring_up(self, service: Service, verb: str) -> None:
        path = self._path(service)
        if not path.exists():
            raise not_installed(service, self.name)
        files.prepare(service)
        # By path, which also serves a manager whose XDG_CONFIG_HOME is elsewhere.
        self._require("enable", str(path))
        self._systemctl("reset-failed", path.name)
        if self._systemctl(verb, path.name).returncode:
            raise ServiceError(
                f"{path.name} did not become ready. See {service.log_file} and `systemctl --user status {path.name}`. "
                "systemd keeps trying until you run `meerkat service stop`."
            )

    def _is_up(self, service: Service) -> bool:
        done = self._require("show", "--property=ActiveState", "--value", self._path(service).name)
        return done.stdout.decode().strip() not in DOWN

    def _lingers(self) -> bool:
        with suppress(ServiceError):
            return b"Linger=yes" in self._host.run("loginctl", "show-user", str(os.getuid()), "-p", "Linger").stdout
        return False

    def _linger_warning(self) -> str:
        return (
            "Linger is off, so the service ends when you log out and does not start at boot. "
            f"Run `{self._linger_command()}`."
        )

    def _linger_command(self) -> str:
        return f"sudo loginctl enable-linger {self._host.environ.get('USER') or os.getuid()}"

    def _path(self, service: Service) -> Path:
        return unit_path(self._host.home, service.name)

    def _require(self, *arguments: str) -> Completed:
        done = self._systemctl(*arguments)
        require_success(done, "Check the user manager with `systemctl --user status`, then try again.")
        return done

    def _systemctl(self, *arguments: str) -> Completed:
        return self._host.run("systemctl", "--user", *arguments, timeout=STOP_SECONDS + START_SECONDS + 30)


def _bare(value: object) -> str:
    return str(value).replace("%", "%%")


def _quoted(text: str) -> str:
    return '"' + _bare(text).replace("\\", "\\\\").replace('"', '\\"') + '"'
