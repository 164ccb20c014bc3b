"""Turns LLaVA and ShareGPT conversations into rows: one for each turn of the assistant."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Any

from mfmeval.core.errors import InputError, read_each
from mfmeval.core.hashing import digest
from mfmeval.core.placeholders import PLACEHOLDER, numbered
from mfmeval.files.cells import cell_text, is_blank
from mfmeval.files.sheets import fold
from mfmeval.suites import cells
from mfmeval.suites.rows import Rows

COLUMNS = ("conversations", "messages")
MAX_TURNS = 2000
MAX_QUESTION_CHARS = 100_000_000
"""Of one conversation's questions together. Each repeats the turns before it."""

_MEDIA = {"image": ("image", "images"), "video": ("video", "videos")}
_SPEAKERS = {
    **dict.fromkeys(("human", "user"), "User"),
    **dict.fromkeys(("gpt", "assistant"), "Assistant"),
    "system": "System",
}
_MADE = ("id", "question", "answer", "media", "group", "tags.media")


def from_conversations(rows: Rows, column: str) -> Rows:
    """The assistant's turn is the answer. The question holds the turns before it."""
    taken = {column, "system", *(name for names in _MEDIA.values() for name in names)}

    def expand(index: int) -> list[tuple[int, dict[str, Any]]]:
        row = rows.rows[index]
        rest = {name: cell for name, cell in row.items() if name not in taken}
        return [(index, rest | made) for made in _cases(row, column)]

    made = [row for own in read_each(rows.numbered(), expand) for row in own]
    columns = dict.fromkeys([*_MADE, *(name for name in rows.columns if name not in taken)])
    return replace(rows.remade(made), columns=list(columns), typed=True)


def _cases(row: Mapping[str, Any], column: str) -> Iterator[dict[str, Any]]:
    media = {
        kind: [file for name in names for file in cells.listed(row.get(name))]
        for kind, names in _MEDIA.items()
    }
    turns = [_turn(turn, media) for turn in cells.listed(row.get(column))]
    turns = [
        (who, "\n".join(text for _, text in own)) for who, own in groupby(turns, itemgetter(0))
    ]
    if not is_blank(row.get("system")):
        turns.insert(0, ("System", str(row["system"])))
    ends = [n for n in range(1, len(turns) + 1) if turns[n - 1][0] == "User"]
    ends = [n for n in ends if n == len(turns) or turns[n][0] == "Assistant"]
    if not ends:
        raise InputError(f"{column} holds no turn of the user's to answer.")
    _check_size(turns, ends, column)
    name = None if is_blank(row.get("id")) else cell_text(row["id"])
    whole = name or (digest(turns, media)[:16] if len(ends) > 1 else "")
    everywhere = _placed(turns)
    for number, end in enumerate(ends, 1):
        said, so_far = turns[:end], _placed(turns[:end])
        # A later turn's pictures are held back. One without a placeholder is there from the start.
        shown = {
            kind: own[: so_far[kind]] if everywhere[kind] == len(own) else own
            for kind, own in media.items()
        }
        is_talk = any(speaker == "Assistant" for speaker, _ in said)
        made = {
            "question": "\n".join(f"{who}: {text}" if is_talk else text for who, text in said),
            "media": [*shown["image"], *shown["video"]],
            "tags.media": "video" if shown["video"] else "image" if shown["image"] else "none",
        }
        if end < len(turns):
            made["answer"] = turns[end][1]
        if len(ends) > 1:
            made |= {"id": f"{whole}/{number}"}
            made |= {} if shown["image"] or shown["video"] or row.get("group") else {"group": whole}
        yield made


def _check_size(turns: list[tuple[str, str]], ends: list[int], column: str) -> None:
    if len(turns) > MAX_TURNS:
        raise InputError(f"{column} is over the limit of {MAX_TURNS:,} turns. Split it.")
    lengths = list(accumulate(len(text) for _, text in turns))
    if sum(lengths[end - 1] for end in ends) > MAX_QUESTION_CHARS:
        raise InputError(
            f"the questions of {column}, each with the turns before it, are over the limit of "
            f"{MAX_QUESTION_CHARS:,} characters. Split it."
        )


def _placed(turns: list[tuple[str, str]]) -> Counter[str]:
    """For pictures and for clips, the highest number that has a place."""
    highest: Counter[str] = Counter()
    for kind, number in PLACEHOLDER.findall(" ".join(numbered([text for _, text in turns]))):
        highest[kind.lower()] = max(highest[kind.lower()], int(number))
    return highest


def _turn(turn: Any, media: Mapping[str, list[Any]]) -> tuple[str, str]:
    """Who speaks, and what they say. Media in the turn itself join the row's."""
    if not isinstance(turn, dict):
        raise InputError(f"a turn should be an object, but is {turn!r:.60}.")
    role, content = turn.get("from", turn.get("role")), turn.get("value", turn.get("content"))
    if (speaker := _SPEAKERS.get(fold(str(role)))) is None:
        raise InputError(f"a turn is from {role!r:.40}. Known: {', '.join(_SPEAKERS)}.")
    if content is None:
        raise InputError("a turn has no value and no content.")
    parts = content if isinstance(content, list) else [content]
    return speaker, "".join(_part(part, media) for part in parts).strip()


def _part(part: Any, media: Mapping[str, list[Any]]) -> str:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else cell_text(part)
    kind = str(part.get("type")).removesuffix("_url")
    if kind == "text":
        return f"{part.get('text') or ''}\n"
    if kind not in media:
        raise InputError(f"a turn holds a part of the type {kind!r:.40}, which is not read.")
    given = (part.get(key) for key in (kind, f"{kind}_url", "url", "path"))
    if file := next(filter(None, given), None):
        media[kind].append(file.get("url") if isinstance(file, dict) and "url" in file else file)
    return f"<{kind} {part['index'] + 1}>" if isinstance(part.get("index"), int) else f"<{kind}>"
