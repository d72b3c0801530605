"""A sentence of ours as HTML. Pure."""

import re

from markupsafe import Markup, escape

_COMMAND = re.compile(r"`(?P<quoted>[^`\n]+)`|(?<=: )(?P<advised>(?:meerkat|npm) [^`\n]*)$", re.MULTILINE)


def with_commands(text: object) -> Markup:
    """Its commands are set as code."""
    return Markup(_COMMAND.sub(_as_code, str(escape(text))))


def _as_code(command: re.Match[str]) -> str:
    return f'<code class="{command.lastgroup}">{command["quoted"] or command["advised"]}</code>'
