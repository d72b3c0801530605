"""``roles.json``, against which TaskPanel's ``taskctl`` checks every assignee."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from loopstate.files import PRIVATE_FOLDER, read_json_object, write_atomic
from loopstate.legacy.places import AGENT_DIRS
from loopstate.timestamps import to_iso
from supervisor.agents.roles import Role, Roles
from supervisor.foundation.text import one_line
from supervisor.foundation.vocabulary import Json

MAX_CATALOG_BYTES = 64 * 1024


def publish_roles(file: Path, roles: Roles, primary_kind: str, now: float) -> bool:
    """Return whether the file was written."""
    if not roles.all and not file.exists():
        return False
    # taskctl discards the whole file for one flaw, so it is told of no kind that it does not know.
    header = {
        "schema": "meerkat-role-catalog/1",
        "source": roles.source,
        "primary_kind": primary_kind if primary_kind in AGENT_DIRS else next(iter(AGENT_DIRS)),
        "updated_at": to_iso(now),
    }
    for described in _ever_briefer(sorted(roles.all, key=lambda role: role.id)):
        catalog = header | {"roles": [_entry(role) for role in described]}
        text = json.dumps(catalog, indent=2, ensure_ascii=False) + "\n"
        if len(text.encode()) <= MAX_CATALOG_BYTES:
            break
    published = read_json_object(file) or {}
    if "updated_at" in published and published | {"updated_at": header["updated_at"]} == catalog:
        return False
    file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    write_atomic(file, text, durable=False)
    return True


def _ever_briefer(roles: list[Role]) -> Iterator[list[Role]]:
    """Prose gives way to the size limit, and never a role: its cards could no longer be assigned."""
    yield roles
    roles = [replace(role, summary=one_line(role.summary), responsibilities=(), boundaries=()) for role in roles]
    yield roles
    yield [replace(role, title=role.id, summary="", shapes=()) for role in roles]


def _entry(role: Role) -> Json:
    return {
        "id": role.id,
        "agent": role.agent,
        "native_agent": role.native_agent,
        "title": role.title,
        "summary": role.summary,
        "lanes": list(role.lanes),
        "shapes": list(role.shapes),
        "responsibilities": list(role.responsibilities),
        "boundaries": list(role.boundaries),
        "installed_on": [kind for kind in role.installed_on if kind in AGENT_DIRS],
        "default_reviewer": role.default_reviewer,
    }
