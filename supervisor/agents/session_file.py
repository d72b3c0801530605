"""Following the file in which a CLI keeps a conversation, where that tells more than its stream."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from supervisor.agents.kind import SessionFile
from supervisor.agents.reading import Reading, advance, events_of

MAX_LINE_BYTES = 1024 * 1024  # the records that we want are small


def read_session_file(source: SessionFile, reading: Reading) -> Reading:
    """A file that is missing or unreadable changes nothing, since the stream has the total in the end."""
    if not (reading.sessions_folder and reading.conversation):
        return reading
    offset = reading.session_offset
    with suppress(OSError):
        if path := reading.session_path or source.find(Path(reading.sessions_folder), reading.conversation):
            reading = replace(reading, session_path=str(path))
            # A confined agent could put a pipe there, whose reading would never end.
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
                file.seek(offset)
                while (line := file.readline(MAX_LINE_BYTES)).endswith(b"\n") or len(line) == MAX_LINE_BYTES:
                    offset += len(line)
                    for event in events_of(source, line):
                        reading = advance(reading, event)
    return replace(reading, session_offset=offset)
