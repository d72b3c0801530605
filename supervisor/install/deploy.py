"""Putting this version in charge of the service, and going back to the last one if it does not come up healthy."""

import shutil
import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from loopstate.holds import EVERYTHING, PAUSED, Hold
from loopstate.store import open_store
from supervisor.foundation.config import Config, kind_file
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.installation import create_installation_folder, record_file
from supervisor.foundation.transport.autostart import stop_embedded
from supervisor.install.description import Deployment, read_deployment, record_deployment
from supervisor.install.health import Launch
from supervisor.install.service import as_deployed, end_supervisor, stop
from units.service import ServiceError


@dataclass(frozen=True)
class Originals:
    """The files that an install writes to, as they were before it."""

    contents: Mapping[Path, bytes | None]

    @classmethod
    def of(cls, config: Config) -> "Originals":
        files = (config.shared_file, kind_file(config.root, config.primary_kind), record_file(config.root))
        return cls({file: file.read_bytes() if file.exists() else None for file in files})

    def restore(self) -> None:
        for file, content in self.contents.items():
            if content is None:
                file.unlink(missing_ok=True)
            elif file.read_bytes() != content:
                file.write_bytes(content)


@dataclass(frozen=True)
class Snapshot:
    database: Path
    copy: Path

    def take(self) -> None:
        with closing(sqlite3.connect(self.database)) as source, closing(sqlite3.connect(self.copy)) as target:
            source.backup(target)

    def is_needed(self) -> bool:
        """While the format is the same, the last version can read what the failed one wrote, and nothing is lost."""
        return _format_of(self.database) != _format_of(self.copy)

    def restore(self) -> None:
        aside = f".failed-upgrade-{time.strftime('%Y%m%dT%H%M%S')}"
        for ending in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{self.database}{ending}").rename(f"{self.database}{aside}{ending}")
        shutil.move(self.copy, self.database)


async def deploy(config: Config, new: Deployment, originals: Originals) -> None:
    """Live runs are not disturbed: the supervisor that comes up, new or old, picks them up."""
    previous = read_deployment(config.root)
    manager, service = new.manager(config), new.service(config)
    manager.state(service)  # an unreadable crontab is better found while the old version still runs
    before = as_deployed(config, previous)
    was_loaded = previous is not None and previous.manager(before).state(previous.service(before)).loaded
    _refuse_to_strand_cards(before, config)
    folder = create_installation_folder(config.root)
    databases = (config.state.database, config.board_files.database)
    snapshots = [Snapshot(file, folder / f"{file.name}.before") for file in databases if previous and file.exists()]
    taken: list[Snapshot] = []
    try:
        if previous:
            old = previous.manager(config)
            (old.stop if previous.scheduler == new.scheduler else old.uninstall)(previous.service(before))
        await end_supervisor(before)
        await end_supervisor(config)
        for snapshot in snapshots:
            snapshot.copy.unlink(missing_ok=True)
            snapshot.take()
            taken.append(snapshot)
        with open_store(config.state):
            record_deployment(config.root, new)
        await _bring_up(config, new)
    except BaseException as error:
        with anyio.CancelScope(shield=True):
            try:
                await _take_down(config, new, taken)
                originals.restore()
                outcome = await _go_back(before, previous, was_loaded)
            except (MeerkatError, ServiceError, OSError, sqlite3.Error) as second:
                outcome = f"Going back failed too, so no supervisor is running: {second}"
        if isinstance(error, Exception):
            raise MeerkatError(f"{error}\n{outcome}") from error
        raise
    finally:
        for snapshot in snapshots:
            snapshot.copy.unlink(missing_ok=True)


async def _bring_up(config: Config, deployment: Deployment) -> None:
    with Launch(config) as launch:
        deployment.manager(config).install(deployment.service(config))
    await launch.until_healthy()


def _refuse_to_strand_cards(before: Config, config: Config) -> None:
    if before.state != config.state:
        with open_store(before.state, create=False) as store:
            if cards := [job.identifier for job in store.jobs.active()]:
                raise MeerkatError(
                    f"The state directory cannot change while {before.state.path} has cards under way "
                    f"({', '.join(cards)}). Let them finish, or stop the service and move that folder yourself."
                )


async def _take_down(config: Config, failed: Deployment, taken: list[Snapshot]) -> None:
    failed.manager(config).uninstall(failed.service(config))
    await end_supervisor(config)
    await stop_embedded(config.board_files)
    for snapshot in taken:
        if snapshot.is_needed():
            snapshot.restore()


async def _go_back(config: Config, previous: Deployment | None, was_loaded: bool) -> str:
    record_deployment(config.root, previous)
    if previous is None:
        return "No service was installed."
    if was_loaded:
        await _bring_up(config, previous)
        return "Rolled back: the version that was installed before is running again."
    # A unit cannot be put back without being started, so its supervisor is given nothing to do meanwhile.
    hold = Hold(EVERYTHING, PAUSED, "An upgrade was rolled back. Go on with: meerkat resume", remedy="meerkat resume")
    with open_store(config.state) as store:
        is_paused = any((each.scope, each.cause) == (hold.scope, hold.cause) for each in store.holds.all())
        if not is_paused:
            store.holds.place(hold)
        await _bring_up(config, previous)
        await stop(config)
        if not is_paused:
            store.holds.lift(hold)
    return "Rolled back: the version that was installed before is in place, and stopped as it was."


def _format_of(database: Path) -> int | None:
    try:
        with closing(sqlite3.connect(database)) as db:
            return int(db.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.Error:
        return None
