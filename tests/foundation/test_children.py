import sys

import pytest

from supervisor.foundation.children import Completed, run_briefly
from tests.support.processes import processes_under
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio
LARGE = b"x" * 2**20  # more than a pipe holds


async def sh(script, timeout=30, **options):
    return await run_briefly(["/bin/sh", "-c", script], timeout=timeout, **options)


async def test_a_command_gets_its_input_folder_and_environment(tmp_path):
    (tmp_path / "file").write_text("here\n")
    done = await sh("/bin/cat - file; echo $WORD >&2; exit 3", cwd=tmp_path, env={"WORD": "hi"}, stdin=b"given ")
    assert done == Completed(3, b"given here\n", b"hi\n")


async def test_large_input_and_output_do_not_block_each_other():
    assert (await sh("cat", stdin=LARGE)).stdout == LARGE
    assert await sh("cat", stdin=LARGE, max_bytes=3) == Completed(0, b"xxx", b"")


@pytest.mark.parametrize("stdin", [b"", b"short", LARGE], ids=len)
async def test_a_command_need_not_read_its_input(stdin):
    assert (await sh("exit 4", stdin=stdin)).exit_code == 4


@pytest.mark.parametrize("leave_background", [True, False])
async def test_a_timeout_ends_the_whole_group(home, leave_background):
    script = "(trap '' TERM; exec sleep 300) & wait"
    done = await sh(script, timeout=0.2, stdin=LARGE, leave_background=leave_background)
    assert done.exit_code is None
    eventually(lambda: not processes_under(home))


async def test_a_stray_child_that_holds_the_output_open_is_ended_and_not_waited_for(home):
    assert await sh("sleep 300 & echo done", timeout=200) == Completed(0, b"done\n", b"")
    eventually(lambda: not processes_under(home))


async def test_enough_output_ends_the_command_and_its_children_in_other_sessions(home):
    child = "import os, time; os.setsid(); print('ready', flush=True); time.sleep(300)"
    done = await sh(f'{sys.executable} -c "{child}" & wait', timeout=200, is_enough=lambda out: b"ready\n" in out)
    assert done == Completed(None, b"ready\n", b"")
    eventually(lambda: not processes_under(home))


async def test_a_background_process_can_be_left_to_finish(tmp_path):
    done = await sh("mkfifo gate; (read line < gate; touch sent) & echo unseen", cwd=tmp_path, leave_background=True)
    assert done == Completed(0, b"", b"")
    (tmp_path / "gate").write_text("open\n")
    eventually((tmp_path / "sent").exists)


async def test_a_missing_program_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        await run_briefly([str(tmp_path / "missing")], timeout=30)
