"""Probes a run's judges for bias: asks about changed replies, and sums up how verdicts moved."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mfmeval.analysis.sampling import shuffled
from mfmeval.auditing.blind import Sampler
from mfmeval.auditing.probe_changes import PROBES, changes
from mfmeval.core.case import Answer
from mfmeval.core.errors import CaseError, InputError
from mfmeval.core.metric import Estimate
from mfmeval.core.registry import checker_for
from mfmeval.core.results import Status
from mfmeval.engine.blocking import run_blocking
from mfmeval.engine.calls.clients import Clients
from mfmeval.engine.calls.gateway import Gateway
from mfmeval.engine.calls.request_key import CallSettings
from mfmeval.engine.cases import PlannedCase
from mfmeval.engine.judging import Submission, ask_judge
from mfmeval.engine.options import CallOptions
from mfmeval.media.library import MediaLibrary
from mfmeval.models.loading import LoadedModel, load_model
from mfmeval.prompting.strategy import together
from mfmeval.scoring.judge import Verdict
from mfmeval.scoring.rubric import Rubric
from mfmeval.stats import intervals
from mfmeval.store.records import Named, is_superseded
from mfmeval.store.run_store import RunStore
from mfmeval.store.writer import open_writer

PROBED_REPLIES = 50
KNOWN_ANSWERS = ("wrong", "gold")


@dataclass(frozen=True, slots=True, kw_only=True)
class Probe:
    judge: str
    name: str
    description: str
    failed: Estimate
    """How often the verdict moved. For a known answer: how often it missed the right half."""
    shift: Estimate
    """The mean change in score, or the mean distance from a known answer's right score."""
    unanswered: int
    """Trials left out because the judge gave no valid verdict."""


class _Sampled(NamedTuple):
    submission: Submission
    answer: Answer
    rubric: Rubric


class _Trial(NamedTuple):
    """One verdict before and after a change, from 0 to 1; None where the judge gave none."""

    probe: str
    group: str
    before: float | None
    after: float | None
    step: float = 1.0
    """The least gap between the scale's points. An expected grade always moves a little."""


def probe_judges(store: RunStore) -> tuple[Probe, ...]:
    """Calls are stored with the run, so a second time is free. No verdict or score changes."""
    judges = [_load(judge) for judge in store.judges() if not is_superseded(judge.name)]
    if not judges:
        raise InputError("no judge has graded this run. Run it again with --judge MODEL.")
    return run_blocking(_probe(store.path, judges, list(islice(_sample(store), PROBED_REPLIES))))


def _load(judge: Named) -> LoadedModel:
    try:
        return replace(load_model(judge.settings["spec"]), name=judge.name)
    except InputError as error:
        raise InputError(f"the judge {judge.name} cannot be loaded again: {error}") from None


def _sample(store: RunStore) -> Iterator[_Sampled]:
    """In a seeded order that starts with the replies that the judges really had to grade."""
    rows = store.results(columns=["result_id", "item", "status", "answer", "judge"])
    rows = shuffled(rows[~rows["status"].isin([Status.TRUNCATED, Status.BLOCKED])], seed=0)
    rows = rows.iloc[np.argsort(rows["judge"].isna(), kind="stable")]
    sampler = Sampler(store)
    for result_id, answer in zip(rows["result_id"].tolist(), rows["answer"], strict=True):
        if (shown := sampler.show(result_id)).reply:
            own = store.case(result_id)
            checker = checker_for(own.case.kind)
            planned = PlannedCase(own.case, own.content, own.group, own.visuals, checker)
            yield _Sampled(Submission(planned, shown.reply, shown.asked), answer, shown.rubric)


async def _probe(
    folder: Path, judges: Sequence[LoadedModel], sample: Sequence[_Sampled]
) -> tuple[Probe, ...]:
    found: list[Probe] = []
    with open_writer(folder) as store, closing(MediaLibrary(store.files())) as library:
        clients = Clients(CallOptions())
        async with clients, Gateway(store, library, clients, judges) as gateway:
            for judge in judges:
                trials = await _trials(gateway, judge, sample)
                await clients.release(judge)
                by_probe = ([trial for trial in trials if trial.probe == name] for name in PROBES)
                found += [_summed(judge.name, own) for own in by_probe if own]
    return tuple(found)


async def _trials(gateway: Gateway, judge: LoadedModel, sample: Sequence[_Sampled]) -> list[_Trial]:
    settings = CallSettings(judge, judging=True)
    slots = asyncio.Semaphore(2 * gateway.clients.slots(judge))

    async def ask(asked: Submission, rubric: Rubric, after: Verdict | None) -> Verdict | None:
        try:
            async with slots:
                return await ask_judge(gateway, settings, asked, rubric, after=after)
        except CaseError:
            return None

    async def trial(
        rubric: Rubric, probe: str, before: Submission | float, after: Submission
    ) -> _Trial:
        first = await ask(before, rubric, None) if isinstance(before, Submission) else None
        value = before if isinstance(before, float) else first.value if first else None
        if value is None:
            return _Trial(probe, after.planned.group, None, None)
        second = await ask(after, rubric, first if probe == "again" else None)
        step = float(np.diff([rubric.value(point) for point in rubric.scale]).min())
        return _Trial(probe, after.planned.group, value, second.value if second else None, step)

    cases = [one.submission.planned.case for one in sample]
    return await together(
        trial(one.rubric, *change)
        for one in sample
        for change in changes(one.submission, one.answer, cases)
    )


def _summed(judge: str, trials: list[_Trial]) -> Probe:
    name, groups = trials[0].probe, [trial.group for trial in trials]
    before, after = np.array([(trial.before, trial.after) for trial in trials], dtype=float).T
    change = after - before
    failed = (
        np.abs(change) >= 0.5
        if name in KNOWN_ANSWERS
        else np.abs(change) >= np.array([x.step for x in trials]) / 2
    )
    return Probe(
        judge=judge,
        name=name,
        description=PROBES[name],
        failed=intervals.mean(np.where(np.isnan(change), np.nan, failed), groups),
        shift=intervals.paired(change, groups).estimate,
        unanswered=int(np.isnan(change).sum()),
    )
