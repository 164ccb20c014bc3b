"""Loads everything that a command needs into a plan. Nothing is called or written."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mfmeval.core.case import Case
from mfmeval.core.errors import InputError, Problems, log
from mfmeval.core.model import BaselineReply
from mfmeval.core.results import same_content
from mfmeval.core.suite import Suite
from mfmeval.engine.calls.request_key import CallSettings
from mfmeval.engine.cases import PlannedCase, checkers_of, hash_cases, media_problems
from mfmeval.engine.examples import ExamplePool
from mfmeval.engine.folder import RunFolder, as_stored, find_folder, source_of
from mfmeval.engine.judge_setup import JudgeSetup, named_rubric, plan_setups
from mfmeval.engine.missed_spans import warn_of_missed_spans
from mfmeval.engine.models import load_models, name_clashes, warn_of_shared_replies
from mfmeval.engine.options import REPEATS_NOT_GIVEN, Places, RunOptions
from mfmeval.engine.recorded import Recordings, read_recordings, recorded_sources
from mfmeval.engine.shards import Shard, parse_shard, shard_suffix, share_of
from mfmeval.engine.sources import ModelSource, PlannedPrompt, Source
from mfmeval.media.library import MediaLibrary
from mfmeval.models.loading import LoadedModel
from mfmeval.prompting.loading import Prompt, load_prompt
from mfmeval.scoring.rubric import Rubric
from mfmeval.scoring.scorer import Scorer, load_scorer
from mfmeval.scoring.suite_metrics import count_parts
from mfmeval.store.records import Entry, RunInfo, VariantKey
from mfmeval.suites.doubts import warn_of_doubts
from mfmeval.suites.loading import read_suite
from mfmeval.suites.sample import sample, select
from mfmeval.text.numbers import count


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Each source gives one row for each case."""

    options: RunOptions
    suite: Suite
    folder: RunFolder
    library: MediaLibrary
    selected: int
    """How many of the suite's cases pass `where`."""
    sampled: int
    """How many of those the limit takes, in all shards together."""
    shard: Shard | None
    cases: Sequence[PlannedCase]
    """Those that this command answers."""
    stored_cases: Sequence[PlannedCase]
    """Those that the run holds afterwards: the sample, and what earlier commands answered."""
    unreadable: Mapping[str, str]
    """By the id of a case that the command needs, what is wrong with its media."""
    models: Sequence[LoadedModel]
    prompts: Sequence[PlannedPrompt]
    sources: Sequence[Source]
    judges: Sequence[LoadedModel]
    """The first gives the score."""
    judge_setups: Mapping[VariantKey, JudgeSetup]
    """A variant that has none is graded by the rules."""
    renamed: Sequence[Entry]
    """Models of earlier files, whose names would not tell them from those of `sources`."""
    scorer: Scorer | None = None
    in_study: bool = False

    @property
    def info(self) -> RunInfo:
        """What the run keeps of the suite, so that it can be read without it."""
        suite = self.suite
        return RunInfo(
            *(suite.name, source_of(suite), suite.benchmark, suite.metric, suite.section),
            metrics=suite.metrics,
            parts=count_parts(suite.metrics, suite.cases),
            published=tuple(suite.published),
        )

    @property
    def rubrics(self) -> list[Rubric]:
        """Those that the command grades by."""
        setups = self.judge_setups.values()
        each = ([one.rubric] if one.rubric else one.own_rubrics.values() for one in setups)
        return list(dict.fromkeys(rubric for own in each for rubric in own))

    def warn_of_share(self) -> None:
        if self.shard is not None:
            log.warning(
                "Shard %s holds only a share of %s: %s of %s. Join all shards with `mfmeval merge` "
                "before you quote a figure.",
                *(self.shard, self.suite.name, f"{len(self.cases):,}", count(self.sampled, "case")),
            )


@dataclass(frozen=True)
class Inputs:
    """What a command's options name, loaded."""

    suite: Suite
    selected: Sequence[Case]
    """The cases that pass `where`."""
    folder: RunFolder
    shard: Shard | None
    models: Sequence[LoadedModel]
    judges: Sequence[LoadedModel]
    prompts: Sequence[Prompt]
    rubric: Rubric | None
    scorer: Scorer | None
    recordings: Recordings = field(default_factory=dict)


def make_plan(options: RunOptions, problems: Problems, replies: Places | None = None) -> Plan:
    """The plan of `run`, or of `score` if there are files of `replies`.

    Raises if no plan can be made. Problems that still leave one are added to `problems`.
    """
    return plan_of(options, _load(options, problems, replies), problems)


def _load(options: RunOptions, problems: Problems, replies: Places | None) -> Inputs:
    if replies is None and not _listed(options.models):
        problems.append("name at least one model, with -m MODEL.")
    if replies is not None and not _listed(replies):
        problems.append("name at least one file, with --replies FILE.")
    problems += options.problems()
    suite, folder, shard, recordings, selected = None, None, None, {}, []
    with problems.gather():
        shard = parse_shard(options.shard)
    with problems.gather():
        suite = as_stored(read_suite(options.suite, needs_media=replies is None), options.out)
        warn_of_doubts(suite)
        selected = select(suite.cases, options.where)
        recordings = read_recordings(list(map(os.fspath, _listed(replies))), suite)
    models, judges = load_models(
        _listed(options.models), _listed(options.judges), options, problems
    )
    prompts = _load_prompts(options, suite, problems) if replies is None else []
    rubric, scorer = named_rubric(options, problems), None
    with problems.gather():
        scorer = None if options.scorer is None else load_scorer(options.scorer)
    if suite is not None and not options.problems():
        with problems.gather():
            folder = find_folder(suite, options.out, shard_suffix(shard))
    if suite is None or folder is None:
        raise InputError(problems)
    return Inputs(
        suite, selected, folder, shard, models, judges, prompts, rubric, scorer, recordings
    )


def plan_of(options: RunOptions, inputs: Inputs, problems: Problems) -> Plan:
    """A shard hashes and stores the whole sample, so that its groups are those of a single run."""
    suite, folder, judges = inputs.suite, inputs.folder, inputs.judges
    warn_of_shared_replies([*inputs.models, *judges], folder.models)
    library, checkers = MediaLibrary(folder.files), checkers_of(suite)
    chosen = {case.id for case in sample(inputs.selected, options.limit, options.seed)}
    # Groups come from shared media, so the run's other cases are needed to get them right.
    stored = chosen | folder.cases.keys()
    all_are_examples = any(p.shots and not p.options.examples for p in inputs.prompts)
    needed = [case for case in suite.cases if all_are_examples or case.id in stored]
    hashed, unreadable = hash_cases(needed, checkers, library)
    # An example whose media have gone out of reach would change the requests of other cases.
    missed = chosen | (_had_media(suite, folder) if all_are_examples else set())
    hashed = [_keep_stored_content(one, folder) for one in hashed]

    prompts = []
    for prompt in inputs.prompts:
        with problems.gather():
            prompts.append(PlannedPrompt(prompt, _example_pool(prompt, hashed, library)))
    recorded, renamed = recorded_sources(inputs.recordings, folder, [one.name for one in judges])
    sources: list[Source] = [*recorded]
    for model in inputs.models:
        baseline = model.baseline_for and model.baseline_for(suite, checkers)
        for planned in prompts:
            sources += _model_sources(model, planned, baseline, options, folder)
    keys = [source.key for source in sources]
    setups = plan_setups(keys, folder.judge_setups, suite.cases, options, inputs.rubric, problems)
    sampled = [one for one in hashed if one.case.id in chosen]
    asked = (x.settings for x in sources if isinstance(x, ModelSource) and not x.baseline)
    warn_of_missed_spans(sampled, (x.sampling for x in asked if not x.native_video), library)
    return Plan(
        options=options,
        suite=suite,
        folder=folder,
        library=library,
        selected=len(inputs.selected),
        sampled=len(sampled),
        shard=inputs.shard,
        cases=share_of(sampled, inputs.shard, options.seed),
        stored_cases=[one for one in hashed if one.case.id in stored],
        unreadable={name: why for name, why in unreadable.items() if name in missed},
        models=inputs.models,
        prompts=prompts,
        sources=sources,
        judges=judges,
        judge_setups=setups,
        renamed=renamed,
        scorer=inputs.scorer,
    )


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def _load_prompts(options: RunOptions, suite: Suite | None, problems: Problems) -> list[Prompt]:
    prompts: dict[str, Prompt] = {}
    for given in _listed(options.prompts) or ([suite.prompt] if suite else []):
        with problems.gather():
            spec = str(given) if isinstance(given, Path) else given
            prompt = load_prompt(spec, frames=options.frames, seed=options.seed)
            prompts[prompt.identity] = prompt
    problems += name_clashes("prompts", [prompt.name for prompt in prompts.values()])
    return list(prompts.values())


def _model_sources(
    model: LoadedModel,
    planned: PlannedPrompt,
    baseline: BaselineReply | None,
    options: RunOptions,
    folder: RunFolder,
) -> Iterator[ModelSource]:
    prompt = planned.prompt
    variant = (
        Entry(model.identity, model.name, model.settings),
        Entry(prompt.identity, prompt.name, prompt.settings),
    )
    had = folder.repeats.get((model.identity, prompt.identity), 1)
    for repeat in range(had if options.repeats is REPEATS_NOT_GIVEN else options.repeats):
        settings = CallSettings(model, prompt.options, options.seed, repeat, prompt=prompt.name)
        yield ModelSource(variant, model, planned, repeat, settings, baseline)


def _had_media(suite: Suite, folder: RunFolder) -> set[str]:
    """The ids of the cases whose files an earlier command could read."""
    known = {record.path for record in folder.files}
    return {c.id for c in suite.cases if all(str(m.path.absolute()) in known for m in c.media)}


def _keep_stored_content(planned: PlannedCase, folder: RunFolder) -> PlannedCase:
    """Media that are out of reach are no edit of a case."""
    if planned.media_unread and planned.case.id in folder.cases:
        _, stored = folder.cases[planned.case.id]
        if same_content(planned.content, stored):
            return replace(planned, content=stored)
    return planned


def _example_pool(
    prompt: Prompt, cases: Sequence[PlannedCase], library: MediaLibrary
) -> ExamplePool | None:
    if not prompt.shots:
        return None
    if prompt.options.examples is None:
        return ExamplePool(cases, prompt.shots)
    suite = read_suite(prompt.options.examples)
    cases, unreadable = hash_cases(suite.cases, checkers_of(suite), library)
    if unreadable:
        raise InputError(media_problems(suite, unreadable))
    return ExamplePool(cases, prompt.shots, foreign=True)
