"""Pages from templates. Whatever a template prints is escaped, and only our own style and script may run."""

import base64
import hashlib
import time
from collections.abc import Callable

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from loopstate.holds import EVERYTHING
from loopstate.lifecycle.waits import WaitCode
from loopstate.timestamps import from_iso
from supervisor.foundation import vocabulary, warning_text
from supervisor.foundation.text import count, dollars, duration, gist, printable
from supervisor.operations.recorded import FROM_RECORDS
from supervisor.web.diff_layout import blocks
from supervisor.web.paths import card_path
from supervisor.web.prose import with_commands
from supervisor.web.resources import new_environment, static_file

_STYLE = static_file("theme.css") + static_file("dashboard.css") + static_file("diff.css")
_SCRIPT = "".join(static_file(f"{name}.js") for name in ("dashboard", "forms", "diff", "keys", "start"))
_SHELL_SCRIPT = static_file("shell.js")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


# Style and script are inside each page, so that no route has to be open to whoever has not signed in.
CONTENT_POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)} {_digest(_SHELL_SCRIPT)}; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def page(template: str, code: int = 200, *, hide: Callable[[str], str] = str, **values: object) -> HTMLResponse:
    return HTMLResponse(_ENVIRONMENT.get_template(template).render(hide=hide, **values), code)


@jinja2.pass_context
def _shown(context: jinja2.runtime.Context, value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(context.get("hide", str)(value))
    return "" if value is None else value


@jinja2.pass_context
def _with_commands(context: jinja2.runtime.Context, text: str) -> Markup:
    return with_commands(_shown(context, text))


def _wait_text(card: vocabulary.Json) -> str:
    """What a card waits for. Its remedy is left to the page's buttons, and a missing supervisor to the banner."""
    wait = card["wait"]
    if wait is None or (wait["code"] == WaitCode.NO_SUPERVISOR and card["status"] != vocabulary.Status.IN_REVIEW):
        return ""
    return "\n".join(filter(None, [wait["text"], wait["detail"]]))


def _clock(iso: str) -> str:
    return time.strftime("%H:%M", time.localtime(from_iso(iso)))


def _took(run: vocabulary.Json) -> str:
    began, ended = from_iso(run["started_at"]), from_iso(run["ended_at"])
    return duration(ended - began) if began and ended else ""


_ENVIRONMENT = new_environment()
_ENVIRONMENT.finalize = _shown
_ENVIRONMENT.globals |= {"style": Markup(_STYLE), "script": Markup(_SCRIPT), "words": vocabulary}
_ENVIRONMENT.globals |= {
    "shell_script": Markup(_SHELL_SCRIPT),
    "from_records": FROM_RECORDS,
}
_ENVIRONMENT.globals |= {"blocks": blocks, "everything": EVERYTHING, "warning_text": warning_text}
_ENVIRONMENT.filters |= {"card_path": card_path, "with_commands": _with_commands, "wait_text": _wait_text}
_ENVIRONMENT.filters |= {"counted": count, "dollars": dollars, "duration": duration, "took": _took}
_ENVIRONMENT.filters |= {"thousands": "{:,}".format, "gist": gist, "clock": _clock}
