"""Continuous batching: a request joins the batch when there is room, and leaves when done."""

from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass

import torch
from accelerate.utils.memory import clear_device_cache

from mfmeval.core.errors import CaseError, MfmevalError, TooLargeError, log
from mfmeval.core.request import Reply, Request
from mfmeval.models.local.generation import Generation
from mfmeval.models.local.network import Network
from mfmeval.models.local.shared_decoder import Row, SharedDecoder, out_of_memory
from mfmeval.models.local.vision_cache import TensorCache, cache_preprocessing, cache_vision_encoder

CACHE_BYTES = 2**30
"""For image features, and as much again for prefixes."""
_REGROWTH = 1 / 64
"""Each reply raises a halved batch limit by this, so the batch recovers from a large request."""


@dataclass(frozen=True, slots=True)
class _Job:
    request: Request
    future: Future[Reply]

    def finish(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # cancelled meanwhile
            if isinstance(outcome, Reply):
                self.future.set_result(outcome)
            else:
                self.future.set_exception(outcome)


class Batcher:
    """Not thread-safe. An error that one request causes fails only that request."""

    def __init__(self, network: Network, batch_size: int) -> None:
        self._network = network
        self._batch_size = batch_size
        self._batch_limit: float = batch_size
        self._features = TensorCache(CACHE_BYTES, max_entries=1024)
        self._prefixes = TensorCache(CACHE_BYTES, max_entries=64)
        self._shared: SharedDecoder | None = SharedDecoder(self._prefixes)
        self._waiting: deque[_Job] = deque()
        self._active: list[tuple[_Job, Row]] = []
        if network.takes_images:
            cache_vision_encoder(network.model, self._features)
        images = getattr(network.processor, "image_processor", None)
        if hasattr(images, "preprocess"):
            cache_preprocessing(images, self._features)

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._active)

    def add(self, request: Request, future: Future[Reply]) -> None:
        self._waiting.append(_Job(request, future))

    def work(self) -> None:
        """Start one request, or else make one pass for those that have started."""
        self._active = [(job, row) for job, row in self._active if not job.future.cancelled()]
        with torch.inference_mode():
            if self._waiting and self._has_room():
                self._start(self._waiting.popleft())
            elif self._active:
                self._step()
        for job, row in self._active:
            if row.done:
                job.finish(row.generation.reply())
                self._batch_limit = min(self._batch_size, self._batch_limit + _REGROWTH)
        self._active = [(job, row) for job, row in self._active if not row.done]

    def _has_room(self) -> bool:
        """More prompts may wait to be read together than the batch has places for."""
        limit, replying = int(self._batch_limit), sum(not row.unread for _, row in self._active)
        return replying < limit and len(self._active) < 2 * limit - 1

    def _start(self, job: _Job) -> None:
        if job.future.cancelled():
            return
        try:
            self._start_shared_or_answer(job)
            return
        except Exception as error:
            if not out_of_memory(error):
                # A new error, because a traceback would keep the request's tensors alive.
                own = type(error)(str(error)) if isinstance(error, MfmevalError) else None
                job.finish(own or CaseError(f"the model failed: {error!r}"))
                return
            self._retry_with_less(job)
        clear_device_cache(garbage_collection=True)

    def _start_shared_or_answer(self, job: _Job) -> None:
        generation = Generation(self._network, job.request, job.future.cancelled)
        obstacle = None
        if self._shared is not None:
            try:
                self._active.append((job, self._shared.start(generation)))
                return
            except Exception as error:
                if out_of_memory(error) or isinstance(error, MfmevalError):
                    raise
                obstacle = repr(error)
            generation = Generation(self._network, job.request, job.future.cancelled)
        # If this fails too, the request was at fault, and sharing goes on.
        generation.generate()
        job.finish(generation.reply())
        if obstacle is not None:
            self._stop_sharing(obstacle)

    def _step(self) -> None:
        assert self._shared is not None
        try:
            self._shared.step([row for _, row in self._active], int(self._batch_limit))
            return
        except Exception as error:
            if not out_of_memory(error):
                self._stop_sharing(repr(error))
            elif len(self._active) > 1:
                self._halve_batch()
            else:
                job, _ = self._active.pop()
                self._retry_with_less(job)
        clear_device_cache(garbage_collection=True)

    def _retry_with_less(self, job: _Job) -> None:
        """First with a smaller batch, then with smaller caches."""
        if self._active:
            self._halve_batch()
        elif not any([self._features.shrink(), self._prefixes.shrink()]):
            job.finish(TooLargeError("out of memory. Use fewer frames, or a lower max_tokens."))
            # It failed even with all the memory, so other requests get the full limits back.
            self._batch_limit = self._batch_size
            self._features.capacity = self._prefixes.capacity = CACHE_BYTES
            return
        self._waiting.appendleft(job)

    def _halve_batch(self) -> None:
        self._batch_limit = max(1, min(len(self._active), self._batch_limit) // 2)
        self._restart_active()

    def _stop_sharing(self, reason: str) -> None:
        log.info("This model answers one request at a time: %s", reason)
        self._shared = None
        self._prefixes.shrink()
        self._restart_active()

    def _restart_active(self) -> None:
        """Each request has its own seed, so starting again gives the same reply."""
        self._waiting.extendleft(job for job, _ in reversed(self._active))
        self._active = []
