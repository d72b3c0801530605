"""Whether the service will be there all night. Pure, from what ``service status`` reports."""

from collections.abc import Iterator

from supervisor.foundation.vocabulary import Json
from supervisor.probes.doctor.findings import Finding, fail, ok, warn
from units.detached import UNWATCHED

INSTALL = "meerkat service install"
START = "meerkat service start"
RESTART = "meerkat service restart"


def judge_unit(status: Json, *, is_running: bool) -> Iterator[Finding]:
    if not is_running:
        mend = RESTART if status["loaded"] else START if status["installed"] else INSTALL
        yield fail("supervisor", "No supervisor is running, so no card would start.", mend)
    elif not status["loaded"]:
        message = "The supervisor runs outside a service, so nothing restarts it after a crash, a logout or a reboot."
        yield warn("service", message, f"meerkat stop && {START if status['installed'] else INSTALL}")
    elif not status["healthy"]:
        yield fail("service", "It is loaded, but not healthy. `meerkat logs` says why.", RESTART)
    elif status["scheduler"] == "none":
        message = "It has no service manager, so nothing restarts it. The remedy needs a running systemd or cron."
        yield warn("service", message, f"{INSTALL} --scheduler auto")
    else:
        yield ok("service", f"It is loaded under {status['scheduler']}, and healthy (pid {status['pid']}).")
    if status["out_of_date"]:
        yield warn("service", "It is out of date: this Meerkat would run it differently.", INSTALL)
    for warning in status["warnings"]:
        if warning != UNWATCHED:  # said above, with a better remedy
            yield warn("service", warning, status.get("remedies", {}).get(warning, "meerkat service status"))
