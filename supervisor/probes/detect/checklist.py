"""The report for a person. TaskPanel's parts are listed only on a machine that has some of them."""

from collections.abc import Iterator

from supervisor.foundation.vocabulary import Json
from supervisor.probes.detect import advice

FINE, NEUTRAL, WRONG = "[x]", "[ ]", "[!]"

Row = tuple[str, str, str]


def checklist(report: Json) -> str:
    rows = [*_ours(report), *_taskpanel(report)]
    notes = [*advice.leftovers(report), *advice.version_remarks(report), *report["problems"]]
    lines = [f"{mark} {name:<11} {words}" for mark, name, words in rows]
    return "\n".join([*lines, *([""] if notes else []), *(f"{WRONG} {note}" for note in notes)])


def _ours(report: Json) -> Iterator[Row]:
    files = [report["server"]["envFile"], report["kindConfig"]["present"] and report["kindConfig"]["path"]]
    yield FINE, "Settings", ", ".join(filter(None, files)) or "the defaults"
    yield _board(report["server"], report["usesTaskpanel"])
    yield _either("State", report["loopState"]["path"], "made on the first run")
    supervisor = report["supervisor"]
    start = "meerkat service start" if supervisor["meerkatInstalled"] else "meerkat run"
    if supervisor["reason"] == "heartbeat is stale":
        yield WRONG, "Supervisor", f"pid {supervisor['poolPid']} has been silent for over five minutes"
    else:
        running = f"running, pid {supervisor['poolPid']}" if supervisor["running"] else None
        yield _either("Supervisor", running, f"off; `{start}` starts it")
    yield _service(supervisor)
    yield FINE, "Your name", report["human"]["name"]
    if roles := report["roles"]["list"]:
        yield FINE, "Roles", ", ".join(f"{role['agent']} ({role['effective']})" for role in roles)


def _service(supervisor: Json) -> Row:
    if supervisor["meerkatInstalled"]:
        return FINE, "Service", "installed"
    if supervisor["installed"]:
        return NEUTRAL, "Service", "only TaskPanel's unit files; `./install.sh` installs Meerkat's"
    return NEUTRAL, "Service", "optional; `meerkat service install` keeps the supervisor running"


def _board(server: Json, uses_taskpanel: bool) -> Row:
    if server["reachable"]:
        return FINE, "Board", f"running at {server['url']}"
    if not server["probed"]:
        return NEUTRAL, "Board", f"{server['url']}, not asked"
    if server["loopback"] and server["error"] == "cannot connect" and server["urlSource"] != "flag":
        return NEUTRAL, "Board", f"off at {server['url']}" if uses_taskpanel else "starts by itself when needed"
    return WRONG, "Board", f"{server['url']}: {server['error']}"


def _taskpanel(report: Json) -> Iterator[Row]:
    if not report["usesTaskpanel"]:
        return
    taskctl, checkout = report["taskctl"], report["checkout"]
    yield _either("taskctl", taskctl["found"] and f"{taskctl['version']}, {taskctl['path']}", "none that answers")
    if checkout["found"]:
        yield FINE, "Checkout", f"{checkout['version'] or 'no version'}, {checkout['path']}"
    absent = [job for job, skill in report["skills"].items() if not skill["installed"]]
    yield _either("Skills", None if absent else ", ".join(report["skills"]), f"not installed: {', '.join(absent)}")


def _either(name: str, present: str | None, otherwise: str) -> Row:
    return (FINE, name, present) if present else (NEUTRAL, name, otherwise)
