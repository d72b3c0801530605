"""What a card's runs printed, for ``logs``."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from loopstate.ledger import Run
from loopstate.lifecycle.states import Lane, Phase
from loopstate.runfolder import Gap
from loopstate.store import Store
from supervisor.agents.reading import events_of
from supervisor.agents.transcript import describe
from supervisor.foundation.config import Config
from supervisor.foundation.text import duration, one_line, printable
from supervisor.loop.runs.usage import parser_of

LONGEST_LINE = 10_000
TAIL_BYTES = 64 * 1024
AGENT_TAIL_BYTES = 1024 * 1024  # little of an agent's stream is words
_CLOSED = -1


@dataclass
class Transcript:
    """Each call of ``news`` goes on where the last one stopped."""

    config: Config
    store: Store
    job_id: str
    raw: bool = False  # only the agent's or script's own stream, as it was printed
    skips_ahead: bool = False  # for a page, which wants only the end of a long output
    offsets: dict[str, int] = field(default_factory=dict)
    closed: set[str] = field(default_factory=set)

    @property
    def place(self) -> dict[str, int]:
        """Where it stands, for another reader to go on from."""
        return {run_id: _CLOSED if run_id in self.closed else offset for run_id, offset in self.offsets.items()}

    def go_to(self, place: Mapping[str, int]) -> None:
        self.offsets = {run_id: int(offset) for run_id, offset in place.items()}
        self.closed = {run_id for run_id, offset in self.offsets.items() if offset < 0}

    def news(self) -> Iterator[str]:
        for run in self.store.ledger.runs_of_card(self.job_id):
            if run.id not in self.closed and (run.phase == Phase.WORK or not self.raw):
                for text in self._news_of(run):
                    yield self.config.redact(text) if self.raw else printable(self.config.redact(text))

    def _news_of(self, run: Run) -> Iterator[str]:
        folder = self.config.state.run_folder(run.id)
        if run.id not in self.offsets and not self.raw:
            began = time.strftime("%H:%M:%S", time.localtime(run.started_at))
            yield f"── {began} {run.phase if run.lane == Lane.WORKER else run.lane}: {one_line(run.command, 100)}"
            if run.ended_at and not folder.path.exists():
                yield "[… its output was deleted after the RETENTION time …]"
        has_ended = run.ended_at is not None or folder.exit() is not None
        start = read = self.offsets.setdefault(run.id, 0)
        if self.skips_ahead:
            start = max(read, folder.size() - (AGENT_TAIL_BYTES if run.is_agent else TAIL_BYTES))
        for line, offset in folder.lines(start, ended=has_ended):
            is_first, self.offsets[run.id] = self.offsets[run.id] == read, offset
            if start > read and is_first:  # it begins in the middle
                yield f"[… {offset - read:,} bytes are left out here, which meerkat logs shows …]"
            elif isinstance(line, Gap):
                yield f"[… {line.size:,} bytes of output were not kept …]"
            else:
                yield from self._readable(run, line)
        if run.ended_at is not None:
            self.closed.add(run.id)
            if not self.raw:
                yield from folder.stderr().splitlines()[-20:] if run.cause else ()
                yield f"── {run.cause or run.outcome} ({duration(run.ended_at - run.started_at)})\n"

    def _readable(self, run: Run, line: bytes) -> Iterator[str]:
        if self.raw:
            yield line.decode(errors="replace")
        elif run.is_agent and line.lstrip().startswith(b"{"):
            yield from filter(None, map(describe, events_of(parser_of(run), line)))
        else:
            yield line[:LONGEST_LINE].decode(errors="replace") + "…" * (len(line) > LONGEST_LINE)
