"""Writes numbers, estimates and lists of names, alike on the terminal, in pages and in plots."""

from collections.abc import Sequence

from mfmeval.core.case import letter
from mfmeval.core.metric import Estimate

MISSING = "-"
NAMES_LISTED = 3


class Notes:
    """Formats estimates, and gives each of their notes a mark, which is the same in every table."""

    def __init__(self) -> None:
        self._marks: dict[str, str] = {}
        self._used: set[str] = set()

    def mark(self, note: str | None) -> str:
        if note is None:
            return ""
        self._used.add(note)
        return " " + self._marks.setdefault(note, f"({letter(len(self._marks)).lower()})")

    def cell(self, estimate: Estimate | None, *, signed: bool = False, marked: bool = True) -> str:
        if estimate is None:
            return MISSING
        text = "undefined" if estimate.value is None else number(estimate.value, signed=signed)
        if estimate.low is not None and estimate.high is not None:
            low, high = (number(end, signed=signed) for end in (estimate.low, estimate.high))
            text += f" [{low}, {high}]"
        return text + self.mark(estimate.note if marked else None)

    def take(self) -> list[str]:
        """The notes that were marked since the last call, as sentences."""
        used, self._used = [note for note in self._marks if note in self._used], set()
        return [f"{self._marks[note]} {note[0].upper()}{note[1:]}." for note in used]


def number(value: float | None, *, signed: bool = False) -> str:
    if value is None:
        return MISSING
    digits = 3 if abs(value) < 100 else 1
    return f"{value:{'+' if signed else ''}z.{digits}f}"


def count(value: int | None, noun: str = "") -> str:
    if value is None:
        return MISSING
    return f"{value:,} {noun}{'s' if noun and value != 1 else ''}".rstrip()


def p_value(p: float | None) -> str:
    if p is None:
        return MISSING
    return "<1e-12" if p < 1e-12 else f"{p:.3f}" if p >= 0.001 else f"{p:.2e}"


def dollars(cost: float | None) -> str:
    return MISSING if cost is None else f"${cost:,.{4 if 0 < cost < 0.1 else 2}f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def shorten(text: str, width: int) -> str:
    """The text on one line of at most this many characters."""
    line = " ".join(text[: 20 * width].split())
    return line if len(line) <= width else line[: width - 3] + "..."


def listed(names: Sequence[str], last: str = "and") -> str:
    if len(names) > NAMES_LISTED + 1:
        names = [*names[:NAMES_LISTED], f"{len(names) - NAMES_LISTED:,} more"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def first_few(names: Sequence[str], most: int) -> str:
    """Separated by commas, with "and more" in place of those after the first `most`."""
    return ", ".join(names[:most]) + (" and more" if len(names) > most else "")
