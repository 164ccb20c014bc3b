"""What a checker can add to the report and to a case's page. Every text is shown as plain text."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Table:
    """Cells of text. Each row is as long as the header, and its first cell names it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    _: KW_ONLY
    notes: Sequence[str] = ()
    """Sentences to go under it."""
    folded: bool = False
    """In a page, it opens with a click."""


@dataclass(frozen=True, slots=True)
class Section:
    """A part of a report, whatever format it is then written in."""

    title: str
    _: KW_ONLY
    introduction: str = ""
    """How to read the tables."""
    tables: Sequence[Table] = ()
    sentences: Sequence[str] = ()
    """What follows from the tables. A page opens with these, and a terminal ends with them."""
    figures: Sequence[Any] = ()
    """For mfmeval's own plots, whose type is not public."""


@dataclass(frozen=True, slots=True)
class AnswerStep:
    """One line of an answer that is shown step by step."""

    text: str
    """Empty for a note on the list as a whole, which gets no number."""
    _: KW_ONLY
    note: str = ""
    """What came of it. A page opens with the first wrong step, or else the last right one."""
    mark: Literal["right", "wrong", "unreached"] | None = None
    request: int | None = None
    """The request whose new pictures show its result, counted from 0.

    The number after the last request stands for the attempt's `ending`.
    """
    name: str = ""
    """What it is called, if not "Step" and its number."""
