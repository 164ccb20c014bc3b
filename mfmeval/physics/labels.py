"""Reads tables of clips as people write them: a clip's name, and its label or verdict."""

import re
from collections.abc import Iterable
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.files.cells import cell_text, is_missing
from mfmeval.files.tables import Table
from mfmeval.physics.taxonomy import Taxonomy, categories_in, slug

CLIP_COLUMNS = (
    *("clip", "video", "file", "media", "path", "videopath", "video_name", "filename"),
    *("video_id", "clip_id", "case_id", "id"),
)
LABEL_COLUMNS = ("violation", "glitch", "label", "answer")
CATEGORY_COLUMNS = ("categories", "category")
VIDEO_SUFFIXES = (".mp4", ".mkv", ".webm", ".mov", ".avi", ".gif", ".m4v", ".mpg", ".mpeg", ".ts")

_FAULTY = "true yes y 1 violation violations glitch glitchy faulty buggy abnormal impossible"
_NORMAL = "false no n 0 none normal correct ok possible no-violation no-glitch non-buggy"
_TRUTH = dict.fromkeys(_FAULTY.split(), True) | dict.fromkeys(_NORMAL.split(), False)
_NUMBER = re.compile(r"([01])[.,]0++")
_SEPARATOR = re.compile(r"[,;|+\n]")


def truth(value: Any) -> bool | None:
    """True for a word that means a failure, False for one that means none, else None."""
    text = str(value).strip()
    if number := _NUMBER.fullmatch(text):
        return number[1] == "1"
    return _TRUTH.get(slug(text)) if text[:1].isalnum() else None


def read_label(value: Any, taxonomy: Taxonomy) -> bool | list[str]:
    """False, True, or category ids in the taxonomy's order. Raises `InputError`."""
    if not isinstance(value, list | tuple):
        if whole := taxonomy.find(str(value)):
            return [whole.id]
        if (flag := truth(value)) is not None:
            return flag
        if not isinstance(value, str) or not any(map(str.isalpha, value.replace("[]", "x"))):
            raise InputError(f"the label {value!r:.60} should be true, false or categories.")
        value = [name for name in _SEPARATOR.split(value) if slug(name)]
    if len(value) == 1 and truth(value[0]) is not None and not taxonomy.find(str(value[0])):
        return bool(truth(value[0]))
    return taxonomy.resolve(str(name).strip() for name in value) or False


def combine(flag: Any, categories: Any, taxonomy: Taxonomy) -> bool | list[str] | None:
    """One label from a row's two cells, of which either or both may be blank."""
    given = [read_label(cell, taxonomy) for cell in (flag, categories) if not is_missing(cell)]
    if len(given) == 2 and given[0] is True and given[1] is False:
        return True  # a failure that fits no category
    return merge(given, taxonomy) if given else None


def merge(labels: Iterable[bool | list[str]], taxonomy: Taxonomy) -> bool | list[str]:
    """The label of a clip that was given all of these."""
    labels = list(labels)
    if any(labels) != all(labels):
        raise InputError("the clip is marked both as normal and as faulty.")
    named = [name for one in labels for name in categories_in(one)]
    return taxonomy.resolve(named) or any(labels)


def no_column(table: Table, what: str, advice: str) -> InputError:
    return table.lacks(f"no column is known to hold {what}. {advice}")


def clip_name(cell: Any) -> str:
    """A clip's path or id as a table gives it, with forward slashes."""
    cell = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if is_missing(cell) or isinstance(cell, list | dict) or "\0" in str(cell):
        raise InputError("the row should name one clip.")
    return cell_text(cell).replace("\\", "/").removeprefix("./")


def without_suffix(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if stem and f".{suffix.lower()}" in VIDEO_SUFFIXES else name
