"""Reads replies that were made elsewhere."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from mfmeval.core import registry
from mfmeval.core.case import Case
from mfmeval.core.errors import InputError, log, read_each, unknown
from mfmeval.core.request import Reply
from mfmeval.core.strategy import question_of
from mfmeval.core.suite import Recorded, Suite
from mfmeval.files.cells import CUT, cell_text, is_blank, is_missing, parse_count, parse_number
from mfmeval.files.paths import user_path
from mfmeval.files.tables import read_table
from mfmeval.files.text import encoded_as
from mfmeval.suites.logs.columns import warn_of_unused
from mfmeval.suites.logs.reading import is_from_a_tool
from mfmeval.suites.logs.replies import replies_in_log
from mfmeval.suites.logs.samples import MAX_REPEAT as MAX_REPEAT
from mfmeval.suites.logs.samples import STOPS
from mfmeval.text.spec import parse_spec, path_exists

_NAMES = ("model", "prompt")
_OPTIONAL = [*_NAMES, "repeat", "confidence", "status", "asked"]
_OF_EXPORTS = ["metrics", "answer"]
"""Only looked at to find the rows of an export that cannot be scored again."""
_NOT_AVAILABLE = ("NA", "None", "-")
_OF_LOGS = ("format", "case_id", "case", "reply")
"""Options that say how to read a file as a log."""
_Row: TypeAlias = Mapping[str, Any] | Recorded
"""A row of a replies file, or what an importer has read."""


def read_replies(spec: str | Path, suite: Suite) -> list[Recorded]:
    """The replies in `FILE[,key=value...]`: a replies file, what an importer reads, or a log.

    The options `model` and `prompt` name the replies that have no such name of their own.
    """
    name, options = parse_spec(str(spec), path_exists)
    path = user_path(name)
    if not os.path.exists(path):
        raise InputError(f"{path}: no such file or folder.")
    names = {key: options.pop(key) for key in _NAMES if key in options}
    with encoded_as(options.pop("encoding", None), path, name):
        if (records := _records(path, suite, options)) is None:
            records, names = replies_in_log(path, suite, options | names), {}
    if not (replies := _distinct(records, suite, names)):
        raise InputError(f"{path}: there are no replies in it.")
    for key, given in names.items():
        if all(getattr(reply, key) != given for reply in replies):
            log.warning(
                "Warning: %s: %s=%s is not used, as every row names its own.", path, key, given
            )
    is_known = suite.benchmark in registry.names("suites")
    takes_scores = is_known and registry.load("suites", suite.benchmark or "").takes_scores
    return _graded(replies, path) if takes_scores else replies


def refuse_options(path: Path, options: Mapping[str, str]) -> None:
    """For a format that has no options of its own."""
    if options:
        known = (*_NAMES, "encoding")
        raise InputError(f"{path}: {unknown('option', key, known)}" for key in options)


def _records(
    path: Path, suite: Suite, options: Mapping[str, str]
) -> Iterable[tuple[str, _Row]] | None:
    """None for a file that is to be read as a log."""
    try:
        table = read_table(path, expect=["case_id", "reply"], optional=_OPTIONAL + _OF_EXPORTS)
    except InputError:
        imported = _imported(path, suite, options)
        return None if imported is None else ((str(path), reply) for reply in imported)
    if not set(_OF_LOGS).isdisjoint(options):
        return None
    refuse_options(path, options)
    used = ("case_id", "reply", *_OPTIONAL)
    warn_of_unused(path, [name for name in table.columns if name not in used])
    return table.records()


def _graded(replies: list[Recorded], path: Path) -> list[Recorded]:
    """If most replies are numbers, each of those becomes a yes or a no, with its confidence."""
    numbers = {}
    for index, reply in enumerate(replies):
        with suppress(InputError):
            numbers[index] = parse_number(reply.text)
    if 2 * len(numbers) < len(replies):
        return replies
    for index, yes in numbers.items():
        if not 0 <= yes <= 1:
            raise InputError(
                f"{path}: case {replies[index].case_id} has the score {yes!r}, which is not a "
                "probability from 0 to 1."
            )
        text, confidence = ("Yes", yes) if yes >= 0.5 else ("No", 1 - yes)
        replies[index] = replace(replies[index], reply=text, confidence=confidence)
    return replies


def _imported(path: Path, suite: Suite, options: Mapping[str, str]) -> list[Recorded] | None:
    importers = (registry.load("importers", name) for name in registry.names("importers"))
    results = (importer(path, suite, options) for importer in importers)
    try:
        return next((found for found in results if found is not None), None)
    except InputError:  # some importers take any file for theirs
        if set(_OF_LOGS).isdisjoint(options) and not is_from_a_tool(path):
            raise
        return None


def _reply(row: Mapping[str, Any]) -> Recorded | None:
    """An empty reply is a reply. A null one is not, and neither is the row of an error."""
    case_id, status, model, prompt = (
        "" if is_blank(row.get(key)) else cell_text(row[key])
        for key in ("case_id", "status", *_NAMES)
    )
    if not case_id or "reply" not in row:
        raise InputError(f"the row has no {'reply' if case_id else 'case_id'}.")
    repeat = parse_count(row.get("repeat"), "repeat", MAX_REPEAT) or 0
    if "rotations" in str(row.get("metrics")):
        raise InputError("a `circular` row cannot be scored from one of its replies.")
    if status == "error" or ((reply := row["reply"]) != "" and is_blank(reply)):
        return None
    text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
    if status and text.endswith(CUT):
        raise InputError("the reply was cut to fit a workbook. Export the run as .jsonl instead.")
    return Recorded(
        *(case_id, text, model or None, prompt or None, repeat),
        stop=STOPS.get(status, "end"),
        confidence=_confidence(row.get("confidence")),
        asked=None if is_blank(row.get("asked")) else str(row["asked"]),
    )


def _confidence(cell: object) -> float | None:
    if is_missing(cell) or cell in _NOT_AVAILABLE:
        return None
    text = str(cell).strip()
    with suppress(InputError):
        # A probability has no thousands, so `0,125` and `1,000` are not ambiguous here.
        value = parse_number(text.removesuffix("%").replace(",", "."))
        if 0 <= (value := value / 100 if text.endswith("%") else value) <= 1:
            return value
    raise InputError(
        f"confidence {text!r:.40} should be the probability of the reply's answer: a number from "
        "0 to 1, or a percentage such as 85%. To leave the column out, give it another name."
    )


def _check_reads_alike(reply: Recorded, exported: object, case: Case) -> None:
    """A reply to another question is read as one to the case's, which can turn it around."""
    if is_blank(exported) or case.kind == "open":
        return
    answer = question_of(case, registry.checker_for(case.kind)).read(Reply(reply.text, reply.stop))
    if _as_cell(answer) != _as_cell(exported):
        raise InputError(
            "the reply answers another question than its case's (see `asked`), and only its prompt "
            "can read it. Run that prompt again, or leave its rows out."
        )


def _as_cell(answer: object) -> str:
    """The same for a value and for its cell in a CSV export."""
    is_nested = isinstance(answer, list | dict)
    return (json.dumps(answer, ensure_ascii=False) if is_nested else cell_text(answer)).lower()


def _distinct(
    records: Iterable[tuple[str, _Row]], suite: Suite, names: Mapping[str, str]
) -> list[Recorded]:
    """One reply for each case, model, prompt and repeat."""
    cases = {case.id: case for case in suite.cases}
    found: dict[tuple[object, ...], tuple[str, Recorded]] = {}

    def add(record: tuple[str, _Row]) -> None:
        where, row = record
        if (reply := row if isinstance(row, Recorded) else _reply(row)) is None:
            return
        if reply.case_id not in cases:
            raise InputError(
                f"{suite.name} has no case {reply.case_id!r:.100}. "
                f"Its ids look like {suite.cases[0].id!r}."
            )
        if reply.asked and not isinstance(row, Recorded):
            _check_reads_alike(reply, row.get("answer"), cases[reply.case_id])
        if names:
            model, prompt = reply.model or names.get("model"), reply.prompt or names.get("prompt")
            reply = replace(reply, model=model, prompt=prompt)
        key = (reply.case_id, reply.model, reply.prompt, reply.repeat)
        earlier, first = found.setdefault(key, (where, reply))
        if first is not reply and first != reply:
            raise InputError(
                f"a duplicate reply to {reply.case_id!r}, after {earlier}. "
                "Remove one, or tell them apart by model, prompt or repeat."
            )

    read_each(((where, (where, row)) for where, row in records), add)
    return [reply for _, reply in found.values()]
