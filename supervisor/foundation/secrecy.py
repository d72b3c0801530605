"""Keeping known secrets out of a text. Pure."""

import re
from collections.abc import Iterable

from supervisor.foundation.layers import is_secret

SECRET = "<secret>"
_SHORTEST = 8  # hiding a shorter value would garble ordinary words
_LOGIN_IN_URL = re.compile(r"(?<=://)[^\s/@]*@")
# NAME=value or "name": "value", as in .env, JSON, YAML, TOML and INI
_NAME = re.compile(r"""(?<![\w.-])([\w.-]++)["']?[ \t]*[:=][ \t]*""")
_VALUE = re.compile(
    r'(?s:"""(.*?)""")|'
    r"(?s:\'\'\'(.*?)\'\'\')|"
    r'"((?:[^"\\]|\\.)*)"|'
    r"'([^']*)'|`([^`]*)`"
    r"|[>|][+-]?[ \t\r]*\n([ \t]+).*(?:\n\6.*)*"  # a block in YAML
    r"|([^\s{\[].*)"
)


def worth_hiding(values: Iterable[str]) -> set[str]:
    return {value for value in values if len(value) >= _SHORTEST}


def secrets_among(variables: Iterable[tuple[str, str]]) -> set[str]:
    return worth_hiding(value for name, value in variables if is_secret(name))


def secrets_in(text: str) -> dict[str, str]:
    """The secret values in a file of settings, each with its name. A value of several lines counts line by line."""
    found: dict[str, str] = {}
    for name in _NAME.finditer(text):
        # NOTIFY is a secret of our own settings. In a project's, it names who gets mail.
        if is_secret(name[1].upper().replace("NOTIFY", "")) and (match := _VALUE.match(text, name.end())):
            value = match[0].partition("\n")[2] if match[6] else match[match.lastindex or 0]
            if match[7]:
                is_in_braces = "{" in text[text.rfind("\n", 0, name.start()) + 1 : name.start()]
                value = re.split(r"\s[#;]|[,}]" if is_in_braces else r"\s[#;]", value)[0]
            lines = (line.strip() for line in re.split(r"\n|\\n", value))
            found |= dict.fromkeys(
                worth_hiding(line for line in lines if not line.startswith(("-----", "${"))), name[1]
            )
    return found


def without_logins(text: str) -> str:
    """The text with the ``user:password@`` of each URL left out."""
    return _LOGIN_IN_URL.sub("", text)


def longest_first(secrets: Iterable[str]) -> tuple[str, ...]:
    """The order to hide them in: one that holds another would otherwise be hidden only in part."""
    return tuple(sorted(secrets, key=len, reverse=True))


def redact(text: str, secrets: Iterable[str], mark: str = SECRET) -> str:
    """Shorten a text only afterwards, since half a secret is not recognised."""
    for secret in longest_first(secrets):
        text = text.replace(secret, mark)
    return text
