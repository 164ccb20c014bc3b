"""One cell of a table: whether it is blank, its text or number, and how to write it safely."""

import math
import re
import unicodedata
from contextlib import suppress

from mfmeval.core.errors import InputError

CUT = " [cut]"
"""Ends a text that was too long for a workbook's cell."""
_NO_VALUE = ("", "nan", "null", "n/a", "#n/a")
_PLAIN = re.compile(r"[+-]?(?:\d++[.]?\d*+|[.]\d++)(?:[eE][+-]?\d++)?", re.ASCII)
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([ ,.'\u2019])\d{3}(?:\2\d{3})*+)((?!\2)[.,]\d++)?")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]\d+(?:\.\d+)?")


def is_blank(cell: object) -> bool:
    """Empty, null, or the NaN that pandas writes. Text such as "None", "NA" or "-" is not blank."""
    return cell is None or cell == "" or (isinstance(cell, float) and math.isnan(cell))


def is_missing(cell: object) -> bool:
    """Blank, or a program's word for no value. For labels and scores, never answers or replies."""
    return is_blank(cell) or str(cell).strip().lower() in _NO_VALUE


def cell_text(cell: object) -> str:
    """An id, option or tag as text. `7`, `7.0` and `"7"` are the same."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bool):
        return str(cell).lower()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def parse_number(value: object) -> float:
    """A finite number from JSON or from a cell such as `0,5`, `1 234,5` or `1,234.5`."""
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("\N{MINUS SIGN}", "-")
    if not _PLAIN.fullmatch(text):
        if grouped := _GROUPED.fullmatch(text):
            whole, mark, fraction = grouped.groups("")
            if mark == "," and whole.count(mark) == 1 and not fraction:
                raise InputError(
                    f"{text!r} is ambiguous. "
                    f"Write {text.replace(',', '')} or {text.replace(',', '.')}."
                )
            text = whole.replace(mark, "") + fraction
        text = text.replace(",", ".")
    if not _PLAIN.fullmatch(text) or not math.isfinite(number := float(text)):
        raise InputError(f"{str(value)[:100]!r} is not a number.")
    return number


def parse_count(cell: object, column: str, most: int) -> int | None:
    """A whole number from 0 to `most`, or None for a blank cell."""
    if is_blank(cell):
        return None
    with suppress(InputError):
        if (number := parse_number(cell)).is_integer() and 0 <= number <= most:
            return int(number)
    raise InputError(f"{column} {cell!r:.40} should be a whole number from 0 to {most:,}.")


def as_text_cell(text: str) -> str:
    """The text, after an apostrophe if a spreadsheet would otherwise run it."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def from_text_cell(text: str) -> str:
    """The text that `as_text_cell` was given."""
    return text[1:] if text.startswith("'") and as_text_cell(text[1:]) == text else text
