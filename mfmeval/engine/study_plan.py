"""Loads what a study file names, each model once, into a plan for each suite."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import TypeVar

from mfmeval.core.errors import InputError, Problems, located, log
from mfmeval.core.suite import Suite
from mfmeval.engine.blocking import run_blocking
from mfmeval.engine.folder import RunFolder, as_stored, find_study_folders, source_of
from mfmeval.engine.judge_setup import named_rubric
from mfmeval.engine.models import add_addresses, load_models, unbatched
from mfmeval.engine.options import RunOptions
from mfmeval.engine.plan import Inputs, Plan, plan_of
from mfmeval.engine.preflight import preflight
from mfmeval.engine.shards import Shard
from mfmeval.engine.study_file import ListedSuite, StudyFile
from mfmeval.engine.study_grid import Line, Listed, expand
from mfmeval.models.loading import LoadedModel
from mfmeval.prompting.loading import Prompt, load_prompt
from mfmeval.scoring.scorer import load_scorer
from mfmeval.suites.doubts import warn_of_doubts
from mfmeval.suites.loading import read_suite
from mfmeval.suites.sample import select

T = TypeVar("T", LoadedModel, Prompt)

_FLAG = re.compile(r"--([a-z-]+)")


@dataclass
class _Part:
    """One suite, on its way to a plan."""

    listed: ListedSuite
    suite: Suite | None
    options: RunOptions
    models: Sequence[Listed]
    prompts: Sequence[Listed]
    judges: Sequence[Listed]

    @contextmanager
    def placing(self, problems: Problems, otherwise: str = "") -> Iterator[Problems]:
        """Gives each problem the line of the first option that it names, or else of that key."""
        own = Problems()
        with own.gather():
            yield own
        lines = self.listed.settings.lines
        for problem in own:
            flags = (flag.replace("-", "_") for flag in _FLAG.findall(problem))
            line = next((lines[k] for k in (*flags, otherwise) if k in lines), self.listed.line)
            problems.append(f"{line}: {problem}")


def plan_study(
    study: StudyFile, out: Path, shard: Shard | None, problems: Problems
) -> list[tuple[ListedSuite, Plan]]:
    """Of the suites that can be planned. Everything that is wrong is added to `problems`."""
    parts = [_part(listed, out, shard, problems) for listed in study.suites]
    loader = _Loader(problems)
    loader.load_models(parts)
    suites = _distinct(parts, problems)
    folders = dict(zip(suites, find_study_folders(list(suites.values()), out), strict=True))
    plans = []
    for number, part in enumerate(parts):
        if plan := _plan(part, folders.get(number), shard, loader):
            plans.append((part.listed, replace(plan, in_study=True)))
    _warn_of_own_temperatures(parts, loader)
    return plans


def _part(listed: ListedSuite, out: Path, shard: Shard | None, problems: Problems) -> _Part:
    settings, suite = listed.settings, None
    with problems.gather(), located(listed.line):
        suite = read_suite(listed.spec)
        suite = replace(suite, name=listed.name or suite.name)
        suite = as_stored(suite, out)
        warn_of_doubts(suite)
    own_prompt = Listed(suite.prompt if suite else "direct", listed.line)
    models, prompts = expand(
        settings.lists.get("models", ()),
        settings.lists.get("prompts") or [own_prompt],
        settings.grid,
        problems,
    )
    judges = settings.lists.get("judges", ())
    options = RunOptions(
        listed.spec,
        *([one.spec for one in own] for own in (models, prompts)),
        judges=[one.spec for one in judges],
        **{**settings.options, "shard": shard and str(shard)},
    )
    return _Part(listed, suite, options, models, prompts, judges)


def _distinct(parts: Sequence[_Part], problems: Problems) -> dict[int, Suite]:
    """The suites that were read, by their number."""
    first: dict[tuple[str, str], _Part] = {}
    suites = {}
    for number, part in enumerate(parts):
        if suite := part.suite:
            if (twin := first.setdefault((source_of(suite), suite.name), part)) is part:
                suites[number] = suite
            else:
                problems.append(
                    f"{part.listed.line}: this suite is on line {twin.listed.line.number} too. "
                    "To run it with other settings as well, give one of them a `name`."
                )
    return suites


def _plan(
    part: _Part, folder: RunFolder | None, shard: Shard | None, loader: "_Loader"
) -> Plan | None:
    options, suite, problems = part.options, part.suite, loader.problems
    models = _unique("models", loader.of(part.models), problems)
    judges = _unique("judges", loader.of(part.judges), problems)
    prompts = _unique("prompts", loaded := list(loader.prompts(part)), problems)
    rubric, scorer, selected = None, None, None
    with part.placing(problems) as own:
        own += options.problems()
    with part.placing(problems, otherwise="rubric") as own:
        rubric = named_rubric(options, own)
    with part.placing(problems, "scorer"):
        scorer = None if options.scorer is None else load_scorer(options.scorer)
    with part.placing(problems, "where"):
        selected = suite and select(suite.cases, options.where)
    if not (suite and folder and selected) or options.problems():
        return None
    inputs = Inputs(suite, selected, folder, shard, models, judges, prompts, rubric, scorer)
    faults, plan = Problems(), None
    with faults.gather():
        plan = plan_of(replace(options, out=folder.path), inputs, faults)
        faults += run_blocking(preflight(plan))
    lines = {prompt.name: listed.line for listed, prompt in loaded}
    problems += [f"{_line_of(x, lines, part.listed.line)}: {suite.name}: {x}" for x in faults]
    return plan


def _line_of(fault: str, prompts: Mapping[str, Line], suite: Line) -> Line:
    named = (line for name, line in prompts.items() if f"prompt {name}, " in fault)
    return next(named, suite)


def _warn_of_own_temperatures(parts: Sequence[_Part], loader: "_Loader") -> None:
    for line in dict.fromkeys(
        one.line
        for part in parts
        if "temperature" in part.listed.settings.grid
        for one, prompt in loader.prompts(part)
        if prompt.samples
    ):
        log.warning(
            "Warning: %s: this prompt samples at a temperature of its own, whatever the grid gives "
            "its model. To vary that, put temperature in each prompt's own `grid`.",
            line,
        )


@dataclass
class _Loader:
    problems: Problems
    models: dict[str, LoadedModel] = field(default_factory=dict)
    """By spec, with the judges."""
    _prompts: dict[tuple[str, int | None, int], Prompt] = field(default_factory=dict)

    def load_models(self, parts: Sequence[_Part]) -> None:
        """One name stands for one model in all suites, so that they can be set side by side."""
        first: dict[str, Listed] = {}
        for is_judge, part in product((False, True), parts):
            for listed in part.judges if is_judge else part.models:
                held = self.models.get(listed.spec)
                if listed.spec not in first or (is_judge and held and held.baseline_for):
                    first.setdefault(listed.spec, listed)
                    self._load_model(listed, is_judge, replace(part.options, batch=False))
        distinct = {model.identity: model for model in reversed(self.models.values())}
        add_addresses(distinct)
        by_name: dict[str, str] = {}
        for spec, loaded in self.models.items():
            model = self.models[spec] = distinct[loaded.identity]
            twin = by_name.setdefault(model.name, spec)
            if self.models[twin] is not model or loaded.info.endpoint != model.info.endpoint:
                self.problems.append(_clash("models", model.name, first[twin], first[spec]))
        if parts and parts[0].options.batch:
            with parts[0].placing(self.problems, "batch") as own:
                own += unbatched(list(distinct.values()))

    def _load_model(self, listed: Listed, is_judge: bool, options: RunOptions) -> None:
        own, specs = Problems(), ([], [listed.spec]) if is_judge else ([listed.spec], [])
        for model in load_models(*specs, options, own)[is_judge]:
            self.models[listed.spec] = model
        self.problems += map(listed.place, own)

    def prompts(self, part: _Part) -> Iterator[tuple[Listed, Prompt]]:
        frames, seed = part.options.frames, part.options.seed
        frames = frames if frames and frames > 0 else None  # its own line has that problem
        for listed in part.prompts:
            key = listed.spec, frames, seed
            try:
                if key not in self._prompts:
                    self._prompts[key] = load_prompt(listed.spec, frames=frames, seed=seed)
                yield listed, self._prompts[key]
            except InputError as error:
                self.problems += map(listed.place, error.problems)

    def of(self, entries: Iterable[Listed]) -> list[tuple[Listed, LoadedModel]]:
        return [(one, self.models[one.spec]) for one in entries if one.spec in self.models]


def _unique(what: str, entries: Iterable[tuple[Listed, T]], problems: Problems) -> list[T]:
    by_name: dict[str, tuple[Listed, T]] = {}
    for listed, loaded in entries:
        if (first := by_name.setdefault(loaded.name, (listed, loaded))[0]) is not listed:
            problems.append(_clash(what, loaded.name, first, listed))
    return [loaded for _, loaded in by_name.values()]


def _clash(what: str, name: str, first: Listed, second: Listed) -> str:
    return (
        f"{second.line}: two {what} have the one name {name}: this, and that on line "
        f"{first.line.number}. Remove one, or tell them apart with name=."
    )
