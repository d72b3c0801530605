"""The name under which the user writes on the board."""

import re

from supervisor.foundation.vocabulary import Json
from supervisor.probes.detect.ladder import climb
from supervisor.probes.detect.places import Places
from supervisor.probes.detect.request import Request
from supervisor.probes.reader import Reader

KEY = "TASKCTL_HUMAN"
INSTALLER_KEY = "MEERKAT_TASKPANEL_HUMAN_NAME"

# A line that expands a variable holds no name.
_SHIM_NAME = re.compile(r'^\s*human="((?:[^"\\$`\n]|\\.)+)"\s*$', re.MULTILINE)


def find_human(request: Request, places: Places, reader: Reader) -> Json:
    in_shim = _SHIM_NAME.search(places.shim_text)
    found = climb(
        ("env", request.variable(KEY)),
        ("settings", _in_claude_settings(places, reader)),
        ("config", places.own.get(KEY)),
        ("installer-config", places.own.get(INSTALLER_KEY)),
        ("shim", re.sub(r'\\(["\\$`])', r"\1", in_shim[1]).strip() if in_shim else None),
        ("env-file", places.shared.get(KEY)),
        ("env-file-installer", places.shared.get(INSTALLER_KEY)),
    )
    if found:
        return {"configured": True, "name": found.value, "source": found.source}
    login = request.variable("USER") or request.variable("LOGNAME") or "local"
    return {"configured": False, "name": login, "source": "fallback"}


def _in_claude_settings(places: Places, reader: Reader) -> str | None:
    variables = reader.json(places.agent_dir("claude") / "settings.json").get("env")
    name = variables.get(KEY) if isinstance(variables, dict) else None
    return name.strip() if isinstance(name, str) else None
