import json
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from loopstate.binding import Binding, read_binding, record_binding
from loopstate.errors import StateError
from loopstate.locks import file_lock, is_locked, take_inheritable
from loopstate.paths import StateDir
from loopstate.process import start_token
from loopstate.published import Publisher, pool_pid
from loopstate.timestamps import from_iso, to_iso


def test_racing_callers_get_one_loop_id_and_it_moves_with_the_folder(state, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        (loop_id,) = set(pool.map(StateDir.loop_id, [state] * 4))
    assert (state.path / "loop.id").read_text() == f"{uuid.UUID(loop_id)}\n"
    assert StateDir(state.path.rename(tmp_path / "moved")).loop_id() == loop_id


def test_the_folder_is_made_private_unless_all_users_share_it(state):
    state.path.chmod(0o755)
    state.create()
    assert state.path.stat().st_mode & 0o777 == 0o700
    state.path.chmod(0o1777)
    with pytest.raises(StateError, match="shared between users"):
        state.create()
    assert state.path.stat().st_mode & 0o777 == 0o777


def test_the_first_board_stays_on_record_and_a_damaged_record_is_an_error(state):
    first = Binding("http://localhost:1", False, None)
    record_binding(state, first)
    assert record_binding(state, Binding("http://localhost:2", True, "id")) == read_binding(state) == first
    state.binding.write_text("{")
    with pytest.raises(StateError, match="damaged"):
        read_binding(state)


def test_a_lock_has_one_holder_and_keeps_its_file(state):
    path = state.card_lock("../../card")
    with file_lock(path):
        assert (is_locked(path), take_inheritable(path)) == (True, None)
    assert (is_locked(path), list((state.path / "cards").iterdir())) == (False, [path])


def test_the_pool_is_published_in_the_node_loops_shapes(state):
    publisher = Publisher(state)
    publisher.take_lock()
    publisher.publish({}, last_tick_at=1.5, turn_timeout=2)
    assert json.loads(state.session_lock.read_text()).keys() == {"version", "pid", "pidStart", "token", "at"}
    running = {"version": 3, "phase": "running", "poolPid": pool_pid(state), "poolPidStart": start_token(os.getpid())}
    running |= {"lastTickOkAt": "1970-01-01T00:00:01.500Z", "turnTimeoutMs": 2000}
    assert json.loads(state.sessions.read_text()).items() >= running.items()
    publisher.withdraw()
    stopped = {"phase": "stopped", "poolPid": None, "poolPidStart": None}
    assert json.loads(state.sessions.read_text()).items() >= stopped.items()
    assert not state.session_lock.exists()


def test_another_pools_lock_counts_and_stays_only_while_that_very_process_lives(state):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        state.session_lock.write_text(json.dumps({"pid": other.pid, "pidStart": "0"}))
        assert pool_pid(state) is None
        state.session_lock.write_text(json.dumps({"pid": other.pid, "pidStart": start_token(other.pid)}))
        Publisher(state).withdraw()
        assert (pool_pid(state), state.sessions.exists()) == (other.pid, False)
    assert pool_pid(state) is None


def test_a_timestamp_reads_back_and_anything_else_is_none():
    assert [from_iso(text) for text in (to_iso(1.5), "1970-01-01T00:00:02", "soon", None)] == [1.5, 2, None, None]
