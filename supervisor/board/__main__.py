"""``python -I -m supervisor.board``: how a client starts the board as a process of its own."""

import argparse
import os
import sys
from pathlib import Path

from supervisor.board.server import ALREADY_RUNNING, serve
from supervisor.board.sla_settings import SlaSettings
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK, MeerkatError
from supervisor.foundation.garbage import collect_seldom
from supervisor.foundation.transport.embedded import EXIT_ALREADY_RUNNING


def main() -> int:
    collect_seldom()
    parser = argparse.ArgumentParser(prog="python -m supervisor.board", description="Run Meerkat's embedded board.")
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("host")
    parser.add_argument("port", type=int)
    parser.add_argument("user_pointer", type=Path)
    parser.add_argument("--any-port", action="store_true", help="take a free port if this one is taken")
    parser.add_argument("--shared-file", type=Path, help="the env file with the SLA's limits")
    parser.add_argument("--kind-file", type=Path, help="the env file with the SLA's working hours")
    options = vars(parser.parse_args())
    sla = SlaSettings(os.environ, options.pop("shared_file"), options.pop("kind_file"))
    try:
        serve(**options, extra_token=os.environ.get("TASKD_TOKEN"), sla=sla)
    except MeerkatError as error:
        sys.stderr.write(f"{error.render()}\n")
        return EXIT_ALREADY_RUNNING if error.code == ALREADY_RUNNING else EXIT_FAILURE
    return EXIT_OK


if __name__ == "__main__":
    sys.exit(main())
