"""Running two steps at the same time, since each wait for a git would add to every confined run."""

from collections.abc import Awaitable
from typing import Any, TypeVar

import anyio

A = TypeVar("A")
B = TypeVar("B")


async def both(first: Awaitable[A], second: Awaitable[B]) -> tuple[A, B]:
    """A step that fails does not cut the other short, which may be writing. Its error is raised as it is."""
    outcomes: list[Any] = [None, None]

    async def finish(number: int, step: Awaitable[object]) -> None:
        try:
            outcomes[number] = await step
        except Exception as error:
            outcomes[number] = error

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(finish, 0, first)
        tasks.start_soon(finish, 1, second)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes[0], outcomes[1]
