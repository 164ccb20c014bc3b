"""The words by which a judge names a grade, where the verdict comes from their probabilities."""

import math
import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from mfmeval.core.probabilities import are_for, first_candidate
from mfmeval.core.request import Reply

MAX_POINTS = 11

_WORD = re.compile(r"[^\W_]+")
_FRACTION = re.compile(r"\W*\d ?/")


def as_digits(scale: Sequence[float]) -> dict[str, float]:
    """Nothing if a point is more than one digit, since its first token may be another's too."""
    return {f"{x:g}": x for x in scale} if all(x in range(10) for x in scale) else {}


def words_for(scale: Sequence[float], graded: str) -> dict[str, float]:
    """A word for each point. The graded reply opens with none, so a copy of it is no verdict."""
    size = len(scale)
    choices = (
        dict(zip(("no", "yes"), scale, strict=True)) if size == 2 else {},
        as_digits(scale),
        dict(zip(ascii_uppercase[:size], scale, strict=True)),
        dict(zip(ascii_uppercase[-size:], scale, strict=True)),
    )
    return next(words for words in choices if words and not opens_with(graded, words))


def opens_with(text: str, words: Mapping[str, float]) -> bool:
    first = _WORD.search(text[:1000])
    return first is not None and (first[0] if len(first[0]) == 1 else first[0].lower()) in words


def opening(text: str, words: Mapping[str, float]) -> str | None:
    """The one of these words with which a text opens, unless it ends on another, as "4/10" does."""
    word = first_candidate(Reply(text, probabilities=dict.fromkeys(words, 1.0)))
    last = (_WORD.findall(text[-1000:]) or [""])[-1].casefold()
    is_other = last in map(str.casefold, words) or _FRACTION.match(text)
    return None if word is None or (is_other and last != word.casefold()) else word


def expected_point(reply: Reply, words: Mapping[str, float], said: float | None) -> float | None:
    """The mean of the points by their probabilities, if the reply has those for what it `said`."""
    word = next((word for word, point in words.items() if point == said), None)
    is_unread = word is None and first_candidate(reply) is not None
    if not reply.probabilities or is_unread or not are_for(reply, word):
        return None
    mean = math.fsum(words[word] * share for word, share in reply.probabilities.items())
    return min(max(mean, min(words.values())), max(words.values()))
