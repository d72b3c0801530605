"""``doctor``, and the child process in which a supervisor answers it."""

import json
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import click

from supervisor.cli.base import Command, flags, load, result
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK

if TYPE_CHECKING:
    from supervisor.foundation.config import Config
    from supervisor.probes.doctor.findings import Finding

AUDIT = "meerkat audit-config"


@click.command(cls=Command)
@click.option(
    "--live",
    is_flag=True,
    help="Also make one tiny real request with each agent that is needed, and try a failing base with no sandbox.",
)
@click.option("--for-supervisor", is_flag=True, hidden=True)
async def doctor(live: bool, for_supervisor: bool) -> int:
    """Say whether tonight's queue would run, and what mends it. Exit 1 if it would not.

    \b
      meerkat doctor
      meerkat doctor --live
    """
    from supervisor.probes.doctor.findings import checklist, noting_errors, would_run
    from supervisor.probes.doctor.secrecy import known_secrets, scrubbed

    if for_supervisor:
        return await _examine_for_supervisor()
    findings: list[Finding] = []
    config, by_supervisor = None, False
    with noting_errors(findings, "settings", AUDIT):
        config = load()
    with noting_errors(findings, "settings", AUDIT):
        by_supervisor = await _gather_findings(config, live, findings)
    findings = list(dict.fromkeys(scrubbed(findings, known_secrets(config, os.environ))))
    report = {
        "ok": would_run(findings),
        "examined_by": "supervisor" if by_supervisor else "shell",
        "live": live,
        "findings": [asdict(finding) for finding in findings],
    }
    result(report, checklist(findings, by_supervisor=by_supervisor))
    return EXIT_OK if report["ok"] else EXIT_FAILURE


async def _gather_findings(config: "Config | None", live: bool, findings: "list[Finding]") -> bool:
    """Return whether the supervisor made the examination. ``config`` is None if the settings do not load."""
    from supervisor.foundation.errors import ConfigError
    from supervisor.install import service
    from supervisor.install.description import read_deployment
    from supervisor.loop import control
    from supervisor.probes.doctor.examination import examine
    from supervisor.probes.doctor.exchange import Request, ask
    from supervisor.probes.doctor.findings import fail, noting_errors
    from supervisor.probes.doctor.unit import INSTALL, RESTART, judge_unit

    places = config or load(only_places=True)
    if not (flags().state_dir or control.is_running(places.state)):
        with suppress(ConfigError):  # the service's status reports it
            places = service.as_deployed(places, read_deployment(places.root))
    passed = {kind: sorted(own.named_variables()) for kind, own in places.kinds.items()}
    request = Request(live, sorted(name for name, value in os.environ.items() if value), passed)
    is_running, answer, examined = control.is_running(places.state), None, []
    if is_running:
        with noting_errors(findings, "supervisor", RESTART):
            answer = await ask(places.state, request)
    if answer is None and config:
        # A supervisor that did not answer may already have paid for the requests of --live.
        examined = await examine(places, replace(request, live=live and not is_running), by_supervisor=False)
    try:
        findings += judge_unit(service.status(places), is_running=is_running)
    except Exception as error:
        findings.append(fail("service", f"Its state cannot be read: {error}", INSTALL))
    findings += answer or examined
    return answer is not None


def examiner(config: "Config") -> Callable[[], Awaitable[None]]:
    """Return the function with which a supervisor answers `doctor`.

    It runs this command in the supervisor's environment. The flags go by standard input, since one may be a token.
    """
    given = asdict(replace(flags(), state_dir=str(config.state.path)))
    argv = [sys.executable, "-I", "-m", "supervisor", "doctor", "--for-supervisor"]

    async def answer() -> None:
        from supervisor.probes.doctor.exchange import answer_requests

        await answer_requests(config.state, argv, given)

    return answer


async def _examine_for_supervisor() -> int:
    from supervisor.foundation.loader import Flags, load_config
    from supervisor.probes.doctor.examination import examine
    from supervisor.probes.doctor.exchange import Request, answer_of
    from supervisor.probes.doctor.findings import noting_errors
    from supervisor.probes.doctor.secrecy import known_secrets, scrubbed

    findings: list[Finding] = []
    config = None
    with noting_errors(findings, "settings", AUDIT):
        given = json.load(sys.stdin)
        config = load_config(Flags(**given["flags"]), os.environ)
        findings += await examine(config, Request.from_json(given["request"]), by_supervisor=True)
    click.echo(json.dumps(answer_of(scrubbed(findings, known_secrets(config, os.environ)))))
    return EXIT_OK
