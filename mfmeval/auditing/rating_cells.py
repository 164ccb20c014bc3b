"""Reads ratings out of cells as people fill them in: numbers, yes and no, or categories."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mfmeval.auditing.rating_words import TRUTH, steps_of
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.metric import Floats
from mfmeval.files.cells import is_blank, is_missing, parse_number
from mfmeval.stats.intervals import Codes

MAX_CATEGORIES = 100
_RAREST = 5

# What raters type for an item that they skip.
_SKIPPED = {"na", "n.a", "<na>", "-", "--", "?", "\N{EN DASH}", "\N{EM DASH}"}
_DECIMAL = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]{1,30})?")  # nearly every cell, and quick to read
_NUMBER_LIKE = re.compile(r"[-+\N{MINUS SIGN}'=#]?[.,]?\d|[#=\[{]|[-+]?inf(?:inity)?\Z")
_WITH_MEANING = re.compile(
    r"(-?\d{1,3})(?: stars?| ?[-:=\N{EN DASH}(] ?(?!or\b|to\b)[^\W\d][^\d]*)"
)
"""Such as "5 - excellent"."""


def text_of(cell: Any) -> str:
    """A cell as text; "" for JSON's null and pandas' NaN. A whole number loses its ".0"."""
    if isinstance(cell, str):
        return cell.strip()
    if is_blank(cell):
        return ""
    return repr(float(cell)).removesuffix(".0") if isinstance(cell, float) else str(cell)


def tidy(text: str) -> str:
    """The text without differences that nobody sees: kinds of space, and Unicode's forms."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def word_of(text: str) -> str:
    """What `Yes`, `yes` and `YES.` have in common."""
    return tidy(text).casefold().removesuffix(".")


class Cells(NamedTuple):
    values: Floats
    """NaN where a rating is missing."""
    categories: tuple[str, ...]
    """If there are any, values are positions in them."""
    steps: Mapping[str, float]
    """The numbers that were taken for words such as "low" and "high"."""
    is_truth: NDArray[np.bool_]
    """The cells that say yes or no."""


def read_ratings(cells: Sequence[Any], where: Callable[[int], str], *, words: bool = True) -> Cells:
    """`where` gives a cell's place from its position. Unless `words`, only yes and no are read."""
    positions: dict[str, int] = {}
    codes = np.array([positions.setdefault(text_of(c), len(positions)) for c in cells], np.intp)
    values = np.array([float(text) if _DECIMAL.fullmatch(text) else np.nan for text in positions])
    texts = list(positions)
    said = {code: word_of(texts[code]) for code in np.flatnonzero(np.isnan(values)).tolist()}
    given = {word for word in said.values() if not is_missing(word)} - _SKIPPED
    has_numbers = len(said) < len(texts) or any(map(_NUMBER_LIKE.match, given))
    names, steps = tuple[str, ...](), dict[str, float]()
    if words and given - {*TRUTH, "none"} and not has_numbers:
        steps = steps_of(given)
        if not steps and (odd := _odd_word(given, said, codes)) is not None:
            raise InputError(
                f"{where(odd)}: {text_of(cells[odd])[:40]!r} is no step of the scale that the "
                "other ratings are on. Correct it, or leave it empty."
            )
        names = () if steps else tuple(sorted(given))
        if len(names) > MAX_CATEGORIES:
            raise InputError(
                f"{where(0)}: the ratings hold {len(names):,} different texts, and the limit is "
                f"{MAX_CATEGORIES} categories. Check that every column named holds ratings."
            )
    truth = {} if steps or names else TRUTH
    known = steps or {name: float(i) for i, name in enumerate(names)} or truth | {"none": math.nan}
    unread = [code for code, word in said.items() if word in given]
    first = np.unique(codes, return_index=True)[1].tolist() if unread else []
    values[unread] = read_each(
        ((where(first[code]), code) for code in unread),
        lambda code: known[said[code]] if said[code] in known else _number(texts[code]),
    )
    is_truth = np.isin(codes, [code for code in unread if said[code] in truth])
    return Cells(values[codes], names, steps, is_truth)


def _odd_word(given: set[str], said: Mapping[int, str], codes: Codes) -> int | None:
    """The first cell with one of a few stray words, without which the rest are a known scale."""
    times = Counter[str]()
    for code, size in enumerate(np.bincount(codes).tolist()):
        times[said.get(code, "")] += size
    words = sorted(given, key=lambda word: (times[word], word))
    for strays in (own for size in (1, 2) for own in combinations(words[:_RAREST], size)):
        is_rare = sum(times[word] for word in strays) <= 0.1 * sum(times[word] for word in given)
        if is_rare and len(rest := given.difference(strays)) > 2 and steps_of(rest):
            return int(np.isin(codes, [code for code in said if said[code] in strays]).argmax())
    return None


def _number(text: str) -> float:
    if found := _WITH_MEANING.fullmatch(text):
        return float(found[1])
    try:
        number = parse_number(text)
    except InputError as error:
        hint = "" if "ambiguous" in str(error) else " Write a plain number, or leave it empty."
        raise InputError(f"{error}{hint}") from None
    if abs(number) > 1e15:
        raise InputError(f"{text[:100]!r} is too large for a rating.")
    return number
