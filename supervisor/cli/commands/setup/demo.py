"""``demo``: the real commands on a sample repository, in a temporary home, with scripts in place of agents."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click

from supervisor.cli.base import Command
from supervisor.cli.output.style import Painted
from supervisor.cli.output.terminal import drawn_for
from supervisor.foundation.errors import MeerkatError

SAMPLE = {
    "prices.txt": "apple 3\npear 4\n",
    "check.sh": "! grep -vE '^[a-z]+ [0-9]+$' prices.txt || { echo 'That line has no valid price.'; exit 1; }\n",
    "README.md": "# Shop\n",
}
CARDS = (
    ("Sell plums", "--run", "echo plum 5 >> prices.txt"),
    ("Advertise the plums", "--after", "SHOP-0001", "--run", "grep plum prices.txt > offers.txt"),
    ("Describe the shop", "--run", "echo We sell fruit. >> README.md"),
    ("Sell figs, with a typo", "--run", "echo fig five >> prices.txt"),
)
_MEERKAT = (sys.executable, "-I", "-m", "supervisor")


@dataclass(frozen=True)
class _Shell:
    cwd: Path
    env: dict[str, str]

    def quietly(self, *argv: str) -> None:
        """Run a command and hide its output."""
        subprocess.run(argv, cwd=self.cwd, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, check=True)

    def meerkat(self, *arguments: str) -> None:
        """Print a meerkat command as if the user had typed it, then run it."""
        click.echo(drawn_for(sys.stdout, [(), (Painted(f"$ meerkat {shlex.join(arguments)}", "bold"),)]))
        subprocess.run([*_MEERKAT, *arguments], cwd=self.cwd, env=self.env, stderr=subprocess.STDOUT, check=True)


@click.command(cls=Command)
def demo() -> None:
    """Run a few script cards on a sample repository. The demo spends no tokens, and leaves nothing behind.

    \b
      meerkat demo
    """
    if not shutil.which("git"):
        raise MeerkatError("The demo needs git, which is not on PATH. Install it, then try again.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="meerkat-demo-") as home:
        # Port 0 and a temporary home keep the demo away from any board, agent or setting that the user has.
        env = {"HOME": home, "PATH": os.environ.get("PATH", os.defpath), "TASKD_PORT": "0", "LANG": "C.UTF-8"}
        env |= {name: os.environ[name] for name in ("TERM", "NO_COLOR") if name in os.environ}
        shell = _Shell(Path(home, "shop"), env)
        try:
            _run_cards(shell)
        except subprocess.CalledProcessError as error:
            raise MeerkatError(f"The demo stopped, because this failed: {shlex.join(error.cmd)}") from None
        finally:
            for ending in (("stop",), ("board", "stop")):
                subprocess.run([*_MEERKAT, *ending], env=env, capture_output=True, check=False)
    click.echo(
        "\nThree cards passed the check and wait on their branches; the second was built on the first."
        "\nThe fourth broke the check, so it was blocked. The sample and its board have been removed."
        f"\nThe command is {Path(sys.executable).with_name('meerkat')}"
    )


def _run_cards(shell: _Shell) -> None:
    shell.cwd.mkdir()
    for name, text in SAMPLE.items():
        (shell.cwd / name).write_text(text)
    identity = ("-c", "user.name=Meerkat", "-c", "user.email=meerkat@localhost")
    shell.quietly("git", "init", "--initial-branch=main")
    shell.quietly("git", "add", ".")
    shell.quietly("git", *identity, "commit", "--message", "Start the shop")
    shell.meerkat("project", "add", "--verify", "sh check.sh")
    for card in CARDS:
        shell.meerkat("add", *card)
    shell.meerkat("run", "--until-idle")
    shell.meerkat("status")
    shell.meerkat("diff", "SHOP-0002")
    shell.meerkat("show", "SHOP-0004")
    # The demo's closing message says that these three cards passed, so fail if they did not.
    shell.quietly(*_MEERKAT, "wait", "--timeout", "1", "SHOP-0001", "SHOP-0002", "SHOP-0003")
