"""Findings quote agents, git and the board, any of which may repeat a secret. Pure."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from supervisor.foundation.config import Config
from supervisor.foundation.secrecy import SECRET, redact, secrets_among
from supervisor.foundation.text import printable
from supervisor.foundation.transport.token import TOKEN_SHAPE
from supervisor.probes.doctor.findings import Finding

LONGEST_MESSAGE = 1500
_SHAPES = (
    re.compile(r"(?<=://)[^\s/]*(?=@)"),
    re.compile(r"(?<![^\s=])[^\s/:=@]+:[^\s/@]+(?=@)"),  # a proxy's address needs no scheme
    re.compile(r"\bsk-[\w*-]{8,}"),
    TOKEN_SHAPE,
)
_QUERY = re.compile(r"(://[^\s?#]*[?#])\S+")


def known_secrets(config: Config | None, environ: Mapping[str, str]) -> set[str]:
    layers = [*config.board_layers, *(one for kind in config.kinds.values() for one in kind.layers)] if config else []
    pairs = [*environ.items(), *((key, entry.value) for layer in layers for key, entry in layer.entries.items())]
    return secrets_among(pairs)


def scrub(text: str, secrets: Collection[str]) -> str:
    text = redact(printable(text), secrets)
    for shape in _SHAPES:
        text = shape.sub(SECRET, text)
    return _QUERY.sub(rf"\1{SECRET}", text)


def scrubbed(findings: Sequence[Finding], secrets: Collection[str]) -> list[Finding]:
    return [
        replace(one, message=scrub(one.message, secrets)[:LONGEST_MESSAGE], mend=one.mend and scrub(one.mend, secrets))
        for one in findings
    ]
