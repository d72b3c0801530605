"""The user's crontab. It can only be replaced whole, so it is handled as bytes and never guessed at."""

from units.commands import Host, require_success
from units.service import ServiceError

REMEDY = "The crontab was not changed. Check that you may use cron (cron.allow, cron.deny), then try again."


def read_crontab(host: Host) -> bytes:
    done = host.run("crontab", "-l")
    if done.returncode and b"no crontab for" in done.stderr:
        return b""
    require_success(done, REMEDY)
    return _with_carriage_returns(host, done.stdout) if rb"\r" in done.stdout else done.stdout


def write_crontab(host: Host, table: bytes) -> None:
    require_success(host.run("crontab", "-", input=table), REMEDY)


def remove_crontab(host: Host) -> None:
    require_success(host.run("crontab", "-r"), REMEDY)


def split_at_block(table: bytes, begin: str, end: str) -> tuple[bytes, bytes, bytes]:
    """What is before the marked block, the block with its markers, and what is after.

    A missing block's place is the top, where the user's own variables do not reach it.
    """
    lines = table.splitlines(keepends=True)
    markers = [begin.encode(), end.encode()]
    found = [index for index, line in enumerate(lines) if line.strip() in markers]
    if not found:
        return b"", b"", table
    if [lines[index].strip() for index in found] != markers:
        raise ServiceError(
            f"The crontab should hold {begin!r} and then {end!r}, once each, so it is unclear which lines are ours. "
            "Remove the markers and our line with `crontab -e`, then try again."
        )
    first, last = found
    return b"".join(lines[:first]), b"".join(lines[first : last + 1]), b"".join(lines[last + 1 :])


def _with_carriage_returns(host: Host, listing: bytes) -> bytes:
    """Debian lists a carriage return as a backslash and an r. Only an editor is given the true bytes."""
    shown = Host(host.home, {**host.environ, "VISUAL": "cat", "EDITOR": "cat"}).run("crontab", "-e").stdout
    return shown if shown.replace(b"\r", rb"\r") == listing else listing
