"""A program on a real pseudo-terminal, which is its controlling one, so that keys send signals."""

import os
import select
import subprocess
import termios
from contextlib import contextmanager
from dataclasses import dataclass

import click

from tests.support.waiting import eventually


@dataclass
class Terminal:
    process: subprocess.Popen
    keyboard: int
    device: int
    _written: bytes = b""

    def output(self):
        """Everything since the last ``forget``, escape codes included."""
        while select.select([self.keyboard], [], [], 0)[0]:
            self._written += os.read(self.keyboard, 65536)
        return self._written.decode(errors="replace")

    def shows(self, text):
        eventually(lambda: text in click.unstyle(self.output()))
        return self.output()

    def forget(self):
        self.output()
        self._written = b""

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.keyboard, (rows, columns))

    def modes(self):
        return termios.tcgetattr(self.device)

    def exit_code(self):
        eventually(lambda: self.output() is not None and self.process.poll() is not None)
        return self.process.returncode


@contextmanager
def on_terminal(argv, env=None):
    keyboard, device = os.openpty()
    termios.tcsetwinsize(keyboard, (24, 120))
    env = {**os.environ, "TERM": "xterm", **(env or {})}
    process = subprocess.Popen(argv, env=env, preexec_fn=lambda: os.login_tty(device))
    terminal = Terminal(process, keyboard, device)
    try:
        yield terminal
    finally:
        print(repr(terminal.output()))  # pytest shows it when the test has failed
        process.kill()
        os.close(keyboard)
        os.close(device)
        process.wait()
