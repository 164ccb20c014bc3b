"""Sends requests to one model within its rate limit and the budget, and retries them."""

import asyncio
import random
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from mfmeval.core.errors import (
    CaseError,
    MfmevalError,
    RetryError,
    SlowDownError,
    StopRunError,
    TooLargeError,
    UnreachableError,
    log,
)
from mfmeval.core.request import Reply, Request
from mfmeval.engine.calls.budget import Budget
from mfmeval.engine.calls.health import FirstFailures, Outage
from mfmeval.engine.calls.limiter import Limiter
from mfmeval.engine.calls.pacer import Pacer
from mfmeval.engine.calls.pricing import Pricing
from mfmeval.engine.calls.tokens import media_tokens, text_tokens
from mfmeval.models.loading import LoadedModel
from mfmeval.store.records import Charge, storable
from mfmeval.text.numbers import count

ATTEMPTS = 6
FIRST_DELAY = 0.5
LONGEST_DELAY = 8.0
HOPELESS = 8
"""After this many requests in a row have used all their attempts, each gets only one."""
RATE_LIMIT_PATIENCE = 90.0
"""Seconds of nothing but rate limits. A per-minute limit lifts within them."""
LONGEST_WAIT = 300.0
MAX_REPLY = 1_000_000
"""Characters."""
_WARNING_INTERVAL = 5.0
_TEST = Request.user("Reply with the word ready.", max_tokens=16)

Billed: TypeAlias = Callable[[Charge, bool], object]
"""Is told of each billed call that leaves no reply, and whether that was a test of the server."""


class StopSignal:
    """The reason for which no further request may go out, once there is one."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self._set = asyncio.Event()

    def set(self, reason: str) -> None:
        self.reason = self.reason or reason
        self._set.set()

    def check(self) -> None:
        if self.reason is not None:
            raise StopRunError(self.reason)

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._set.wait(), seconds)
        self.check()


def backoff(attempt: int) -> float:
    longest = min(LONGEST_DELAY, FIRST_DELAY * 2.0 ** min(attempt - 1, 16))
    return float(longest * random.uniform(0.5, 1.0))


def fit_to_store(reply: Reply) -> Reply:
    if len(reply.text) > MAX_REPLY:
        problem = f"the reply is longer than {MAX_REPLY:,} characters. Set max_tokens."
        raise TooLargeError(problem).with_usage(reply)
    return replace(reply, text=storable(reply.text))


def tried(error: Exception, attempts: int) -> CaseError:
    return CaseError(f"{error} (tried {count(attempts, 'time')})")


class RetryingClient:
    def __init__(
        self,
        model: LoadedModel,
        concurrency: int,
        budget: Budget,
        stop: StopSignal,
        pacer: Pacer | None,
        earlier_errors: Mapping[str, int],
    ) -> None:
        self.model = model
        self.limiter = Limiter(concurrency)
        self.open = asyncio.Semaphore(2 * concurrency)
        """Bounds the requests whose pictures are in memory."""
        self.retries = 0
        self._budget, self._stop, self._pacer = budget, stop, pacer
        self._first = FirstFailures(model.name, concurrency, earlier_errors)
        if not model.is_hosted:
            self._first.dismiss()
        self._outage = Outage(model.name, model.options.outage_timeout)
        self._test: asyncio.Future[RetryError | None] | None = None
        self._failing: set[int] = set()
        """The requests that have failed since the last reply."""
        self._replies = self._exhausted = 0
        self._refused_since: float | None = None
        self._warned_at = -_WARNING_INTERVAL

    @cached_property
    def pricing(self) -> Pricing:
        return Pricing(self.model)

    async def send(
        self, request: Request, billed: Billed, kind: Hashable
    ) -> tuple[Reply, float | None]:
        """A reply with its cost. Raises `CaseError` or `StopRunError`."""
        number = self._first.start()
        try:
            return await self._retry(request, billed, kind, number)
        except TooLargeError:
            self._first.dismiss()
            raise
        except CaseError as error:
            self._first.failed(number, str(error))
            raise

    async def test(self, billed: Billed) -> RetryError | None:
        """Why the server does not answer even a tiny request. A rejected key stops the run."""
        try:
            reply, cost = await self._try(_TEST, lambda charge, _: billed(charge, True))
            billed(Charge.of(reply, cost), True)
        except (CaseError, SlowDownError):
            pass
        except RetryError as error:
            return None if error.usage else error
        return None

    async def _retry(
        self, request: Request, billed: Billed, kind: Hashable, number: int
    ) -> tuple[Reply, float | None]:
        failures = refusals = 0
        outages, replies = self._outage.ended, self._replies
        while True:
            try:
                priced = await self._try(request, billed, kind)
            except SlowDownError as error:
                refusals += 1
                self._check_patience(error, refusals)
                delay = self._delay(error, failures + refusals)
            except RetryError as error:
                failures += 1
                self._failing.add(number)
                if failures >= ATTEMPTS or self._exhausted >= HOPELESS:
                    silent = failures == ATTEMPTS and 0 < replies == self._replies
                    tested = silent and await self._test_if_down(error, billed)
                    if self._outage.ongoing or outages != self._outage.ended:
                        failures, outages = 1, self._outage.ended
                    elif not tested:  # else the server may have come back this moment
                        self._exhausted += 1
                        raise tried(error, failures) from None
                delay = self._delay(error, failures + refusals)
            else:
                self._replies, self._exhausted = self._replies + 1, 0
                self._failing.clear()
                self._first.dismiss()
                return priced
            replies = self._replies
            await self._stop.sleep(delay)

    async def _test_if_down(self, error: RetryError, billed: Billed) -> bool:
        """Tell an outage from one request's fault, if it could be one. Returns whether it could."""

        def down(error: RetryError | None) -> bool:
            many = error is not None and len(self._failing) >= HOPELESS
            return many or isinstance(error, UnreachableError)

        if not (self.model.is_hosted and error.usage is None and down(error)):
            return False
        replies = self._replies
        if self._test is None or self._test.done():
            self._test = asyncio.ensure_future(self.test(billed))
        if not down(await asyncio.shield(self._test)):
            self._outage.end()
        elif replies == self._replies:
            self._outage.note(error)
        return True

    async def _try(
        self, request: Request, billed: Billed, kind: Hashable = None
    ) -> tuple[Reply, float | None]:
        limited = self._budget.limit is not None and self.pricing.known
        async with self.limiter:
            while self.limiter.pause:
                await self._stop.sleep(self.limiter.pause)
            async with self._budget.reserve(self.model.name, kind) if limited else nullcontext():
                try:
                    reply = fit_to_store(await self._paced(request))
                except MfmevalError as error:
                    if error.usage is not None:
                        billed(Charge.of(error.usage, self._charge(error.usage)), False)
                    raise
                return reply, self._charge(reply)

    def _charge(self, usage: Reply) -> float | None:
        cost = self.pricing.cost(usage)
        self.charge(usage, cost)
        return cost

    def charge(self, usage: Reply, cost: float | None) -> None:
        """Take a call's cost from the budget."""
        if cost is not None:
            self._budget.charge(self.model.name, cost)
        elif self._budget.limit is not None and self.pricing.known and usage.text:
            self._stop.set(f"{self.model.name} counts no tokens, so no budget can be kept.")

    async def _paced(self, request: Request) -> Reply:
        if self._pacer is None:
            return await self._generate(request)
        estimate = text_tokens(request) + media_tokens(self.model, request)
        async with self._pacer.turn(estimate, self._stop.sleep) as turn:
            reply = await self._generate(request)
            counted = reply.input_tokens and reply.input_tokens + (reply.output_tokens or 0)
            self._pacer.count(turn, counted)
        return reply

    async def _generate(self, request: Request) -> Reply:
        self._stop.check()
        sent_in_round = self.limiter.round
        try:
            reply = await self.model.model.generate(request)
        except SlowDownError as error:
            self.limiter.refused(sent_in_round, error.retry_after)
            raise
        except (RetryError, CaseError):
            raise
        except MfmevalError as error:
            self._stop.set(f"{self.model.name}: {error}")
            raise StopRunError(self._stop.reason).with_usage(error.usage) from None
        except Exception as error:
            raise CaseError(f"the model raised {type(error).__name__}: {error}") from error
        self.limiter.succeeded()
        self._outage.end()
        self._refused_since = None
        return reply

    def _check_patience(self, error: SlowDownError, refusals: int) -> None:
        """A rate limit costs a case nothing for as long as other requests get through."""
        self._refused_since = self._refused_since or time.monotonic()
        waited = time.monotonic() - self._refused_since
        if waited > RATE_LIMIT_PATIENCE and refusals > 2:
            raise StopRunError(
                f"{self.model.name} has refused every request for {waited:.0f} s: {error}"
            ) from None

    def _delay(self, error: RetryError, attempt: int) -> float:
        delay = max(error.retry_after or 0.0, backoff(attempt))
        if delay > LONGEST_WAIT:
            raise StopRunError(f"{self.model.name} asks for a wait of {delay:.0f} s: {error}")
        self.retries += 1
        if time.monotonic() - self._warned_at >= _WARNING_INTERVAL and not self._outage.ongoing:
            self._warned_at = time.monotonic()
            log.warning("Retrying %s in %.1f s: %s", self.model.name, delay, error)
        return delay
