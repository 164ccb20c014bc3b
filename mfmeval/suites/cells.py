"""Reads the lists and objects that people write into one cell of a sheet."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.files.cells import cell_text, is_blank
from mfmeval.files.json import parse_json
from mfmeval.text.json import to_json

_MAX_PYTHON_CHARS = 20_000
_CURLY = str.maketrans("\u201c\u201d", '""')
_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_NUMPY_TEXTS = re.compile(
    rf"\[(?:(?:{_QUOTED})\s++)++(?:{_QUOTED})\]|\[(?:np\.str_\((?:{_QUOTED})\),? ?)++\]"
)
_NUMPY_NUMBERS = re.compile(r"\[\s*+(?:-?\d[\d.e+-]*+\s++)++(?:-?\d[\d.e+-]*+)?\]")
# NumPy prints lists without commas, and Python would join such texts into one.
_NO_COMMA = re.compile(r"""['"]\s++['"]""")


def structure(cell: str) -> Any:
    """The list or object in a cell, as JSON or as pandas writes it. None if it holds neither."""
    if not (cell.startswith(("[", "{")) and cell.endswith(("]", "}"))):
        return None
    for text in (cell, cell.translate(_CURLY)):
        with suppress(InputError):
            return parse_json(text, "the cell")
    if is_numpy := _NUMPY_TEXTS.fullmatch(cell):
        cell = f"[{','.join(re.findall(_QUOTED, cell))}]"
    if len(cell) <= _MAX_PYTHON_CHARS and (is_numpy or not _NO_COMMA.search(cell)):
        failures = (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError)
        with suppress(InputError, *failures), warnings.catch_warnings(action="ignore"):
            # By way of JSON, so that the same limits hold for both spellings.
            return parse_json(to_json(ast.literal_eval(cell)), "the cell")
    return None


def as_list(cell: str, field: str) -> list[Any]:
    """A JSON list, or items separated by line breaks, else by `|`, else by `;`."""
    if (value := structure(cell)) is not None:
        return value if isinstance(value, list) else [value]
    if _NUMPY_NUMBERS.fullmatch(cell):
        return [number.removesuffix(".") for number in cell[1:-1].split()]
    if re.match(r"""\[\s*+['"{]""", cell):
        raise InputError(f'{field} is not a valid list. Write ["one", "two"] or one | two.')
    mark = next((mark for mark in "\n|;" if mark in cell), "\n")
    return [item.strip() for item in cell.strip(mark).split(mark)]


def label(cell: Any) -> str:
    """A key or tag as text, without the `.0` that pandas adds in a column with a gap."""
    text = cell_text(cell)
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def listed(cell: Any) -> list[Any]:
    """The list that a cell is or spells out, or else the cell as its only item."""
    inner = structure(cell) if isinstance(cell, str) else cell
    return list(inner) if isinstance(inner, list) else [] if is_blank(cell) else [cell]


def as_object(cell: str, field: str) -> Any:
    """A JSON object, or `key=value` pairs separated like a list's items."""
    if (value := structure(cell)) is not None:
        return value
    pairs = [str(item).partition("=") for item in as_list(cell, field)]
    if cell.startswith("{") or not all(key and sign for key, sign, _ in pairs):
        raise InputError(
            f"{field} should be a JSON object or key=value pairs, but is {cell!r:.60}. "
            f"Or give each key a column called {field}.KEY."
        )
    return {key.strip(): value.strip() for key, _, value in pairs}
