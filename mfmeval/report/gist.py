"""Finds where a question itself begins, after the preamble that it shares with others."""

import re
from bisect import bisect_left
from collections.abc import Iterable

from mfmeval.store.search import QUESTION_START

_FITS = 120
"""The characters that a card shows."""
_COMMON_SHARE, _COMMON = 0.1, 5
_SENTENCE_END = re.compile(r"(?<!\b\w)(?<!\b\d\d)[.!]\s+(?![a-z])|。|\s*\n\s*")
_ASKS = re.compile("[?\N{FULLWIDTH QUESTION MARK}]")


class Preambles:
    def __init__(self, questions: Iterable[str]) -> None:
        """`questions` are a suite's, or a sample of them."""
        self._questions = sorted(set(questions))

    def length(self, question: str) -> int:
        """Of its first sentences, as far as many share them, or some do and the rest is long."""
        text, length = question[:QUESTION_START].rstrip(), 0
        before_asking = _ASKS.split(text, maxsplit=1)[0]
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
        """Without its preamble. If it would still be cut off, from the last line that asks."""
        start = self.length(question)
        asking = [found.end() for found in _ASKS.finditer(question, start)]
        if asking and asking[0] - start > _FITS:
            start = max(start, question.rfind("\n", start, asking[-1]) + 1)
        return "\N{HORIZONTAL ELLIPSIS} " * bool(start) + question[start:]
