"""The last step before a report leaves: a secret may have been pasted into any name or path."""

import re
from collections.abc import Iterable
from typing import Any

from supervisor.foundation.secrecy import SECRET, longest_first, worth_hiding
from supervisor.foundation.transport.token import TOKEN_SHAPE
from supervisor.foundation.vocabulary import Json

# A URL that was taken for a path has lost one of its slashes.
_IN_A_URL = r"(?<=:/)/?[^/\s]+(?=@)"


def without_secrets(report: Json, secrets: Iterable[str]) -> Json:
    known = longest_first(worth_hiding(secrets))
    pattern = re.compile("|".join([*map(re.escape, known), TOKEN_SHAPE.pattern, _IN_A_URL]), re.IGNORECASE)

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(clean, value))
        return pattern.sub(SECRET, value) if isinstance(value, str) else value

    return {key: clean(value) for key, value in report.items()}
