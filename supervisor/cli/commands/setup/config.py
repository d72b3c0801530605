"""``config list``, ``set`` and ``unset``."""

import os
import shlex

import click

from supervisor.cli.base import Group, flags, load, remark, result
from supervisor.cli.completion import kind_option
from supervisor.cli.output.cards import table
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.kind_names import unknown_kind
from supervisor.foundation.loader import find_places
from supervisor.foundation.vocabulary import PREFIX, Json
from supervisor.loop import control
from supervisor.loop.host.agents import missing_protocol
from supervisor.operations.settings import full_key, list_settings, write_setting

_kind_option = kind_option("Change the setting for this agent only.")


@click.group(cls=Group)
def config() -> None:
    """List and change settings.

    \b
      meerkat config list
      meerkat config set DAILY_BUDGET_USD 20
    """


@config.command("list")
def list_() -> None:
    """List every setting, its value, and where the value comes from.

    \b
      meerkat config list
    """
    loaded = load(writes=False)
    rows = list(list_settings(loaded))
    lines = [(*key_and_value(row), row["source"]) for row in rows]
    result({"settings": rows, "warnings": loaded.warnings}, "\n".join(table(lines)))
    for warning in loaded.warnings:
        remark(warning)


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@_kind_option
def set_(key: str, value: str, kind: str | None) -> None:
    """Write a setting to its file. A running supervisor applies the change at once.

    \b
      meerkat config set MAX_CONCURRENCY 8
      meerkat config set MODEL gpt-5.5 --kind codex
      meerkat config set AGENT_COMMAND "goose acp" --kind goose
    """
    _write(key, value, kind)


@config.command("unset")
@click.argument("key")
@_kind_option
def unset(key: str, kind: str | None) -> None:
    """Remove a setting from its file, so that its default applies.

    \b
      meerkat config unset MAX_CONCURRENCY
      meerkat config unset MODEL --kind codex
    """
    _write(key, None, kind)


def _write(name: str, value: str | None, kind: str | None) -> None:
    """Write a setting, or remove it if ``value`` is None, then wake the supervisor so that it reloads."""
    places, key = find_places(flags(), os.environ), full_key(name)
    file = write_setting(places.root, places.shared_file, places.primary_kind, key, value, kind)
    result({"key": key, "file": str(file)}, f"{'Removed' if value is None else 'Set'} {key} in {file}")
    if os.environ.get(key, "").strip():
        remark(f"{key} is also set in this shell's environment, which overrides the file.")
    try:
        control.wake((loaded := load(writes=False, warn=False)).state)
        if key == f"{PREFIX}AGENT_KIND_ORDER" and value:
            for name in set(value.lower().replace(",", " ").split()) - loaded.kinds.keys():
                remark(f"{name} is passed over: {unknown_kind(name, loaded.kinds).message}")
        if key in (f"{PREFIX}AGENT_COMMAND", f"{PREFIX}AGENT_PROTOCOL") and value and not kind:
            remark(f"That changes how {places.primary_kind} is started. For another agent, unset it and give --kind.")
        if kind and kind in loaded.kinds and (lack := missing_protocol(loaded, kind)):
            remark(lack.reason)
    except ConfigError as error:
        remark(f"The settings still do not load. {error.message}")


def key_and_value(row: Json) -> tuple[str, str]:
    return row["key"].removeprefix(PREFIX) + (f" ({row['kind']})" if row["kind"] else ""), _shown(row["value"])


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return shlex.join(value) or "-"
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
