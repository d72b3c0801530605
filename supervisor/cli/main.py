"""The ``meerkat`` command: its entry point, and the one place where an error becomes an exit code."""

import io
import json
import os
import sys
from collections.abc import Sequence

import click

from loopstate.errors import StateError
from supervisor import __version__
from supervisor.cli.base import complain, remark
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
    collect_seldom()
    given: dict[str, object] = {}
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        return int(meerkat.main(arguments, "meerkat", standalone_mode=False, obj=given) or EXIT_OK)
    except click.ClickException as error:
        error.show(said := io.StringIO())  # it may quote an argument
        remark(said.getvalue().rstrip())
        return error.exit_code
    except click.Abort:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILURE
    except _expected_errors() as error:
        failure = error if isinstance(error, MeerkatError) else MeerkatError(_explain(error), code="CLI_IO")
        complain(failure)
        if "json" in given:
            click.echo(json.dumps({"ok": False, "error": failure.payload()}))
        return failure.exit_code


def _expected_errors() -> tuple[type[Exception], ...]:
    """A function, so that the import is paid for only once something has failed."""
    from units.service import ServiceError

    return MeerkatError, StateError, ServiceError, OSError


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'The system said'}: {error.strerror}. Put that right, then try again."
    return str(error)
