"""The ``meerkat`` command: its entry point, and the one place where an error becomes an exit code."""

import io
import json
import os
import sys
from collections.abc import Sequence

import click

from loopstate.errors import StateError
from supervisor import __version__
from supervisor.cli.base import print_error, remark
from supervisor.cli.commands import LazyGroup
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK, MeerkatError
from supervisor.foundation.garbage import collect_seldom

EXIT_INTERRUPTED = 130


@click.group(
    "meerkat", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, message="meerkat %(version)s")
def meerkat() -> None:
    """Run coding agents on cards, each in its own git worktree, and get checked branches back.

    \b
      meerkat add "Add a --json flag to the export command"
      meerkat run --until-idle
      meerkat status
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. An expected error is printed without a traceback."""
    collect_seldom()
    global_flags: dict[str, object] = {}
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        return int(meerkat.main(arguments, "meerkat", standalone_mode=False, obj=global_flags) or EXIT_OK)
    except click.ClickException as error:
        # The message may quote an argument, so it goes through remark(), which removes escape codes.
        error.show(message := io.StringIO())
        remark(message.getvalue().rstrip())
        return error.exit_code
    except click.Abort:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # Point standard output at /dev/null, or Python would report the broken pipe again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILURE
    except _expected_errors() as error:
        failure = error if isinstance(error, MeerkatError) else MeerkatError(_explain(error), code="CLI_IO")
        print_error(failure)
        if "json" in global_flags:
            click.echo(json.dumps({"ok": False, "error": failure.payload()}))
        return failure.exit_code


def _expected_errors() -> tuple[type[Exception], ...]:
    """Return the errors that need no traceback. This is a function so that only a failure pays for the import."""
    from units.service import ServiceError

    return MeerkatError, StateError, ServiceError, OSError


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'System error'}: {error.strerror}. Fix that, then try again."
    return str(error)
