"""A home that TaskPanel's loop has left in the middle of a turn, and the other ways in which it can be installed."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anyio

from loopstate.process import start_token
from supervisor.foundation.loader import Flags, load_config
from supervisor.install.takeover.finding import find_takeover
from supervisor.install.takeover.migration import migrate
from supervisor.install.takeover.plan import Takeover
from tests.support.old_managers import OldManagers
from tests.support.repositories import commit_files, git, make_repository, write_files
from units.commands import Host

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


def old_host(home: Path) -> Host:
    return Host(home, dict(os.environ))


def find(home: Path, **named) -> Takeover | None:
    usual = {"root": home / ".meerkat-taskpanel", "root_is_named": False, "state_dir": None, "actor_kind": None}
    return find_takeover(old_host(home), **{**usual, "cwd": home, **named})


def take_over(home: Path, *, wait: float = 20, **named) -> str:
    """Find and migrate in this process, and return what it says."""
    takeover = find(home, **named)
    work = partial(migrate, takeover, old_host(home), validate=lambda: load_config(Flags(), os.environ), wait=wait)
    return "\n".join(anyio.run(work))


def files_under(folder: Path) -> dict[str, tuple[int, bytes | None]]:
    """Each mode and content, but for the stand-ins and the project's repository."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in ("bin", "demo")]
        for path in (Path(parent, name) for name in (*folders, *names)):
            found[str(path.relative_to(folder))] = path.stat().st_mode, path.read_bytes() if path.is_file() else None
    return found


def edit_json(file: Path, change: Callable[[dict], object]) -> None:
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))
