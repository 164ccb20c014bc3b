"""Finds the JSON in a model's reply. A change here can change scores.

It shares no code with `files/json.py`, so that a change to how files are read cannot move one.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

_MAX_DEPTH = 64

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_START = re.compile(r'\{\s*+["}]|\[\s*+(?:[-"\d\[\]{]|\'\w++\(|true|false|null)')
# Prose has brackets too, as in "[0, 1)".
_SURELY_JSON = re.compile(r'(?:\[\s*+)?\{\s*+"|\[\s*+(?:"|\'\w++\(|\[\s*+[-"\d])')
_PROSE = re.compile(r'\n *+(?!true|false|null)(?:[^\s"\d\[\]{},/#-]|\d++[.)] |- )')
_KEY = re.compile(r'"([^"\n]{1,100}+)"\s?:')
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]")
_COMMENT = re.compile(rf"({_STRING})|(?://|#|```)[^\n]*+")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_HALF_AN_EMOJI = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)


def json_spans(text: str) -> Iterator[tuple[int, int, Any]]:
    """The start, end and value of each outermost object or list that can be read.

    Nothing stands in for JSON that is never closed: not its parts, and not an earlier draft.
    """
    found: list[tuple[int, int, Any]] = []
    redrafted: set[str] = set()
    for start, end, value in reversed(list(_documents(text))):
        if value is None:
            redrafted.update(_KEY.findall(text, start, end))
        elif not isinstance(value, dict) or redrafted.isdisjoint(value):
            found.append((start, end, value))
    yield from reversed(found)


def unclosed_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each object or list that is begun and never closed."""
    return [(start, end) for start, end, value in _documents(text) if value is None]


def without_unclosed(text: str) -> str:
    """With `null` for each list, or object within another, that is never closed.

    The finished members of an outermost object stay, since each is an answer in itself.
    """
    pieces, position = [], 0
    for start, end in unclosed_spans(text):
        unclosed: list[int] = []
        for token in _TOKEN.finditer(text, start + (text[start] == "{"), end):
            if token[0] in "[{":
                unclosed.append(token.start())
            elif token[0] in "]}":
                del unclosed[-1:]
        if unclosed:
            pieces += [text[position : unclosed[0]], "null\n"]
            position = end
    return "".join([*pieces, text[position:]])


def _documents(text: str) -> Iterator[tuple[int, int, Any]]:
    """The value is None for one that is never closed."""
    position, budget = 0, 4 * len(text)  # characters that failed attempts may scan
    while budget > 0 and (opening := _START.search(text, position)):
        start = opening.start()
        end, too_deep = _closing(text, start)
        if end and not too_deep and (value := _parse(text[start:end])) is not None:
            yield start, end, value
            position = end
            continue
        position, budget = start + 1, budget - ((end or len(text)) - start)
        if not _SURELY_JSON.match(text, start):
            continue
        if end is None:
            position = prose.start() if (prose := _PROSE.search(text, start)) else len(text)
            yield start, position, None
        elif text[start] == "[":  # those of its items that can be read are not the whole list
            position = end


def _closing(text: str, start: int) -> tuple[int | None, bool]:
    """Where the bracket at `start` is closed, and whether too many are open on the way."""
    depth, too_deep = 0, False
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        too_deep |= depth > _MAX_DEPTH
        if depth == 0:
            return token.end(), too_deep
    return None, too_deep


def _parse(span: str) -> Any:
    """None if it is not JSON, even without its comments and trailing commas."""
    span = _HALF_AN_EMOJI.sub(lambda found: found[1] or r"\ufffd", span)
    try:
        try:
            return _DECODER.decode(span)
        except json.JSONDecodeError:
            for pattern in (_COMMENT, _TRAILING_COMMA):
                span = pattern.sub(lambda found: found[1] or " " * len(found[0]), span)
            return _DECODER.decode(span)
    except (ValueError, RecursionError):
        return None


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if any(members[key] is not value and members[key] != value for key, value in pairs):
        raise ValueError("one key has two values")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_unambiguous, strict=False)
