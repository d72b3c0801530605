"""What the stub agents and the simulated user write down, one JSON object a line."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Record:
    """``event`` is one of these:

    start, resume   an agent began a conversation, or went on with one
    overlap         another agent had this card's lock
    finish          its result was written to standard output, whether or not anyone then read it
    unheard         its work was done, but standard output was closed, so it could give no result
    accept          the user's `meerkat accept` succeeded
    """

    event: str
    card: str
    run: str = ""
    work: str = ""  # the line that was written, reviewed or accepted
    commit: str = ""  # that was reviewed or accepted
    review: str = ""  # a reviewer's own card
    verdict: str = ""
    is_late: bool = False  # the work had already reached the user's checkout
    is_confined: bool = False  # at its start, the agent could not see the user's checkout
    checkout: str = ""


class Records:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.all: list[Record] = []
        self._offset = 0

    def read_new(self) -> list[Record]:
        with self.file.open("rb") as file:
            file.seek(self._offset)
            lines = [line for line in file if line.endswith(b"\n")]
        self._offset += sum(map(len, lines))
        new = [Record(**json.loads(line)) for line in lines]
        self.all += new
        return new
