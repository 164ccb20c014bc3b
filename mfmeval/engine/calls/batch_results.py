"""Waits for a batch that a run has recorded, and stores its replies."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import TypeVar

from mfmeval.core.batch import BatchApi, BatchFailedError, BatchLostError
from mfmeval.core.errors import MfmevalError, RetryError, StopRunError, TooLargeError, log
from mfmeval.core.hashing import digest
from mfmeval.core.request import Reply, Request
from mfmeval.engine.calls.health import Outage
from mfmeval.engine.calls.ledger import Ledger
from mfmeval.engine.calls.observations import Observer
from mfmeval.engine.calls.request_key import KeyedRequest
from mfmeval.engine.calls.retry import RetryingClient, StopSignal, backoff, fit_to_store
from mfmeval.store.batches import BatchedRequest, BatchRecords, OpenBatch
from mfmeval.store.deltas import read_whole
from mfmeval.store.records import Charge, call_from_json
from mfmeval.store.writer import RunWriter
from mfmeval.text.numbers import count

T = TypeVar("T")

FIRST_POLL, LONGEST_POLL = 0.5, 60.0
"""Seconds. In between, the pause is a quarter of the time waited so far."""
_SEARCHES = 6
"""A batch whose creation was cut short may take a moment to be listed."""
_DOWNLOADS = 4
_KEPT = timedelta(days=29)
"""Anthropic keeps a batch's results for this long, and the others for longer."""


@dataclass
class Collected:
    """What became of the requests of a batch that have no stored reply."""

    failures: dict[str, MfmevalError] = field(default_factory=dict)
    otherwise: MfmevalError = field(
        default_factory=lambda: RetryError("its batch ended without a reply to it.")
    )
    absent: int = 0
    """How many the results did not list. They may have been billed."""


@dataclass
class Collector:
    client: RetryingClient
    api: BatchApi
    store: RunWriter
    ledger: Ledger
    observer: Observer
    stop: StopSignal

    @cached_property
    def records(self) -> BatchRecords:
        return BatchRecords(self.store.database)

    async def collect(self, batch: OpenBatch, *, is_earlier: bool) -> Collected:
        """Wait for it, store what it holds, and drop its record.

        Only an earlier command's batch can be given up, or a lasting fault would buy many.
        """
        collected, own, ids = Collected(), [], list[str]()
        if self.records.keys(batch):
            ids = [batch.id] if batch.id else await self.find(batch)
        for batch_id in ids:
            await self._wait(batch_id)
            try:
                if await self._read_whole(batch, batch_id, collected, is_earlier):
                    own.append(batch_id)
            except BatchFailedError as failed:
                collected.otherwise = failed.reason
        self.records.mark_collected(batch)
        for batch_id in [batch.id] if batch.id else own:
            with suppress(MfmevalError):  # it only takes up storage
                await self.api.remove(batch_id)
        self.records.remove(batch)
        return collected

    async def has_ended(self, batch: OpenBatch) -> bool:
        ids = [batch.id] if batch.id else await self.api.find(batch.submission)
        return all([await self.api.has_ended(batch_id) for batch_id in ids])

    async def find(self, batch: OpenBatch) -> list[str]:
        """The provider's batches that may be this one, which it has not confirmed."""
        for search in range(_SEARCHES):
            await self.stop.sleep(backoff(search) if search else 0)
            found = await self.patiently(partial(self.api.find, batch.submission))
            taken = {other.id for other in self.records.all()}
            if found := [batch_id for batch_id in found if batch_id not in taken]:
                break
        return found

    async def patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        """Try until the provider answers, or has been down for too long."""
        model, failures = self.client.model, 0
        outage = Outage(model.name, model.options.outage_timeout)
        while True:
            try:
                result = await call()
            except RetryError as error:
                if (failures := failures + 1) > 2:
                    outage.note(error)
                await self.stop.sleep(max(error.retry_after or 0, backoff(failures)))
            except (BatchFailedError, BatchLostError):
                raise
            except MfmevalError as error:
                raise StopRunError(f"{model.name}: {error}") from None
            else:
                outage.end()
                return result

    async def _wait(self, batch_id: str) -> None:
        began = time.monotonic()
        while not await self.patiently(partial(self.api.has_ended, batch_id)):
            waited = time.monotonic() - began
            await self.stop.sleep(min(LONGEST_POLL, max(FIRST_POLL, waited / 4)))

    async def _read_whole(
        self, batch: OpenBatch, batch_id: str, collected: Collected, is_earlier: bool
    ) -> bool:
        """Whether it holds any of the batch's requests. A download with gaps is tried again."""
        seen, lost = set[str](), None
        for attempt in range(_DOWNLOADS):
            await self.stop.sleep(backoff(attempt) if attempt else 0)
            try:
                await self.patiently(partial(self._read, batch, batch_id, collected, seen))
                lost = None
            except BatchLostError as error:
                lost = error
            if len(seen) >= batch.submission.size:
                return True
        model = self.client.model
        is_old = datetime.now(UTC) - batch.submission.started > _KEPT
        if lost and not (is_earlier and (is_old or model.options.forget_batches)):
            raise StopRunError(
                f"the batch {batch_id} of {model.name} cannot be collected: {lost}. It may be paid "
                "for, so it stays recorded. Check that the key is of the same account. To buy its "
                "replies again, run again with the model's option forget_batches=true."
            )
        if seen or batch.id:  # else it was another's
            collected.absent = batch.submission.size - len(seen)
            self.ledger.bill.unpriced.add(model.name)
            log.warning(
                "Warning: the batch %s of %s has no result for %s. The bill lacks whatever "
                "they cost.",
                *(batch_id, model.name, count(collected.absent, "request")),
            )
        return bool(seen)

    async def _read(
        self, batch: OpenBatch, batch_id: str, collected: Collected, seen: set[str]
    ) -> None:
        """Adds the batch's own keys to `seen`. Reading it twice counts nothing twice."""

        def request_of(key: str) -> Request | None:
            line = self.records.request(batch, key)
            return line and self._request(line)

        async for key, outcome in self.api.results(batch_id, request_of):
            if line := self.records.request(batch, key):
                seen.add(key)
                if failure := self._store(line, outcome, digest(batch_id, key)):
                    collected.failures[key] = failure
            await asyncio.sleep(0)

    def _store(
        self, line: BatchedRequest, outcome: Reply | MfmevalError, name: str
    ) -> MfmevalError | None:
        if isinstance(outcome, Reply):
            try:
                self._store_reply(line, fit_to_store(outcome))
                return None
            except TooLargeError as error:
                outcome = error
        if (usage := outcome.usage) is not None:
            charge = Charge.of(usage, self.client.pricing.cost(usage, batched=True))
            if self.ledger.add_charge(line.key, charge, of_judge=line.of_judge, name=name):
                self.client.charge(usage, charge.cost)
        return outcome

    def _store_reply(self, line: BatchedRequest, reply: Reply) -> None:
        if not self.store.has_reply(line.key):
            notes = {**line.notes, "batch": True}
            reply, request = replace(reply, notes={**reply.notes, **notes}), self._request(line)
            cost = self.client.pricing.cost(reply, batched=True)
            keyed = KeyedRequest(line.key, request, line.document)
            self.ledger.add_reply(self.client.model, keyed, reply, cost, of_judge=line.of_judge)
            self.observer.observe(self.client.model, request, reply)
            self.client.charge(reply, cost)

    def _request(self, line: BatchedRequest) -> Request:
        document = read_whole(self.store.database, line.document, {})
        return call_from_json(document, Reply(""), None, self.store.image).request
