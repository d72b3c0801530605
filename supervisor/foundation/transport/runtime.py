"""Finds the board, or starts it: ``--url``, then TASKD_URL, then the runtime pointer, then autostart.

A state directory records its board and never goes on to another. A dropped SSH tunnel looks just like a dead loopback
board, and an empty board in its place would make every running card look cancelled.
"""

import os
from pathlib import Path

from loopstate.binding import Binding, read_binding, record_binding
from supervisor.foundation.config import Config
from supervisor.foundation.transport import board_url
from supervisor.foundation.transport.autostart import (
    configured_token,
    running_embedded,
    running_taskpanel,
    start_embedded,
    start_taskpanel,
    taskpanel_pointers,
)
from supervisor.foundation.transport.client import Address
from supervisor.foundation.transport.errors import BoardDenied, BoardDown
from supervisor.foundation.transport.http import health
from supervisor.foundation.transport.pointer import read_pointer
from supervisor.foundation.transport.token import read_token_file

_SERVE = "meerkat board serve"


async def find_board(config: Config, *, bind: bool = False) -> Address:
    """With ``bind``, a state directory that has no board yet takes this one."""
    binding = read_binding(config.state)
    address = await _climb_ladder(config, binding)
    found = Binding(address.url, address.is_ours, address.health.get("board_id"))
    if binding is None and bind:
        binding = record_binding(config.state, found)
    if binding and not _is_same_board(binding, found):
        known = "the embedded board that it was first used with" if binding.is_ours else f"the board at {binding.url}"
        raise BoardDenied(
            f"The state directory {config.state.path} belongs to {known}, and {address.url} is another board. "
            f"Give that one its own --state-dir, or delete {config.state.binding} to move over for good.",
            code="WRONG_BOARD",
        )
    return address


def _is_same_board(known: Binding, found: Binding) -> bool:
    if known.board_id or found.board_id:
        return known.board_id == found.board_id
    return board_url.same_address(known.url, found.url)


async def _climb_ladder(config: Config, binding: Binding | None) -> Address:
    foreign = binding.url if binding and not binding.is_ours else None
    if named := config.board.url or foreign:
        try:
            return await _reach(config, named)
        except BoardDown:
            may_be_taskpanel = binding is not None and binding.board_id is None and _taskpanel_is_installed(config)
            if config.url_is_pinned or not board_url.is_loopback(named) or (foreign and not may_be_taskpanel):
                raise
    is_ours = binding is not None and binding.is_ours
    pointers = [] if foreign else [running_embedded(config.board_files)]
    if not is_ours:
        pointers.append(running_taskpanel(config))
    for pointer in filter(None, pointers):
        try:
            return await _reach(config, pointer.url)
        except BoardDown:
            continue
    if config.board.no_autostart:
        raise BoardDown(
            f"No board is running, and TASKD_NO_AUTOSTART is set. Start one with: {_SERVE}",
            remedy=_SERVE,
            is_autostart_off=True,
        )
    if is_ours or not _taskpanel_is_installed(config):
        return await _reach(config, (await start_embedded(config)).url)
    if not os.access(_taskd(config), os.X_OK):
        raise BoardDown(
            "TaskPanel is installed here, but its board is not running. Start taskd; Meerkat waits for it. "
            f"To begin with an empty board of Meerkat's own, run: {_SERVE}",
            remedy=_SERVE,
        )
    return await _reach(config, (await start_taskpanel(config, _taskd(config))).url)


async def _reach(config: Config, url: str) -> Address:
    answer = await health(url)
    files = config.board_files
    ours = running_embedded(files)
    if ours and answer.get("pid") == ours.pid and board_url.port_of(url) == ours.port:
        return Address(url, configured_token(config) or read_token_file(files.token), is_ours=True, health=answer)
    token = configured_token(config)
    # A pointer's token is for the board that wrote it, never for whichever address is configured.
    for pointer in filter(None, map(read_pointer, (config.user_pointer, files.pointer))):
        if token is None and pointer.token_file and board_url.same_address(pointer.url, url):
            token = read_token_file(pointer.token_file) if pointer.token_file.exists() else None
    return Address(url, token, health=answer)


def _taskd(config: Config) -> Path:
    return config.root / "bin" / "taskd"


def _taskpanel_is_installed(config: Config) -> bool:
    data_dirs = [config.board_files.data_dir, *(pointer.data_dir for pointer in taskpanel_pointers(config))]
    # A loop's cards are on some board. Only a user who starts the embedded one by hand means that one.
    has_had_loop = config.unmigrated or config.installation.from_taskpanel
    if has_had_loop and not config.board_files.database.exists():
        return True
    return _taskd(config).exists() or any((folder / "board.sqlite").exists() for folder in data_dirs)
