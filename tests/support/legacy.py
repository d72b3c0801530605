"""A home that TaskPanel's loop has left in the middle of a turn, and the other ways in which it can be installed."""

import json
from pathlib import Path

from loopstate.process import start_token
from tests.support.old_managers import OldManagers
from tests.support.repositories import commit_files, git, make_repository, write_files

FIXTURE = Path(__file__).parents[1] / "install" / "legacy-home"
FIXTURE_HOME = "/home/user"
CARDS = ("DEMO-0001", "DEMO-0002", "DEMO-0003")


def legacy_home(home: Path) -> Path:
    """Return the state directory. DEMO-0001 is delivered, DEMO-0002 half done and DEMO-0003 not begun.

    The shared ``.env`` names TaskPanel's usual port, so point it elsewhere before anything talks to a board.
    """
    for file in filter(Path.is_file, FIXTURE.rglob("*")):
        place = json.dumps(str(home))[1:-1] if file.suffix == ".json" else str(home)
        write_files(home, {str(file.relative_to(FIXTURE)): file.read_text().replace(FIXTURE_HOME, place)})
    (home / ".meerkat-taskpanel/.env").chmod(0o600)
    (home / "ops-inbox").mkdir()
    demo = make_repository(home / "code/demo")
    write_files(demo, {".git/info/exclude": ".worktrees/\n.meerkat/\n"})
    for card in CARDS:
        git(demo, "worktree", "add", "--quiet", "-b", f"lane/{card}", f".worktrees/{card}")
    commit_files(demo / ".worktrees/DEMO-0001", {"export.csv": "a,b\n"}, "Add the export")
    write_files(demo / ".worktrees/DEMO-0002", {"half-done.txt": "begun\n"})
    # Without these the machine's own schedulers would be asked.
    OldManagers(home)
    return home / ".claude/meerkat-taskpanel"


def load_old_units(home: Path, scheduler: str | None = "systemd", **options) -> OldManagers:
    """For the fixture as it lies. With no scheduler they are only rendered, as for a loop that is switched off."""
    managers = OldManagers(home)
    managers.load(scheduler, home / ".meerkat-taskpanel", home / ".claude/meerkat-taskpanel", **options)
    return managers


def into_checkout_install(home: Path, scheduler: str | None = "systemd") -> Path:
    """Move the settings into a checkout that only the units lead to, and return it."""
    checkout = home / "code/task panel"
    (home / ".meerkat-taskpanel").rename(checkout)
    write_files(checkout, {"src/cli/index.mjs": ""})
    OldManagers(home).load(scheduler, checkout, home / ".claude/meerkat-taskpanel")
    return checkout


def into_own_state_dir_install(home: Path, scheduler: str | None = "systemd") -> Path:
    """Move the state to a place that only the units' ``--state-dir`` names, and return it."""
    state = home / "loop state"
    (home / ".claude/meerkat-taskpanel").rename(state)
    OldManagers(home).load(scheduler, home / ".meerkat-taskpanel", state)
    return state


def into_loop_install(home: Path, scheduler: str | None = "systemd") -> Path:
    """Move the state to ``<config root>/loop`` with an id, as later revisions keep it, and return it."""
    state = home / ".meerkat-taskpanel/loop"
    (home / ".claude/meerkat-taskpanel").rename(state)
    (state / "loop.id").write_text("bbbbbbbb-0000-4000-8000-000000000001\n")
    OldManagers(home).load(scheduler, state.parent, state, more=["--log", state.parent / "logs/supervisor.log"])
    return state


def hold_lock(file: Path, pid: int) -> None:
    """Name a live process in one of the old loop's pid files."""
    file.write_text(json.dumps({"version": 1, "pid": pid, "pidStart": start_token(pid)}))
