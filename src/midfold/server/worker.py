"""The one thread that unpacks request bodies, so that their memory does not add up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_thread = ThreadPoolExecutor(1, "unpacking")


async def in_turn(work: Callable[..., T], *arguments: object) -> T:
    return await asyncio.wrap_future(_thread.submit(work, *arguments))
