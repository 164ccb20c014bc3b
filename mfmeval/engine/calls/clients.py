"""What all the runs of one command share: the budget, memory, and one client for each model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from mfmeval.core.errors import log
from mfmeval.core.model import Model
from mfmeval.engine.calls.budget import Budget
from mfmeval.engine.calls.pacer import Pacer
from mfmeval.engine.calls.retry import RetryingClient, StopSignal
from mfmeval.engine.calls.room import Room
from mfmeval.engine.options import CallOptions
from mfmeval.models.loading import LoadedModel


class Clients:
    """Use it as `async with`, which closes the models at the end."""

    def __init__(self, options: CallOptions) -> None:
        self.budget = Budget(options.max_cost)
        self.stop, self.room = StopSignal(), Room()
        self._concurrency = options.concurrency
        self._by_object: dict[int, RetryingClient] = {}
        self._by_identity: dict[tuple[Any, ...], RetryingClient] = {}
        self._adapters: dict[object, Model] = {}
        self._used: dict[int, LoadedModel] = {}
        self._pacers: dict[tuple[Any, ...], Pacer] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for model in list(self._used.values()):
            await self.release(model)

    @property
    def retries(self) -> int:
        return sum(client.retries for client in self._by_identity.values())

    def slots(self, model: LoadedModel) -> int:
        """The most requests that the model gets at once."""
        return model.options.concurrency or self._concurrency or model.info.concurrency

    def client(self, model: LoadedModel, earlier_errors: Mapping[str, int]) -> RetryingClient:
        """`earlier_errors` counts the run's rows by why they have failed."""
        if id(model) not in self._by_object:
            same = model.identity, model.info.endpoint, model.options
            if same not in self._by_identity:
                loaded = replace(model, model=self._adapter(model))
                shared = self.budget, self.stop, self._pacer(model), earlier_errors
                self._by_identity[same] = RetryingClient(loaded, self.slots(model), *shared)
            self._by_object[id(model)] = self._by_identity[same]
        client = self._by_object[id(model)]
        self._used[id(client.model.model)] = client.model
        return client

    async def release(self, model: LoadedModel) -> None:
        """Free a model's memory, connections and uploads."""
        client = self._by_object.get(id(model))
        adapter = client.model.model if client else self._adapter(model)
        if self._used.pop(id(adapter), None) and hasattr(adapter, "aclose"):
            try:
                await adapter.aclose()
            except Exception as error:  # the replies are stored, and must still be reported
                log.warning("Warning: %s could not be closed: %r", model.name, error)

    def _adapter(self, model: LoadedModel) -> Model:
        if not model.info.local:
            return model.model
        return self._adapters.setdefault(model.weights, model.model)

    def _pacer(self, model: LoadedModel) -> Pacer | None:
        """A provider's limits hold for a model, whatever its settings."""
        limits = model.options.requests_per_minute, model.options.tokens_per_minute
        if not any(limits):
            return None
        served = model.provider, model.info.endpoint, model.info.identity.get("model", model.name)
        return self._pacers.setdefault((*served, *limits), Pacer(*limits))
