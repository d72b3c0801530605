"""The names inside a state directory."""

import hashlib
import stat
import uuid
from dataclasses import dataclass
from pathlib import Path

from loopstate.errors import StateError
from loopstate.files import PRIVATE_FOLDER, create_once
from loopstate.runfolder import RunFolder


@dataclass(frozen=True)
class StateDir:
    path: Path

    @property
    def database(self) -> Path:
        return self.path / "state.db"

    @property
    def pool_lock(self) -> Path:
        return self.path / "pool.lock"

    @property
    def queue_lock(self) -> Path:
        return self.path / "queue.lock"

    @property
    def tick_lock(self) -> Path:
        return self.path / "tick.lock"

    @property
    def sessions(self) -> Path:
        return self.path / "sessions.state.json"

    @property
    def session_lock(self) -> Path:
        return self.path / "session.lock"

    @property
    def binding(self) -> Path:
        return self.path / "board.json"

    @property
    def legacy_loop_ids(self) -> Path:
        return self.path / "legacy-loop-ids.json"

    @property
    def lease(self) -> Path:
        return self.path / "lease.json"

    @property
    def dashboard(self) -> Path:
        return self.path / "dashboard.json"

    @property
    def control(self) -> Path:
        return self.path / "control"

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    @property
    def outside(self) -> Path:
        return self.path / "outside"

    @property
    def sandboxes(self) -> Path:
        return self.path / "sandboxes"

    @property
    def attachments(self) -> Path:
        return self.path / "attachments"

    def sandbox_of(self, job_id: str) -> Path:
        return self.sandboxes / "jobs" / self.card_lock(job_id).stem

    def run_folder(self, run_id: str) -> RunFolder:
        return RunFolder(self.runs / run_id)

    def card_lock(self, card_id: str) -> Path:
        # The id comes from a board, so it is not used as a file name.
        return self.path / "cards" / f"{hashlib.sha256(card_id.encode()).hexdigest()[:24]}.lock"

    def decision_lock(self, card_id: str) -> Path:
        return self.card_lock(card_id).with_suffix(".decision")

    def take_lock(self, card_id: str) -> Path:
        return self.card_lock(card_id).with_suffix(".taken")

    def ignore_rules(self, card_id: str) -> Path:
        return self.card_lock(card_id).with_suffix(".ignore")

    def create(self) -> None:
        try:
            # Making a folder such as /tmp private would lock every other user out of it.
            if self.path.exists() and self.path.stat().st_mode & stat.S_ISVTX:
                raise StateError(f"{self.path} is shared between users. Name a folder inside it with --state-dir.")
            for folder in (self.path.parent, self.path, self.runs, self.path / "cards"):
                folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            if self.path.stat().st_mode & 0o077:
                self.path.chmod(PRIVATE_FOLDER)
        except OSError as error:
            raise StateError(
                f"Cannot make the state directory {self.path}: {error.strerror}. Name another with --state-dir."
            ) from None

    def loop_id(self) -> str:
        """It names this loop on the board, and stays the same when the folder moves."""
        self.create()
        file = self.path / "loop.id"
        if loop_id := create_once(file, f"{uuid.uuid4()}\n").strip():
            return loop_id
        raise StateError(f"{file} is empty. Restore it from a backup, or delete it to get a new id.")
