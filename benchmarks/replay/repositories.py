"""The repositories that are replayed, each with its pinned head and the check that its cards get."""

from typing import NamedTuple


class Repository(NamedTuple):
    name: str  # of its clone
    head: str
    check: str


REPOSITORIES = (
    # The file that is left out times the parser, so it fails at random on a busy machine.
    Repository(
        "sqlparse",
        "60cdc649726bf1bc4f1b336050560b336da715ec",
        "python -m pytest -q --assert=plain --ignore tests/test_dos_prevention.py",
    ),
    # Its test program exits 0 whatever fails.
    Repository("parson", "ba29f4eda9ea7703a9f6a9cf2b0532a2605723c3", "make test | grep 'Tests failed: 0'"),
    # `npm test` would also lint, and ask the registry for an audit.
    Repository("qs", "3a890d4ecd3deb72a45d90be36f4f8c5970467c7", "npm run tests-only"),
)
