"""Makes a suite of a data set: finds and reads its tables, as its suite file or mapping says."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError, located
from mfmeval.core.hashing import digest
from mfmeval.core.suite import Benchmark, Suite
from mfmeval.files.paths import user_path
from mfmeval.files.tables import find_table, read_table
from mfmeval.files.text import encoded_as
from mfmeval.scoring.suite_metrics import prepare_cases
from mfmeval.suites import data_files
from mfmeval.suites.reshaping import known_columns
from mfmeval.suites.rows import PYTHON_ROWS, Rows, WrongColumns, from_python, joined
from mfmeval.suites.suite_file import (
    Layout,
    SuiteFile,
    is_suite_file,
    read_suite_file,
    suite_file_in,
)
from mfmeval.suites.table_cases import Loaded, read_cases
from mfmeval.text.spec import LONGEST_PATH, format_spec

PYTHON_SOURCE = "rows from Python"


@dataclass(frozen=True)
class _Request:
    """What the user asked for."""

    name: str
    options: Mapping[str, Any]
    written: str | None
    """The whole spec, to which a mapping could be added. None where a suite file has one."""
    needs_media: bool

    def layouts(self, settings: SuiteFile) -> list[Layout]:
        options = {key: value for key, value in self.options.items() if key != "encoding"}
        return [layout.with_options(options, self.name) for layout in settings.layouts]

    def source(self, place: object) -> str:
        """A mapping is no part of it, so that a corrected one goes on with the same run."""
        return format_spec(str(place), self.part)

    @property
    def part(self) -> dict[str, str]:
        return {key: self.options[key] for key in ("config", "split") if key in self.options}


def of_path(name: str, options: Mapping[str, Any], written: str, needs_media: bool) -> Suite:
    """A table, a suite file, a folder that holds either, or a pattern for several tables."""
    path, request = user_path(name), _Request(name, options, written, needs_media)
    if os.path.isfile(path) and not is_suite_file(path):
        return _of_table(path, request)
    if os.path.isfile(path) or os.path.isdir(path):
        folder = (path if path.is_dir() else path.parent).resolve()
        settings = suite_file_in(folder) if path.is_dir() else read_suite_file(folder / path.name)
        if settings.path and any(layout.data for layout in settings.layouts):
            request = replace(request, written=None)
            title = folder.name if settings.path.stem.lower() == "suite" else settings.path.stem
            with encoded_as(options.get("encoding"), folder, name):
                return _suite(settings, folder, None, request, title, settings.path)
        if file := find_table(path if path.is_dir() else path.parent, "cases"):
            return _of_table(file, request, settings)
        files = data_files.in_folder(folder, request.layouts(settings)[0])
        if not files:
            raise InputError(
                f"{path}: there is no cases.jsonl, .json, .csv, .tsv or .xlsx in the folder, and "
                "no data set as the hub has them. Name the case file itself, or a downloaded "
                "benchmark as BENCHMARK:PATH."
            )
        with encoded_as(options.get("encoding"), folder, name):
            return _suite(settings, folder, files, request, folder.name, folder)
    is_pattern = len(name) <= LONGEST_PATH and glob.has_magic(name)  # a long one would take minutes
    if not (is_pattern and (found := sorted(glob.glob(str(path.absolute()))))):
        raise InputError(f"{path}: no such file or folder.")
    folder = Path(os.path.commonpath([os.path.dirname(file) for file in found]))
    files = data_files.by_patterns(folder, [str(path.absolute())], request.layouts(SuiteFile())[0])
    with encoded_as(options.get("encoding"), folder, name):
        return _suite(SuiteFile(), folder, files, request, folder.name, path.absolute())


def _of_table(path: Path, request: _Request, settings: SuiteFile | None = None) -> Suite:
    folder, is_main = path.parent.resolve(), path.stem.lower() == "cases"
    if request.part:
        raise InputError(
            f"{path}: split= and config= choose among the files of a folder. "
            "For some of a file's rows, use --where TAG=VALUE."
        )
    settings = settings or (suite_file_in(folder) if is_main else SuiteFile())
    title = folder.name if is_main or path.stem.lower() == "metadata" else ""
    with encoded_as(request.options.get("encoding"), path, request.name):
        suite = _suite(settings, folder, [path], request, title or path.stem, folder / path.name)
    return replace(suite, doubts=(*data_files.shard_doubts(path), *suite.doubts))


def of_hub(name: str, options: Mapping[str, Any], written: str, needs_media: bool) -> Suite:
    request = _Request(name, options, written, needs_media)
    [layout] = request.layouts(SuiteFile())
    files = data_files.from_hub(name.removeprefix(data_files.HUB), layout)
    title = Path(name.removeprefix(data_files.HUB)).name
    return _suite(SuiteFile(), Path(), files, request, title, name)


def of_python_rows(given: object, options: Mapping[str, Any], needs_media: bool) -> Suite:
    [layout] = _Request("load_suite", options, None, needs_media).layouts(SuiteFile())
    rows = from_python(given, known_columns(layout))
    loaded = read_cases(rows, layout, Path(), needs_media=needs_media, written="")
    source = f"{PYTHON_SOURCE} {digest([(c.id, c.question) for c in loaded.cases])[:8]}"
    return _assembled(SuiteFile(), loaded, str(PYTHON_ROWS), source)


@dataclass(frozen=True)
class BenchmarkFile:
    """The `load` of a benchmark that is a suite file."""

    settings: SuiteFile

    def __call__(self, path: Path, /, **options: str) -> Suite:
        return self.read(path, options, needs_media=True)

    def read(self, path: Path, options: Mapping[str, str], needs_media: bool) -> Suite:
        assert self.settings.path is not None
        title = self.settings.path.stem
        request = _Request(self.settings.name or title, options, None, needs_media)
        root, files = (path.parent, [path]) if path.is_file() else (path, None)
        return _suite(self.settings, root, files, request, title, path)


def load_benchmark(path: str | os.PathLike[str]) -> Benchmark:
    """The benchmark that a suite file describes. Its data are looked for in `NAME:PATH`'s path."""
    settings = read_suite_file(user_path(path).resolve())
    return Benchmark(
        title=settings.description,
        load=BenchmarkFile(settings),
        download=settings.download,
        published=settings.published,
        facts=settings.facts,
    )


def _suite(
    settings: SuiteFile,
    root: Path,
    files: Sequence[Path] | None,
    request: _Request,
    title: str,
    place: object,
) -> Suite:
    """Of these files, or else of those that a layout finds in `root`."""
    layouts, misfits = request.layouts(settings), []
    for layout in layouts:
        if own := files or data_files.by_patterns(root, layout.data, layout):
            try:
                loaded = _read(own, layout, root, request)
            except WrongColumns as error:
                misfits.append(error)
                continue
            name = "-".join([settings.name or title, *request.part.values()])
            return _assembled(settings, loaded, name, request.source(place))
    if misfits:
        raise InputError(misfits[0].problems)
    patterns = " or ".join(dict.fromkeys(one for layout in layouts for one in layout.data))
    part = "".join(f" of the {k} {v}" for k in ("config", "split") if (v := getattr(layouts[0], k)))
    cause = f"there is no {patterns}{part} in it" if root.exists() else "no such file or folder"
    raise InputError(f"{root}: {cause}.{settings.download and f' Get it from {settings.download}'}")


def _read(files: Sequence[Path], layout: Layout, root: Path, request: _Request) -> Loaded:
    known = known_columns(layout)

    def read(paths: Sequence[Path]) -> Rows:
        return Rows.of([read_table(path, optional=known, data_set=True) for path in paths])

    rows, doubts = read(files), list[str]()
    if layout.join:
        if not (others := data_files.by_patterns(root, layout.join, Layout())):
            raise WrongColumns(f"{root}: there is no {' or '.join(layout.join)} in it.")
        rows, doubts = joined(rows, read(others), layout.join_by, known)
    loaded = read_cases(
        rows, layout, root, needs_media=request.needs_media, written=request.written
    )
    if layout.score_only and request.needs_media:
        raise InputError(
            f"{rows.source} holds the answers without the questions. That is enough for "
            "`mfmeval score`, but a model needs the whole data set."
        )
    doubts += [f"{rows.source}: {layout.warning}"] if layout.warning else []
    return replace(loaded, doubts=[*doubts, *loaded.doubts])


def _assembled(settings: SuiteFile, loaded: Loaded, name: str, source: str) -> Suite:
    suite = Suite(
        name=name,
        cases=loaded.cases,
        source=source,
        prompt=settings.prompt,
        metric=settings.metric or next(iter(loaded.metrics), "score"),
        section=settings.section,
        doubts=tuple(loaded.doubts),
        metrics={**loaded.metrics, **settings.metrics},
        published=settings.published,
    )
    with located(settings.path or source):
        if suite.section and not any(suite.section in case.tags for case in suite.cases):
            raise InputError(f"no case has the tag {suite.section!r}.")
        return with_metrics(suite)


def with_metrics(suite: Suite) -> Suite:
    """With its cases ready for its own metrics, which are checked."""
    return (
        replace(suite, cases=prepare_cases(suite.metrics, suite.cases)) if suite.metrics else suite
    )
