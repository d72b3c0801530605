"""What a user meets from outside: commands, settings, a run's variables and files, and the keys of JSON.

Each is described as headings with words, in the same way for the release and for the current code. A word that starts
with ``!`` is something that the user must give, so it may go away, but no new one may come. Any other word must stay.

Run as a script, this prints the commands and settings of whichever Meerkat that Python imports.
"""

import json
import textwrap
from collections.abc import Iterator

import click

Surface = dict[str, list[str]]

GLOBAL_FLAGS = ("--json", "--url=", "--token=", "--env-file=", "--state-dir=", "--actor-kind=", "--home=")


def format_surface(surface: Surface) -> Iterator[str]:
    for heading, words in surface.items():
        yield heading
        yield from textwrap.wrap(
            " ".join(words), 120, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )


def read_surface(text: str) -> Surface:
    surface: Surface = {}
    for line in text.splitlines():
        if line.startswith(" "):
            surface[next(reversed(surface))] += line.split()
        elif not line.startswith("#"):
            surface[line] = []
    return surface


def broken_promises(released: Surface, now: Surface) -> list[str]:
    faults = [f"{heading} is gone" for heading in released if heading not in now]
    for heading in (heading for heading in released if heading in now):
        before, after = released[heading], now[heading]
        faults += [f"{heading}: {word} is gone" for word in before if word not in after and word[0] != "!"]
        faults += [f"{heading}: {word[1:]} is now required" for word in after if word not in before and word[0] == "!"]
    return faults


def commands(command: click.Command, path: str = "meerkat") -> Surface:
    """``--flag=`` takes a value, ``--flag=x`` allows that choice, ``<1>`` is the first argument, ``...`` repeats."""
    context = click.Context(command)
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    words = []
    for parameter in command.params:
        if parameter in arguments:
            names = [f"<{arguments.index(parameter) + 1}>"]
        else:
            names = [name + "=" * (not parameter.is_flag) for name in (*parameter.opts, *parameter.secondary_opts)]
        words += [*names, *[f"!{names[0]}"] * parameter.required]
        words += [f"{names[0]}..."] * (parameter.multiple or parameter.nargs == -1)
        words += [f"{names[0].rstrip('=')}={choice}" for choice in getattr(parameter.type, "choices", ())]
    if path != "meerkat" and set(GLOBAL_FLAGS) <= set(words):
        words = [*(word for word in words if not word.startswith(GLOBAL_FLAGS)), "(global-flags)"]
    surface = {path: words}
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        surface |= commands(command.get_command(context, name), f"{path} {name}")
    return surface


def own_commands() -> Surface:
    from supervisor.cli.main import meerkat

    return commands(meerkat)


def settings() -> Surface:
    from supervisor.foundation.allowed_keys import KIND_FILE_KEYS, SHARED_KEYS

    return {".env": sorted(SHARED_KEYS), ".env.<kind>": sorted(KIND_FILE_KEYS)}


def key_paths(value, path: str = "") -> Iterator[str]:
    """``{"runs": [{"kind": "pi"}]}`` has the paths ``runs`` and ``runs[].kind``."""
    if isinstance(value, dict):
        for key, inner in value.items():
            inner_path = f"{path}.{key}".lstrip(".")
            yield inner_path
            yield from key_paths(inner, inner_path)
    elif isinstance(value, list):
        for inner in value:
            yield from key_paths(inner, f"{path}[]")


if __name__ == "__main__":
    print(json.dumps({"commands": own_commands(), "settings": settings()}))
