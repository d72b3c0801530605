"""One audit, from reading the files to the JSON that it gives."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from supervisor.foundation.config import Config, kind_file
from supervisor.foundation.kind_names import known_kinds
from supervisor.foundation.layers import Layer, source_of
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.vocabulary import Json
from supervisor.operations.settings import list_settings
from supervisor.probes.audit import address, agents
from supervisor.probes.audit.files import EnvFile, Subject, read_env_file, read_shared_file
from supervisor.probes.audit.findings import PER_KIND, PROCESS, Conflict, Recommendation, line_of, name_of
from supervisor.probes.audit.lines import line_conflicts, near_misses
from supervisor.probes.audit.secrecy import scrub, secrets_in, shown_key, shown_value
from supervisor.probes.audit.tokens import rival_slots, token_findings
from supervisor.probes.audit.values import load_despite_faults, value_findings

FORMAT_VERSION = 1
Finding = Conflict | Recommendation


def audit(subject: Subject) -> Json:
    shared = read_shared_file(subject.shared_file, subject.shared_file_is_required)
    kinds = {kind: read_env_file(PER_KIND, kind_file(subject.root, kind)) for kind in known_kinds(subject.root)}
    own, process = kinds[subject.kind], Layer.of_values("environment", subject.environ)
    config, bad_values = load_despite_faults(subject, shared.layer, kinds, rival_slots((process, shared.layer)))
    flag = Layer.of_values("command line", {address.URL: subject.url_flag})
    addresses = address.find_addresses((flag, process, shared.layer), config)

    findings: list[Finding] = [
        *subject.faults,
        *line_conflicts(shared),
        *line_conflicts(own),
        *token_findings(process, shared.layer),
        *agents.human_conflicts(config, own.layer, shared.layer),
        *bad_values,
        *address.disagreement(addresses),
        *address.open_host(config),
        *agents.kind_order_advice(config),
        *agents.reviewer_advice((shared.layer, own.layer)),
        *agents.roles_advice(config),
        *address.broken_pointers(config),
        *_coming_migration(config),
        *_surprises(shared, (), bad_values),
    ]
    for kind, file in kinds.items():
        surprises = _surprises(file, config.kinds[kind].settings.agent_env, bad_values)
        findings += surprises if file is own else map(_softened, [*line_conflicts(file), *surprises])

    in_files = (entry for file in (shared, *kinds.values()) for entry in file.text.entries)
    secrets = secrets_in((*process.entries.values(), *in_files))
    conflicts = [each for each in findings if isinstance(each, Conflict)]
    effective = addresses[0] if addresses else address.default_address(config)
    return {
        "version": FORMAT_VERSION,
        "home": str(config.home),
        "actorKind": subject.kind,
        "configRoot": str(subject.root),
        "effectiveUrl": scrub(effective.url, secrets),
        "effectiveUrlClass": effective.url_class,
        "loads": not any(each.refused for each in conflicts),
        "layers": [{"name": PROCESS, "present": True, "path": None, "keys": []}, _layer(shared), _layer(own)],
        "conflicts": _shown(conflicts, secrets),
        "recommendations": _shown((each for each in findings if isinstance(each, Recommendation)), secrets),
        "settings": list(_settings(config, secrets)),
    }


def _coming_migration(config: Config) -> Iterator[Recommendation]:
    if config.unmigrated:
        why = "This is the state of TaskPanel's loop, so the limits are shown as a migration will keep them."
        yield Recommendation(None, config.unmigrated, "state", None, "See its plan: meerkat migrate --dry-run", why)


def _surprises(file: EnvFile, passed_on: Collection[str], bad_values: Collection[Conflict]) -> list[Finding]:
    return [*value_findings(file.layer, passed_on, bad_values), *near_misses(file)]


def _softened(finding: Finding) -> Finding:
    """Another kind's file fails this kind's audit only if it keeps the settings from loading."""
    if isinstance(finding, Recommendation) or finding.refused:
        return finding
    action = "This is in another kind's file."
    return Recommendation(finding.key, finding.file, finding.layer, finding.line, action, finding.why)


def _layer(file: EnvFile) -> Json:
    keys = [shown_key(entry) for entry in file.text.entries]
    return {"name": file.name, "present": file.present, "path": str(file.path), "keys": keys}


def _shown(findings: Iterable[Finding], secrets: Collection[str]) -> list[Json]:
    return [
        {**asdict(each), "file": _text(each.file), "why": scrub(each.why, secrets)} for each in dict.fromkeys(findings)
    ]


def _settings(config: Config, secrets: Collection[str]) -> Iterator[Json]:
    loop_keys = LoopSettings.keys()
    for row in list_settings(config):
        key, kind = row["key"], row["kind"]
        layers = config.kinds[kind].layers if kind else config.loop_layers if key in loop_keys else config.board_layers
        layer = source_of(layers, key)
        yield {
            "key": key,
            "kind": kind,
            "value": shown_value(key, row["value"], secrets),
            "layer": name_of(layer) if layer else "default",
            "file": layer and _text(layer.file),
            "line": layer and line_of(layer, key),
        }


def _text(path: Path | None) -> str | None:
    return str(path) if path else None
