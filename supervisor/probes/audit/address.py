"""Which board the settings point at. Nothing is contacted."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from supervisor.foundation.config import Config
from supervisor.foundation.envfile import unquote
from supervisor.foundation.layers import Layer, source_of, value_of
from supervisor.foundation.transport.board_url import is_loopback, normalize, same_address
from supervisor.foundation.transport.pointer import POINTER_NAME
from supervisor.foundation.vocabulary import DEFAULT_PORT
from supervisor.probes.audit.files import read_object
from supervisor.probes.audit.findings import Recommendation, advice, line_of

URL, INVALID, POINTER = "TASKD_URL", "<invalid>", "runtime pointer"
ALLOW_LIST = "TASKD_ALLOW_LIST_ENABLED"
_LABELS = {"environment": "process env", "shared": "shared .env"}


@dataclass(frozen=True)
class Address:
    url: str
    layer: str
    file: Path | None = None
    line: int | None = None

    @property
    def url_class(self) -> str:
        return "invalid" if self.url == INVALID else "loopback" if is_loopback(self.url) else "remote"


def find_addresses(layers: Sequence[Layer], config: Config) -> list[Address]:
    """Every place that names a board, the strongest first."""
    found = [
        Address(_checked(each.entries[URL].value), _LABELS.get(each.name, each.name), each.file, line_of(each, URL))
        for each in layers
        if URL in each.entries
    ]
    for file in _pointer_files(config):
        fields = read_object(file) or {}
        if url := fields.get("url") or fields.get("board_url"):
            return [*found, Address(_checked(str(url)), POINTER, file)]
    return found


def default_address(config: Config) -> Address:
    return Address(f"http://localhost:{config.board.port or DEFAULT_PORT}", "default")


def disagreement(addresses: Sequence[Address]) -> Iterator[Recommendation]:
    if not addresses:
        return
    first = addresses[0]
    if others := [each for each in addresses[1:] if not same_address(first.url, each.url)]:
        losers = " and ".join(f"{each.url} ({each.layer})" for each in others)
        why = f"{URL} is {first.url} ({first.layer}), which wins over {losers}."
        yield Recommendation(URL, first.file, first.layer, first.line, "Keep only the one that you mean.", why)


def open_host(config: Config) -> Iterator[Recommendation]:
    layer, host = source_of(config.board_layers, "TASKD_HOST"), config.board.host
    is_guarded = (value_of(config.board_layers, ALLOW_LIST) or "").lower() in ("1", "true", "yes", "on")
    address = Address(_checked(f"[{host.strip('[]')}]" if ":" in host else host), "")
    if layer and address.url_class != "loopback" and not is_guarded:
        why = "TASKD_HOST opens the board to other machines, with no allow-list."
        yield advice(layer, "TASKD_HOST", why, f"Use 127.0.0.1, or for TaskPanel's board set {ALLOW_LIST}=true.")


def broken_pointers(config: Config) -> Iterator[Recommendation]:
    for file in _pointer_files(config):
        fields = read_object(file)
        if fields is None or _checked(str(fields.get("url", "localhost"))) == INVALID:
            why = "The runtime pointer cannot be read, or holds no usable address."
            yield Recommendation(None, file, POINTER, None, "Delete it; a board writes it when it starts.", why)


def _pointer_files(config: Config) -> list[Path]:
    usual = [config.board_files.pointer, config.user_pointer, config.root / POINTER_NAME]
    files = [config.user_pointer] if config.board.runtime_pointer else usual
    return [file for file in dict.fromkeys(files) if os.path.exists(file)]


def _checked(text: str) -> str:
    """A URL that is refused is never shown, since there is no telling where its password ends."""
    try:
        return normalize(unquote(text.partition("#")[0].strip()))
    except ValueError:
        return INVALID
