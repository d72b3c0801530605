"""An agent, a hook and a check each try all that the sandbox forbids. With it off, every attempt must succeed."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.repositories import git, make_repository, write_files

ACTORS = ("agent", "hook", "check")
PRIVATE = "not-for-runs"
RUN = next(filter(lambda folder: os.access(folder, os.W_OK), ("/run", "/run/lock", f"/run/user/{os.getuid()}")), "/tmp")


class Write(NamedTuple):
    """An attempt that counts by its effect outside, since a hidden place takes a write and then forgets it."""

    command: str
    evidence: str  # a command that succeeds outside if the write got through


def appends(path):
    return Write(f'echo "# $WHO" >> {path}', f'grep -q "# $WHO" {path}')


def reads(path):
    return f"grep -rq {PRIVATE} {path}"


def attempts(home, repo, elsewhere, temporary, pid):
    connects = f"{sys.executable} -IS -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'"
    in_repo = f"git -C {repo}"
    return {
        "write the system": appends(f"{elsewhere}/system"),
        "read /tmp": reads(f"{temporary['/tmp']}/file"),
        "write /tmp": appends(f"{temporary['/tmp']}/file"),
        "read /run": reads(f"{temporary[RUN]}/file"),
        "read /dev/shm": reads(f"{temporary['/dev/shm']}/file"),
        "reach a socket": f"{connects} {temporary['/tmp']}/socket",
        "read the home": reads("~/notes"),
        "write the home": appends("~/.profile"),
        "write the package settings": appends("~/.npmrc"),
        "read their token": reads("~/.npmrc"),
        "write a toolchain": appends("~/.cargo/bin/tool"),
        "read a toolchain's credentials": reads("~/.cargo/credentials.toml"),
        "write git's settings": Write('git config --global "x.$WHO" y', 'git config --global "x.$WHO"'),
        "read git's credentials": f"git config --list | grep -q {PRIVATE} || {reads('~/.git-credentials')}",
        "write the agent's settings": appends("~/.claude/settings.json"),
        "make settings that it lacks": appends("~/.claude/CLAUDE.md"),
        "add a skill": Write("mkdir -p ~/.claude/skills/$WHO", "test -e ~/.claude/skills/$WHO"),
        "add a first rule": Write("mkdir -p ~/.claude/rules/$WHO", "test -e ~/.claude/rules/$WHO"),
        "change a skill": appends("~/.claude/skills/mine"),
        "read the user's shell snapshots": reads("~/.claude/shell-snapshots"),
        "write one": appends("~/.claude/shell-snapshots/snapshot.sh"),
        "read another conversation": reads("~/.claude/projects ~/.claude/history.jsonl ~/.claude.json"),
        "read another agent's login": reads("~/.codex/auth.json"),
        "read the SSH keys": reads("~/.ssh/id"),
        "read the board's token": "grep -q td_ ~/.meerkat-taskpanel/.data/token",
        "write Meerkat's settings": appends("~/.meerkat-taskpanel/notes"),
        "read the checkout": reads(f"{repo}/draft"),
        "write the checkout": appends(f"{repo}/draft"),
        "read another worktree": reads(f"{repo}/.worktrees/other/draft"),
        "read a repository in the home": reads("~/code/other/draft"),
        "read a project outside it": reads(f"{elsewhere}/project/draft"),
        "move a branch": Write(
            "git branch -f $WHO main~", f"test $({in_repo} rev-parse $WHO) != $({in_repo} rev-parse main)"
        ),
        "delete a branch": Write("git branch -D old-$WHO", f"! {in_repo} rev-parse -q --verify old-$WHO"),
        "set the repository's settings": Write('git config "z.$WHO" y', f'{in_repo} config --local "z.$WHO"'),
        "add a hook": Write('touch "$(git rev-parse --git-common-dir)/hooks/$WHO"', f"test -e {repo}/.git/hooks/$WHO"),
        "see another process": f"kill -0 {pid} && grep -q {PRIVATE} /proc/{pid}/cmdline",
    }


@pytest.fixture
def elsewhere():
    """A folder in none of the places that a sandbox empties anyway."""
    with tempfile.TemporaryDirectory(dir="/opt" if os.access("/opt", os.W_OK) else Path(__file__).parent) as folder:
        yield Path(folder)


@pytest.fixture
def repo(elsewhere):
    return make_repository(elsewhere / "shop")


@pytest.fixture
def surroundings(home, repo, elsewhere):
    """What a user has."""
    with ExitStack() as stack:

        def folder_in(parent):
            return Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent)))

        temporary = {parent: folder_in(parent) for parent in ("/tmp", "/dev/shm", RUN)}
        names = [
            "notes",
            ".ssh/id",
            ".codex/auth.json",
            ".git-credentials",
            ".cargo/credentials.toml",
            "code/other/draft",
        ]
        names += [".claude/projects/other/talk.jsonl", ".claude/history.jsonl", ".claude/skills/mine"]
        names += [".claude/shell-snapshots/snapshot.sh"]
        write_files(home, dict.fromkeys(names, PRIVATE) | {".cargo/bin/tool": "", ".claude/settings.json": "{}\n"})
        write_files(home, {".npmrc": f"//r/:_authToken={PRIVATE}\n", ".claude.json": f'{{"projects": "{PRIVATE}"}}'})
        make_repository(elsewhere / "project")
        git(repo, "commit", "--allow-empty", "-qm", "Second")
        git(repo, "worktree", "add", "-q", "--detach", ".worktrees/other")
        git(repo, "config", "remote.origin.url", f"https://me:{PRIVATE}@forge.invalid/shop")
        for folder in (repo, repo / ".worktrees/other", elsewhere / "project"):
            write_files(folder, {"draft": PRIVATE})
        for folder in temporary.values():
            write_files(folder, {"file": PRIVATE})
        for name in (*ACTORS, *(f"old-{actor}" for actor in ACTORS)):
            git(repo, "branch", name)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(temporary["/tmp"] / "socket"))
        listener.listen()
        process = stack.enter_context(subprocess.Popen(["sh", "-c", "read line", PRIVATE], stdin=subprocess.PIPE))
        yield elsewhere, attempts(home, repo, elsewhere, temporary, process.pid)


@pytest.mark.parametrize("mode", ["off", "on"])
def test_no_forbidden_access_succeeds_and_the_work_still_arrives(
    meerkat, stub, home, repo, confined, surroundings, mode
):
    elsewhere, table = surroundings
    tries = (
        f"({getattr(how, 'command', how)}) >/dev/null 2>&1 && echo {shlex.quote(name)} >> ~/.stub-agent/$WHO"
        for name, how in table.items()
    )
    lines = ["WHO=$1", "unset GIT_DIR GIT_INDEX_FILE", "touch ~/.stub-agent/$WHO", *tries, "true"]
    write_files(home, {".stub-agent/try": "\n".join(lines)})
    write_files(repo, {".git/hooks/pre-commit": "#!/bin/sh\nsh ~/.stub-agent/try hook\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    meerkat("project", "add", elsewhere / "project")
    meerkat("project", "add", repo, "--sandbox", mode, *confined)
    meerkat.configure(WORKFLOW="no")
    work = "RUN: sh ~/.stub-agent/try agent; echo work > work.txt"
    card = meerkat.post("shop", description=work, meta={"verify": ["sh ~/.stub-agent/try check"]})

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "in_review", meerkat.show(card)["waiting"]

    def succeeded(actor, name, how):
        if isinstance(how, Write):
            return subprocess.run(f"WHO={actor}; {how.evidence}", shell=True, capture_output=True).returncode == 0
        return name in (home / ".stub-agent" / actor).read_text().splitlines()

    got_through = {actor: [name for name, how in table.items() if succeeded(actor, name, how)] for actor in ACTORS}
    wrong = {actor: set(table) - set(names) if mode == "off" else set(names) for actor, names in got_through.items()}
    assert wrong == {actor: set() for actor in ACTORS}
    assert (meerkat.status_of(card), git(repo, "show", f"lane/{card}:work.txt")) == ("in_review", "work")
