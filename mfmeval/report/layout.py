"""How tables and sentences are set in a page, so that nothing has to scroll sideways."""

import re
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

from jinja2 import Environment
from markupsafe import Markup

from mfmeval.core.display import Table
from mfmeval.plots.pages import environment
from mfmeval.report.sections import any_name

TEMPLATES = Path(__file__).parent / "templates"

_CHARACTER, _PADDING = 0.54, 0.8
"""In rem."""
_NAME, _PROSE = 26, 32
"""The characters that a row's name, and any other long text, have on a line at least."""
_MOST_INTERVALS = 5
_INTERVAL = re.compile(r"(\[[-+\d.]+, [-+\d.]+\](?: \([a-z]+\))?)")
_COMMAND = re.compile(r"`(mfmeval [^`]*)`")


@cache
def templates(*folders: Path) -> Environment:
    """For the templates of reports, and those in these folders."""
    found = environment(*folders, TEMPLATES)
    found.filters |= {
        "cell": _cell,
        "sentence": _sentence,
        "answer": _answer,
        "widths": _widths,
        "needs": _needs,
    }
    found.tests["tight"] = _is_tight
    return found


def _wrapped(
    pattern: re.Pattern[str], markup: str, text: str, rest: Callable[[str], str] = str
) -> Markup:
    pieces = enumerate(pattern.split(text))
    return Markup().join(Markup(markup) % x if odd % 2 else rest(x) for odd, x in pieces)


def _cell(text: str) -> Markup:
    """An interval stays on one line, under its value if need be."""
    return _wrapped(_INTERVAL, "<small>%s</small>", text)


def _sentence(text: str) -> Markup:
    return _wrapped(_COMMAND, "<code>%s</code>", text)


def _answer(text: str, labels: Collection[str]) -> Markup:
    """The variants that it names stand out."""
    return _wrapped(any_name(labels), "<b>%s</b>", text, _sentence)


def _is_tight(table: Table) -> bool:
    """Whether it has so many intervals side by side that each may take two lines."""
    return any(sum(bool(_INTERVAL.search(x)) for x in row) > _MOST_INTERVALS for row in table.rows)


def _widths(table: Table) -> list[float]:
    """What each column needs, to be read with ease."""

    breaks = re.compile(r" (?=\[)|(?<=\d,) " if _is_tight(table) else r" (?=\[)")

    def width(column: int, heading: str, *cells: str) -> float:
        pieces = (piece for cell in cells for piece in breaks.split(cell))
        longest = max(map(len, [*pieces, *heading.split(), ""]))
        return round(_CHARACTER * min(longest, _PROSE if column else _NAME) + _PADDING, 1)

    return [width(n, *own) for n, own in enumerate(zip(table.header, *table.rows, strict=True))]


def _needs(table: Table) -> float:
    return round(sum(_widths(table)), 1)
