"""A supervisor or the board, kept alive as a service manager would keep it."""

import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

MEERKAT = [sys.executable, "-I", "-m", "supervisor"]
RESTART_SECONDS = 1
STOP_SECONDS = 15


@dataclass
class Service:
    arguments: list[str]
    env: dict[str, str]
    log: Path
    process: subprocess.Popen[bytes] | None = None
    is_frozen: bool = False
    back_at: float = 0
    own_exits: int = 0

    @property
    def is_up(self) -> bool:
        return self.process is not None and self.process.poll() is None and not self.is_frozen

    def tend(self) -> None:
        """Start it or thaw it, once its time has come."""
        if self.process and self.process.poll() is not None:
            self.own_exits += 1
            self._rest(RESTART_SECONDS)
        if time.monotonic() < self.back_at:
            return
        if self.process is None:
            self.process = self.spawn(self.arguments, self.log)
        elif self.is_frozen:
            self.process.send_signal(signal.SIGCONT)
            self.is_frozen = False

    def spawn(self, arguments: list[str], log: Path) -> subprocess.Popen[bytes]:
        """Start a Meerkat command with this service's settings."""
        with log.open("ab") as output:
            return subprocess.Popen(
                [*MEERKAT, *arguments],
                cwd=log.parent,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def kill(self, down_for: float) -> bool:
        """Return whether the signal is what ended it."""
        if not (self.process and self.is_up):
            return False
        self.process.kill()
        if self.process.wait() != -signal.SIGKILL:
            return False
        self._rest(down_for)
        return True

    def freeze(self, seconds: float) -> bool:
        if not (self.process and self.is_up):
            return False
        self.process.send_signal(signal.SIGSTOP)
        self.is_frozen, self.back_at = True, time.monotonic() + seconds
        return True

    def stop(self) -> None:
        """One that does not obey stays, and is counted among the processes left."""
        if self.process:
            self.process.terminate()
            self.process.send_signal(signal.SIGCONT)
            try:
                self.process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                return

    def _rest(self, seconds: float) -> None:
        self.process, self.is_frozen, self.back_at = None, False, time.monotonic() + seconds
