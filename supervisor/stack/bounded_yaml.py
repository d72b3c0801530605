"""Reading YAML that anyone may have written, in bounded time and memory. Pure."""

from typing import Any

import yaml

MAX_YAML_DEPTH = 100
MAX_YAML_VALUES = 1_000_000

# Every scalar stays text, so that a version such as 1.10 is read as it is written.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def load_yaml(text: str) -> Any:
    """One document, else ValueError."""
    try:
        _check_size(text)
        return yaml.load(text, _LOADER)
    except (yaml.YAMLError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"it is not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from error


def _check_size(text: str) -> None:
    """Count the values that aliases would expand to, without building any."""
    total = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _LOADER):
        total += 1
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_YAML_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if len(opened) > MAX_YAML_DEPTH:
            raise ValueError("it is nested too deeply")
        if total > MAX_YAML_VALUES:
            raise ValueError(f"it expands to more than {MAX_YAML_VALUES:,} values")
