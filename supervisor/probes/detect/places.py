"""Where things are: the checkout, the config root, the env files and the state."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.agents.role_discovery import AGENT_FOLDERS
from supervisor.foundation.installation import record_file
from supervisor.foundation.vocabulary import AGENT_KINDS, DEFAULT_ROOT_NAME, Json
from supervisor.probes.detect.ladder import Found, climb
from supervisor.probes.detect.request import Request
from supervisor.probes.reader import Reader
from units.taskpanel.program import PROGRAM, holds_program, roots_in_shim

FOLDERS = AGENT_FOLDERS | {"openclaw": ".openclaw"}


@dataclass(frozen=True)
class Places:
    home: Path
    project: Path
    kind: str
    shim: Path
    shim_text: str = field(repr=False)
    checkout: Found[Path] | None
    program_root: Found[Path] | None
    root: Path  # the program root, or the default where there is none yet
    env_file: Path | None
    shared: Mapping[str, str] = field(repr=False)
    own: Mapping[str, str] = field(repr=False)  # the per-kind file's settings
    state: Path

    def agent_dir(self, kind: str) -> Path:
        return self.home / FOLDERS[kind]

    def kind_file(self, kind: str) -> Path:
        return self.root / f".env.{kind}"


def find_places(request: Request, reader: Reader) -> Places:
    home = request.path(request.home) or request.named_path("HOME") or Path(os.path.expanduser("~"))
    default = home / DEFAULT_ROOT_NAME
    named_root = request.named_path("MEERKAT_TASKPANEL_CONFIG_DIR")
    recorded_root = request.path(reader.json(record_file(default)).get("config_root"))
    record = reader.json(record_file(named_root or recorded_root or default))
    kind = _kind(request.actor_kind, record)
    shim = home / FOLDERS[kind] / "bin" / "taskctl"
    shim_text = reader.text(shim) or ""

    named_checkouts = (
        ("flag", _checkout(request.path(request.checkout))),
        ("env-root", _checkout(request.named_path("MEERKAT_TASKPANEL_ROOT"))),
        ("env-repo", _checkout(request.named_path("MEERKAT_TASKPANEL_REPO"))),
    )
    if request.checkout and not named_checkouts[0][1]:
        reader.note(f"--checkout names {request.checkout}, which lacks {PROGRAM} or skills/. Check the path.")
    here = ("cwd", _checkout(request.cwd))
    program_root = climb(
        ("env-config-dir", named_root),
        ("installed-tree", recorded_root or (default if _is_installed(default) else None)),
        *named_checkouts,
        ("shim", next(filter(os.path.isdir, roots_in_shim(shim_text)), None)),
        here,
        # Settings that were written before anything ran are still the ones that Meerkat will read.
        ("installed-tree", default if os.path.isdir(default) else None),
    )
    root = program_root.value if program_root else default
    own_file = root / f".env.{kind}"
    own = reader.settings(own_file)
    checkout = climb(
        *named_checkouts, here, ("config", _checkout(request.path(own.get("MEERKAT_TASKPANEL_REPO"), own_file)))
    )

    folders = [named_root or recorded_root, default, checkout.value if checkout else None]
    usual = [request.path(record.get("shared_file")), *(folder / ".env" for folder in folders if folder)]
    env_file = _named_env_file(request, reader) or next((file for file in usual if file and os.path.exists(file)), None)
    state = (
        request.path(request.state_dir)
        or request.named_path("MEERKAT_TASKPANEL_STATE_DIR")
        or request.path(own.get("MEERKAT_TASKPANEL_STATE_DIR"), own_file)
        or root / "loop"
    )
    return Places(
        home=home,
        project=request.path(request.project) or request.cwd,
        kind=kind,
        shim=shim,
        shim_text=shim_text,
        checkout=checkout,
        program_root=program_root,
        root=root,
        env_file=env_file,
        shared=reader.settings(env_file),
        own=own,
        state=state,
    )


def _kind(asked: str | None, record: Json) -> str:
    if asked:
        return asked if asked in FOLDERS else AGENT_KINDS[0]
    return next((kind for kind in AGENT_KINDS if kind == record.get("primary_kind")), AGENT_KINDS[0])


def _checkout(folder: Path | None) -> Path | None:
    return folder if folder and holds_program(folder) and os.path.isdir(folder / "skills") else None


def _is_installed(root: Path) -> bool:
    """By TaskPanel or by us."""
    return any(map(os.path.lexists, (root / PROGRAM, record_file(root), root / "loop" / "state.db")))


def _named_env_file(request: Request, reader: Reader) -> Path | None:
    file = request.path(request.env_file) or request.named_path("MEERKAT_TASKPANEL_ENV_FILE")
    if file and not os.path.exists(file):
        reader.note(f"The env file {file} does not exist. Check the path.")
    return file
