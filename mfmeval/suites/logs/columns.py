"""Decides which of a log's fields holds each part of a sample."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mfmeval.core.errors import InputError, log
from mfmeval.files.cells import cell_text, is_blank, is_missing
from mfmeval.files.sheets import fold
from mfmeval.suites.logs.log import GROUP, RawLog
from mfmeval.suites.logs.options import LogOptions
from mfmeval.text.numbers import first_few
from mfmeval.text.spec import format_spec

CASE_COLUMNS = (
    *("case_id", "case", "id", "question_id", "idx", "sample_id", "item_id", "item"),
    "index",  # last, since it may be only the row number that pandas adds
)
_NAMES = {
    "case": CASE_COLUMNS,
    "question": ("question",),
    "answer": ("expected", "gold", "ground_truth", "target", "answer"),
    "model": ("model", "model_id", "model_name"),
    "prompt": ("prompt",),
    "repeat": ("repeat",),
}
_SCORES = ("score", "hit", "correct", "is_correct", "eval_score", "accuracy", "acc")
_REPLIES = (
    *("reply", "response", "response_text", "full_prediction", "prediction", "pred"),
    *("output", "model_output", "model_answer", "completion"),
)
_SHARED_MEDIA = (
    *("scene_name", "scene_id", "scene", "episode_history", "episode_id", "video_id", "videoID"),
    *("video", "video_name", "video_path", "video_file", "image_id", "imageId", "image_path"),
    *("image", "input_media"),
)
_MEDIA_FILES = (
    *("video", "video_name", "video_path", "video_file", "video_id", "videoID", "videos"),
    *("image", "image_name", "image_path", "image_file", "images", "file_name", "media"),
    "input_media",
)
_TAGS = (
    *("task", "task_type", "sub_task", "question_type", "question_category", "category"),
    *("l2-category", "l2_category", "sub_category", "subject", "domain", "difficulty", "split"),
    *("dataset", "is_multimodal"),
)
KNOWN = (
    *(name for names in _NAMES.values() for name in names),
    *(*_SCORES, *_REPLIES, "text", "group", "tags", "status", "choices"),
)
"""Names that locate a table's header, and that may be spelled in any case."""

_MAX_NAMED = 30
_LONGEST_NAME = 80
LONGEST_PATH = 500


@dataclass(frozen=True, kw_only=True)
class Columns:
    case: str
    score: str | None
    reply: str | None
    question: str | None
    answer: str | None
    model: str | None
    prompt: str | None
    repeat: str | None
    group: str | None
    tags: Sequence[str]
    media: Sequence[str]


def choose_columns(raw: RawLog, options: LogOptions, *, with_scores: bool) -> Columns:
    """By the options, or else by what the tool's reader knows, or else by their names."""
    if absent := [name for name in options.columns if name not in raw.columns]:
        raise InputError(f"{raw.path}: there is no column {n!r:.60}. {_found(raw)}" for n in absent)
    free = [name for name in raw.columns if name not in options.columns]
    found = {role: _column(raw, options, role, free) for role in _NAMES}
    if (prompt := found["prompt"]) and not _holds_names(raw, prompt, found["case"]):
        found["prompt"] = None
        if options.question is None:
            found["question"] = found["question"] or prompt
    reply = _reply_column(raw, options, free, with_scores)
    score = _score_column(raw, options, free) if with_scores else None
    case = found.pop("case")
    if case is None or not (score if with_scores else reply):
        raise _unmapped(raw, case, score if with_scores else reply, with_scores)
    columns = Columns(
        case=case,
        score=score,
        reply=None if reply == score else reply,
        group=_group_column(raw, options) if with_scores else None,
        tags=_tag_columns(raw, options) if with_scores else (),
        media=_media_columns(raw, options),
        **found,
    )
    warn_of_unused(raw.path, _unused(raw, columns))
    return columns


def _first(names: Sequence[str], columns: Sequence[str]) -> str | None:
    spelled = {fold(column): column for column in reversed(columns)}
    return next((spelled[fold(name)] for name in names if fold(name) in spelled), None)


def _column(raw: RawLog, options: LogOptions, role: str, free: Sequence[str]) -> str | None:
    given: str | None = getattr(options, role)
    if role in ("model", "prompt"):  # the option is a name, unless it is that of a column
        if given in free and raw.used is not None:
            return given
    elif given is not None:
        return given or None
    return raw.roles[role] if role in raw.roles else _first(_NAMES[role], free)


def _holds_names(raw: RawLog, column: str, case: str | None) -> bool:
    """A column `prompt` may name a way of asking, or hold the text that each case was asked in."""
    cases = defaultdict(set)
    for _, row in raw.rows:
        cases[cell_text(row.get(column) or "")].add(cell_text(row.get(case or "")))
    if any(len(name) > _LONGEST_NAME or "\n" in name for name in cases):
        return False
    everyone = set[str]().union(*cases.values())
    are_words = all(re.fullmatch(r"[\w.@=-]*", name, re.ASCII) for name in cases)
    return are_words or 2 * max(map(len, cases.values())) > len(everyone)


def _reply_column(
    raw: RawLog, options: LogOptions, free: Sequence[str], with_scores: bool
) -> str | None:
    """A reply that is only shown may be found by its name. One that is scored is never guessed."""
    if options.reply is not None:
        return options.reply or None
    return raw.roles.get("reply") or _first(_REPLIES if with_scores else ["reply"], free)


def _score_column(raw: RawLog, options: LogOptions, free: Sequence[str]) -> str | None:
    if options.score is not None:
        return options.score or None
    names = raw.scores if raw.scores is not None else [one for one in _SCORES if one in free]
    cells = {name: [row.get(name) for _, row in raw.rows] for name in names}
    if not (filled := [name for name in names if not all(map(is_missing, cells[name]))]):
        return None

    def differs(name: str) -> bool:
        pairs = zip(cells[name], cells[filled[0]], strict=True)
        return any(own != chosen and not is_missing(own) for own, chosen in pairs)

    if raw.scores and filled[0] != names[0]:
        log.warning("Warning: %s: no row has %s, so %s is used.", raw.path, names[0], filled[0])
    if others := list(filter(differs, filled[1:])):
        log.warning(
            "Warning: %s: the scores are those of %s. It also has %s: choose with score=NAME.",
            *(raw.path, filled[0], _listed(others)),
        )
    return filled[0]


def _group_column(raw: RawLog, options: LogOptions) -> str | None:
    if options.group is not None:
        return options.group or None
    if raw.roles.get("group") or (raw.used is not None and "group" in raw.columns):
        return raw.roles.get("group") or "group"
    if any(row.get(GROUP) for _, row in raw.rows) and raw.metrics:
        return GROUP  # the task's metric rests on them
    for name in (*_SHARED_MEDIA, GROUP):
        cells = [cell_text(row[name]) for _, row in raw.rows if row.get(name) not in (None, "", [])]
        if len(set(cells)) < len(cells) and max(map(len, cells)) < LONGEST_PATH:
            return name
    return None


def _media_columns(raw: RawLog, options: LogOptions) -> list[str]:
    if options.media is not None:
        return [options.media] if options.media else []
    return [name for name in _MEDIA_FILES if name in raw.columns]


def _tag_columns(raw: RawLog, options: LogOptions) -> list[str]:
    if options.tags is not None:
        needed = [tag for spec in raw.metrics.values() for tag in spec.get("average_over", ())]
        return list(dict.fromkeys([*needed, *options.tag_columns]))
    return [name for name in raw.columns if name in (*_TAGS, "tags") or name.startswith("tags.")]


def _unused(raw: RawLog, columns: Columns) -> list[str]:
    if raw.used is None:
        return []
    used = [*vars(columns).values(), *columns.tags, *columns.media, *raw.used]
    used += ["choices", "status"] if has_statuses(raw) else ["choices"]
    return [name for name in raw.columns if name not in used]


def warn_of_unused(path: Path, columns: Sequence[str]) -> None:
    if columns:
        log.warning("Warning: %s: these columns are not used: %s.", path, _listed(columns))


def has_statuses(raw: RawLog) -> bool:
    """Whether a column `status` holds words, as that of an export does."""
    cells = (row.get("status") for _, row in raw.rows)
    return raw.used is not None and any(not is_blank(c) and str(c).isalpha() for c in cells)


def _listed(names: Sequence[str]) -> str:
    return first_few([name[:40] for name in names], _MAX_NAMED)


def _found(raw: RawLog) -> str:
    return f"Found: {_listed(raw.columns)}."


def _unmapped(raw: RawLog, case: str | None, value: str | None, with_scores: bool) -> InputError:
    """Says what is missing, and which options would probably supply it."""
    role, key = ("score", "case") if with_scores else ("reply", "case_id")
    guess = {} if case else {key: _likely_case(raw) or "COLUMN"}
    reply = raw.roles.get("reply") or _first([*_REPLIES, "text"], raw.columns)
    if with_scores and value is None and reply and (raw.tool or not _likely_score(raw, case)):
        what = f"this file of {raw.tool}" if raw.tool else "it"
        return InputError(
            f"{raw.path}: {what} holds replies, but no score for each.{raw.advice} To score the "
            f"replies, use: mfmeval score SUITE --replies {raw.path}. If they have scores, name "
            f"those with score=COLUMN. {_found(raw)}"
        )
    if value is None:
        likely = _likely_score(raw, case or guess[key]) if with_scores else reply
        guess[role] = likely or (
            "answer" if "answer" in raw.columns and role == "reply" else "COLUMN"
        )
    lacking = " or ".join(repr(name) for name in guess)
    caution = "\nThat is right only if `answer` is not the gold answer."
    return InputError(
        f"{raw.path}: there is no column {lacking}. {_found(raw)} "
        f"Try: {format_spec(str(raw.path), guess)}"
        + (caution if guess.get("reply") == "answer" else "")
    )


def _likely_case(raw: RawLog) -> str | None:
    """The first of the columns that tell most rows apart, by short values."""

    def distinct(name: str) -> int:
        cells = {cell_text(row.get(name)) for _, row in raw.rows}
        return len(cells) if all(len(cell) <= _LONGEST_NAME for cell in cells) else 0

    named = [name for name in raw.columns if fold(name).endswith("id")]
    return max(named or raw.columns, key=distinct, default=None)


def _likely_score(raw: RawLog, case: str | None) -> str | None:
    def is_mark(cell: object) -> bool:
        text = cell_text(cell).lower()
        return is_missing(cell) or text in ("true", "false") or text.replace(".", "").isdecimal()

    others = (name for name in reversed(raw.columns) if name != case and name not in KNOWN)
    return next((n for n in others if all(is_mark(row.get(n)) for _, row in raw.rows)), None)
