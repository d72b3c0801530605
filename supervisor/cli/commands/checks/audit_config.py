"""``audit-config``."""

import os
from pathlib import Path

import click

from supervisor.cli.base import DIR, Command, flags, result
from supervisor.cli.commands.setup.config import key_and_value
from supervisor.cli.output.cards import table
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK, ConfigError, UsageError
from supervisor.foundation.installation import Installation, read_installation, record_file
from supervisor.foundation.loader import build_config, find_places, named_path
from supervisor.foundation.vocabulary import PREFIX, Json
from supervisor.install.takeover.limits import with_coming_limits
from supervisor.probes.audit.files import Subject
from supervisor.probes.audit.findings import PROCESS, refusal
from supervisor.probes.audit.report import audit


@click.command("audit-config", cls=Command)
@click.option("--config-dir", **DIR, help="Check the settings in this folder.")
@click.option("--fail-on-conflict", is_flag=True, help="Exit 1 if there is an error or a warning.")
def audit_config(config_dir: str | None, fail_on_conflict: bool) -> int:
    """List every fault in the settings, and where each value comes from.

    \b
      meerkat audit-config
      meerkat audit-config --fail-on-conflict
    """
    report = audit(_subject(config_dir))
    result(report, lambda: _render(report))
    return EXIT_FAILURE if fail_on_conflict and report["conflicts"] else EXIT_OK


def _subject(config_dir: str | None) -> Subject:
    """Find the settings files to audit. A bad path or install record is noted as a fault, so the audit goes on."""
    given, environ, faults = flags(), dict(os.environ), []
    try:
        home, root, named_file = map(named_path, (given.home, config_dir, given.env_file))
    except ConfigError as error:
        raise UsageError(error.message) from None
    environ |= {key: str(path) for key, path in (("HOME", home), (f"{PREFIX}CONFIG_DIR", root)) if path}
    for key in (f"{PREFIX}CONFIG_DIR", *(() if named_file else (f"{PREFIX}ENV_FILE",))):
        try:
            named_path(environ.get(key))
        except ConfigError as error:
            faults.append(refusal(PROCESS, None, f"{key}: {error.message}", key))
            del environ[key]

    def read_record(root: Path) -> Installation:
        try:
            return read_installation(root)
        except ConfigError as error:
            faults.append(refusal("installation", record_file(root), error.message))
            return Installation()

    places = find_places(given, environ, read_record)
    return Subject(
        root=places.root,
        kind=places.primary_kind,
        shared_file=places.shared_file,
        shared_file_is_required=bool(given.env_file),
        url_flag=given.url,
        environ=environ,
        faults=tuple(dict.fromkeys(faults)),
        build=lambda *files: with_coming_limits(build_config(places, given, environ, *files)),
    )


def _render(report: Json) -> str:
    settings = [
        (*key_and_value(row), _source_of(row))
        for row in report["settings"]
        if row["layer"] != "default" or row["kind"] in (None, report["actorKind"])
    ]
    findings = [
        *(f"{each['severity']}: {_source_of(each)}: {each['why']}" for each in report["conflicts"]),
        *(f"advice: {_source_of(each)}: {each['why']} {each['action']}" for each in report["recommendations"]),
    ]
    heading = [
        f"config root: {report['configRoot']}",
        f"board URL: {report['effectiveUrl']} ({report['effectiveUrlClass']})",
    ]
    return "\n".join([*table(settings), "", *heading, *(findings or ["config: OK"])])


def _source_of(row: Json) -> str:
    place = ":".join(str(part) for part in (row["file"], row["line"]) if part)
    return f"{row['layer']} {place}".strip()
