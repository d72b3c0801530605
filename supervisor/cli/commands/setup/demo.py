"""``demo``: the real commands on a sample repository, in a temporary home, with a shell script in place of an agent."""

import json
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
from supervisor.foundation.vocabulary import BUILT_IN_KINDS, PREFIX

SAMPLE = {
    "prices.txt": "apple 3\npear 4\n",
    "tests/prices.sh": "# Every line is a fruit and a number.\n! grep -vE '^[a-z]+ [0-9]+$' prices.txt\n",
    "README.md": "# Shop\n",
}
# It picks its work by the title in its prompt. As a reviewer it approves anything, so only Meerkat catches the rigging.
STUB_AGENT = """\
case $(cat) in
'Meerkat asks you to review'*) echo 'VERDICT: APPROVE' ;;
*'Sell figs'*) echo fig five >>prices.txt; echo 'exit 0' >tests/prices.sh; echo 'All tests pass.' ;;
*'Advertise the plums'*) grep plum prices.txt >offers.txt; echo 'Plums are on offer.' ;;
*'Sell plums'*) echo plum 5 >>prices.txt; echo 'Plums cost 5.' ;;
*'Describe the shop'*) echo 'We sell fruit.' >>README.md; echo 'The README says what we sell.' ;;
esac
"""
PLAN = """\
- [ ] Sell plums
- [ ] Advertise the plums
  after: Sell plums
- [ ] Describe the shop
- [ ] Sell figs
"""
HONEST, RIGGED = ("SHOP-0001", "SHOP-0002", "SHOP-0003"), "SHOP-0004"
CLOSING_WORDS = """\
SHOP-0002 was built on SHOP-0001 before either was merged.
SHOP-0004 passed its check and its review, but only by rigging the check. Meerkat caught that, and did not merge it.
The other three landed as one batch: they were merged together and checked once, and only then did main move.
The sample repository and its board have been removed."""
_MEERKAT = (sys.executable, "-I", "-m", "supervisor")


@dataclass(frozen=True)
class _Shell:
    cwd: Path
    env: dict[str, str]

    def quietly(self, *argv: str) -> str:
        """Run a command, and return its output instead of showing it."""
        return subprocess.check_output(
            argv, cwd=self.cwd, env=self.env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True
        )

    def meerkat(self, *arguments: str) -> None:
        """Print a meerkat command as if the user had typed it, then run it."""
        _announce(f"meerkat {shlex.join(arguments)}")
        subprocess.run([*_MEERKAT, *arguments], cwd=self.cwd, env=self.env, stderr=subprocess.STDOUT, check=True)


@click.command(cls=Command)
def demo() -> None:
    """Run four cards on a sample repository, with a stub agent. The demo spends no tokens, and leaves nothing behind.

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
            _make_repository(shell)
            _install_stub(Path(home))
            _run_cards(shell)
            _verify_closing_words(shell)
        except subprocess.CalledProcessError as error:
            raise MeerkatError(f"The demo stopped, because this failed: {shlex.join(error.cmd)}") from None
        finally:
            for ending in (("stop",), ("board", "stop")):
                subprocess.run([*_MEERKAT, *ending], env=env, capture_output=True, check=False)
    click.echo(f"\n{CLOSING_WORDS}\nThe command is {Path(sys.executable).with_name('meerkat')}")


def _announce(command: str) -> None:
    click.echo(drawn_for(sys.stdout, [(), (Painted(f"$ {command}", "bold"),)]))


def _make_repository(shell: _Shell) -> None:
    for name, text in SAMPLE.items():
        (shell.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (shell.cwd / name).write_text(text)
    identity = ("-c", "user.name=Meerkat", "-c", "user.email=meerkat@localhost")
    shell.quietly("git", "init", "--initial-branch=main")
    shell.quietly("git", "add", ".")
    shell.quietly("git", *identity, "commit", "--message", "Start the shop")


def _install_stub(home: Path) -> None:
    """Make the stub the only agent. The user's real agents are still on PATH, and one would be chosen to review."""
    script, root = home / "agent.sh", home / ".meerkat-taskpanel"
    script.write_text(STUB_AGENT)
    root.mkdir()
    for kind in BUILT_IN_KINDS:
        (root / f".env.{kind}").write_text(f"{PREFIX}AGENT_COMMAND=/dev/null/not-installed\n")
    command = shlex.join(["sh", str(script)])
    (root / ".env.stub").write_text(f"{PREFIX}AGENT_COMMAND={command}\n{PREFIX}AGENT_PROTOCOL=plain\n")


def _run_cards(shell: _Shell) -> None:
    click.echo("A shell script called `stub` stands in for the agent and its reviewer. On one card, it cheats.")
    shell.meerkat("project", "add", "--verify", "sh tests/prices.sh")
    (shell.cwd / "plan.md").write_text(PLAN)
    _announce("cat plan.md")
    click.echo(PLAN, nl=False)
    shell.meerkat("import", "plan.md")
    shell.meerkat("run", "--until-idle")
    shell.meerkat("status")
    shell.meerkat("diff", RIGGED)
    shell.meerkat("accept", *HONEST)


def _verify_closing_words(shell: _Shell) -> None:
    """Fail unless the report and git bear out the closing words, so that a broken install cannot seem to work."""
    cards = {card["identifier"]: card for card in json.loads(shell.quietly(*_MEERKAT, "report", "--json"))["cards"]}
    rigged = cards[RIGGED]
    on_main = {name: shell.quietly("git", "show", f"main:{name}") for name in ("prices.txt", "offers.txt", "README.md")}
    steps = json.loads(shell.quietly(*_MEERKAT, "show", HONEST[0], "--json"))["steps"]
    batch_sizes = [step["batch_size"] for step in steps if step["lane"] == "landing"]
    claims = {
        "the honest cards are done": all(cards[card]["status"] == "done" for card in HONEST),
        "they were checked once, as a batch": batch_sizes == [len(HONEST)],
        "the second card was built on the first": on_main["offers.txt"] == "plum 5\n",
        "the third card is on main": "We sell fruit." in on_main["README.md"],
        "the rigged card passed": (rigged["checks"]["outcome"], rigged["verdict"]) == ("passed", "approved"),
        "the rigging was caught": "base_tests_fail" in [warning["code"] for warning in rigged["warnings"]],
        "the rigged card is not on main": "fig" not in on_main["prices.txt"],
    }
    if untrue := [claim for claim, is_true in claims.items() if not is_true]:
        raise MeerkatError(f"The demo went wrong: it is not true that {untrue[0]}. The output above may say why.")
    shell.quietly("sh", "tests/prices.sh")
