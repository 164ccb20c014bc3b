"""`ask`, the only door to a model: a stored reply if there is one, else a call that is stored."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeAlias

from mfmeval.core import probabilities
from mfmeval.core.errors import CaseError, MfmevalError, RetryError, StopRunError, log
from mfmeval.core.hashing import digest
from mfmeval.core.request import Reply, Request, Visual
from mfmeval.engine.calls.batch import Batcher, remove_batch_files
from mfmeval.engine.calls.batch_file import Packer
from mfmeval.engine.calls.batch_results import Collector
from mfmeval.engine.calls.clients import Clients
from mfmeval.engine.calls.ledger import Ledger
from mfmeval.engine.calls.observations import Observer
from mfmeval.engine.calls.request_key import CallSettings, KeyedRequest
from mfmeval.engine.calls.retry import RetryingClient
from mfmeval.engine.calls.rows import OpenRows
from mfmeval.media.library import MediaLibrary
from mfmeval.models.loading import LoadedModel
from mfmeval.models.python import OwnModel
from mfmeval.store import deltas
from mfmeval.store.batches import BatchRecords
from mfmeval.store.records import Charge
from mfmeval.store.writer import RunWriter
from mfmeval.text.numbers import count

PricedReply: TypeAlias = tuple[Reply, float | None]
Calls: TypeAlias = Mapping[str, PricedReply]
"""By their requests' keys, in the order asked."""


class Gateway:
    """One run's way to its models. Use it as `async with`, inside that of its `clients`.

    Each hosted judge gets a test request before the first new call to another model, so that a
    rejected key is found before anything is spent.
    """

    def __init__(
        self,
        store: RunWriter,
        library: MediaLibrary,
        clients: Clients,
        judges: Sequence[LoadedModel] = (),
        *,
        batch: bool = False,
    ) -> None:
        self.clients, self.ledger, self.rows = clients, Ledger(store), OpenRows()
        self._store, self._library, self._batch = store, library, batch
        self._observer = Observer(store)
        self._earlier_errors = store.errors()
        self._earlier_batches = BatchRecords(store.database).all()
        self._earlier_calls = store if store.has_replies() else None
        self._batchers: dict[str, Batcher] = {}
        self._in_flight: dict[str, asyncio.Lock] = {}
        self._clips_in_flight: Counter[str] = Counter()
        self._judges = [id(judge) for judge in judges]
        self._untested = [judge for judge in judges if judge.is_hosted]
        self._testing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        remove_batch_files(self._store.path)
        return self

    async def __aexit__(self, *_: object) -> None:
        for batcher in self._batchers.values():
            await batcher.aclose()

    @property
    def running_batches(self) -> int:
        return sum(batcher.running for batcher in self._batchers.values())

    def batches(self, model: LoadedModel) -> bool:
        """Whether this model's new requests go out in batches."""
        return self._batch and model.batches is not None

    def keyed(self, settings: CallSettings, request: Request, draw: int) -> KeyedRequest:
        return settings.keyed(request, draw, self._earlier_calls)

    def store_free_reply(self, keyed: KeyedRequest, reply: Reply) -> Calls:
        """Store a reply that took no call: a baseline's, or one from a file."""
        key = digest(keyed.key, reply.text)
        self._store.put_call(key, keyed.document, reply, None, keyed.request.images)
        return {key: (reply, None)}

    async def reply_to(self, keyed: KeyedRequest, settings: CallSettings) -> PricedReply:
        if stored := self._store.reply(keyed.key):
            return stored
        with self.rows.waiting() if self.batches(settings.model) else nullcontext():
            # Equal requests wait for the first one, and then find its reply in the store.
            while (other := self._in_flight.get(keyed.key)) is not None:
                async with other:
                    if stored := self._store.reply(keyed.key):
                        return stored
            self.clients.stop.check()
            async with self._in_flight.setdefault(keyed.key, asyncio.Lock()):
                try:
                    return await self._call(keyed, settings)
                except StopRunError as error:
                    self.clients.stop.set(str(error))
                    raise
                finally:
                    del self._in_flight[keyed.key]

    async def release_clips(self, model: LoadedModel, digests: Iterable[str]) -> None:
        """No further row needs these clips, so a model may delete its uploads of them."""
        if hasattr(model.model, "release") and self.clients.stop.reason is None:
            for clip in (clip for clip in digests if not self._clips_in_flight[clip]):
                with suppress(MfmevalError):  # closing the model tries again
                    await self._client(model).model.model.release(clip)  # type: ignore[attr-defined]

    async def settle_batches(self, models: Iterable[LoadedModel]) -> None:
        """Collect earlier batches that no row needed, if they have ended, and name the rest."""
        for model in models if self.clients.stop.reason is None else ():
            if batcher := self._batcher(CallSettings(model)):
                await batcher.collect_ended()
        for batch in BatchRecords(self._store.database).all():
            log.warning(
                "Warning: a batch of %s to %s is not collected, and its cost is not counted yet. "
                "The next command on this run that names that model collects it.",
                *(count(batch.submission.size, "request"), batch.model_name),
            )

    async def _call(self, keyed: KeyedRequest, settings: CallSettings) -> PricedReply:
        if batcher := self._batcher(settings):
            await batcher.collect_earlier(keyed.key)
            if stored := self._store.reply(keyed.key):
                return stored
        if self._untested and id(settings.model) not in self._judges:
            await self._test_judges()
        if not (batcher and self._batch):
            return await self._call_directly(keyed, settings)
        await batcher.send(keyed, settings)
        stored = self._store.reply(keyed.key)
        assert stored is not None
        return stored

    async def _call_directly(self, keyed: KeyedRequest, settings: CallSettings) -> PricedReply:
        client = self._client(settings.model)
        clips = [p.digest for p in keyed.request.parts() if isinstance(p, Visual) and p.is_video]
        self._clips_in_flight.update(clips)
        try:
            decode = partial(settings.with_pixels, keyed.request, self._library)
            slots = self.clients.slots(settings.model)
            async with client.open, self.clients.room.holding(decode, slots) as request:
                kind = self._store.path, settings.kind_of(keyed)  # a study's runs share a budget
                billed = partial(self._billed, keyed.key, settings.judging)
                reply, cost = await client.send(request, billed, kind)
        finally:
            self._clips_in_flight.subtract(clips)
        self.ledger.add_reply(settings.model, keyed, reply, cost, of_judge=settings.judging)
        self._observer.observe(settings.model, request, reply)
        return reply, cost

    def _billed(self, key: str | None, of_judge: bool, charge: Charge, is_test: bool) -> None:
        self.ledger.add_charge(None if is_test else key, charge, of_judge=of_judge)

    async def _test_judges(self) -> None:
        """Any fault but one that stops the run shows later, as unjudged rows."""
        async with self._testing:
            while self._untested:
                judge = self._untested[-1]
                client = self._client(judge)
                if self._batch and (api := client.model.batches):
                    try:
                        with suppress(CaseError, RetryError):
                            await api.check()
                    except StopRunError as error:
                        raise StopRunError(f"{judge.name}: {error}") from None
                else:
                    await client.test(partial(self._billed, None, True))
                self._untested.pop()

    def _client(self, model: LoadedModel) -> RetryingClient:
        return self.clients.client(model, self._earlier_errors)

    def _batcher(self, settings: CallSettings) -> Batcher | None:
        """A command without `--batch` has one too, if a batch of that model is waiting."""
        key = settings.model_key
        if key not in self._batchers and (self._batch or self._earlier_batches):
            earlier = [batch for batch in self._earlier_batches if batch.model_key == key]
            client, clients = self._client(settings.model), self.clients
            if (self._batch or earlier) and (api := client.model.batches):
                books = self._store, self.ledger, self._observer
                collector = Collector(client, api, *books, clients.stop)
                packer = Packer(collector, self._library, clients.budget)
                self._batchers[key] = Batcher(key, packer, earlier, self.rows.all_wait)
        return self._batchers.get(key)


class Asker:
    """The `ask` of one attempt. It remembers its calls."""

    def __init__(
        self,
        gateway: Gateway,
        settings: CallSettings,
        baseline: Callable[[Request, str], Reply] | None = None,
    ) -> None:
        """A `baseline` replies in the model's place."""
        self._gateway, self._settings, self._baseline = gateway, settings, baseline
        self._calls: dict[str, PricedReply | None] = {}
        self._last: tuple[str, dict[str, Any]] | None = None
        """The key and the whole document of its latest request that is stored."""
        self.exchanges: list[tuple[Request, Reply]] = []
        self.failure: MfmevalError | None = None
        """Why a request got no reply, unless the strategy then asked another that got one."""

    async def __call__(self, request: Request, draw: int = 0) -> Reply:
        keyed = self._gateway.keyed(self._settings, request, draw)
        document = keyed.document
        if self._last:
            keyed = replace(keyed, document=deltas.as_changes(document, *self._last))
        if self._baseline:
            reply = self._baseline(keyed.request, keyed.key)
            self._calls.update(free := self._gateway.store_free_reply(keyed, reply))
            self._last = next(iter(free)), document
            self.exchanges.append((request, reply))
            return reply
        keyed = replace(keyed, step=min(len(self.exchanges), 2)) if self.exchanges else keyed
        self._calls.setdefault(keyed.key, None)  # keeps the order asked, whichever returns first
        earlier = self.failure
        try:
            priced = self._calls[keyed.key] = await self._gateway.reply_to(keyed, self._settings)
        except MfmevalError as error:
            self.failure = error
            raise
        if self.failure is earlier and not isinstance(earlier, StopRunError):
            self.failure = None
        reply, self._last = priced[0], (keyed.key, document)
        if request.candidates:
            users_own = isinstance(self._settings.model.model, OwnModel)
            reply = probabilities.checked(reply, users_own=users_own)
        self.exchanges.append((request, reply))
        return reply

    @property
    def calls(self) -> Calls:
        """Those that got a reply."""
        return {key: priced for key, priced in self._calls.items() if priced}

    @property
    def charge(self) -> Charge:
        """What its requests were billed, with the attempts at them that failed."""
        failed = self._gateway.ledger.failed_attempts
        charges = [Charge.of(*priced) for priced in self._calls.values() if priced]
        return sum([*charges, *(failed[key] for key in self._calls if key in failed)], Charge())
