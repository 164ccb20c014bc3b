"""Stores other tools' logs as a run, with the scores that they hold."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mfmeval.core.case import Case
from mfmeval.core.errors import InputError, Problems, read_each
from mfmeval.core.hashing import digest
from mfmeval.core.posing import with_options
from mfmeval.core.request import Reply
from mfmeval.core.strategy import Attempt
from mfmeval.core.suite import Recorded, Suite
from mfmeval.engine.execute import execute
from mfmeval.engine.folder import RunFolder, find_folder
from mfmeval.engine.imported_cases import ImportedCases
from mfmeval.engine.imported_score import FAILURE, SCALE, SCORE
from mfmeval.engine.options import Place, RunOptions
from mfmeval.engine.plan import Plan, make_plan
from mfmeval.engine.recorded import Recordings, add_recordings, recorded_sources
from mfmeval.engine.sources import IMPORTED, RecordedSource
from mfmeval.engine.work import RunStats
from mfmeval.files.paths import user_path
from mfmeval.scoring.suite_metrics import prepare_cases
from mfmeval.suites.logs.agreement import without_letters
from mfmeval.suites.logs.log import Log, Sample
from mfmeval.suites.logs.reading import read_named_log

_MAX_ANSWER = 200


class LogPlan(NamedTuple):
    """Each log has a plan of its own, so that it gets no rows for the cases of another."""

    log: Log
    plan: Plan

    @property
    def variants(self) -> set[str]:
        return {source.name for source in self.plan.sources}


def plan_import(specs: Sequence[Place], out: Place | None) -> list[LogPlan]:
    """Raises every problem before anything is written."""
    logs = _read_logs(specs)
    suite, path = _suite(logs, out)
    folder = find_folder(suite, path)
    # The plan's only problem is that it names no replies, and those are added here.
    plan = make_plan(RunOptions(suite, (), out=folder.path), Problems(), replies=())
    _check_keeps_cases(plan)
    cases = {case.id: case for case in suite.cases}
    recordings: Recordings = {}
    origins = [
        add_recordings(recordings, one.path.resolve(), _recorded(one, cases)) for one in logs
    ]
    sources, renamed = recorded_sources(recordings, folder, ())
    plan = replace(plan, renamed=renamed)
    return [
        _log_plan(found, plan, [source for source in sources if source.origin in own])
        for found, own in zip(logs, origins, strict=True)
    ]


async def store_logs(plans: Sequence[LogPlan]) -> RunStats:
    each = [await execute(one.plan) for one in plans]
    cases = len({planned.case.id for one in plans for planned in one.plan.cases})
    return replace(
        each[0],
        result_ids=list(dict.fromkeys(row for stats in each for row in stats.result_ids)),
        cases=cases,
        selected=cases,
        suite_cases=cases,
        changed=sum(stats.changed for stats in each),
        errors=_errors(each),
    )


def _errors(each: Sequence[RunStats]) -> dict[str, tuple[str, int]]:
    found: dict[str, tuple[str, int]] = {}
    for error, (case_id, rows) in (item for stats in each for item in stats.errors.items()):
        first, before = found.get(error, (case_id, 0))
        found[error] = first, before + rows
    return found


def _read_logs(specs: Sequence[Place]) -> list[Log]:
    if not specs:
        raise InputError("name at least one log.")
    if wrong := [one for one in specs if not isinstance(one, str | os.PathLike)]:
        raise InputError(f"a log is named by its path, and not by a {type(wrong[0]).__name__}.")
    logs, problems = [], Problems()
    for spec in dict.fromkeys(os.fspath(one) for one in specs):
        with problems.gather():
            logs.append(read_named_log(spec))
    problems.check()
    return logs


def _suite(logs: Sequence[Log], out: Place | None) -> tuple[Suite, Path]:
    """The logs' cases with those that their run holds already, and that run's folder."""
    task = next((one.task for one in logs if one.task), None)
    name, source = task or logs[0].path.stem, IMPORTED + (task or str(logs[0].path.resolve()))
    metrics = {key: spec for one in logs for key, spec in one.metrics.items()}
    nothing = Suite(name=name, cases=(), source=source)
    path = find_folder(nothing, None).path if out is None else user_path(out)
    with RunFolder(path).open() as store:
        if store is None or not store.present_cases():
            known = ImportedCases({}, [])
        elif (info := store.suite_info).source.startswith(IMPORTED):
            known = ImportedCases.of_run(store)
            name, source, metrics = info.suite, info.source, {**info.metrics, **metrics}
        else:
            raise InputError(
                f"{path} holds a run that mfmeval scored, and imported scores cannot join it. "
                "Choose another --out, or add the log's replies with `mfmeval score`."
            )
    for one in logs:
        known.add(one)
    cases, metric = prepare_cases(metrics, list(known.cases.values())), next(iter(metrics), "score")
    return Suite(name=name, cases=cases, source=source, metrics=metrics, metric=metric), path


def _check_keeps_cases(plan: Plan) -> None:
    stored = plan.folder.cases
    for one in plan.stored_cases:
        if one.case.id in stored and stored[one.case.id][1] != one.content:
            raise InputError(
                f"these logs would change case {one.case.id!r:.100} of {plan.folder.path}, which "
                "would lose its scores. Import all the logs in one command, into a new --out."
            )


def _recorded(found: Log, cases: Mapping[str, Case]) -> list[Recorded]:
    first: dict[tuple[object, ...], Sample] = {}

    def record(sample: Sample) -> Recorded:
        had = first.setdefault((sample.id, sample.model, sample.prompt, sample.repeat), sample)
        if had is not sample and replace(had, where=sample.where) != sample:
            raise InputError(
                f"a second result for {sample.id!r:.100}, after {had.where}. Remove one, or name "
                "the column that tells them apart with model=, prompt=, repeat= or case=."
            )
        names = (sample.model, sample.prompt, sample.repeat)
        asked = _asked(found, sample, cases[sample.id])
        return Recorded(sample.id, _attempt(sample), *names, asked=asked)

    return read_each(((sample.where, sample) for sample in found.samples), record)


def _attempt(sample: Sample) -> Attempt:
    """It always has an answer, or the engine would score it 0 in place of its own score."""
    input_tokens, output_tokens = sample.tokens
    reply = Reply(
        sample.reply or "", sample.stop, input_tokens=input_tokens, output_tokens=output_tokens
    )
    details = {SCORE: sample.score, FAILURE: sample.error, "explanation": sample.explanation}
    answer = (sample.extracted or reply.said)[:_MAX_ANSWER]
    return Attempt(reply, answer, details={k: v for k, v in details.items() if v is not None})


def _asked(found: Log, sample: Sample, case: Case) -> str | None:
    """What raters see in place of the case's question, if this log put it in another way."""
    usual = with_options(case.question, case.choices)
    own = sample.question and with_options(sample.question, without_letters(sample.choices))
    asked = sample.asked or own or usual
    if sample.reply is None:
        # Labels belong to a question and a reply, and two replies that are unknown are not equal.
        mark = digest(found.path.name, sample.model, sample.prompt, sample.repeat, sample.score)
        return f"{asked}\n(The log does not hold this reply, number {mark[:8]}.)".lstrip()
    return None if asked == usual else asked


def _log_plan(found: Log, plan: Plan, sources: Sequence[RecordedSource]) -> LogPlan:
    settings: dict[str, object] = {"tool": found.tool, "task": found.task, "scorer": found.scorer}
    settings = {key: value for key, value in settings.items() if value is not None}
    settings[SCALE] = [float(end) for end in found.scale]
    named = []
    for source in sources:
        model, prompt = source.variant
        had = model.settings.get("scorer", found.scorer)
        if had != found.scorer:
            raise InputError(
                f"{plan.folder.path} holds the scores in {had} of {found.path}. To have those in "
                f"{found.scorer} too, give them a name with model=NAME, or choose another --out."
            )
        model = model._replace(settings={**model.settings, **settings})
        named.append(replace(source, variant=(model, prompt)))
    ids = {sample.id for sample in found.samples} | set(_scored_before(plan.folder, sources))
    cases = [planned for planned in plan.cases if planned.case.id in ids]
    return LogPlan(found, replace(plan, cases=cases, sources=named))


def _scored_before(folder: RunFolder, sources: Sequence[RecordedSource]) -> Iterator[str]:
    """The cases of an earlier version of the same file. Their rows stay, and so must be counted."""
    with folder.open() as store:
        for model in {source.key[0] for source in sources} & folder.models.keys():
            yield from (case_id for _, _, case_id in (store.replies_of(model) if store else ()))
