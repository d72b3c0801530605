"""The chore that has ``meerkat doctor`` answered. Nothing that goes wrong in an examination reaches the loop."""

from collections.abc import Awaitable, Callable

import anyio

from supervisor.loop.context import Bell
from supervisor.loop.trouble import Trouble


async def run_examinations(bell: Bell, examine: Callable[[], Awaitable[None]]) -> None:
    async def answer() -> None:
        async with Trouble("cannot answer meerkat doctor").retrying():
            await examine()

    async with anyio.create_task_group() as tasks:
        while True:
            await bell.wait()
            tasks.start_soon(answer)
