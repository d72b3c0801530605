"""Which board is meant."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from loopstate.process import is_same_process
from supervisor.foundation.transport import board_url
from supervisor.foundation.transport.embedded import BoardFiles
from supervisor.foundation.transport.pointer import user_pointer_path
from supervisor.foundation.vocabulary import DEFAULT_PORT
from supervisor.probes.detect.ladder import Found, climb
from supervisor.probes.detect.places import Places
from supervisor.probes.detect.request import Request
from supervisor.probes.reader import Reader

UNSHOWABLE = "(invalid URL)"
BAD_URL = "not an http:// or https:// address without a password or a query"


@dataclass(frozen=True)
class Address:
    shown: str  # as it was given, less whatever may be a secret
    usable: str | None  # None if it is no board's URL
    source: str
    pointer: Path

    @property
    def host(self) -> str:
        return board_url.host_of(self._url)

    @property
    def is_loopback(self) -> bool:
        return board_url.is_loopback(self._url)

    @property
    def _url(self) -> str:
        return self.usable or self.shown


def find_address(request: Request, places: Places, reader: Reader) -> Address:
    pointer = _pointer_file(request, places, reader)
    pointed = reader.json(pointer).get("url")
    found = climb(
        ("flag", (request.url or "").strip()),
        ("env", request.variable("TASKD_URL")),
        ("env-file", places.shared.get("TASKD_URL")),
        ("pointer", pointed.strip() if isinstance(pointed, str) else None),
    ) or Found("default", f"http://localhost:{DEFAULT_PORT}")
    usable = _usable(found.value)
    return Address(found.value.partition("#")[0] if usable else _origin(found.value), usable, found.source, pointer)


def _pointer_file(request: Request, places: Places, reader: Reader) -> Path:
    def named(key: str) -> Path | None:
        return request.named_path(key) or request.path(places.shared.get(key), places.env_file)

    if file := named("TASKD_RUNTIME_POINTER"):
        return file
    # An embedded board leaves the user's pointer alone when another board has it.
    ours = BoardFiles(named("TASKD_DATA_DIR") or places.root / ".data").pointer
    fields = reader.json(ours)
    if fields.get("embedded") is True and is_same_process(fields.get("pid"), None):
        return ours
    return user_pointer_path(places.home, request.environ)


def _usable(url: str) -> str | None:
    try:
        # A password with a slash in it would pass for a port and a path.
        return None if "@" in url else board_url.normalize(url)
    except ValueError:
        return None


def _origin(url: str) -> str:
    """Only scheme, host and port, and not even those where a secret could be mistaken for them."""
    try:
        parts = urlsplit(url)
        if url.count("@") == parts.netloc.count("@"):
            return board_url.normalize(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
    except ValueError:
        pass
    return UNSHOWABLE
