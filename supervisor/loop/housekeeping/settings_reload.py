"""Reloads the settings when their files change. A bad edit keeps the last good settings."""

import os
from collections.abc import Callable
from dataclasses import replace

from supervisor.agents.prices import read_prices
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime, Topic


class SettingsReloader:
    def __init__(self, runtime: Runtime, load: Callable[[], Config]) -> None:
        self._runtime, self._load = runtime, load
        self._fault: str | None = None
        self._stamps: object = None

    def reload(self) -> None:
        runtime, self._stamps = self._runtime, self._read_stamps()
        try:
            runtime.config = replace(self._load(), state=runtime.config.state)
            read_prices(runtime.config.prices_file)
            if self._fault:
                log.info("the settings load again")
            self._fault = None
        except MeerkatError as error:
            if error.message != self._fault:
                log.error("the settings were not reloaded, and stay as they were", cause=error.message)
            self._fault = error.message
        runtime.changes.publish(Topic.SETTINGS)

    def reload_if_changed(self) -> None:
        if self._read_stamps() != self._stamps:
            self.reload()

    def _read_stamps(self) -> object:
        config = self._runtime.config
        files = (
            config.shared_file,
            config.projects_file,
            config.prices_file,
            *sorted(config.root.glob(".env.*")),
        )
        return [(stat := os.stat(file)).st_ino + stat.st_ctime_ns if os.path.exists(file) else None for file in files]
