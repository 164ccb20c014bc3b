"""Gathers one model's requests into batches, whenever every open row waits for one."""

import asyncio
import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from mfmeval.core.batch import Submission
from mfmeval.core.errors import (
    CaseError,
    MfmevalError,
    RetryError,
    SlowDownError,
    StopRunError,
    log,
)
from mfmeval.engine.calls.batch_file import Packed, Packer, Waiting
from mfmeval.engine.calls.batch_results import Collected
from mfmeval.engine.calls.request_key import CallSettings, KeyedRequest
from mfmeval.engine.calls.retry import ATTEMPTS, backoff, tried
from mfmeval.store.batches import OpenBatch
from mfmeval.text.numbers import count as counted

_LABEL = "mfmeval-"
_REFUSALS = 3
"""Of a new batch, after which the account's queue is taken to be too short for it."""


class _QueueFull(RetryError):
    """The request goes out again in a smaller or later batch, and that counts as no attempt."""


class Batcher:
    def __init__(
        self,
        model_key: str,
        packer: Packer,
        earlier: Sequence[OpenBatch],
        all_wait: Callable[[], Awaitable[None]],
    ) -> None:
        """`earlier` are the model's batches from earlier commands."""
        self._model_key, self._packer, self._all_wait = model_key, packer, all_wait
        self._collector = packer.collector
        self._name, self._budget = self._collector.client.model.name, packer.budget
        self._queue: deque[Waiting] = deque()
        self._earlier = list(earlier)
        self._batch_of = {key: b for b in earlier for key in self._collector.records.keys(b)}
        self._collecting: dict[str, asyncio.Future[Collected]] = {}
        self._sender: asyncio.Task[None] | None = None
        self._most = self._collector.api.max_requests
        self._one_at_a_time = False

    @property
    def running(self) -> int:
        """How many batches are being waited for."""
        return sum(not task.done() for task in self._collecting.values())

    async def collect_earlier(self, key: str) -> None:
        """If an earlier command has sent this request, wait for that batch."""
        if batch := self._batch_of.pop(key, None):
            if batch.submission.label not in self._collecting:
                size = counted(batch.submission.size, "request")
                log.warning("Waiting for an earlier batch of %s to %s.", size, self._name)
            await asyncio.shield(self._follow(batch))

    async def send(self, keyed: KeyedRequest, settings: CallSettings) -> None:
        """Returns once the reply is stored."""
        failures = 0
        while True:
            self._collector.stop.check()
            self._queue.append(one := Waiting(keyed, settings, asyncio.Future()))
            if self._sender is None or self._sender.done():
                self._sender = asyncio.create_task(self._send_queue())
            try:
                collected = await asyncio.shield(await asyncio.shield(one.sent))
                if stored := self._collector.store.reply(keyed.key):
                    self._packer.note(settings.kind_of(keyed), stored[0])
                    return
                error = collected.failures.get(keyed.key, collected.otherwise)
            except RetryError as unsent:
                error = unsent
            if not isinstance(error, RetryError):
                raise (
                    StopRunError(f"{self._name}: {error}")
                    if isinstance(error, StopRunError)
                    else CaseError(str(error))
                )
            if (failures := failures + (not isinstance(error, _QueueFull))) >= ATTEMPTS:
                raise tried(error, failures)

    async def collect_ended(self) -> None:
        """Of the earlier batches that no row has asked for, collect those that need no wait."""
        for batch in self._earlier:
            with suppress(MfmevalError):
                untouched = batch.submission.label not in self._collecting
                if untouched and await self._collector.has_ended(batch):
                    await self._follow(batch)

    async def aclose(self) -> None:
        tasks = [task for task in (self._sender, *self._collecting.values()) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _follow(self, batch: OpenBatch) -> asyncio.Future[Collected]:
        label = batch.submission.label
        if label not in self._collecting:
            self._budget.hold(label, batch.reserved)
            self._collecting[label] = asyncio.create_task(self._collect(batch))
        return self._collecting[label]

    async def _collect(self, batch: OpenBatch) -> Collected:
        try:
            is_earlier = batch in self._earlier
            collected = await self._collector.collect(batch, is_earlier=is_earlier)
            if collected.absent and not is_earlier:
                self._budget.write_off(batch.reserved * collected.absent / batch.submission.size)
        finally:
            self._budget.release(batch.submission.label)
        if isinstance(collected.otherwise, SlowDownError):
            collected.otherwise = self._make_room(batch, collected.otherwise, self.running > 1)
        return collected

    def _make_room(self, batch: OpenBatch, error: SlowDownError, others_run: bool) -> RetryError:
        """The account's queue is full: of this run's other batches, or for one of this size."""
        size, self._one_at_a_time = batch.submission.size, True
        if not others_run:
            if size == 1:
                raise StopRunError(f"{self._name} has no room for a batch now: {error}")
            self._most = min(self._most, (size + 1) // 2)
        log.warning("%s has no room for a batch of %s: %s", self._name, f"{size:,}", error)
        return _QueueFull(str(error))

    async def _send_queue(self) -> None:
        try:
            while self._queue:
                await self._all_wait()
                while self._one_at_a_time and self.running:
                    await asyncio.wait([t for t in self._collecting.values() if not t.done()])
                    await self._all_wait()
                self._collector.stop.check()
                await self._send_one()
        except Exception as error:
            while self._queue:
                self._queue.popleft().sent.set_exception(_reason_to_stop(error))

    async def _send_one(self) -> None:
        label = f"{_LABEL}{secrets.token_hex(12)}"
        path = self._collector.store.path / f"{label}.batch"
        packed = Packed()
        try:
            await self._packer.pack(self._queue, packed, self._most, label, path)
            if packed.waiting:
                collecting = self._follow(await self._submit(label, packed, path))
                for one in packed.waiting:
                    one.sent.set_result(collecting)
        except Exception as error:
            self._budget.release(label)
            for one in packed.waiting:
                one.sent.set_exception(_reason_to_stop(error))
            if not isinstance(error, RetryError):
                raise
        finally:
            path.unlink(missing_ok=True)
        if packed.over_budget:
            await self._budget.wait_for_room("batch")

    async def _submit(self, label: str, packed: Packed, path: Path) -> OpenBatch:
        collector = self._collector
        submission = Submission(label, len(packed.waiting), datetime.now(UTC))
        batch = OpenBatch(submission, self._model_key, self._name, packed.reserved)
        for one in packed.waiting:
            collector.store.put_images(one.keyed.request.images)
        collector.records.add(batch, packed.requests)
        for attempt in count(1):
            try:
                collector.records.confirm(batch, await collector.api.submit(submission, path))
                break
            except SlowDownError as error:
                if attempt >= _REFUSALS:
                    collector.records.remove(batch)
                    raise self._make_room(batch, error, self.running > 0) from None
                await collector.stop.sleep(max(error.retry_after or 0, backoff(attempt)))
            except RetryError as error:
                if await collector.find(batch):  # it was made, and only the answer was lost
                    break
                if attempt >= ATTEMPTS:
                    raise StopRunError(f"{self._name} takes no batch: {error}") from None
            except MfmevalError as error:
                collector.records.remove(batch)
                raise StopRunError(f"{self._name} takes no batch: {error}") from None
        log.warning(
            "Sent a batch of %s to %s. It can take a day. You may stop this command: the same one "
            "collects the batch later.",
            *(counted(submission.size, "request"), self._name),
        )
        return batch


def remove_batch_files(folder: Path) -> None:
    """Those that a killed command was writing or sending."""
    for path in folder.glob(f"{_LABEL}*.batch"):
        path.unlink(missing_ok=True)


def _reason_to_stop(error: Exception) -> MfmevalError:
    if isinstance(error, RetryError | StopRunError):
        return error
    return StopRunError(f"a batch could not be made: {error}")
