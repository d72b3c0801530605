"""What the findings add up to, measured against a full TaskPanel setup. No I/O."""

from collections.abc import Iterator

from supervisor.foundation.vocabulary import Json


def missing(report: Json) -> list[str]:
    present = {
        "taskctl": report["taskctl"]["found"],
        "server": not _is_down(report["server"]),
        **{f"{job}-skill": skill["installed"] for job, skill in report["skills"].items()},
        "loop-state": report["loopState"]["installed"],
        "supervisor": report["supervisor"]["installed"],
        "role-skills": report["roles"]["list"],
    }
    return [name for name, is_there in present.items() if not is_there]


def actions(report: Json) -> list[str]:
    absent, server, matt = set(missing(report)), report["server"], report["mattPocock"]
    needed = {
        "install-or-repair": absent & {"taskctl", "board-skill", "director-skill"},
        "start-local-server": _is_down(server) and server["loopback"],
        "ask-remote-url": _is_down(server) and not server["loopback"],
        "configure-human-name": not report["human"]["configured"],
        "install-role-skills": "role-skills" in absent,
        "report-retired-role-trees": report["legacy"],
        "offer-matt-integration": matt["skill"]["installed"] and not matt["tracker"]["exists"],
        "ask-tracker-overwrite": matt["tracker"]["unrelated"],
    }
    return [name for name, is_needed in needed.items() if is_needed]


def warnings(report: Json, host: str) -> Iterator[str]:
    server = report["server"]
    if host in ("0.0.0.0", "::"):
        yield f"The board's URL names {host}, which is for listening on. Name localhost or the machine instead."
    if not report["human"]["configured"]:
        yield f"No human name is configured, so the board shows {report['human']['name']}. Set TASKCTL_HUMAN."
    if _is_down(server) and server["loopback"]:
        yield f"The local board at {server['url']} is not reachable ({server['error']})."
    elif _is_down(server):
        yield f"The remote board at {server['url']} is not reachable ({server['error']}). No local one replaces it."
    if report["checkout"]["source"] == "cwd":
        yield "The current folder was taken for the TaskPanel checkout. Name another with --checkout."
    yield from leftovers(report)
    yield from version_remarks(report)
    yield from report["problems"]


def leftovers(report: Json) -> Iterator[str]:
    for entry in report["legacy"]:
        if entry["kind"] == "loop-state":
            yield f"{entry['path']} is the legacy place of the loop's state. ./install.sh migrates what is left in it."
        else:
            yield f"{entry['path']} is retired ({entry['kind']}). Roles are now skills with a role.json."
    for file in report["legacyEnvFiles"]:
        yield f"{file} is a legacy settings file, and is not read. A migration copies it if no newer one exists."


def version_remarks(report: Json) -> Iterator[str]:
    versions, taskctl, source = report["versions"], report["taskctl"], report["checkout"]["version"]
    if versions["staleShimCandidate"]:
        yield f"{taskctl['path']} answers in place of the installed board's own taskctl, and may be stale."
    if versions["taskctlToCheckout"] == "older":
        yield f"taskctl {taskctl['version']} is older than the checkout's {source}."
    if versions["serverToCheckout"] == "older":
        yield f"The board's {report['server']['health']['version']} is older than the checkout's {source}."


def _is_down(server: Json) -> bool:
    return bool(server["probed"] and not server["reachable"])
