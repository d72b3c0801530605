"""A marketplace checkout, whether the user's own or the copy that the CLI keeps."""

import os
from pathlib import Path

from supervisor.foundation.errors import ConfigError
from supervisor.stack.catalog.documents import Id, Text, passed_over, read_json, read_yaml, sound_entries
from supervisor.stack.catalog.matrix import NO_VERSION, SkillEntry, parse_matrix, version_of, version_origin
from supervisor.stack.catalog.model import Catalog, Category

MATRIX = ".claude-plugin/catalog.json"
METADATA = "src/skills/*/metadata.yaml"
MAX_SKILLS = 5000
UNTOLD = (
    "The catalog was read from metadata.yaml files, so it is unknown which categories are exclusive or required, "
    f"and what skills require or conflict with; nor are there stacks. A checkout with {MATRIX} tells more."
)


class _Metadata(SkillEntry):
    domain: Id | None = None
    cli_description: Text = ""


def read_checkout(folder: Path) -> Catalog:
    if os.path.exists(folder / MATRIX):
        return parse_matrix(read_json(folder / MATRIX), str(folder / MATRIX))
    entries, broken = _read_metadata(sorted(folder.glob(METADATA)))
    if not entries:
        cause = " ".join([f"{folder} has neither {MATRIX} nor a usable {METADATA}.", *broken])
        raise ConfigError(f"{cause} Name the top folder of a marketplace checkout.")
    try:
        version = version_of(read_json(folder / "package.json"))
    except ConfigError as error:
        version, broken = "", [*broken, error.message]
    return Catalog(
        version or NO_VERSION,
        {entry.id: entry.model_copy(update={"description": entry.cli_description}).build() for entry in entries},
        {entry.category: Category(entry.category, entry.category, entry.domain) for entry in entries},
        assumptions=[version_origin(version, "the checkout's package.json")],
        warnings=[UNTOLD, *broken],
    )


def _read_metadata(files: list[Path]) -> tuple[list[_Metadata], list[str]]:
    documents, unreadable = {}, []
    for file in files[:MAX_SKILLS]:
        try:
            documents[file.parent.name] = read_yaml(file)
        except ConfigError as error:
            unreadable.append(error.message.rstrip("."))
    entries, broken = sound_entries(_Metadata, documents, "skills")
    excess = [f"Only the first {MAX_SKILLS} of {len(files)} skills were read."] if len(files) > MAX_SKILLS else []
    return entries, [*passed_over("files", unreadable), *broken, *excess]
