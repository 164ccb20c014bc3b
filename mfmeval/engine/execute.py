"""Carries out a command's plans: opens their runs, and gives each model and judge its turn."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial

from mfmeval.core.errors import log
from mfmeval.engine.calls.clients import Clients
from mfmeval.engine.plan import Plan
from mfmeval.engine.progress import Progress
from mfmeval.engine.race import Race, Referee
from mfmeval.engine.work import RunStats, Work, all_or_none
from mfmeval.models.loading import LoadedModel
from mfmeval.store.writer import open_writer

_TICK_SECONDS = 0.5
_LULL_SECONDS = 0.01


async def execute(
    plan: Plan, referee: Referee | None = None, meanwhile: Iterable[object] = ()
) -> RunStats:
    [stats] = await execute_all([plan], referee, meanwhile)
    return stats


async def execute_all(
    plans: Sequence[Plan], referee: Referee | None = None, meanwhile: Iterable[object] = ()
) -> list[RunStats]:
    """Each plan has a folder of its own. They share the first one's budget and concurrency.

    A plan that is a race needs the `referee`. `meanwhile` is advanced while all rows wait.
    """
    options = plans[0].options
    async with AsyncExitStack() as stack:
        stores = [stack.enter_context(open_writer(plan.folder.path)) for plan in plans]
        clients = await stack.enter_async_context(Clients(options))
        progress = stack.enter_context(Progress(shown=options.progress))
        works = [Work(*pair, clients, progress) for pair in zip(plans, stores, strict=True)]
        for work in works:
            work.open()
            await stack.enter_async_context(work.gateway)
        ticking = all_or_none([_tick(works, progress), _in_lulls(meanwhile)])
        await all_or_none([_carry_out(works, clients, referee)], beside=ticking)
        return [_concluded(work, clients) for work in works]


async def _carry_out(works: Sequence[Work], clients: Clients, referee: Referee | None) -> None:
    stages = {work: _stages(work, referee) for work in works}
    while clients.stop.reason is None and (due := [w for w in works if next(stages[w], False)]):
        await _fill(due, clients)
    for work in works:
        await work.gateway.settle_batches([*work.plan.models, *work.plan.judges])


def _stages(work: Work, referee: Referee | None) -> Iterator[bool]:
    if not work.plan.options.race:
        return iter([True])
    assert referee is not None
    return Race(work, referee).stages()


async def _fill(works: Sequence[Work], clients: Clients) -> None:
    """Hosted models work side by side. Local ones take turns, so that only one is in memory."""
    models = _by_weights(s.model for work in works for s in work.sources if s.model)
    judges = _by_weights(judge for work in works for judge in work.plan.judges)
    # A local model would otherwise stay loaded beside a local judge, or while a batch is judged.
    slow_judges = any(work.gateway.batches(j) for work in works for j in work.plan.judges)
    postpone = (len(models | judges) > 1 and bool(judges)) or (slow_judges and bool(models))

    async def local_models() -> None:
        for weights, model in models.items():
            for work in works:
                await work.answer(partial(_has_weights, weights), postpone)
            if len(models | judges) > 1 or postpone:
                await clients.release(model)

    await all_or_none([*(work.answer(_is_not_local, postpone) for work in works), local_models()])
    await all_or_none(work.judge(_is_not_local) for work in works)
    for weights, judge in judges.items() if postpone else ():
        for work in works:
            await work.judge(partial(_has_weights, weights))
        await clients.release(judge)
    for work in works:
        work.postponed.clear()


def _by_weights(models: Iterable[LoadedModel]) -> dict[str, LoadedModel]:
    """The local ones."""
    return {model.weights: model for model in models if model.info.local}


def _has_weights(weights: str, model: LoadedModel | None) -> bool:
    return model is not None and model.info.local and model.weights == weights


def _is_not_local(model: LoadedModel | None) -> bool:
    return model is None or not model.info.local


async def _tick(works: Sequence[Work], progress: Progress) -> None:
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        for work in works:
            work.save()
        progress.show()


async def _in_lulls(steps: Iterable[object]) -> None:
    async def lull() -> None:
        while True:
            before = time.thread_time()
            await asyncio.sleep(_LULL_SECONDS)
            if time.thread_time() - before < _LULL_SECONDS / 4:
                return

    await lull()
    for _ in steps:
        await lull()


def _concluded(work: Work, clients: Clients) -> RunStats:
    stats = work.stats
    work.close()
    stats.total_cost, _ = work.store.costs()
    stats.stopped = clients.stop.reason
    stats.missing_verdicts = work.judges.missing_verdicts
    stats.changed += work.judges.changed
    for judge, verdicts in (+work.judges.by_text).items():
        log.warning(
            "Warning: %s gave no probabilities for %s of its verdicts, which go by its text.",
            *(judge, f"{verdicts:,}"),
        )
    if stats.kept:
        log.warning(
            "Warning: the files hold no reply for %s of the run's rows, which keep the ones scored "
            "before. To score without those, choose another --out.",
            f"{stats.kept:,}",
        )
    return stats
