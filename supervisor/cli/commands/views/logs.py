"""``logs``. It works while the supervisor is down."""

import sys
from pathlib import Path

import anyio
import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result, wants_json
from supervisor.cli.completion import cards_in
from supervisor.foundation.errors import UsageError
from supervisor.foundation.text import printable
from supervisor.operations import settling, views
from supervisor.operations.transcripts import Transcript

FOLLOW_INTERVAL = 0.1
LOG_TAIL_LINES = 200


@click.command(cls=Command)
@click.argument("card", required=False, shell_complete=cards_in())
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines until the card's work ends.")
@click.option("--raw", is_flag=True, help="Print the agent's output exactly as the agent wrote it.")
async def logs(card: str | None, follow: bool, raw: bool) -> None:
    """Show what a card's agent said and did. With no card, show the supervisor's own log.

    \b
      meerkat logs SHOP-0001 --follow
      meerkat logs
    """
    if follow and wants_json():
        raise UsageError("--json prints one document, so it cannot be used with --follow. Try --raw.")
    config = load(writes=False)
    if card is None:
        return await _print_log(config.log_file, follow)
    with open_store(config.state, create=follow and not config.unmigrated) as store:
        job_id, _ = await views.find_record(config, store, card)
        transcript = Transcript(await views.hiding_secrets_of(config, store, card), store, job_id, raw)
        if wants_json():
            return result({"lines": list(transcript.news())}, "")
        while True:
            is_last = not (follow and await settling.has_work_ahead(config, store, job_id))
            if follow and not transcript.offsets:  # the card may only now have a job, and with it a project
                transcript.config = await views.hiding_secrets_of(config, store, card)
            for line in transcript.news():
                print(printable(line) if sys.stdout.isatty() else line)
            sys.stdout.flush()
            if is_last:
                break
            await anyio.sleep(FOLLOW_INTERVAL)
    if not transcript.offsets:
        remark(f"{card} has not run yet. See what it waits for with: meerkat show {card}")
    return None


async def _print_log(file: Path, follow: bool) -> None:
    def read(offset: int) -> tuple[list[str], int]:
        size = file.stat().st_size if file.exists() else 0
        if size in (0, offset):
            return [], size
        with file.open("rb") as log:
            log.seek(offset if offset < size else 0)  # a file that has shrunk was rotated
            return log.read().decode(errors="replace").splitlines(), log.tell()

    lines, offset = read(0)
    result({"lines": lines[-LOG_TAIL_LINES:]}, "\n".join(lines[-LOG_TAIL_LINES:]))
    if not lines:
        remark(f"The supervisor has logged nothing in {file} yet.")
    while follow:
        await anyio.sleep(FOLLOW_INTERVAL)
        lines, offset = read(offset)
        result(None, "\n".join(lines))
