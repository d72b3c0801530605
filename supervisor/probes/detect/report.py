"""Runs every probe, and puts the report together."""

import os
import time

from loopstate.timestamps import to_iso
from supervisor.foundation.layers import is_secret
from supervisor.foundation.vocabulary import Json
from supervisor.probes.detect import advice, taskctl
from supervisor.probes.detect.address import BAD_URL, Address, find_address
from supervisor.probes.detect.human import find_human
from supervisor.probes.detect.legacy import find_legacy, unread_env_files
from supervisor.probes.detect.places import Places, find_places
from supervisor.probes.detect.platforms import survey_platforms
from supervisor.probes.detect.request import Request
from supervisor.probes.detect.secrecy import without_secrets
from supervisor.probes.detect.service import loop_state, supervisor_of
from supervisor.probes.detect.skills import has_skills, matt_pocock, skills_of
from supervisor.probes.detect.versions import compare, version_text
from supervisor.probes.reader import Reader

FORMAT_VERSION = 1
TIMEOUT_RANGE_MS = (100, 3_600_000)


def survey(request: Request) -> Json:
    reader, now = Reader(), time.time()
    places = find_places(request, reader)
    address = find_address(request, places, reader)
    candidates = taskctl.candidates(request, places)
    with taskctl.asking(candidates, request.environ) as asked:
        server = _server(request, places, address, reader)
        command = taskctl.first_that_answers(asked, reader)
    platforms = survey_platforms(request, places, reader, now)
    report: Json = {
        "version": FORMAT_VERSION,
        "generatedAt": to_iso(now),
        "home": str(places.home),
        "actorKind": request.actor_kind or places.kind,
        "projectDir": str(places.project),
        "configRoot": str(places.root),
        "kindConfig": _kind_config(places),
        "checkout": _checkout(places, reader),
        "taskctl": command,
        "server": server,
        "human": find_human(request, places, reader),
        "skills": skills_of(places.agent_dir(places.kind)),
        "skillsByKind": {kind: has_skills(places.agent_dir(kind)) for kind in (*platforms["platforms"], "openclaw")},
        **platforms,
        "loopState": loop_state(places),
        "supervisor": supervisor_of(places.kind, places, reader, now),
        "legacy": find_legacy(request, places, reader),
        "legacyEnvFiles": unread_env_files(places),
        "mattPocock": matt_pocock(places, reader),
    }
    report |= {
        "versions": _versions(report, os.path.lexists(taskctl.server_taskctl(places))),
        "usesTaskpanel": bool(candidates) or any(any(has.values()) for has in report["skillsByKind"].values()),
        "problems": reader.problems,
    }
    report |= {
        "missing": advice.missing(report),
        "actions": advice.actions(report),
        "warnings": list(advice.warnings(report, address.host)),
    }
    variables = (value.strip() for name, value in request.environ.items() if is_secret(name))
    # A variable such as SSH_KEY_DIR only says where a secret is.
    secrets = {value for value in (*variables, *reader.secrets) if not (os.path.isabs(value) and os.path.exists(value))}
    return without_secrets(report, {request.token or "", *secrets})


def _server(request: Request, places: Places, address: Address, reader: Reader) -> Json:
    server: Json = {
        "url": address.shown,
        "urlSource": address.source,
        "envFile": str(places.env_file) if places.env_file else None,
        "runtimePointer": str(address.pointer),
        "loopback": address.is_loopback,
        "class": "loopback" if address.is_loopback else "remote",
        "probed": not request.no_network,
        "reachable": False,
        "embedded": False,
        "health": None,
        "error": None,
    }
    if not address.usable:
        origins = {"flag": "--url", "env": "TASKD_URL", "env-file": places.env_file, "pointer": address.pointer}
        reader.note(f"The board's URL in {origins[address.source]} is {BAD_URL}. Correct it.")
        return server | {"error": BAD_URL if server["probed"] else None}
    if request.no_network:
        return server
    # Imported here so that loading the HTTP client overlaps the wait for taskctl.
    from supervisor.probes.detect.health import ask_health

    shortest, longest = TIMEOUT_RANGE_MS
    health = ask_health(address.usable, min(max(request.timeout_ms, shortest), longest) / 1000)
    if not health.error:
        answer = {"status": "ok", "version": health.version}
        return server | {"reachable": True, "embedded": health.is_embedded, "health": answer}
    if address.is_loopback and not health.is_vacant:
        reader.note(f"What listens at {address.shown} is no working board. Stop it, or correct TASKD_URL.")
    return server | {"error": health.error}


def _kind_config(places: Places) -> Json:
    if not (root := places.program_root):
        return {"path": None, "present": False, "programRoot": None, "source": None}
    file = places.kind_file(places.kind)
    return {"path": str(file), "present": os.path.isfile(file), "programRoot": str(root.value), "source": root.source}


def _checkout(places: Places, reader: Reader) -> Json:
    if not (checkout := places.checkout):
        return {"found": False, "path": None, "source": None, "version": None}
    version = version_text(reader.json(checkout.value / "package.json").get("version"))
    return {"found": True, "path": str(checkout.value), "source": checkout.source, "version": version}


def _versions(report: Json, has_server_tree: bool) -> Json:
    server, source = report["server"], report["checkout"]["version"]
    # The embedded board has Meerkat's version, and a remote one is not installed from this checkout.
    is_comparable = server["reachable"] and server["loopback"] and not server["embedded"]
    return {
        "taskctlToCheckout": compare(report["taskctl"]["version"], source),
        "serverToCheckout": compare(server["health"]["version"], source) if is_comparable else None,
        "staleShimCandidate": has_server_tree and report["taskctl"]["source"] in ("shim", "checkout"),
    }
