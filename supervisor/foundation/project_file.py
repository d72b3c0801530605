"""``meerkat.toml``: what a team shares of a project, in its repository. Pure."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.projects import SHARED_LISTS, Project, pattern_fault
from supervisor.foundation.vocabulary import strings

FILE_NAME = "meerkat.toml"
FORMAT_VERSION = 1
MAX_LENGTH = 32_000  # characters
INVALID = "PROJECT_FILE_INVALID"
NEED_TRUST = ("setup", "verify", "copy")

Shared = Mapping[str, tuple[str, ...]]


def read_project_file(text: str, where: str) -> Shared:
    def refusal(fault: str, key: str = "") -> ConfigError:
        found = re.search(rf"^[ \t\[]*[\"']?{re.escape(key)}\b", text, re.MULTILINE) if key else None
        line = f", line {text.count(chr(10), 0, found.start()) + 1}" if found else ""
        message = f"{where}{line}: {fault}. Correct it, and commit that."
        return ConfigError(message, code=INVALID, remedy="meerkat project list")

    if len(text) > MAX_LENGTH:
        raise refusal(f"it is longer than {MAX_LENGTH:,} characters")
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise refusal(str(error).replace("at end of document", f"at line {len(text.splitlines())}")) from None
    if (version := document.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        advice = "so it may need an upgrade" if isinstance(version, int) else "and it takes no quotes"
        raise refusal(f"this Meerkat reads version {FORMAT_VERSION}, not {version!r}, {advice}", "version")
    for key, value in document.items():
        if key not in (keys := (*SHARED_LISTS, "instructions")):
            raise refusal(f"{key!r} cannot be set here. The keys are {', '.join(keys)}", key)
        if not all(
            isinstance(each, str) and "\0" not in each for each in (value if isinstance(value, list) else [value])
        ):
            raise refusal(f"{key} must be a string or a list of strings", key)
        for pattern in strings(value) if key in ("tests", "protect") else ():
            loosens = key == "protect" and pattern.startswith("!")
            if (
                fault := f"{pattern!r} would lift a protection, which only you can"
                if loosens
                else pattern_fault(pattern)
            ):
                raise refusal(fault, key)
    return {key: strings(value) for key, value in document.items()}


def taken_from(project: Project, shared: Shared) -> Shared:
    """The user's own entries win, but for ``protect``, where both count."""
    return {key: values for key, values in shared.items() if key == "protect" or key not in project.own_keys}


def entries_to_trust(taken: Shared) -> list[str]:
    return [f"{key}: {value}" for key in NEED_TRUST for value in taken.get(key, ())]


def with_shared(project: Project, shared: Shared) -> Project:
    taken = taken_from(project, shared)
    return replace(
        project,
        setup=taken.get("setup", project.setup),
        verify=taken.get("verify", project.verify),
        copy=taken.get("copy", project.copy),
        tests=taken.get("tests", project.tests),
        protect=(*(each for each in taken.get("protect", ()) if each not in project.protect), *project.protect),
        instructions="\n".join(taken.get("instructions", ())),
        from_file=tuple(taken),
        untrusted=tuple(each for each in entries_to_trust(taken) if each not in project.trusted),
    )


def project_file_text(project: Project) -> str:
    import tomlkit  # slow to import

    lists = {
        key: [each for each in getattr(project, key) if key != "protect" or each[0] != "!"] for key in SHARED_LISTS
    }
    known = {key: values for key, values in lists.items() if values}
    return (
        "# How Meerkat prepares and checks this project. It is read from the base branch, so commit it.\n"
        f"{tomlkit.dumps({'version': FORMAT_VERSION, **known})}"
        '# instructions = "What each agent should know about this project."\n'
    )
