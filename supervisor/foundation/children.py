"""Starting a short command so that its caller can always end it, with all that it has started."""

from collections.abc import Sequence
from typing import Any

import anyio
from anyio.abc import Process


async def start_in_own_session(argv: Sequence[str], **options: Any) -> Process:
    """It has no terminal to ask on, and is one group to end."""
    # Cancelled half-way, the start would kill the command alone, and nobody would know of its children.
    with anyio.CancelScope(shield=True):
        process = await anyio.open_process(argv, start_new_session=True, **options)
    return process  # noqa: RET504 - to mypy, a cancel scope may swallow an error
