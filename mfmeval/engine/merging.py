"""Joins runs of one suite into one run, and studies' folders into one such folder."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from mfmeval.core.errors import InputError, Problems
from mfmeval.engine.folder import free_folder, holds_run, runs_in
from mfmeval.engine.merge_conflicts import (
    agree_on_cases,
    agree_on_names,
    other_conflicts,
    same_suite,
)
from mfmeval.engine.options import Place
from mfmeval.engine.shards import parse_shard
from mfmeval.files.paths import user_path
from mfmeval.store import merged_rows
from mfmeval.store.merge import NAMED_TABLES, Draft
from mfmeval.store.records import dumps
from mfmeval.store.run_store import FILE_NAME
from mfmeval.store.snapshot import MERGED, Snapshot, take_snapshot
from mfmeval.store.writer import RunWriter

_MAX_SHARDS_NAMED = 20


@dataclass(frozen=True)
class MergedRun:
    path: Path
    gaps: list[str]
    conflicts: list[str]
    """Those that were settled, each with the way in which it was."""


@dataclass(eq=False)
class _Target:
    """A run to be written."""

    path: Path
    parts: list[Snapshot]
    earlier: Snapshot | None = None
    """What it holds already. That is the first of the parts."""


def merge_runs(given: Sequence[Place], out: Path) -> list[MergedRun]:
    """Raises every problem before anything is written. What `out` holds already stays in it."""
    files, of_study = _files(given, out)
    with TemporaryDirectory(prefix="mfmeval-") as scratch, ExitStack() as stack:
        names = (Path(scratch, f"{number}.db") for number in count())
        problems = Problems()

        def snapshots(wanted: Sequence[Path]) -> Iterator[Snapshot]:
            for file in wanted:
                with problems.gather():
                    snapshot = take_snapshot(file, next(names))
                    stack.callback(snapshot.store.close)
                    yield snapshot

        parts = [part for part in snapshots(files) if part.store.present_cases()]
        held = runs_in(out) if of_study else [out] * holds_run(out)
        earlier = list(snapshots([folder / FILE_NAME for folder in held]))
        problems.check()
        if not parts:
            raise InputError("these runs hold no cases yet, so there is nothing to merge.")
        targets = _of_study(parts, earlier, out) if of_study else [_of_run(parts, earlier, out)]
        drafts = [Draft(next(names), target.parts) for target in targets]
        merged = []
        for target, draft in zip(targets, drafts, strict=True):
            with problems.gather():
                merged.append(_fill(target, draft, stack))
        problems.check()
        for target, draft in zip(targets, drafts, strict=True):
            draft.publish(target.path, target.earlier)
    return merged


def _files(given: Sequence[Place], out: Path) -> tuple[list[Path], bool]:
    """The stores to merge, each once, and whether any is part of a study."""
    if not given:
        raise InputError("name at least one run.")
    if wrong := [one for one in given if not isinstance(one, str | os.PathLike)]:
        raise InputError(f"a run is named by its path, and not by a {type(wrong[0]).__name__}.")
    files: dict[Path, Path] = {}
    problems, of_study = Problems(), False
    for path in map(user_path, given):
        folders = [path.parent] if path.is_file() else [path] if holds_run(path) else runs_in(path)
        of_study |= not (path.is_file() or holds_run(path))
        if not folders:
            problems.append(f"{path} is neither a run nor a study: it holds no {FILE_NAME}.")
        elif out.resolve().is_relative_to(path.resolve()) or out.resolve() == folders[0].resolve():
            problems.append(
                f"--out {out} would change {path}, and a merge leaves its inputs as they are. "
                "Choose another folder. One that holds an earlier merge need not be named twice."
            )
        for file in [path] if path.is_file() else [folder / FILE_NAME for folder in folders]:
            files.setdefault(file.resolve(), file)
    held = set() if holds_run(out) else {(one / FILE_NAME).resolve() for one in runs_in(out)}
    if out.is_file():
        problems.append(f"{out} is a file. --out names a folder.")
    elif of_study and holds_run(out):
        problems.append(f"{out} holds a single run, and not a study. Choose another --out.")
    elif held and (not of_study or held & files.keys()):
        problems.append(f"{out} holds other runs. Choose another --out.")
    problems.check()
    return list(files.values()), of_study


def _of_run(parts: Sequence[Snapshot], earlier: Sequence[Snapshot], out: Path) -> _Target:
    everyone = [*(one for one in earlier if one.store.present_cases()), *parts]
    first = parts[0]
    if others := [part for part in everyone if not same_suite(first, part)]:
        raise InputError(
            f"conflict: {part} is a run of another suite ({part.store.suite_info.source}) than "
            f"{first} ({first.store.suite_info.source}). A run holds one suite. To see several "
            "side by side, use `mfmeval compare`."
            for part in others
        )
    return _Target(out, everyone, next(iter(earlier), None))


def _of_study(parts: Sequence[Snapshot], earlier: Sequence[Snapshot], out: Path) -> list[_Target]:
    """Runs belong together by their suite, since two suites of one name may swap folders."""
    held = [_Target(one.origin, [one], one) for one in earlier if one.store.present_cases()]
    unused = {one.origin: one for one in earlier if not one.store.present_cases()}
    targets: list[_Target] = []
    for part in parts:
        target = _target_of(part, [*targets, *held])
        if target is None:
            path = free_folder(out, [part.origin.name], [one.path for one in (*targets, *held)])
            target = _Target(path, [], unused.get(path))
        target.parts.append(part)
        if target not in targets:
            targets.append(target)
    return targets


def _target_of(part: Snapshot, targets: Sequence[_Target]) -> _Target | None:
    """Two runs of one study's folder never join, however alike their cases are."""
    info = part.store.suite_info
    free = [one for one in targets if all(p.origin.parent != part.origin.parent for p in one.parts)]
    namesakes = [one for one in targets if one.parts[0].store.suite_info.suite == info.suite]
    at_home = (one for one in namesakes if one.parts[0].store.suite_info.source == info.source)
    moved = (one for one in namesakes if one in free and same_suite(one.parts[0], part))
    return next(at_home, None) or next(moved, None)


def _fill(target: _Target, draft: Draft, stack: ExitStack) -> MergedRun:
    parts, problems, conflicts = target.parts, Problems(), list[str]()
    names = {table: agree_on_names(parts, table, problems) for table in NAMED_TABLES}
    cases = agree_on_cases(parts, problems, conflicts)
    problems.check()
    draft.database.open_for_writing()
    stack.callback(draft.database.close)
    draft.fill(names, cases)
    merged_rows.index_rows(draft)
    if answered_twice := list(merged_rows.rows_answered_differently(draft)):
        raise InputError(answered_twice)
    conflicts += [*other_conflicts(parts), *merged_rows.rows_graded_differently(draft)]
    gaps = list(_shard_gaps(draft))
    merged_rows.choose_rows(draft)
    conflicts += [*merged_rows.settle_verdicts(draft), *merged_rows.shared_requests(draft)]
    gaps += [*merged_rows.unfinished_rows(draft), *merged_rows.shorter_variants(draft)]
    _store_command(draft)
    return MergedRun(target.path, gaps, conflicts)


def _shard_gaps(draft: Draft) -> Iterator[str]:
    """Also reserves the rows that are missing."""
    numbers: dict[int, set[int]] = defaultdict(set)
    sharded, samples = set(), set()
    for position, part in enumerate(draft.parts):
        for command in part.commands:
            limit = command.get("limit")
            samples.add(dumps([limit, limit and command.get("seed"), command.get("where") or None]))
            if shard := parse_shard(command.get("shard")):
                numbers[shard.of].add(shard.number)
                sharded.add(position)
    has_no_rows = not any(part.store.size() for part in draft.parts)
    if merged_rows.reserve_missing(draft, sharded, all_alike=len(samples) == 1) or has_no_rows:
        for total, own in numbers.items():
            if missing := [f"{n}/{total}" for n in range(1, total + 1) if n not in own]:
                more = len(missing) - _MAX_SHARDS_NAMED
                named = ", ".join(missing[:_MAX_SHARDS_NAMED]) + f" and {more:,} more" * (more > 0)
                subject = f"Shards {named} are" if missing[1:] else f"Shard {named} is"
                yield f"{subject} missing."
        if len(samples) > 1:
            yield "The commands differ in --limit, --seed or --where, so they took other cases."


def _store_command(draft: Draft) -> None:
    sizes = (one.get("suite_cases", 0) for part in draft.parts for one in part.commands[-1:])
    settings = {MERGED: list(map(str, draft.parts)), "suite_cases": max(sizes, default=0)}
    RunWriter(draft.database).put_command(settings)
