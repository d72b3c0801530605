import anyio
import pytest

from supervisor.sandbox.overlap import both

pytestmark = pytest.mark.anyio


async def test_a_step_that_fails_lets_the_other_finish():
    has_failed, finished = anyio.Event(), []

    async def writes():
        await has_failed.wait()
        finished.append(True)

    async def fails():
        has_failed.set()
        raise OSError("no room")

    with pytest.raises(OSError, match="no room"):
        await both(writes(), fails())
    assert finished
