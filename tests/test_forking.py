"""A process of ours looks the same from outside, whether the tests forked it or started it afresh."""

import os
import signal

import psutil
import pytest

from tests.support.meerkat import COMMAND
from tests.support.processes import processes_under
from tests.support.waiting import eventually


@pytest.mark.parametrize("env", [{}, {"LC_ALL": "C.UTF-8"}], ids=["forked", "afresh"])
def test_a_supervisor_and_its_board_have_their_own_parent_arguments_and_environment(meerkat, home, tmp_path, env):
    meerkat.env |= env
    supervisor = psutil.Process(meerkat.start().pid)
    eventually((meerkat.root / ".data/runtime.json").exists)
    board = psutil.Process(meerkat.pointer["pid"])

    assert (supervisor.ppid(), supervisor.cwd()) == (os.getpid(), str(tmp_path))
    assert [word for word in supervisor.cmdline() if word] == [*COMMAND, "run"]
    assert supervisor.environ() == {**os.environ, **meerkat.env}
    assert (os.getsid(board.pid), board.cwd()) == (board.pid, "/")
    assert {supervisor, board} <= set(processes_under(home))
    assert meerkat.kill() == -signal.SIGKILL
