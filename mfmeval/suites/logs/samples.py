"""Turns a log's rows into samples, with scores from 0 to 1."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mfmeval.core.errors import InputError, located, log, read_each
from mfmeval.core.request import Stop
from mfmeval.files.cells import cell_text, is_blank, is_missing, parse_count, parse_number
from mfmeval.suites.cells import label
from mfmeval.suites.logs.answers import VALUE
from mfmeval.suites.logs.columns import LONGEST_PATH, Columns, choose_columns, has_statuses
from mfmeval.suites.logs.log import (
    ASKED,
    CHOICES,
    ERROR,
    NOT_A_REPLY,
    PART,
    STOP,
    TOKENS,
    VERDICTS,
    Log,
    RawLog,
    Row,
    Sample,
)
from mfmeval.suites.logs.media_names import short_path
from mfmeval.suites.logs.options import LogOptions, Scale

MAX_REPEAT = 999
STOPS: dict[str, Stop] = {"truncated": "length", "blocked": "blocked"}
"""By the status that an export gives a row."""

_WORDS = dict.fromkeys(("true", "yes", "correct", "pass"), 1.0)
_WORDS |= dict.fromkeys(("false", "no", "incorrect", "fail"), 0.0)
_NO_SCORE = ("na", "none", "-")
_NO_GOLD = ("", "hidden", "?")
_TOTALS = ("total", "sum", "average", "avg", "mean", "overall")
_ROUNDING = 1e-9


def read_samples(raw: RawLog, options: LogOptions, *, with_scores: bool) -> Log:
    if not raw.rows:
        raise InputError(f"{raw.path}: the file holds no rows.")
    columns = choose_columns(raw, options, with_scores=with_scores)
    with located(raw.path):
        scale = options.marks
    scores = _scores(raw, columns.score, scale) if columns.score else [None] * len(raw.rows)
    # The option renames a log's one model. In a table it is for the rows that name none.
    model = options.model if options.model not in (None, "", columns.model) else raw.model
    prompt = options.prompt if options.prompt not in ("", columns.prompt) else None
    statuses = has_statuses(raw)

    def read(index: int) -> Sample:
        where, row = raw.rows[index]
        if statuses:
            row = _with_status(row)
        if row.get(NOT_A_REPLY) and not with_scores:
            row = row | {ERROR: row[NOT_A_REPLY]}
        return _sample(where, row, columns, scores[index], model, prompt)

    samples = read_each(((where, index) for index, (where, _) in enumerate(raw.rows)), read)
    _warn(raw, options, columns, samples)
    return Log(
        path=raw.path,
        samples=samples,
        tool=raw.tool,
        task=options.task or raw.task,
        scorer=columns.score,
        headline=_headline(raw.headlines.get(columns.score or ""), scale),
        metrics=raw.metrics,
        scale=scale or (0, 1),
        reply_is_guessed=columns.reply == VALUE and options.reply is None,
    )


def _with_status(row: Row) -> Row:
    status = cell_text(row.get("status")).lower()
    if status == "error":
        return row | {ERROR: "its status in the table is error."}
    return row | {STOP: STOPS.get(status, "end")}


def _sample(
    where: str,
    row: Row,
    columns: Columns,
    score: float | None,
    model: str | None,
    prompt: str | None,
) -> Sample:
    def cell(column: str | None) -> Any:
        return None if column is None else row.get(column)

    if not (case_id := _text(row.get(columns.case))):
        raise InputError(f"the row has no {columns.case}.")
    if columns.score and case_id.lower() in _TOTALS:
        raise InputError(f"{case_id!r} looks like a row of totals, and not a case. Remove it.")
    reply, choices = cell(columns.reply), row.get(CHOICES, row.get("choices"))
    extracted, explanation = row.get(VERDICTS, {}).get(columns.score, (None, None))
    return Sample(
        where=where,
        id=label(case_id) if columns.score else case_id,
        model=_text(cell(columns.model)) or model,
        prompt=_text(cell(columns.prompt)) or prompt,
        repeat=parse_count(cell(columns.repeat), "repeat", MAX_REPEAT) or 0,
        question=_text(cell(columns.question)),
        choices=tuple(map(cell_text, choices)) if isinstance(choices, list) else (),
        gold=_gold(cell(columns.answer)),
        media=tuple(dict.fromkeys(_files([row.get(name) for name in columns.media]))),
        asked=_text(row.get(ASKED)) or None,
        reply=reply if isinstance(reply, str) else None if is_blank(reply) else _as_json(reply),
        stop=row.get(STOP, "end"),
        tokens=row.get(TOKENS, (None, None)),
        score=None if row.get(ERROR) else score,
        extracted=_text(extracted) or None,
        explanation=_text(explanation) or None,
        error=row.get(ERROR),
        tags=_tags(row, columns.tags),
        group=None if (group := cell(columns.group)) == [] else _text(group) or None,
        part=row.get(PART),
    )


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _text(cell: object) -> str:
    return "" if is_blank(cell) else cell_text(cell)


def _files(cell: object) -> Iterator[str]:
    """A cell that is too long for a path holds the picture itself."""
    if isinstance(cell, list):
        yield from (name for one in cell for name in _files(one))
    elif isinstance(cell, Mapping):
        yield from _files(cell.get("path"))
    elif not isinstance(cell, bytes) and 0 < len(text := _text(cell)) < LONGEST_PATH:
        yield short_path(text)


def _gold(cell: object) -> str | list[str] | None:
    if isinstance(cell, list):
        texts = list(filter(None, map(_text, cell)))
        return texts[0] if len(texts) == 1 else texts or None
    return None if _text(cell) in _NO_GOLD else _text(cell)


def _tags(row: Row, columns: Sequence[str]) -> dict[str, str]:
    found: dict[str, Any] = {}
    for name in columns:
        cell = row.get(name)
        if name == "tags" and isinstance(cell, str) and cell.startswith("{"):
            with suppress(ValueError, RecursionError):
                cell = json.loads(cell)
        elif name == "tags" and isinstance(cell, str) and "=" in cell:
            cell = {k.strip(): v for k, _, v in (pair.partition("=") for pair in cell.split(";"))}
        found |= cell if isinstance(cell, Mapping) else {name.removeprefix("tags."): cell}
    return {name: text for name, cell in found.items() if (text := _text(cell))}


def _mark(cell: object) -> float | None:
    text = cell_text(cell).lower()
    if is_missing(cell) or text in _NO_SCORE:
        return None
    return _WORDS[text] if text in _WORDS else parse_number(cell)


def _scores(raw: RawLog, column: str, scale: Scale | None) -> list[float | None]:
    if column in raw.lower_is_better and scale is None:
        raise InputError(
            f"{raw.path}: a lower {column} is better, and here a higher score is. "
            "Give its scale from worst to best, as in scale=1-0."
        )
    cells = [(where, None if row.get(ERROR) else row.get(column)) for where, row in raw.rows]
    try:
        marks = read_each(cells, _mark)
    except InputError as error:
        advice = (
            f"{raw.path}: a score in {column!r} should be a number, true or false. "
            f"To score replies, use: mfmeval score SUITE --replies {raw.path}"
        )
        raise InputError([*error.problems[:3], advice]) from None
    shares = [mark if mark is None or scale is None else scale.share(mark) for mark in marks]
    for (where, _), mark, share in zip(cells, marks, shares, strict=True):
        if share is None or -_ROUNDING <= share <= 1 + _ROUNDING:
            continue
        if scale is not None:
            raise InputError(
                f"{where}: the score {mark:g} is not on the scale from {scale.worst:g} to "
                f"{scale.best:g}. Correct it, or give another scale=."
            )
        given = [one for one in marks if one is not None]
        raise InputError(
            f"{where}: the score {mark:g} is not from 0 to 1. Those in {column!r} run from "
            f"{min(given):g} to {max(given):g}. Add their scale to the file's name as "
            "scale=WORST-BEST, such as ,scale=1-5 or ,scale=0-100."
        )
    return [None if share is None else min(1.0, max(0.0, share)) for share in shares]


def _headline(figure: float | None, scale: Scale | None) -> float | None:
    if figure is None or not math.isfinite(figure):
        return None
    return scale.share(figure) if scale else figure


def _warn(raw: RawLog, options: LogOptions, columns: Columns, samples: Sequence[Sample]) -> None:
    for key in ("model", "prompt"):
        given = getattr(options, key)
        if given and given not in {getattr(one, key) for one in (columns, *samples)}:
            log.warning(
                "Warning: %s: %s=%s is not used, as every row names its own.", raw.path, key, given
            )
    outcome = (
        "They keep the scores that the log gives them." if columns.score else "They are errors."
    )
    for why, rows in Counter(row.get(NOT_A_REPLY) for _, row in raw.rows).items():
        if why:
            log.warning("Warning: %s: %s of its rows %s. %s", raw.path, f"{rows:,}", why, outcome)
