"""A board, two hosts that share it under one name, and the passing of time."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from loopstate.database import connect
from supervisor.board import app
from supervisor.foundation.loader import Flags, load_config
from supervisor.foundation.projects import save_project
from supervisor.foundation.vocabulary import PREFIX
from supervisor.loop.host import ports
from supervisor.operations.cards import Draft, add_card
from tests.loop.simulation import scheduling
from tests.loop.simulation.board import PROJECT, WORKER, Board
from tests.loop.simulation.host import Host
from tests.loop.simulation.keepers import CHECK_SCRIPT, WORK_SCRIPT, Keepers
from tests.loop.simulation.promises import Promises, require
from tests.loop.simulation.scheduling import complete

SETTINGS = {
    "WORKSPACE": "shared",
    "MAX_CONCURRENCY": "2",
    "PROJECT_CONCURRENCY": "2",
    "IDLE_TIMEOUT": "24h",  # or it would end the runs of a host that is cut off, in the lease's place
    "MIN_FREE_DISK": "0",
    "MIN_FREE_MEMORY": "0",
}
MOMENT = 6  # seconds
STRIDE = 120  # the longest that the clock moves while a running supervisor stands still
ROUNDS_TO_SETTLE = 60


class Blueprint:
    """What every world starts from. It is made once, since making a database waits for the disk."""

    HOSTS = ("north", "south")
    SETTINGS = SETTINGS

    def __init__(self, parent):
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.live, self.blank = self.folder / "live", self.folder / "blank"
        self.configs = {name: self._install(name) for name in self.HOSTS}
        board = Board(self.live / "board.db")
        complete(board.human.ensure_project(PROJECT, PROJECT, "SHOP"))
        board.store.close()
        self.live.rename(self.blank)

    def _install(self, name):
        home = self.live / name
        (home / PROJECT).mkdir(parents=True)
        (home / "claude").symlink_to("/bin/sh")  # it is looked up, and never started
        settings = {PREFIX + key: value for key, value in self.SETTINGS.items()}
        config = load_config(Flags(), {"HOME": str(home), "PATH": str(home), **settings})
        config.state.create()
        (config.state.path / "loop.id").write_text(name)
        connect(config.state.database).close()
        save_project(config.projects_file, PROJECT, {"local_path": str(home / PROJECT)})
        return config


class World:
    HOST = Host

    def __init__(self, blueprint):
        self.clock, self.log = scheduling.Clock(), scheduling.Log()
        with ExitStack() as stack:
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            shutil.copytree(blueprint.blank, blueprint.live, symlinks=True)
            stack.callback(shutil.rmtree, blueprint.live)
            scheduling.take_over(patch, self.clock, self.log)
            patch.setattr(ports, "free_block", lambda _taken: None)
            patch.setattr(app, "build_id", lambda: "simulated")
            self.board = Board(blueprint.live / "board.db")
            stack.callback(self.board.store.close)
            self.promises = self._make_judge(blueprint, patch)
            self.hosts = []
            self.keepers = Keepers(self.hosts, self.clock, self.promises)
            for name, config in blueprint.configs.items():
                self.hosts.append(self.HOST(name, config, self.board, self.promises, self.clock, self.keepers))
            stack.callback(self._end_everything)
            for host in self.hosts:
                host.start()
            self.close = stack.pop_all().close
        self.cards = []

    def _make_judge(self, _blueprint, _patch):
        return Promises(self.board, self.clock)

    def add_card(self, *, is_script, has_check):
        draft = Draft("A chore", script=WORK_SCRIPT if is_script else None, verify=[CHECK_SCRIPT] * has_check)
        self.cards.append(complete(add_card(self.board.human, PROJECT, WORKER, draft)).id)

    def move_card(self, card, to):
        complete(self.board.human.move(card, to, reason="The owner wants it so."))
        self.promises.note_human_move(card)

    def pass_moment(self, seconds=MOMENT):
        self.clock.now += seconds
        for process in self.keepers.living():
            process.obey()

    def pass_minutes(self, minutes):
        for _ in range(minutes * 60 // STRIDE):
            for host in self.hosts:
                host.keep_time()
                host.work()
            self.pass_moment(0)
            self.pass_moment(STRIDE)

    def check(self):
        if self.log.surprises:
            raise self.log.surprises[0]
        self.promises.check()

    def settle(self):
        """With no new faults, everything must come to rest. Answers that were to be lost still are, once each."""
        for host in self.hosts:
            host.wire.is_cut, host.effects_left = False, None
            host.start()
        for number in range(ROUNDS_TO_SETTLE):
            for host in self.hosts:
                host.work()
            for process in self.keepers.kept():
                process.finish(well=True)
            self.check()
            if not (loose_ends := self.promises.loose_ends(self.hosts)):
                break
            self.pass_moment()
            # What still waits by now, waits for a pause to end or for a claim to go stale.
            if number >= 5:
                self.pass_minutes(2)
                for process in self.keepers.living():
                    if process.is_hidden:
                        process.die()
        require(not loose_ends, f"it never came to rest: {', '.join(loose_ends)}")
        self.promises.check_records(self.hosts)

    def _end_everything(self):
        for host in self.hosts:
            host.crash()
        for process in self.keepers.living():
            process.die()
