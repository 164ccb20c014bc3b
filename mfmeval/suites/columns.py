"""What a table's columns are taken for without being told, and what they might be."""

import fnmatch
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any

from mfmeval.core.case import letters
from mfmeval.files.cells import cell_text, is_blank
from mfmeval.files.sheets import fold
from mfmeval.suites import cells
from mfmeval.suites.choices import SEVERAL_LETTERS
from mfmeval.suites.mapping import ROW
from mfmeval.suites.media_cells import is_embedded, media_in
from mfmeval.suites.rows import Rows
from mfmeval.suites.schema import FIELDS

_SAMPLE = 200
_ORDER = ("id", "kind", "question", "choices", "answer", "answer_base", "media", "ignore")
"""Of the options in a suggested mapping."""
_EITHER_BASE = "0-or-1"
"""Both fit, so the mapping is refused until the user has chosen."""
_IDS = ("questionid", "qid", "idx", "index", "sampleid", "problemid", "pid", "uid", "key")
_TAGS = (
    *("category", "subcategory", "l2category", "questiontype", "task", "subtask", "tasktype"),
    *("subject", "topic", "domain", "difficulty", "split"),
)
_MEDIA = re.compile(r"(?:image|video)s?\d*(?:(?:path|file|filename)s?)?|filenames?")
_ABOUT_MEDIA = re.compile("image|img|video|pic|photo|frame|clip|file|path")
_BARE_NAME = re.compile(r"(?!\w+://)\S+")
_LIKE = {
    "question": ("query", "prompt", "problem", "text", "input", "instruction", "q"),
    "choices": ("options", "a", "optiona", "choicea", "option"),
    "answer": ("correctanswer", "groundtruth", "gold", "expected", "target", "label", "solution"),
    "media": ("image", "images", "video", "videos", "imagepath", "videopath", "img", "frames"),
}
_LESS_LIKE_ANSWER = re.compile(r"gt|ans|answers|correct|.*answer.*|(?:gold|gt|correct|label).+")


def matching(patterns: Sequence[str], columns: Collection[str]) -> set[str]:
    """The columns that `ignore` names, each by itself or by a pattern such as `meta_*`."""
    names = [name for own in patterns for name in (own, *re.split(r"[+|]", own))]
    return {
        c
        for c in columns
        if any(fnmatch.fnmatch(fold(c), fold(name)) or c == name for name in names)
    }


def recognise(rows: Rows, free: Sequence[str], taken: Collection[str]) -> dict[str, Any]:
    """Rules for the fields that are not `taken`, where the field's usual names leave no doubt."""
    folded = {fold(name): name for name in free}
    found: dict[str, Any] = {}
    if "media" not in taken and (media := _media_columns(rows, free)):
        found["media"] = media if len(media) > 1 else media[0]
    if "choices" not in taken:
        if "options" in folded:
            found["choices"] = folded["options"]
        elif lettered := _lettered_columns(folded):
            found["choices"] = lettered
    if "question" not in taken and {"text", "questionid"} <= folded.keys() and "media" in found:
        found["question"] = folded["text"]  # LLaVA's files of questions
    return found


def recognise_more(rows: Rows, free: Sequence[str], taken: Collection[str]) -> dict[str, Any]:
    """The id, tags and candidates of a data set that was not written for mfmeval."""
    folded = {fold(name): name for name in free}
    found: dict[str, Any] = {f"tags.{folded[tag]}": folded[tag] for tag in _TAGS if tag in folded}
    found = {
        field: name for field, name in found.items() if field not in taken and _is_plain(rows, name)
    }
    if "candidates" in folded and "choices" not in taken:
        found["choices"] = folded["candidates"]
    names = (folded[name] for name in _IDS if name in folded)
    if "id" not in taken and (unique := next((n for n in names if _is_unique(rows, n)), None)):
        found["id"] = unique
    return found


def _is_plain(rows: Rows, column: str) -> bool:
    return all(isinstance(cell, str | int | float) for cell in rows.cells(column))


def _is_unique(rows: Rows, column: str) -> bool:
    own = {cell_text(cell) for cell in rows.cells(column)}
    return _is_plain(rows, column) and len(own) == len(rows.rows)


def _media_columns(rows: Rows, free: Sequence[str]) -> list[str]:
    named = [name for name in free if _MEDIA.fullmatch(fold(name))]
    held = [name for name in named if any(any(media_in(cell)) for cell in rows.cells(name))]
    if inside := [name for name in held if holds_embedded(rows, name)]:
        held = inside  # the others only give the names that those files had
    stems = {re.sub(r"s?\d*\Z", "", fold(name)) for name in held}
    if len(stems) > 1 and stems != {"image", "video"}:
        return []
    # An empty column of the same series is no unused one.
    empty = [name for name in named if held and next(rows.cells(name), None) is None]
    return sorted(held + [name for name in empty if name[-1].isdigit()], key=_by_number)


def _by_number(name: str) -> tuple[str, int]:
    stem = name.rstrip("0123456789")
    return fold(stem), int(name[len(stem) :][:9] or 0)


def holds_media(rows: Rows, column: str) -> bool:
    """Whether any of its cells is a picture or clip, or most are named as one."""
    # A sentence or a web page may end in a file's name too.
    is_name = (lambda text: True) if _ABOUT_MEDIA.search(fold(column)) else _BARE_NAME.fullmatch
    marks = [any(map(is_name, media_in(cell))) for cell in _sample(rows, column)]
    return 2 * sum(marks) > len(marks) or holds_embedded(rows, column)


def holds_embedded(rows: Rows, column: str) -> bool:
    return any(is_embedded(one) for cell in rows.cells(column) for one in media_in(cell))


def _lettered_columns(folded: Mapping[str, str]) -> list[str]:
    for stem in ("", "option", "choice"):
        names = [f"{stem}{letter.lower()}" for letter in letters(26)]
        count = next((n for n, name in enumerate(names) if name not in folded), len(names))
        if count > 1:
            return [folded[name] for name in names[:count]]
    return []


def misspelt(rows: Rows, unused: Sequence[str], mapped: Collection[str]) -> Iterator[str]:
    """Passing over such a column would run the cases without their media, options or answers."""
    for column in unused:
        name = fold(column).rstrip("0123456789")
        meant = [field for field, names in _LIKE.items() if name in names and field != "question"]
        for field in meant or get_close_matches(name[:40], FIELDS, n=1, cutoff=0.8):
            lacking = (n for n, row in enumerate(rows.rows) if field not in row)
            at = next((n for n in lacking if not is_blank(rows.rows[n].get(column))), None)
            if at is not None and field not in mapped:
                yield (
                    f"{rows.where(at)}: {column!r} is not a field. Did you mean {field!r}? "
                    f"If not, add ,tags={column} or ,context={column} or ,ignore={column}."
                )


def guess(rows: Rows, unused: Sequence[str], copied: Mapping[str, list[str]]) -> dict[str, str]:
    """Options that would probably make the table load. `copied` has the fields that it has."""
    found: dict[str, str] = {}
    media = [name for name in unused if holds_media(rows, name)]
    rest = [name for name in unused if name not in media]
    for field, pick in (("choices", _choices), ("answer", _answer), ("question", _question)):
        close = [name for name in rest if get_close_matches(fold(name)[:40], [field], 1, 0.8)]
        if field not in copied and (names := close[:1] or pick(rows, rest)):
            found[field] = "+".join(names)
            rest = [name for name in rest if name not in names]
    own = {field: rule.split("+") for field, rule in found.items()} | dict(copied)
    if (base := _base(rows, own.get("answer", []), own.get("choices", []))) is not None:
        found["answer_base"] = base
    if "kind" not in copied and (kind := _kind(rows, own.get("answer", []), "choices" in own)):
        found["kind"] = kind
    if media:
        every = [*copied.get("media", []), *media]
        inside = [name for name in every if holds_embedded(rows, name)]
        shown = [name for name in inside or every if "mask" not in fold(name)]
        found |= {"media": "+".join(shown)} if shown else {}
        found |= {"ignore": "+".join(n for n in every if n not in shown)} if shown != every else {}
    ids = [cell_text(cell) for name in copied.get("id", ())[:1] for cell in rows.cells(name)]
    if len(set(ids)) < len(ids):
        found["id"] = ROW
    elif "id" not in copied and (named := recognise_more(rows, rest, ()).get("id")):
        found["id"] = named
    return {key: found[key] for key in sorted(found, key=_ORDER.index)}


def _sample(rows: Rows, column: str) -> list[Any]:
    return list(islice(rows.cells(column), _SAMPLE))


def _question(rows: Rows, names: Sequence[str]) -> list[str]:
    def likelihood(name: str) -> tuple[bool, float, float]:
        texts = _sample(rows, name)
        asking = sum("?" in text for text in texts) / len(texts)
        return (
            fold(name) in _LIKE["question"] or "question" in fold(name),
            asking,
            sum(map(len, texts)) / len(texts),
        )

    own = [
        n for n in names if (all_of := _sample(rows, n)) and all(isinstance(t, str) for t in all_of)
    ]
    own = [name for name in own if not re.search(r"resp|reply|pred|output|id\Z", fold(name))]
    return [max(own, key=likelihood)] if own else []


def _choices(rows: Rows, names: Sequence[str]) -> list[str]:
    like = [name for name in names if re.match(r"opt|choice|cand|alt", fold(name))]
    if len(like) > 1 and all(_is_plain(rows, name) for name in like):
        return like
    lists = [
        name
        for name in names
        if not re.search("answer|label|tag|box", fold(name))
        and (own := _sample(rows, name))
        and all(len(cells.listed(cell)) > 1 for cell in own)
    ]
    return [*like, *lists][:1]


def _answer(rows: Rows, names: Sequence[str]) -> list[str]:
    """A `solution` is often the reasoning, and so comes last."""
    *likely, last = ([name for name in names if fold(name) == like] for like in _LIKE["answer"])
    others = [name for name in names if _LESS_LIKE_ANSWER.fullmatch(fold(name))]
    others = [name for name in others if not re.search("model|pred", fold(name))]
    return [*(name for own in likely for name in own), *others, *last][:1]


def _kind(rows: Rows, answer: Sequence[str], has_choices: bool) -> str | None:
    """The one that such answers usually have, where it cannot be inferred."""
    golds = list(rows.cells(answer[0])) if len(answer) == 1 else []
    if has_choices:
        are_letters = all(SEVERAL_LETTERS.fullmatch(f"A{gold}") for gold in golds)
        return "multi_choice" if are_letters and any(len(str(g)) > 1 for g in golds) else None
    return (
        "open"
        if golds and all(cells.listed(gold) != [gold] or isinstance(gold, list) for gold in golds)
        else None
    )


def _base(rows: Rows, answer: Sequence[str], choices: Sequence[str]) -> str | None:
    """That of answers which are positions among the options, and not all options' texts."""
    if len(answer) != 1 or not choices:
        return None
    pairs = []
    for row in rows.rows:
        own = [row.get(name) for name in choices if not is_blank(row.get(name))]
        if len(own) == 1 and isinstance(own[0], str) and not own[0].startswith("["):
            own = cells.as_list(own[0], "choices")
        options = cells.listed(own[0]) if len(own) == 1 else own
        if options and not is_blank(row.get(answer[0])):
            pairs.append((cells.label(row[answer[0]]), list(map(cell_text, options))))
    if not all(re.fullmatch(r"[0-9]{1,3}", given) for given, _ in pairs):
        return None
    if all(given in options for given, options in pairs):
        return None
    if any(int(given) >= len(options) for given, options in pairs):
        return "1"
    return "0" if any(int(given) == 0 for given, _ in pairs) else _EITHER_BASE
