"""Other gits for a test's PATH: a recent one, and the real one behind a wrapper that has it killed."""

import shlex
import shutil
from pathlib import Path

from tests.support.real_agents import TOOLS
from tests.support.waiting import missing


def use_reftable(home: Path) -> None:
    """Make every repository that is created from now on keep its refs in a reftable."""
    if not (recent := TOOLS / "git/bin/git").exists():
        missing(f"{recent} is not there, and reftable needs git 2.45+: see CONTRIBUTING.md")
    (home / "bin/git").symlink_to(recent)
    (home / ".gitconfig").write_text("[init]\ndefaultRefFormat = reftable\n")


def wrap_git(home: Path, body: str) -> None:
    """Run the shell commands ``body`` before each git. In them, ``$git`` is the real one."""
    wrapper, real = home / "bin/git", home / "bin/real/git"
    if not real.exists():
        real.parent.mkdir()
        real.symlink_to(Path(shutil.which("git")).resolve())
    wrapper.unlink(missing_ok=True)
    wrapper.write_text(f'#!/bin/sh\ngit={shlex.quote(str(real))}\n{body}\nexec "$git" "$@"\n')
    wrapper.chmod(0o755)


def at_call(calls: str, number: int | str, fault: str = "signal=KILL", path: Path | None = None) -> str:
    """A command for ``wrap_git``: git, or a child of git's, meets ``fault`` as it makes that system call.

    ``number`` counts the calls, and "2+" means the second and all later ones.
    """
    if not shutil.which("strace"):
        missing("strace is not installed")
    only = f"-P {shlex.quote(str(path))}" if path else ""
    return f'strace -f -qq -o /dev/null {only} -e trace={calls} -e inject={calls}:{fault}:when={number} "$git" "$@"'
