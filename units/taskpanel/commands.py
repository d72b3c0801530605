"""The commands that stop or restore an old unit, which wait for as long as its pool takes to end."""

from units.commands import Host, require_success

STOP_SECONDS = 120


def require(host: Host, *argv: str) -> None:
    require_success(host.run(*argv, timeout=STOP_SECONDS), "Run it by hand to see why, then try again.")
