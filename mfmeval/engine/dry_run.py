"""Counts the calls that a plan would make and estimates their cost, without making any."""

import asyncio
import heapq
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

from mfmeval.core.errors import CaseError
from mfmeval.core.fingerprint import ADDED
from mfmeval.core.request import Reply, Request
from mfmeval.engine.calls.pricing import Pricing
from mfmeval.engine.calls.request_key import CallSettings
from mfmeval.engine.calls.tokens import media_tokens, text_tokens
from mfmeval.engine.judging import Submission
from mfmeval.engine.plan import Plan
from mfmeval.engine.sources import ModelSource
from mfmeval.store.batches import BatchRecords
from mfmeval.store.run_store import RunStore

TYPICAL_REPLY = 200
"""Tokens, where no stored reply gives a better guess."""
_SAMPLE = 24
"""The requests of a variant whose pictures are decoded, and the cases that are put to a judge."""


@dataclass
class Forecast:
    """What one variant would ask. A strategy that acts on its replies may ask more or less."""

    variant: str
    rows: int
    calls: int = 0
    """New ones."""
    stored: int = 0
    to_judge: int = 0
    """The most verdicts that it could take."""
    case_id: str | None = None
    request: Request | None = field(default=None, repr=False)
    """The first one, as the model would get it."""
    input_tokens: int | None = field(default=None, metadata=ADDED)
    """An estimate for the new calls of a model that is paid for."""
    cost: float | None = field(default=None, metadata=ADDED)
    """An estimate for those calls in US dollars, if the price is known."""
    judge_cost: float | None = field(default=None, metadata=ADDED)
    """An estimate for all of `to_judge`."""


@dataclass
class _Tally:
    """The requests to one model, without keeping more of them than a sample."""

    settings: CallSettings
    calls: int = 0
    text: float = 0.0
    media: int = 0
    typical: float = 0.0
    lengths: list[int] = field(default_factory=list)
    """Of stored replies, in tokens."""
    sample: list[tuple[str, int, Request]] = field(default_factory=list)

    def add(self, key: str, request: Request) -> None:
        self.calls += 1
        self.text += text_tokens(request)
        self.typical += min(request.max_tokens or TYPICAL_REPLY, TYPICAL_REPLY)
        if media := _media_in(request):
            self.media += media
            keep = heapq.heappush if len(self.sample) < _SAMPLE else heapq.heappushpop
            keep(self.sample, (key, self.calls, request))

    async def estimate(self, plan: Plan) -> tuple[int | None, float | None]:
        """The input tokens and the cost."""
        model = self.settings.model
        pricing = Pricing(model)
        if not (model.is_hosted or pricing.known):
            return None, None
        tokens, media = 0.0, 0
        for _, _, request in self.sample:
            with suppress(CaseError):
                tokens += media_tokens(
                    model, await self.settings.with_pixels(request, plan.library)
                )
                media += _media_in(request)
        read = self.text + (self.media * tokens / media if media else 0)
        written = fmean(self.lengths) * self.calls if self.lengths else self.typical
        batched, calls = plan.options.batch and model.batches is not None, self.calls or 1
        each = pricing.estimate(read / calls, written / calls, batched=batched)
        return round(read), None if each is None else each * self.calls


def _media_in(request: Request) -> int:
    return sum(not isinstance(part, str) for part in request.parts())


async def forecast(plan: Plan) -> list[Forecast]:
    """Stored replies are used. Every other reply is a stand-in."""
    forecasts: dict[str, tuple[Forecast, _Tally, ModelSource]] = {}
    counted: set[str] = set()
    with plan.folder.open() as store:
        counted |= BatchRecords(store.database).pending_keys() if store else set()
        for source in plan.sources:
            if source.model is not None:
                new = Forecast(source.name, 0), _Tally(source.settings), source
                found, tally, _ = forecasts.setdefault(source.name, new)
                await _count(plan, source, store, counted, found, tally)
    for found, tally, source in forecasts.values():
        found.calls = tally.calls
        found.input_tokens, found.cost = await tally.estimate(plan)
        if (each := await _cost_of_judging(plan, source)) is not None:
            found.judge_cost = each * found.rows
    return [found for found, _, _ in forecasts.values()]


async def _count(
    plan: Plan,
    source: ModelSource,
    store: RunStore | None,
    counted: set[str],
    found: Forecast,
    tally: _Tally,
) -> None:
    settings, had_request = source.settings, found.request is not None
    found.rows += len(plan.cases)
    found.to_judge = found.rows * len(plan.judges)

    async def ask(case_id: str, request: Request, draw: int = 0) -> Reply:
        keyed = settings.keyed(request, draw, store)
        if found.request is None:
            found.case_id, found.request = case_id, keyed.request
        reply, _ = (store and store.reply(keyed.key)) or (None, None)
        if keyed.key not in counted and not source.baseline:
            counted.add(keyed.key)
            if reply is None:
                tally.add(keyed.key, keyed.request)
            else:
                found.stored += 1
                tally.lengths += [] if reply.output_tokens is None else [reply.output_tokens]
        return reply or _stand_in(request)

    for planned in plan.cases:
        with suppress(Exception):  # it may not expect a stand-in
            await source.prompt.attempt(planned, partial(ask, planned.case.id))
        await asyncio.sleep(0)  # lets an interrupt through
    if found.request is not None and not had_request:
        found.request = await settings.with_pixels(found.request, plan.library)


def _stand_in(request: Request) -> Reply:
    """A reply of the form that the request wants, so that a strategy goes on to its next call."""
    return Reply(request.candidates[0] if request.candidates else "Unknown.")


async def _cost_of_judging(plan: Plan, source: ModelSource) -> float | None:
    """For one row, on average, if each reply that can be judged is."""
    cases, costs = plan.cases[:: max(1, len(plan.cases) // _SAMPLE)], []
    if not (cases and (setup := plan.judge_setups.get(source.key))):
        return None
    for judge in plan.judges:
        tally = _Tally(CallSettings(judge))

        async def ask(request: Request, draw: int = 0, tally: _Tally = tally) -> Reply:
            keyed = tally.settings.keyed(request, draw)
            tally.add(keyed.key, keyed.request)
            raise CaseError("only a judge's first request is counted.")

        for planned in (one for one in cases if one.checker.judged(one.case)):
            with suppress(CaseError):
                submission = Submission(planned, "the " * TYPICAL_REPLY)
                await submission.verdict(setup.rubric_of(planned.case), ask, 0)
        costs.append((await tally.estimate(plan))[1])
    known = [cost for cost in costs if cost is not None]
    return sum(known) / len(cases) if known else None
