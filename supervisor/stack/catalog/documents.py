"""Reading someone else's JSON and YAML within bounds, one entry at a time."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.text import one_line
from supervisor.foundation.userfile import read_users_file
from supervisor.foundation.vocabulary import Json
from supervisor.stack.bounded_yaml import load_yaml

MAX_JSON_BYTES = 16 * 1024 * 1024
MAX_YAML_BYTES = 64 * 1024
MAX_NAMED = 4

Id = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\s\p{C}]+$", max_length=200)]
Text = Annotated[str, AfterValidator(lambda text: one_line(text, 2000))]


class Entry(BaseModel):
    """Unknown keys are ignored and a null says nothing, so that later generations still read."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            raise ValueError("it is not an object")
        return {key: value for key, value in fields.items() if value is not None}


E = TypeVar("E", bound=Entry)


def sound_entries(shape: type[E], entries: Mapping[str, object], what: str) -> tuple[list[E], list[str]]:
    """Return those that fit the shape, and a warning if any did not. An entry with no id goes by its key."""
    sound, broken = [], []
    for key, fields in entries.items():
        try:
            sound.append(shape.model_validate({"id": key, **fields} if isinstance(fields, dict) else fields))
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            broken.append(f"{key} ({': '.join([*map(str, first['loc'][:1]), cause])})")
    return sound, passed_over(what, broken)


def passed_over(what: str, broken: list[str]) -> list[str]:
    named = "; ".join(one_line(entry, 300) for entry in broken[:MAX_NAMED])
    rest = f"; and {len(broken) - MAX_NAMED} more" if len(broken) > MAX_NAMED else ""
    return [f"Broken {what} were passed over: {named}{rest}."] if broken else []


def read_json(path: Path, *, may_be_pipe: bool = False) -> Json:
    text = read_users_file(path, MAX_JSON_BYTES, may_be_pipe=may_be_pipe)
    if text is None:
        raise ConfigError(f"{path} does not exist. Check the path.")
    return parse_json(text, str(path))


def parse_json(text: str, origin: str) -> Json:
    if not text.strip():
        raise ConfigError(f"{origin} is empty. Get a fresh copy.")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise ConfigError(f"{origin} is not valid JSON ({cause}). Mend it, or get a fresh copy.") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{origin} does not hold a JSON object. Check that it is the right file.")
    return document


def read_yaml(path: Path) -> object:
    try:
        return load_yaml(read_users_file(path, MAX_YAML_BYTES) or "")
    except ValueError as error:
        raise ConfigError(f"{path} ({error})") from None
