"""Bounds the bytes of the pictures that requests hold while they wait for a reply."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from mfmeval.core.request import Request

MAX_BYTES = 80 * 2**20
"""Of encoded pictures. On its way to a server, each is held about three times."""
_FIRST_GUESS = MAX_BYTES // 8
_REMEMBERED = 16


class Room:
    """A request's size is known only once it is decoded. Until then it counts as a recent one."""

    def __init__(self) -> None:
        self._used = 0
        self._recent = deque[int](maxlen=_REMEMBERED)
        self._line, self._freed = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def holding(self, decode: Callable[[], Awaitable[Request]]) -> AsyncIterator[Request]:
        """One request always fits, however large."""
        async with self._line:
            while self._used and self._used + self._guess() > MAX_BYTES:
                self._freed.clear()
                await self._freed.wait()
        self._take(size := self._guess())
        try:
            request = await decode()
            self._recent.append(sum(len(image.data) for image in request.images))
            self._take(self._recent[-1] - size)
            size = self._recent[-1]
            yield request
        finally:
            self._take(-size)

    def _guess(self) -> int:
        return max(self._recent, default=_FIRST_GUESS)

    def _take(self, size: int) -> None:
        self._used += size
        self._freed.set()
