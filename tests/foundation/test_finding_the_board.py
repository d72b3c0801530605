import asyncio
import json
import os

import pytest

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.transport.actor import AUTOMATION
from supervisor.foundation.transport.autostart import stop_embedded
from supervisor.foundation.transport.client import open_client
from supervisor.foundation.transport.errors import BoardDown, BoardUnavailable
from supervisor.foundation.transport.pointer import read_pointer
from supervisor.foundation.transport.runtime import find_board
from supervisor.foundation.transport.token import new_token
from supervisor.foundation.vocabulary import PREFIX
from tests.support.processes import processes_under
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _any_port(home, monkeypatch):
    monkeypatch.setenv("TASKD_PORT", "0")


def write(path, text, mode=0o600):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def pointer_to(server, **more):
    return json.dumps({"url": server.url, "pid": os.getpid(), **more})


async def assert_starts_nothing(config, error=BoardDown, said=None):
    with pytest.raises(error, match=said):
        await find_board(config)
    assert not config.board_files.log.exists()


async def test_a_pinned_url_is_never_started(load, free_port):
    await assert_starts_nothing(load(url=f"127.0.0.1:{free_port}"))


async def test_autostart_can_be_turned_off(load):
    await assert_starts_nothing(load(TASKD_NO_AUTOSTART=1), said="TASKD_NO_AUTOSTART")


async def test_a_dead_remote_board_is_an_error(load, free_port, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port}")  # so that nothing leaves the machine
    await assert_starts_nothing(load(TASKD_URL="http://board.invalid:81"), said="board.invalid")


async def test_a_dead_loopback_url_starts_a_board_that_comes_back_as_itself(load, free_port):
    config = load(TASKD_URL=f"http://localhost:{free_port}")
    first = await find_board(config, bind=True)
    assert (first.url, first.is_ours) == (f"http://127.0.0.1:{free_port}", True)
    assert await stop_embedded(config.board_files)
    second = await find_board(config)
    assert second.health["pid"] != first.health["pid"]
    async with open_client(second, AUTOMATION) as client:
        assert await client.cards() == []


async def test_racing_autostarts_give_one_board(load, home):
    found = await asyncio.gather(*(find_board(load(), bind=True) for _ in range(3)))
    assert len({(address.url, address.token) for address in found}) == 1
    eventually(lambda: len(processes_under(home)) == 1)


async def test_a_second_config_root_gets_its_own_board_and_leaves_the_users_pointer(load, tmp_path):
    one, other = load(), load(**{f"{PREFIX}CONFIG_DIR": tmp_path / "other"})
    first, second = await find_board(one), await find_board(other)
    assert first.url != second.url
    assert first.token != second.token
    assert (read_pointer(one.user_pointer).url, read_pointer(other.board_files.pointer).url) == (first.url, second.url)


async def test_an_installed_taskpanel_is_started(load, root, server):
    config = load()
    write(config.user_pointer, "stale")
    write(root / "bin/taskd", f"#!/bin/sh\necho '{pointer_to(server)}' > '{config.user_pointer}'", 0o700)
    address = await find_board(config)
    assert (address.url, address.is_ours) == (server.url, False)


async def test_another_roots_embedded_board_never_stands_in_for_taskpanel(load, root, server):
    config, token = load(), new_token()
    elsewhere = {"url": f"{server.url}/embedded", "embedded": True}
    write(config.user_pointer, pointer_to(server, **elsewhere))
    own = pointer_to(server, tokenFile=str(write(config.board_files.token, token)))
    taskd = write(root / "bin/taskd", f"#!/bin/sh\necho '{own}' > '{config.board_files.pointer}'", 0o700)
    started = await find_board(config)
    taskd.unlink()
    assert started == await find_board(config)
    assert (started.url, started.token) == (server.url, token)


async def test_an_installed_taskpanel_that_does_not_start_is_never_replaced(load, root):
    write(root / ".data/board.sqlite", "")
    await assert_starts_nothing(load(), said="Meerkat waits for it")
    write(root / "bin/taskd", "#!/bin/sh\necho 'node: not found' >&2; exit 127", 0o700)
    await assert_starts_nothing(load(), BoardUnavailable, "node: not found")


async def test_a_state_directory_never_goes_on_to_another_board(load, server):
    await find_board(load(TASKD_URL=server.url), bind=True)
    server.answer = lambda _: {"board_id": "another"}
    await assert_starts_nothing(load(), BoardUnavailable, "is another board")
    server.end()
    await assert_starts_nothing(load(TASKD_URL=server.url))
    await assert_starts_nothing(load())


async def test_each_source_of_a_token_beats_the_one_below(load, root, server):
    flag, variable, named, pointed = (new_token() for _ in range(4))

    async def token(**given):
        return (await find_board(load(TASKD_URL=server.url, **given))).token

    token_file = str(write(root / "pointed", pointed))
    write(load().user_pointer, pointer_to(server, tokenFile=token_file, url="http://127.0.0.1:1"))
    assert await token() is None  # that token is another board's
    write(load().user_pointer, pointer_to(server, tokenFile=token_file))
    assert await token() == pointed
    write(root / "named", f"{named}\r\n")
    write(root / ".env", "TASKD_TOKEN_FILE=named")
    assert await token() == named
    assert await token(TASKD_TOKEN=variable) == variable
    assert await token(TASKD_TOKEN=variable, token=flag) == flag


@pytest.mark.parametrize(("mode", "code"), [(0o640, "CONFIG_FILE_INSECURE"), (0o600, "TOKEN_FILE_CORRUPT")])
async def test_a_bad_token_file_is_refused_and_not_shown(load, root, server, mode, code):
    with pytest.raises(ConfigError) as raised:
        await find_board(load(TASKD_URL=server.url, TASKD_TOKEN_FILE=write(root / "token", "hunter2", mode)))
    assert raised.value.code == code
    assert raised.value.remedy == (f"chmod 600 {root}/token" if code == "CONFIG_FILE_INSECURE" else None)
    assert "hunter2" not in raised.value.message
