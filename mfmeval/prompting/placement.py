"""Puts a case's media where the placeholders in its question and options say."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import replace

from mfmeval.core.errors import InputError
from mfmeval.core.placeholders import PLACEHOLDER, numbered
from mfmeval.core.request import Part, Visual
from mfmeval.core.strategy import Question

# Digits pass unchanged through a template's filters, such as `upper` and `tojson`.
_MARK = f"9{secrets.randbits(96):030}"
_MARKED = re.compile(rf"{_MARK}(\d{{4}})")


def with_marks(question: Question) -> Question | None:
    """The question with a mark for each of its media. None if it places none of them."""
    texts = marked([question.text, *question.choices], [one.is_video for one in question.media])
    return None if texts is None else replace(question, text=texts[0], choices=tuple(texts[1:]))


def marked(texts: Sequence[str], are_clips: Sequence[bool]) -> list[str] | None:
    """Likewise, for a question and its options as plain texts."""
    if not (are_clips and any(map(PLACEHOLDER.search, texts))):
        return None
    clips = [n for n, is_clip in enumerate(are_clips) if is_clip]
    pictures = [n for n, is_clip in enumerate(are_clips) if not is_clip]
    # LLaVA's files write <image> for a clip too.
    pools = {"image": pictures or clips, "video": clips}
    placed = set()

    def mark(found: re.Match[str]) -> str:
        if not (pool := pools[found[1].lower()]):
            return f"<{found[1]}>"
        if not 1 <= int(found[2]) <= len(pool):
            raise InputError(
                f"the case has {len(pool)} {found[1].lower()} file(s), but its text places "
                f"{found[0]}. They are counted from 1."
            )
        placed.add(at := pool[int(found[2]) - 1])
        return _mark(at)

    text, *choices = (PLACEHOLDER.sub(mark, text) for text in numbered(texts))
    if not placed:
        return None
    # One with no place follows its neighbour in the question, so that a series stays in order.
    for at in (n for n in range(len(are_clips)) if n not in placed):
        text = text.replace(_mark(at - 1), _mark(at - 1) + _mark(at), 1) if at else text
    return [text, *choices]


def pieces(text: str) -> list[str | int]:
    """The texts between its marks, and for each mark the position of its picture or clip."""
    each = enumerate(_MARKED.split(text))
    return [int(piece) if n % 2 else piece.strip() for n, piece in each if piece.strip()]


def in_place(texts: Sequence[str], media: Sequence[Visual]) -> tuple[Part, ...]:
    """Rendered texts with media for their marks. Those that have no mark come first."""
    found = [piece for text in texts for piece in pieces(text)]
    parts = (media[piece] if isinstance(piece, int) else piece for piece in found)
    return (*(visual for n, visual in enumerate(media) if n not in found), *parts)


def _mark(index: int) -> str:
    return f"{_MARK}{index:04}"
