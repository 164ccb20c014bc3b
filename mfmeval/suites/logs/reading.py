"""Finds out which tool wrote a file or folder, and reads it as a log."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.files.json import json_rows
from mfmeval.files.paths import user_path
from mfmeval.files.sheets import fold
from mfmeval.files.tables import Table, read_table
from mfmeval.files.text import encoded_as, read_text
from mfmeval.suites.logs import answers, inspect_ai, lmms_eval, vlmevalkit
from mfmeval.suites.logs.archive import open_archive
from mfmeval.suites.logs.columns import CASE_COLUMNS, KNOWN
from mfmeval.suites.logs.log import PART, Log, RawLog
from mfmeval.suites.logs.options import LogOptions, log_options
from mfmeval.suites.logs.samples import read_samples
from mfmeval.text.numbers import first_few
from mfmeval.text.spec import parse_spec, path_exists

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_JSON = (".json", ".jsonl", ".ndjson")
_LOGS = (".eval", *_JSON, ".xlsx", ".csv", ".tsv", ".parquet")
_FORMS = {
    "inspect": "a log of Inspect AI, which is an .eval file or a JSON object with `eval`",
    "lmms-eval": "a file of lmms-eval's samples, whose rows have doc_id and resps",
    "vlmevalkit": "a sheet of VLMEvalKit, which has the columns index and prediction",
}
_MAX_NAMED = 8


def read_named_log(spec: str) -> Log:
    """The log in `PATH[,key=value...]`, with its scores."""
    name, options = parse_spec(spec, path_exists)
    if not path_exists(name):
        raise InputError(f"{name}: no such file or folder.")
    with encoded_as(options.pop("encoding", None), user_path(name), name):
        return read_log(user_path(name), options, with_scores=True)


def read_log(path: Path, given: Mapping[str, str], *, with_scores: bool) -> Log:
    """`with_scores` requires the log's own scores. Without it, the log must hold replies."""
    options = log_options(path, given, with_scores=with_scores)
    raw = _from_folder(path, options) if path.is_dir() else _from_file(path, options)
    return read_samples(raw, options, with_scores=with_scores)


def is_from_a_tool(path: Path) -> bool:
    """Whether it is a log of Inspect AI or lmms-eval, which nothing else can be taken for."""
    with suppress(InputError):
        return path.is_file() and _from_file(path, LogOptions()).used is None
    return False


def _from_file(path: Path, options: LogOptions) -> RawLog:
    try:
        raw = _recognised(path, options)
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        # The readers follow each tool's own layout, which a file may only resemble.
        raise InputError(
            f"{path}: this looks like another tool's log, but is not laid out as one "
            f"({type(error).__name__}: {error!s:.100}). Save its results as a table."
        ) from None
    if raw is None:
        raise InputError(f"{path}: this is not {_FORMS[options.format or '']}.")
    return raw


def _recognised(path: Path, options: LogOptions) -> RawLog | None:
    """None if it is not of the format that the options name."""

    def may_be(name: str) -> bool:
        return options.format in (None, name)

    start = _start_of(path)
    if start.startswith(b"SQLite format 3"):
        raise InputError(f"{path}: this is a database, not a log. A run needs no importing.")
    if start.startswith(_ZIP):
        if inspect_ai.is_archive(path):
            if not may_be("inspect"):
                raise InputError(f"{path}: this is a log of Inspect AI. Leave format= out.")
            return inspect_ai.read_archive(path)
        _check_is_workbook(path)
    elif path.suffix.lower() == ".eval":
        raise InputError(f"{path}: this is not a log of Inspect AI: an .eval file is a zip.")
    elif (document := _sole_object(path, start, options)) is not None:
        if may_be("inspect") and inspect_ai.is_document(document):
            return inspect_ai.read_document(path, document)
        if may_be("lmms-eval") and lmms_eval.is_document(document):
            return lmms_eval.read_document(path, document)
        if may_be("lmms-eval") and lmms_eval.is_results(document):
            return _from_file(_the_one(path, lmms_eval.samples_of(path, document)), options)
        return _from_object(path, document) if may_be("table") else None
    table = _table(path, options)
    if may_be("lmms-eval") and lmms_eval.is_samples(table.columns):
        return lmms_eval.read_samples(path, table.records())
    if may_be("vlmevalkit") and vlmevalkit.is_sheet(table.columns):
        return vlmevalkit.read_sheet(table)
    return answers.from_table(table) if may_be("table") else None


def _table(path: Path, options: LogOptions) -> Table:
    try:
        return read_table(path, optional=[*KNOWN, *options.columns])
    except InputError as error:
        if path.suffix.lower() in (*_LOGS, ".txt"):
            raise
        what = f"{path}: this is not a log of Inspect AI or lmms-eval, nor a readable table."
        raise InputError([what, error.problems[0]]) from None


def _start_of(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(1000)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


def _check_is_workbook(path: Path) -> None:
    with open_archive(path) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise InputError(
                f"{path}: this zip file is neither a log of Inspect AI nor an Excel workbook. "
                "If it holds logs, unpack it and name them."
            )


def _sole_object(path: Path, start: bytes, options: LogOptions) -> dict[str, Any] | None:
    """The file's one JSON object, unless that is the only row of a table."""
    if path.suffix.lower() not in _JSON and not start.lstrip().startswith(b"{"):
        return None
    if (text := read_text(path)).lstrip().startswith("["):
        return None
    rows = list(islice(json_rows(text, str(path)), 2))
    if len(rows) != 1 or not isinstance(document := rows[0].value, dict):
        return None
    ids = map(fold, (*CASE_COLUMNS, "doc_id", options.case or "id"))
    return document if set(ids).isdisjoint(map(fold, document)) else None


def _from_object(path: Path, document: Mapping[str, Any]) -> RawLog:
    if (raw := answers.from_object(path, document)) is None:
        keys = ", ".join(key[:40] for key in islice(document, _MAX_NAMED))
        raise InputError(
            f"{path}: this JSON object is not a log of Inspect AI or lmms-eval, and does not hold "
            f"a row or a value for each case. Its keys: {keys}. Name the file that has each "
            "case's result, or save the results as a table."
        )
    return raw


def _from_folder(folder: Path, options: LogOptions) -> RawLog:
    for depth in ("", "*/"):
        if found := sorted(folder.glob(f"{depth}*samples_*.json*")):
            return _from_file(_the_one(folder, found), options)
    if (folder / "run.db").is_file():
        raise InputError(
            f"{folder} is a run of mfmeval, not a log. `mfmeval export` writes its rows as a table."
        )
    files = sorted(f for f in folder.iterdir() if f.is_file() and f.suffix.lower() in _LOGS)
    if not files:
        raise InputError(f"{folder}: there is no log in this folder. Name the file itself.")
    if folder / "results.json" in files:
        return _from_file(folder / "results.json", options)
    if all(file.suffix.lower() == ".json" for file in files):
        first = _from_file(files[0], options)
        if _has_splits(first):
            logs = [first, *(_from_file(file, options) for file in files[1:])]
            if all(map(_has_splits, logs)):
                return answers.joined(folder, logs)
    if len(files) == 1 and files[0].suffix == ".eval":
        return _from_file(files[0], options)
    raise _name_them(folder, files)


def _has_splits(raw: RawLog) -> bool:
    return bool(raw.rows) and PART in raw.rows[0][1]


def _the_one(place: Path, files: Sequence[Path]) -> Path:
    if len(files) > 1:
        raise _name_them(place, files)
    return files[0]


def _name_them(place: Path, files: Sequence[Path]) -> InputError:
    names = first_few(list(map(str, files)), _MAX_NAMED)
    return InputError(f"{place}: name the files that you mean, from among {names}.")
