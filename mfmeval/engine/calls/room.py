"""Bounds the bytes of the pictures that requests hold while they wait for a reply."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from mfmeval.core.errors import log
from mfmeval.core.request import Request

MAX_BYTES = 80 * 2**20
"""Of encoded pictures. On its way to a server, each is held about three times."""
_FIRST_GUESS = MAX_BYTES // 8
_REMEMBERED = 16


class Room:
    """A request's size is known only once it is decoded. Until then it counts as a recent one."""

    def __init__(self) -> None:
        self._used, self._has_warned = 0, False
        self._recent = deque[int](maxlen=_REMEMBERED)
        self._line, self._freed = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def holding(
        self, decode: Callable[[], Awaitable[Request]], slots: int
    ) -> AsyncIterator[Request]:
        """One request always fits, however large. `slots` is how many its model would take."""
        async with self._line:
            while self._used and self._used + self._guess() > MAX_BYTES:
                self._say_if_short(slots)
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

    def _say_if_short(self, slots: int) -> None:
        fit = max(int(MAX_BYTES // max(self._guess(), 1)), 1)
        if self._recent and fit < slots and not self._has_warned:
            self._has_warned = True
            log.warning(
                "Warning: with %.1f MB of pictures in a request, only about %s are sent at once, "
                "to bound memory. Fewer --frames, or a prompt's max_side=, would let more go.",
                *(self._guess() / 1e6, fit),
            )

    def _guess(self) -> int:
        return max(self._recent, default=_FIRST_GUESS)

    def _take(self, size: int) -> None:
        self._used += size
        self._freed.set()
