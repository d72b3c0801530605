"""The block of settings that may open a Markdown file. Pure."""

import re
from collections.abc import Sequence

from supervisor.operations.importing.rows import SHARED_FIELDS, Values, gather

_KEY = re.compile(r"(\w[\w -]*)[:=](.*)")
_LIST_ITEM = re.compile(r"""\s*("[^"]*"|'[^']*'|[^,]+)""")


def read_front_matter(lines: Sequence[str]) -> tuple[Values, int]:
    """Its fields, and how many lines it takes. Keys that mean nothing to us are some other tool's."""
    ends = (index for index, line in enumerate(lines) if index and line.rstrip() in ("---", "...", "+++"))
    end = next(ends, 0) if lines[0].rstrip() in ("---", "+++") else 0
    inside = [line for line in lines[1:end] if line.strip() and not line.lstrip().startswith("#")]
    # A document may also begin with a rule.
    if not inside or not _KEY.match(inside[0]) or not lines[1].strip() or lines[1].startswith("##"):
        return {}, 0
    name, pairs = "", list[tuple[str, str]]()
    for line in inside:
        key = _KEY.match(line)
        name, value = (key[1].strip().lower(), key[2].strip()) if key else (name, line.strip().removeprefix("- "))
        if name in SHARED_FIELDS and value not in ("|", "|-"):
            items = _LIST_ITEM.findall(value[1:-1]) if re.fullmatch(r"\[(?! -).*\]", value) else [value]
            pairs += [(name, _scalar(item)) for item in items]
    return gather(pairs), end + 1


def _scalar(text: str) -> str:
    if quoted := re.fullmatch(r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)')(?: +#.*)?""", text):
        return quoted[2] or re.sub(r'\\(["\\])', r"\1", quoted[1] or "")
    return text if "'" in text or '"' in text else text.split(" #")[0]
