"""What the embedded board and its clients both know: its files and its build."""

import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from supervisor import __version__
from supervisor.foundation.transport.pointer import POINTER_NAME

EXIT_ALREADY_RUNNING = 3


@dataclass(frozen=True)
class BoardFiles:
    """The database is not named as a real taskd names its own, so neither can damage the other's."""

    data_dir: Path

    @property
    def database(self) -> Path:
        return self.data_dir / "meerkat-board.db"

    @property
    def lock(self) -> Path:
        return self.data_dir / "meerkat-board.lock"

    @property
    def token(self) -> Path:
        return self.data_dir / "token"

    @property
    def pointer(self) -> Path:
        return self.data_dir / POINTER_NAME

    @property
    def log(self) -> Path:
        return self.data_dir / "meerkat-board.log"


@cache
def build_id() -> str:
    """Changes with the board's code, also between two installs of one version."""
    sources = sorted((Path(__file__).parents[2] / "board").rglob("*.py"))
    return f"{__version__}+{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"
