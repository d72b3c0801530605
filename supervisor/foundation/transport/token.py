"""Board tokens: their shape, and which one a client sends."""

import os
import re
import shlex
from pathlib import Path

from supervisor.foundation.errors import ConfigError

TOKEN_SHAPE = re.compile(r"td_[0-9a-f]{64}")


def new_token() -> str:
    return f"td_{os.urandom(32).hex()}"


def is_token_shape(text: str) -> bool:
    return TOKEN_SHAPE.fullmatch(text) is not None


def require_private(path: Path) -> None:
    if path.stat().st_mode & 0o077:
        remedy = f"chmod 600 {shlex.quote(str(path))}"
        raise ConfigError(
            f"{path} holds a token, but other users can read it. Run: {remedy}",
            code="CONFIG_FILE_INSECURE",
            remedy=remedy,
        )


def read_token_file(path: Path) -> str:
    try:
        require_private(path)
        token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise ConfigError(f"Cannot read the token file {path}: {error.strerror}. Check TASKD_TOKEN_FILE.") from None
    if not is_token_shape(token):
        raise ConfigError(
            f"{path} holds no board token (td_ and 64 hex digits). Copy it again from the board's data folder.",
            code="TOKEN_FILE_CORRUPT",
        )
    return token


def resolve_token(token: str | None, token_file: Path | None) -> str | None:
    """The ladder: ``--token`` or TASKD_TOKEN, then TASKD_TOKEN_FILE."""
    if token:
        return token
    return read_token_file(token_file) if token_file else None
