"""Finds the folder of a suite's run, and what it holds already."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain, count, product
from pathlib import Path

from mfmeval.core.errors import InputError, log
from mfmeval.core.hashing import digest
from mfmeval.core.results import same_content
from mfmeval.core.suite import Suite
from mfmeval.engine.cases import checkers_of, hash_cases
from mfmeval.files.paths import user_path
from mfmeval.media.library import FileRecord, MediaLibrary
from mfmeval.store.records import Named, RunInfo, StoredSetup, VariantKey
from mfmeval.store.run_store import FILE_NAME, RunStore, open_run
from mfmeval.suites.data_sets import PYTHON_SOURCE
from mfmeval.suites.loading import builtin_suites, read_suite

RUNS = Path("runs")
_SAMPLE = 50
OVERLAP = 0.9
"""The share of its cases by which a suite is known in another place."""


@dataclass(frozen=True)
class RunFolder:
    path: Path
    cases: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The row and content of each case's present version, by id."""
    files: list[FileRecord] = field(default_factory=list)
    metric: str | None = None
    """The last `--metric` that the run was given."""
    repeats: dict[VariantKey, int] = field(default_factory=dict)
    judge_setups: dict[VariantKey, StoredSetup] = field(default_factory=dict)
    models: dict[str, Named] = field(default_factory=dict)
    """By identity, as are the prompts."""
    prompts: dict[str, Named] = field(default_factory=dict)

    def open(self) -> AbstractContextManager[RunStore | None]:
        """For reading, if it holds a run yet."""
        return open_run(self.path) if holds_run(self.path) else nullcontext()


def source_of(suite: Suite) -> str:
    return suite.source or f"the Python object {suite.name!r}"


def find_folder(suite: Suite, out: str | os.PathLike[str] | None, suffix: str = "") -> RunFolder:
    """Reads, but creates nothing. Raises if `out` holds a run of another suite.

    Without `out`, the folder's name ends with `suffix`.
    """
    if out is not None:
        out = user_path(out)
        if out.is_file():
            raise InputError(f"{out} is a file. --out names the run's folder.")
        folder, other = _inspect(out, suite, chosen=True)
    else:
        plain, apart = (RUNS / f"{name}{suffix}" for name in _names(suite))
        is_taken = holds_run(apart) or (runs_in(plain) and not holds_run(plain))
        folder, other = _inspect(apart if is_taken else plain, suite, chosen=False)
        if other:
            folder, other = _inspect(apart, suite, chosen=False)
    if other:
        raise InputError(
            f"{folder.path} holds a run of another suite ({other}). Choose another --out."
        )
    return folder


def as_stored(suite: Suite, out: str | os.PathLike[str] | None) -> Suite:
    """A run of a built-in suite goes on with the version that it began with, kept as NAME-v1."""
    if (earlier := f"{suite.source}-v1") not in builtin_suites():
        return suite
    path = RUNS / suite.name if out is None else user_path(out)
    for held in filter(holds_run, (path, path / suite.name)):  # the second is a study's
        cases = read_suite(earlier).cases
        with open_run(held) as store:
            ids = store.present_cases().keys() if store.info.source == suite.source else set()
        if ids and ids <= {case.id for case in cases}:
            log.warning(
                "Warning: %s began with the first version of %s, and goes on with it. For the "
                "present version, choose another --out.",
                *(held, suite.name),
            )
            return replace(suite, cases=cases)
    return suite


def find_study_folders(suites: Sequence[Suite], study: Path) -> list[RunFolder]:
    """A folder in the study's for each suite. A run is found by what it holds, not by its place."""
    stored: dict[Path, RunInfo] = {}
    for path in runs_in(study):
        with open_run(path) as store:
            stored[path] = store.suite_info
    tests: list[Callable[[Suite, Path], bool]] = [
        lambda one, path: (stored[path].source, stored[path].suite) == (source_of(one), one.name),
        lambda one, path: stored[path].source == source_of(one),
        lambda one, path: stored[path].suite == one.name and _has_cases(one, path, chosen=True),
        _has_cases,
    ]
    found: dict[int, Path] = {}
    for fits, (index, suite) in product(tests, enumerate(suites)):
        free = (path for path in stored if path not in found.values())
        if index not in found and (own := next((p for p in free if fits(suite, p)), None)):
            found[index] = own
    for index, suite in enumerate(suites):
        if index not in found:
            found[index] = free_folder(study, _names(suite), [*stored, *found.values()])
    return [_inspect(found[index], suite, chosen=True)[0] for index, suite in enumerate(suites)]


def free_folder(parent: Path, names: Sequence[str], taken: Iterable[Path]) -> Path:
    """The first of the names that is free, or else the last with a number."""
    # Some file systems do not tell capitals apart, and the study's report has its own name.
    used = {path.name.casefold() for path in taken} | {"report.html", FILE_NAME}
    numbered = (f"{names[-1]}-{number}" for number in count(2))
    return parent / next(name for name in chain(names, numbered) if name.casefold() not in used)


def runs_in(folder: Path) -> list[Path]:
    """The runs of a study's folder."""
    return [file.parent for file in sorted(folder.glob(f"*/{FILE_NAME}")) if holds_run(file.parent)]


def holds_run(path: Path) -> bool:
    """An empty file is what a run leaves if it is killed in its first moment."""
    return (path / FILE_NAME).is_file() and (path / FILE_NAME).stat().st_size > 0


def _names(suite: Suite) -> tuple[str, str]:
    """Of its folder: its own, and one for when that is taken."""
    name = re.sub(r"[^\w.+=-]+", "-", suite.name).strip(".-")[:80] or "suite"
    return name, f"{name}-{digest(source_of(suite))[:6]}"


def _has_cases(suite: Suite, path: Path, *, chosen: bool = False) -> bool:
    folder, other = _inspect(path, suite, chosen=chosen)
    return bool(folder.cases) and other is None


def _inspect(path: Path, suite: Suite, *, chosen: bool) -> tuple[RunFolder, str | None]:
    """The folder, and the source of its suite if that is another one."""
    if not holds_run(path):
        return RunFolder(path), None
    with open_run(path) as store:
        folder = RunFolder(
            path,
            store.present_cases(),
            store.files(),
            store.named_metric(),
            store.repeats(),
            store.judge_setups(),
            store.by_identity("models"),
            store.by_identity("prompts"),
        )
        return folder, None if _same_suite(store, folder, suite, chosen) else store.info.source


def _same_suite(store: RunStore, folder: RunFolder, suite: Suite, chosen: bool) -> bool:
    """A suite is known by its place, or else by its cases, so that it can be moved."""
    source = store.info.source
    if not folder.cases or source == source_of(suite):
        return True
    if chosen and source.startswith(PYTHON_SOURCE) and suite.source.startswith(PYTHON_SOURCE):
        return True  # rows have no place to be known by, so `out` stands for one
    if not chosen and Path(source).is_absolute() and Path(source).exists():
        return False
    ids = set(sorted(folder.cases, key=digest)[:_SAMPLE])
    cases = [case for case in suite.cases if case.id in ids]
    hashed, _ = hash_cases(cases, checkers_of(suite), MediaLibrary(folder.files))
    same = sum(same_content(one.content, folder.cases[one.case.id][1]) for one in hashed)
    return same >= OVERLAP * len(ids)
