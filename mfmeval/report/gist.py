"""Finds where a question itself begins, after the preamble that it shares with others."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import islice

from mfmeval.store.search import QUESTION_START

_FITS = 120
"""The characters that a card shows."""
_COMMON_SHARE, _COMMON = 0.1, 5
_SENTENCE_END = re.compile(r"(?<!\b\w)(?<!\b\d\d)[.!]\s+(?![a-z])|。|\s*\n\s*")
_MARK = re.compile("[?\N{FULLWIDTH QUESTION MARK}]")
_ORDER = re.compile(
    r"(?:^|(?<=[.!] ))(?:Please |Now,? )?(?i:choose|classify|compare|complete|count|decide|describe"
    r"|determine|estimate|explain|find|give|identify|list|locate|name|order|pick|plan|point|predict"
    r"|put|rank|rate|say|select|sort|tell|write|what|which|where|how)\b",
    re.MULTILINE,
)


class Preambles:
    def __init__(self, questions: Iterable[str]) -> None:
        """`questions` are a suite's, or a sample of them."""
        self._questions = sorted(set(questions))

    def length(self, question: str) -> int:
        """Of its first sentences, as far as many share them, or some do and the rest is long."""
        text, length = question[:QUESTION_START].rstrip(), 0
        before_asking = text[: next(_asking(text), len(text))]
        common = max(_COMMON, _COMMON_SHARE * len(self._questions))
        for end in (found.end() for found in _SENTENCE_END.finditer(before_asking)):
            if "\n" in text[:length] and text[end - 1] != "\n":
                continue  # after the first line, only whole lines
            first, last = (bisect_left(self._questions, text[:end] + x) for x in ("", "\U0010ffff"))
            if end == len(text) or last - first < (2 if len(text) - length > _FITS else common):
                break
            length = end
        return length

    def gist(self, question: str) -> str:
        """Without its preamble, and without as much more as would push what it asks off a card."""
        start = self.length(question)
        if (asks := max(_asking(question), default=0)) - start > _FITS:
            starts = [found.end() for found in _SENTENCE_END.finditer(question, start, asks)]
            start = next((x for x in starts if asks - x <= _FITS), max(starts, default=start))
        return "\N{HORIZONTAL ELLIPSIS} " * bool(start) + question[start:]


def _asking(text: str) -> Iterator[int]:
    """Where its question marks are; without any, where it first tells what to do."""
    marks = [found.start() for found in _MARK.finditer(text)]
    return iter(marks or [found.end() for found in islice(_ORDER.finditer(text), 1)])
