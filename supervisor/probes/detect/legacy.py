"""What earlier versions of TaskPanel left behind."""

import os
from pathlib import Path

from loopstate.legacy.places import AGENT_DIRS, legacy_directory, legacy_env_file
from supervisor.agents.role_discovery import SCHEMA
from supervisor.foundation.vocabulary import Json
from supervisor.probes.detect.places import Places
from supervisor.probes.detect.request import Request
from supervisor.probes.reader import Reader


def find_legacy(request: Request, places: Places, reader: Reader) -> list[Json]:
    skills = [places.agent_dir(kind) / "skills" / "meerkat-loop" for kind in AGENT_DIRS]
    states = [legacy_directory(places.home, kind) for kind in AGENT_DIRS]
    overrides = [
        ("roles-dir-env", request.named_path("MEERKAT_TASKPANEL_ROLES_DIR")),
        ("roles-dir-flag", request.path(request.roles_dir)),
    ]
    folders = [
        *(each for skill in skills for each in (("skill", skill), ("loop-skill-roles", skill / "roles"))),
        ("project-roles", places.project / ".meerkat" / "roles"),
    ]
    found = [
        *((kind, folder) for kind, folder in folders if os.path.isdir(folder)),
        *[(kind, folder) for kind, folder in overrides if folder and not _holds_a_role(folder, reader)][:1],
        *(("loop-state", folder) for folder in states if os.path.isdir(folder) and folder != places.state),
    ]
    return [{"kind": kind, "path": str(folder)} for kind, folder in found]


def unread_env_files(places: Places) -> list[str]:
    files = (legacy_env_file(places.home, kind) for kind in AGENT_DIRS)
    return [str(file) for file in files if os.path.isfile(file)]


def _holds_a_role(folder: Path, reader: Reader) -> bool:
    files = filter(os.path.isfile, (child / "role.json" for child in reader.children(folder)))
    return any(reader.json(file).get("schema") == SCHEMA for file in files)
