"""What each kind of agent has installed, and the roles that they carry between them."""

import os
from collections.abc import Sequence

from loopstate.legacy.places import AGENT_DIRS
from supervisor.agents.role_discovery import discover
from supervisor.agents.roles import Roles
from supervisor.foundation.vocabulary import AGENT_KINDS, Json
from supervisor.probes.detect.places import FOLDERS, Places
from supervisor.probes.detect.request import Request
from supervisor.probes.detect.service import loop_state, supervisor_of
from supervisor.probes.detect.skills import has_skills, skill_names
from supervisor.probes.detect.split import CAPABILITIES, propose
from supervisor.probes.reader import Reader

ORDER_KEY = "MEERKAT_TASKPANEL_AGENT_KIND_ORDER"


def survey_platforms(request: Request, places: Places, reader: Reader, now: float) -> Json:
    # A kind that TaskPanel does not know appears only where it is in use.
    kinds = [k for k in AGENT_KINDS if k in AGENT_DIRS or k == places.kind or os.path.isdir(places.agent_dir(k))]
    named = _words(request.variable(ORDER_KEY) or places.own.get(ORDER_KEY))
    order = [kind for kind in dict.fromkeys([*named, *kinds]) if kind in kinds]
    override = request.path(request.roles_dir) or request.named_path("MEERKAT_TASKPANEL_ROLES_DIR")
    roles = discover(places.home, sorted(order, key=lambda kind: kind != places.kind), override, needs_id=False)
    for warning in roles.warnings:
        reader.note(warning)
    return {
        "platforms": {kind: _platform(kind, places, roles, reader, now) for kind in kinds},
        "rolePlatforms": propose(roles.all, [kind for kind in order if kind in roles.director]),
        "roles": _roles(roles, order),
    }


def _platform(kind: str, places: Places, roles: Roles, reader: Reader, now: float) -> Json:
    folder, file = places.agent_dir(kind), places.kind_file(kind)
    return {
        "kind": kind,
        "dir": FOLDERS[kind],
        "skills": {**has_skills(folder), "names": skill_names(folder, reader)},
        "loopState": loop_state(places),
        "supervisor": supervisor_of(kind, places, reader, now),
        "config": {
            "path": str(file) if places.program_root else None,
            "present": os.path.isfile(file),
            "kindOrder": _words(reader.settings(file).get(ORDER_KEY)),
        },
        "roles": _agents_on(kind, roles),
        "capabilities": list(CAPABILITIES[kind]),
        "available": kind in roles.director,
    }


def _roles(roles: Roles, order: Sequence[str]) -> Json:
    entries = [
        {
            "id": role.id,
            "agent": role.agent,
            "lanes": list(role.lanes),
            "skill": role.folders[role.installed_on[0]].name,
            "skillDir": str(role.folders[role.installed_on[0]]),
            "installedOn": list(role.installed_on),
            "effective": role.installed_on[0],
            "fallback": None,  # knowing better would take starting the agents
        }
        for role in sorted(roles.all, key=lambda role: role.id)
    ]
    return {
        "source": roles.source,
        "installedOn": {kind: agents for kind in order if (agents := _agents_on(kind, roles))},
        "list": entries,
        "effective": bool(entries),
        "kindOrder": list(order),
    }


def _agents_on(kind: str, roles: Roles) -> list[str]:
    return [role.agent for role in sorted(roles.all, key=lambda role: role.id) if kind in role.installed_on]


def _words(text: str | None) -> list[str]:
    return (text or "").lower().replace(",", " ").split()
