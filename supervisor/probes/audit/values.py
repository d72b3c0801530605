"""Faults in values, as the loader itself judges them."""

import re
from collections.abc import Collection, Iterator, Mapping

from pydantic import SecretStr

from supervisor.foundation.allowed_keys import KIND_FILE_KEYS, SHARED_KEYS
from supervisor.foundation.config import Config
from supervisor.foundation.layers import BadValue, Layer, Slot
from supervisor.foundation.settings import BoardSettings, KindSettings, LoopSettings
from supervisor.foundation.sla import SLA_KEYS
from supervisor.probes.audit.files import EnvFile, Subject
from supervisor.probes.audit.findings import (
    SHARED,
    Conflict,
    Recommendation,
    advice,
    line_of,
    name_of,
    refusal,
    warning,
)
from supervisor.probes.audit.secrecy import shown_key

_COMMENT = re.compile(r"(?:^|\s)#")


def load_despite_faults(
    subject: Subject, shared: Layer, kinds: Mapping[str, EnvFile], without: Collection[Slot]
) -> tuple[Config, list[Conflict]]:
    """The loader stops at its first bad value, so leave that one out and ask again until it has no more."""
    texts, left_out, conflicts = {kind: file.text for kind, file in kinds.items()}, set(without), []
    while True:
        try:
            config = subject.build(shared, texts, left_out)
        except BadValue as bad:
            layer, key = bad.layer, bad.key
            left_out.add(layer.slot(key))
            conflicts.append(refusal(name_of(layer), layer.file, _must_be(bad), key, line_of(layer, key)))
        else:
            return config, sorted(conflicts, key=lambda each: (str(each.file), each.line or 0))


def value_findings(
    layer: Layer, passed_on: Collection[str], refused: Collection[Conflict]
) -> Iterator[Conflict | Recommendation]:
    """Values of one file that load, and may still surprise. ``passed_on`` is what AGENT_ENV names."""
    read = SHARED_KEYS - set(SLA_KEYS) if layer.name == SHARED else KIND_FILE_KEYS.union(passed_on)
    refused_lines = {each.line for each in refused if each.file == layer.file}
    for key, entry in layer.entries.items():
        if key not in read or entry.line in refused_lines or shown_key(entry) != key:
            continue
        try:
            value = _as_loaded(layer, key)
        except BadValue as bad:
            why = f"{_must_be(bad)} It is not read now, but would stop Meerkat if it were."
            yield warning(layer.name, layer.file, why, key, entry.line)
            continue
        if not _COMMENT.search(entry.value):
            continue
        move = "Put the comment on a line of its own."
        if "#" in value:
            why = f"{key} is free text, so the # and what follows it are part of the value."
            yield advice(layer, key, why, "If that is a comment, put it on a line of its own.")
        elif layer.name == SHARED:
            why = f"Meerkat drops the # comment after {key}, but taskctl takes it as part of the value. {move}"
            yield warning(layer.name, layer.file, why, key, entry.line)
        else:
            yield advice(layer, key, f"The # comment after {key} is dropped, but free text would keep one.", move)


def _as_loaded(layer: Layer, key: str) -> str:
    for model in (BoardSettings, LoopSettings, KindSettings):
        if name := model.keys().get(key):
            value = getattr(model.from_layers([layer.only(key)]), name)
            return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
    return layer.entries[key].value


def _must_be(bad: BadValue) -> str:
    # Never the value: a secret can be pasted after any key.
    return f"{bad.key} has a bad value. It must be {bad.expected}."
