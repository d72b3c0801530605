"""The supervisor's log: logfmt in a rotated file, and short lines on standard error."""

import logging
import os
import shutil
import sys
import time
from collections.abc import MutableMapping
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import structlog

from loopstate.files import PRIVATE_FOLDER
from loopstate.timestamps import to_iso
from supervisor.foundation.config import Config
from supervisor.foundation.text import printable

SERVICE_LOG_BYTES = 1024 * 1024
_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}


def rotate_service_log(file: Path) -> None:
    """It gets only what a failing supervisor prints, which a crash loop repeats. The manager holds it open."""
    with suppress(OSError):
        if file.stat().st_size > SERVICE_LOG_BYTES:
            shutil.copyfile(file, f"{file}.1")
            os.truncate(file, 0)


def start_logging(config: Config, *, to_terminal: bool) -> None:
    settings = config.board
    config.log_file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    file = RotatingFileHandler(
        config.log_file, maxBytes=settings.log_max_bytes, backupCount=settings.log_keep, encoding="utf-8", delay=True
    )
    # A full disk must not stop the loop, or fill the terminal with the logger's own tracebacks.
    logging.raiseExceptions = False
    logfmt = structlog.processors.LogfmtRenderer(key_order=["time", "level", "msg"], bool_as_flag=False)

    def write(logger: object, level: str, event: MutableMapping[str, Any]) -> Any:
        fields = {key: printable(config.redact(str(value))) for key, value in event.items() if value is not None}
        message = fields.pop("event")
        line = logfmt(logger, level, {"time": to_iso(time.time()), "level": level, "msg": message, **fields})
        file.handle(logging.makeLogRecord({"msg": line}))
        with suppress(OSError):
            if to_terminal:
                print(_for_a_person(message, fields), file=sys.stderr, flush=True)
        raise structlog.DropEvent

    structlog.configure(
        processors=[structlog.processors.format_exc_info, write],
        wrapper_class=structlog.make_filtering_bound_logger(_LEVELS.get(settings.log_level, logging.CRITICAL)),
    )
    for warning in config.warnings:
        structlog.get_logger().warning(warning)


def _for_a_person(message: str, fields: dict[str, str]) -> str:
    subject = fields.pop("card", None) or fields.pop("project", None)
    cause, exception = fields.pop("cause", None), fields.pop("exception", None)
    details = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in fields.items())
    parts = (subject and f"{subject}  ", message, details and f" ({details})", cause and f": {cause}")
    return f"{time.strftime('%H:%M:%S')}  {''.join(filter(None, parts))}" + (f"\n{exception}" if exception else "")
