"""The runtime pointer: a file in which a running board says where it is."""

import os
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from loopstate.files import PRIVATE_FOLDER, read_json_object, write_json
from loopstate.timestamps import to_iso
from supervisor import __version__

POINTER_NAME = "runtime.json"


@dataclass(frozen=True)
class Pointer:
    url: str
    host: str
    port: int
    pid: int
    data_dir: Path
    token_file: Path | None
    embedded: bool = False

    def is_live(self) -> bool:
        """Whether its process exists. Only ``/health`` tells whether that is still the board."""
        if self.pid <= 0:
            return False
        try:
            os.kill(self.pid, 0)
        except (ProcessLookupError, OverflowError):
            return False
        except PermissionError:
            pass
        return True


def user_pointer_path(home: Path, environ: Mapping[str, str], platform: str = sys.platform) -> Path:
    if platform == "darwin":
        return home / "Library/Application Support/MeerkatTaskPanel" / POINTER_NAME
    return Path(environ.get("XDG_STATE_HOME") or home / ".local/state") / "meerkat-taskpanel" / POINTER_NAME


def read_pointer(path: Path) -> Pointer | None:
    fields = read_json_object(path) or {}
    try:
        return Pointer(
            url=str(fields["url"]),
            host=str(fields.get("host", "")),
            port=int(fields.get("port", 0)),
            pid=int(fields["pid"]),
            data_dir=Path(fields.get("dataDir", "")),
            token_file=Path(fields["tokenFile"]) if fields.get("tokenFile") else None,
            embedded=fields.get("embedded") is True,
        )
    except (KeyError, TypeError, ValueError):
        return None


def write_pointer(path: Path, pointer: Pointer) -> None:
    fields = {
        "url": pointer.url,
        "host": pointer.host,
        "port": pointer.port,
        "dataDir": str(pointer.data_dir),
        "tokenFile": pointer.token_file and str(pointer.token_file),
        "pid": pointer.pid,
        "version": __version__,
        "updatedAt": to_iso(time.time()),
        "embedded": pointer.embedded,
    }
    path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    write_json(path, {key: value for key, value in fields.items() if value is not None}, durable=False)
