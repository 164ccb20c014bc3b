"""Fills one plan's rows. Each gets an attempt from its source, is graded, and is stored."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from mfmeval.core.errors import MfmevalError
from mfmeval.core.results import Status
from mfmeval.engine.calls.clients import Clients
from mfmeval.engine.calls.gateway import Gateway
from mfmeval.engine.calls.ledger import Bill
from mfmeval.engine.cases import PlannedCase
from mfmeval.engine.grading import grade_by_rules
from mfmeval.engine.judging import Judges, Pending, register_judge_models, store_setups
from mfmeval.engine.opening import store_cases, store_command
from mfmeval.engine.plan import Plan
from mfmeval.engine.progress import Progress
from mfmeval.engine.settled import Settled
from mfmeval.engine.sources import Answered, Meter, NoRecordedReply, Source
from mfmeval.models.loading import LoadedModel
from mfmeval.store.progress import COMMAND
from mfmeval.store.records import Charge, Outcome, dumps
from mfmeval.store.writer import RunWriter

T = TypeVar("T")

MAX_BATCHED_ROWS = 50_000
"""Open at once under `--batch`."""
_MAX_ERROR = 2000
_MAX_REASONS = 20


@dataclass
class RaceResult:
    survivors: list[str]
    dropped: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By variant: `beaten_by`, and after how many `groups`."""
    saved: int = 0
    """The rows that were never asked for."""


@dataclass(kw_only=True)
class RunStats:
    """What one command did."""

    path: Path
    result_ids: Sequence[int]
    cases: int
    selected: int
    """The cases that `cases` is a sample of."""
    shard: str | None = None
    sampled: int = 0
    """With a shard, the cases of all shards together."""
    suite_cases: int
    bill: Bill = field(default_factory=Bill)
    total_cost: float | None = None
    """Of all the commands on this run."""
    changed: int = 0
    """Rows that had a score before, and now have another or none."""
    kept: int = 0
    """Rows that keep an earlier reply, since their file has none for them."""
    missing_verdicts: int = 0
    """Verdicts that a judge other than the first failed to give."""
    errors: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The first few reasons why rows failed, each with one such case and the number of rows."""
    stopped: str | None = None
    race: RaceResult | None = None

    @property
    def calls(self) -> int:
        """New replies of models and judges."""
        return self.bill.calls

    @property
    def cost(self) -> float | None:
        return self.bill.charge.cost

    def count_error(self, case_id: str, error: str) -> None:
        if error in self.errors or len(self.errors) < _MAX_REASONS:
            first, rows = self.errors.get(error, (case_id, 0))
            self.errors[error] = first, rows + 1


class Work:
    def __init__(self, plan: Plan, store: RunWriter, clients: Clients, progress: Progress) -> None:
        self.plan, self.store, self._clients, self._progress = plan, store, clients, progress
        self.gateway = Gateway(store, plan.library, clients, plan.judges, batch=plan.options.batch)
        self.sources: Sequence[Source] = plan.sources
        self.positions: Sequence[int] = _by_media(plan.cases)
        """Of the plan's cases that are to be answered now."""
        self.postponed: list[tuple[int, Pending]] = []
        """Rows whose judges have their turn later, by result id."""
        self._tally, self._noted = Counter[str](), list[int]()
        self.judges: Judges
        self.variants: dict[Source, tuple[int, int]]
        self.result_ids: dict[Source, list[int]]
        """In the order of the plan's cases."""
        self.settled: Settled
        self.stats: RunStats

    def open(self) -> None:
        """Store the plan, and reserve a row for each source and case."""
        plan, store = self.plan, self.store
        store_command(plan, store)
        case_rows = store_cases(plan, store)
        for entry in plan.renamed:
            store.register_entry("models", entry)
        judge_rows = register_judge_models(plan, store)
        variants = self.variants = {source: source.register(store) for source in plan.sources}
        rubric_rows = store_setups(plan, store, judge_rows, variants)
        self.judges = Judges(plan, store, self.gateway, judge_rows, rubric_rows)
        self.result_ids = {s: store.reserve(*variants[s], s.repeat, case_rows) for s in variants}
        store.forget_completed_drops()
        self.settled = Settled(plan, store, variants)
        self.settled.begin()
        own = [result_id for reserved in self.result_ids.values() for result_id in reserved]
        self._progress.add(self.gateway)
        self._count("total", len(own))
        store.await_again(own)
        self.save()
        self.stats = RunStats(
            path=store.path,
            result_ids=[*own, *self._further_repeats(case_rows)],
            cases=len(plan.cases),
            selected=plan.selected,
            shard=plan.shard and str(plan.shard),
            sampled=plan.sampled,
            suite_cases=len(plan.suite.cases),
            bill=self.gateway.ledger.bill,
        )

    def save(self) -> None:
        """Store the rows that are ready, and how far the command is."""
        self.store.flush()
        if (tally := [self._tally[key] for key in ("total", "done", "failed")]) != self._noted:
            self.store.note(COMMAND, tally)
            self._noted = tally

    def close(self) -> None:
        """When the command has done all that it will."""
        self.store.flush()
        self.settled.end()
        self.store.note(COMMAND, None)

    def _count(self, what: str, rows: int = 1) -> None:
        self._tally[what] += rows
        self._progress.rows[what] += rows

    def leave_out(self, unanswered: Sequence[int], deleted: Collection[int]) -> None:
        """These rows will not be filled, and some of them are gone from the store."""
        assert self.stats.race is not None
        self._count("total", -len(unanswered))
        self.stats.race.saved += len(deleted)
        self.stats.result_ids = [row for row in self.stats.result_ids if row not in deleted]

    async def answer(self, whom: Callable[[LoadedModel | None], bool], postpone: bool) -> None:
        """Fill the rows of some models, which go through the cases together.

        So each clip is decoded once. None stands for files of replies.
        """
        sources = [source for source in self.sources if whom(source.model)]
        models = list({id(s.model): s.model for s in sources if s.model}.values())
        cases = self.plan.cases

        def due() -> Iterator[tuple[int, Source]]:
            for at, source in product(self.positions, sources):
                if not self.settled.holds(source, self.result_ids[source][at]):
                    yield at, source

        def clips_of(position: int) -> set[str]:
            return {visual.digest for visual in cases[position].visuals if visual.is_video}

        rows_left, count = Counter[str](), 0
        for position, _ in due():
            rows_left.update(clips_of(position))
            count += 1
        self._count("done", len(self.positions) * len(sources) - count)

        async def fill(row: tuple[int, Source]) -> None:
            position, source = row
            planned, result_id = cases[position], self.result_ids[source][position]
            outcome = await self._outcome(planned, source, result_id)
            if not isinstance(outcome, Pending):
                if self._finish(result_id, planned, outcome):
                    self.settled.add(source, planned, result_id)
            elif postpone:
                self.postponed.append((result_id, outcome))
            else:
                await self._judge(result_id, outcome, lambda _: True)
            rows_left.subtract(clips := clips_of(position))
            for model in models if clips else ():
                done = [clip for clip in clips if not rows_left[clip]]
                await self.gateway.release_clips(model, done)

        await self._each(due(), fill, count, models, [] if postpone else self.plan.judges)

    async def judge(self, whom: Callable[[LoadedModel], bool]) -> None:
        """Put the postponed rows to some of the judges."""
        if judges := list(filter(whom, self.plan.judges)):
            rows = self.postponed
            await self._each(rows, lambda row: self._judge(*row, whom), len(rows), judges, [])

    async def _each(
        self,
        rows: Iterable[T],
        fill: Callable[[T], Awaitable[None]],
        count: int,
        models: Sequence[LoadedModel],
        judges: Sequence[LoadedModel],
    ) -> None:
        """Twice as many rows are open as there are slots, so that media are ready in time."""
        slots, waiting = self._clients.slots, iter(rows)
        workers = 2 * sum(map(slots, models)) + max(map(slots, judges), default=0) or 1
        if any(map(self.gateway.batches, [*models, *judges])):
            workers = MAX_BATCHED_ROWS

        async def worker() -> None:
            with self.gateway.rows.row():
                for row in waiting:
                    await fill(row)
                    await asyncio.sleep(0)  # a row whose reply is stored waits for nothing else

        await all_or_none(worker() for _ in range(min(workers, count)))

    async def _judge(
        self, result_id: int, pending: Pending, whom: Callable[[LoadedModel], bool]
    ) -> None:
        outcome: Outcome | None
        try:
            outcome = await self.judges.ask(pending, whom)
        except Exception as error:
            outcome = _failed(error, Charge())
        if outcome is not None:
            self._finish(result_id, pending.submission.planned, outcome)

    def _finish(self, result_id: int, planned: PlannedCase, outcome: Outcome) -> bool:
        """Returns whether the row is without an error."""
        try:
            self.stats.changed += self.store.put_outcome(result_id, outcome)
        except (TypeError, ValueError, RecursionError) as error:  # a value that is not JSON
            charge = Charge(outcome.input_tokens, outcome.output_tokens, outcome.cost)
            return self._finish(result_id, planned, _failed(error, charge))
        self._count("done")
        if outcome.error is not None:
            self._count("failed")
            self.stats.count_error(planned.case.id, outcome.error)
        return outcome.error is None

    async def _outcome(
        self, planned: PlannedCase, source: Source, result_id: int
    ) -> Outcome | Pending:
        meter = Meter()
        try:
            answered = await self._answer(planned, source, result_id, meter)
            outcome = grade_by_rules(planned, answered, meter.charge, self.plan.scorer)
            self.store.put_images(answered.attempt.ending)
            earlier = self.store.earlier_row(result_id)
            if earlier and earlier.holds(outcome):
                # Its case's hash may have grown since, by media that had been out of reach.
                outcome = replace(outcome, item=earlier.item, asked_item=earlier.asked_item)
            else:
                earlier = None
            reviewed = self.judges.review(source, planned, answered.attempt, outcome, earlier)
            if isinstance(reviewed, Pending):  # no verdict is bought for what cannot be stored
                dumps([outcome.answer, outcome.metrics, outcome.details])
            return reviewed
        except Exception as error:
            return _failed(error, meter.charge)

    async def _answer(
        self, planned: PlannedCase, source: Source, result_id: int, meter: Meter
    ) -> Answered:
        try:
            return await source.attempt(planned, self.gateway, meter)
        except NoRecordedReply:
            if (earlier := self.store.earlier_row(result_id)) is None:
                raise
        self.stats.kept += 1
        attempt, key = self.store.earlier_attempt(result_id)
        meter.charge = Charge.of(attempt.reply, None)
        return Answered(attempt, {key: (attempt.reply, None)}, earlier.asked)

    def _further_repeats(self, case_rows: Sequence[int]) -> Iterator[int]:
        """The rows of repeats that only earlier commands asked for, which the figures hold too."""
        repeats, cases = defaultdict(set), set(case_rows)
        for source, variant in self.variants.items():
            repeats[variant].add(source.repeat)
        for variant, known in repeats.items():
            yield from self.store.further_repeats(*variant, known, cases)


def _failed(error: Exception, charge: Charge) -> Outcome:
    problem = str(error)
    if not isinstance(error, MfmevalError):
        problem = f"the strategy or checker raised {type(error).__name__}: {error}"
    return Outcome(status=Status.ERROR, error=problem[:_MAX_ERROR], **asdict(charge))


def _by_media(cases: Sequence[PlannedCase]) -> list[int]:
    """The cases' positions, with those that show the same media side by side."""
    first: dict[str, int] = {}
    ranks = [[first.setdefault(v.digest, len(first)) for v in one.visuals] for one in cases]
    return sorted(range(len(cases)), key=ranks.__getitem__)


async def all_or_none(
    work: Iterable[Coroutine[Any, Any, None]], beside: Coroutine[Any, Any, None] | None = None
) -> None:
    """The first failure cancels the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            companion = group.create_task(beside) if beside else None
            if tasks := [group.create_task(one) for one in work]:
                await asyncio.wait(tasks)
            if companion:
                companion.cancel()
    except BaseExceptionGroup as failures:
        raise failures.exceptions[0] from None
