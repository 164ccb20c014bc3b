"""Reads the variants of one or several runs, sorts the runs into suites, and names all apart."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from mfmeval.analysis import metrics
from mfmeval.analysis.conditions import read_conditions
from mfmeval.analysis.graders import gradings_by_variant
from mfmeval.analysis.labels import read_labels
from mfmeval.analysis.pairing import SuiteCases, VariantRows
from mfmeval.analysis.raters import RaterChoice
from mfmeval.core.errors import InputError, log, unknown
from mfmeval.core.metric import Metric
from mfmeval.core.results import COLUMNS, same_content
from mfmeval.files.paths import user_path
from mfmeval.scoring.metric_spec import MetricSpec, read_specs
from mfmeval.store import progress
from mfmeval.store.records import Grading, Variant
from mfmeval.store.run_store import FILE_NAME, RunStore, open_run

# Reading takes half of the time, so the usual metric goes without what it has no use for.
_NOT_FOR_SCORE = ("item", "answer", "confidence", "rule_score", "decided", "judge_score")


@dataclass(frozen=True, eq=False)
class _Run:
    store: RunStore
    cases: frozenset[tuple[str, str]]
    in_folder: bool

    def is_same_suite(self, other: "_Run") -> bool:
        """Runs that were named one by one are meant to be paired. A folder's may be unrelated."""
        ours, theirs = self.store.info, other.store.info
        contents = dict(other.cases)
        share_cases = any(same_content(own, contents.get(name, "")) for name, own in self.cases)
        if self.in_folder and other.in_folder:
            return share_cases and ours.suite == theirs.suite
        return share_cases or (ours.suite, ours.source) == (theirs.suite, theirs.source)


def _runs_in(place: str | os.PathLike[str]) -> list[Path]:
    """The runs in a folder that is no run itself."""
    folder = user_path(place)
    if (folder / FILE_NAME).is_file():
        return []
    return sorted(file.parent for file in folder.glob(f"*/{FILE_NAME}"))


def read_variants(
    runs: Sequence[str | os.PathLike[str]],
    metric: str | Metric | None = None,
    *,
    in_folder: bool = False,
    raters: RaterChoice | None = None,
) -> list[VariantRows]:
    """Every variant of every run. A name that several runs share gets its run's in front.

    A folder stands for its runs, and `in_folder` treats all runs as if they came from one.
    """
    if not runs:
        raise InputError("name at least one run to compare.")
    with ExitStack() as stack:
        opened = _opened(stack, runs, in_folder)
        suites, folders = _suites(opened), _folder_names(opened)
        titles, sides = Counter(own[0].store.info.suite for own in suites), []
        prefixes: dict[Path, str] = {}
        names = (
            raters.names({x for run in opened for x in run.store.labels()["rater"]})
            if raters
            else None
        )
        for place, own in enumerate(suites):
            first = own[0].store
            title = first.info.suite if titles[first.info.suite] == 1 else folders[first.path]
            cases = frozenset(case for run in own for case in run.cases)
            suite = SuiteCases(title, place, first.info.section, cases)
            paths = {run.store.path: folders[run.store.path] for run in own}
            found = _read_suite([run.store for run in own], suite, metric, names)
            prefixes |= _without_suite(paths) if suites[1:] else paths
            sides += found
    return _named_apart(_keyed(sides, prefixes), folders)


def _keyed(sides: Sequence[VariantRows], prefixes: Mapping[Path, str]) -> list[VariantRows]:
    """A variant that needs its run's name on one suite keeps that name on the others."""
    uses = Counter((side.suite, side.variant) for side in sides)
    needed = {(prefixes[x.run], x.variant) for x in sides if uses[x.suite, x.variant] > 1}
    keys = (
        f"{prefixes[x.run]}:" * ((prefixes[x.run], x.variant) in needed) + x.variant for x in sides
    )
    return [replace(x, name=key, name_in_suite=key) for x, key in zip(sides, keys, strict=True)]


def _opened(
    stack: ExitStack, places: Sequence[str | os.PathLike[str]], in_folder: bool
) -> list[_Run]:
    opened: dict[Path, _Run] = {}
    for given in places:
        inner = _runs_in(given)
        for path in inner or [user_path(given)]:
            store = stack.enter_context(open_run(path))
            if store.size():
                present = store.present_cases().items()
                cases = frozenset((name, content) for name, (_, content) in present)
                opened[store.path.resolve()] = _Run(store, cases, in_folder or bool(inner))
            elif in_folder or inner:
                log.warning("Warning: %s holds no results yet, and is left out.", store.path)
            else:
                raise InputError(f"{store.path} holds no results yet.")
    if not opened:
        raise InputError("none of the runs holds results yet.")
    return list(opened.values())


def _suites(runs: Sequence[_Run]) -> list[list[_Run]]:
    """Named runs with no model in common make no table by suite, so they are paired as one."""
    suites: list[list[_Run]] = []
    for run in runs:
        joined = [own for own in suites if any(map(run.is_same_suite, own))]
        merged = sorted([*(one for own in joined for one in own), run], key=runs.index)
        suites = [*(own for own in suites if own not in joined), merged]
    if len(suites) > 1 and not any(run.in_folder for run in runs):
        models = [{x.model.name for run in own for x in run.store.variants()} for own in suites]
        if all(first.isdisjoint(second) for first, second in combinations(models, 2)):
            return [list(runs)]
    return sorted(suites, key=lambda own: runs.index(own[0]))


def _without_suite(folders: Mapping[Path, str]) -> dict[Path, str]:
    """`old/physics` and `new/physics` become `old` and `new`, as they do on the other suites."""
    split = {path: folder.rpartition("/") for path, folder in folders.items()}
    is_shared = len({last for *_, last in split.values()}) == 1
    return {path: split[path][0] if is_shared else folder for path, folder in folders.items()}


def _named_apart(sides: Sequence[VariantRows], folders: Mapping[Path, str]) -> list[VariantRows]:
    uses = Counter(side.variant for side in sides)
    return [
        replace(side, name=f"{folders[side.run]}:{side.variant}")
        if uses[side.variant] > 1
        else side
        for side in sides
    ]


def _read_suite(
    stores: Sequence[RunStore],
    suite: SuiteCases,
    metric: str | Metric | None,
    raters: Mapping[str, str] | None,
) -> list[VariantRows]:
    sides: list[VariantRows] = []
    name = metric or stores[0].info.metric
    if isinstance(name, str):
        _check_one_definition(stores, name)
    for store in stores:
        columns = [c for c in COLUMNS if name != metrics.SCORE or c not in _NOT_FOR_SCORE]
        rows = store.results(["item"] * store.has_labels(), columns=columns)
        chosen = metrics.find_metric(name, store.info, rows)
        rows = metrics.with_columns(store, rows, [chosen])
        stored = store.variants()
        variants = {variant.name: variant for variant in stored}
        gradings, dropped = gradings_by_variant(store, stored), store.dropped()
        by_variant = {str(key): own for key, own in rows.groupby("variant", sort=False)}
        conditions = read_conditions(store, by_variant, stored)
        labels = read_labels(store, chosen, raters)
        waiting = progress.waiting_by_variant(store, rows)
        sides += [
            VariantRows(
                *(key, store.path, own, chosen, _settings(variants[key], gradings[key], own)),
                gradings=gradings[key],
                suite=suite,
                conditions=replace(conditions[key], of_labels=labels.notes),
                is_partial=key in dropped,
                labels=labels.by_variant.get(key),
                waiting=waiting[key],
            )
            for key, own in by_variant.items()
        ]
    if undirected := [s.metric for s in sides if isinstance(s.metric, metrics.Undirected)]:
        sides = [replace(side, metric=undirected[0]) for side in sides]
    return sides


def _check_one_definition(stores: Sequence[RunStore], name: str) -> None:
    def definition(store: RunStore) -> list[MetricSpec]:
        specs = read_specs(store.info.metrics)
        return [replace(spec, description="") for spec in specs if spec.name == name]

    if other := next((one for one in stores if definition(one) != definition(stores[0])), None):
        raise InputError(
            f"the suites of {stores[0].path} and {other.path} define {name} differently. Repeat "
            "the command that made each with one suite, or give another --metric."
        )


def find_variant(
    sides: Sequence[VariantRows], wanted: str, otherwise: Sequence[VariantRows] = ()
) -> str:
    """The name within its suites of the variant that is called so.

    Failing that, it is the one with this model, prompt or run, or else with this text in its name.
    It is looked for among the `otherwise` only if none of the sides fits.
    """

    def parts(side: VariantRows) -> tuple[str, ...]:
        return (side.variant, side.model, side.prompt, side.run.name, str(side.run))

    for matches in (
        [side for side in (*sides, *otherwise) if wanted in (side.name, side.key)],
        [side for side in sides if wanted in parts(side)],
        [side for side in sides if wanted.casefold() in side.key.casefold()],
        [side for side in sides if wanted.casefold() in side.name.casefold()],
    ):
        if len(names := list(dict.fromkeys(side.key for side in matches))) > 1:
            listed = ", ".join(names)
            raise InputError(f"the baseline {wanted!r} could be any of {listed}. Give more of it.")
        if names:
            return names[0]
    if otherwise:
        return find_variant(otherwise, wanted)
    raise InputError(unknown("variant", wanted, {side.key for side in sides}))


def matching(sides: Sequence[VariantRows], globs: Sequence[str]) -> list[VariantRows]:
    """Those whose name, model or prompt fits any of the patterns, with or without its options."""

    def fits(side: VariantRows, glob: str) -> bool:
        bare = (side.parts.model.head, side.parts.prompt.head)
        names = (side.name, side.key, side.variant, side.model, side.prompt, *bare, "/".join(bare))
        return any(name == glob or fnmatchcase(name, glob) for name in names)

    if unused := [glob for glob in globs if not any(fits(side, glob) for side in sides)]:
        raise InputError(
            f"--only {glob!r} fits no variant. A pattern has to fit a whole name, model or prompt, "
            f"such as {sides[0].variant}; * stands for any text."
            for glob in unused
        )
    return [side for side in sides if not globs or any(fits(side, glob) for glob in globs)]


def _settings(variant: Variant, ways: Sequence[Grading], rows: pd.DataFrame) -> dict[str, Any]:
    used = {
        name: ", ".join(sorted({getattr(way, name) for way in ways} - {None})) or None
        for name in ("judge", "rubric", "checker")
    }
    own = {"model": variant.model.settings, "prompt": variant.prompt.settings}
    return dict(_flatten(own | used | {"repeats": rows["repeat"].nunique()}))


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _folder_names(runs: Sequence[_Run]) -> dict[Path, str]:
    """Each run's path without the part that all of them share."""
    full = {run.store.path: run.store.path.resolve() for run in runs}
    shared = os.path.commonpath([path.parent for path in full.values()])
    return {given: path.relative_to(shared).as_posix() for given, path in full.items()}
