"""Turns CSV and TSV files into numbered rows of text cells, from the header on."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from mfmeval.core.errors import InputError
from mfmeval.files.text import MAX_FILE_BYTES

Row: TypeAlias = tuple[int, list[str]]
"""A line number, and cells without the empty ones at the end."""

MAX_CELLS = 50_000_000
MAX_COLUMNS = 20_000
MAX_ROW_CHARS = 10_000_000
TOO_LONG = f"the row is over the limit of {MAX_ROW_CHARS:,} characters."
_SAMPLE_ROWS = 50
_SEP_LINE = re.compile(r'"?sep=(.)"?[,; \t]*+\n', re.IGNORECASE)
_SPACE_AFTER_QUOTE = re.compile(r'" ++(?=[,;\t|\n]|\Z)')


def fold(name: str) -> str:
    """A column's name without the differences that people do not mean."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").replace("-", " ")
    return "".join(words.split())


def spell(names: Sequence[str], known: Mapping[str, str]) -> list[str]:
    """Column names, spelled as in `known` by their `fold`. Refuses too many, or a repeat."""
    if len(names) > MAX_COLUMNS:
        raise InputError(f"there are more columns than the limit of {MAX_COLUMNS:,}.")
    spelled = [known.get(fold(name), name) for name in names]
    if twice := [name for name, count in Counter(spelled).items() if count > 1]:
        raise InputError(f"{name[:100]!r} is given twice. Rename one." for name in twice)
    return spelled


def check_size(cells: int, path: Path) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{path}: the table is over the limit of {MAX_CELLS:,} cells, counted as rows times "
            "columns. Split it, or remove the columns that are not needed."
        )


def delimited_rows(text: str, path: Path, known: Collection[str]) -> list[Row]:
    """`known` holds folded column names, which help to find the delimiter."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    if declared := _SEP_LINE.match(text):
        text, delimiters = "\n" + text[declared.end() :], declared[1]
    else:
        delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    delimiter = max(delimiters, key=lambda mark: fit(_sample(text, mark, path), known))
    try:
        return list(_split(text, delimiter, path, strict=True))
    except InputError:
        with suppress(InputError):
            return list(_split(_SPACE_AFTER_QUOTE.sub('"', text), delimiter, path, strict=True))
        if delimiter != "\t":
            raise
    # Plain TSV has no quoting, so a cell may well begin with a quotation mark.
    return list(_split(text, delimiter, path, quoting=csv.QUOTE_NONE))


def _split(text: str, delimiter: str, path: Path, **dialect: Any) -> Iterator[Row]:
    line, seen = 1, 0
    try:
        lines = (found[0] for found in re.finditer(r"[^\n]*+\n|[^\n]++", text))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)
        for cells in reader:
            if trimmed := trim(cells):
                check_size(seen := seen + len(trimmed), path)
                yield line, trimmed
            line = reader.line_num + 1
    except (csv.Error, ValueError):
        raise InputError(
            f"{path}:{line}: a quotation mark is not closed, or text follows it. "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def _sample(text: str, delimiter: str, path: Path) -> list[Row]:
    rows: list[Row] = []
    with suppress(InputError):
        for row in _split(text[:1_000_000], delimiter, path):
            rows.append(row)
            if len(rows) == _SAMPLE_ROWS:
                break
    return rows


def trim(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _hits(cells: list[str], known: Collection[str]) -> int:
    return len({fold(cell) for cell in cells if len(cell) < 200}.intersection(known))


def fit(rows: list[Row], known: Collection[str]) -> tuple[int, int, int]:
    """How much rows look like the table: known names, then rows as wide as their header."""
    rows = from_header(rows[:_SAMPLE_ROWS], known)
    if not rows:
        return 0, 0, 0
    header = rows[0][1]
    regular = sum(1 < len(cells) <= len(header) for _, cells in rows)
    return _hits(header, known), regular, len(header)


def from_header(rows: list[Row], known: Collection[str]) -> list[Row]:
    """Drops the title and notes above the header."""
    sample = [cells for _, cells in rows[:_SAMPLE_ROWS]]
    hits = [_hits(cells, known) for cells in sample]
    if any(hits):
        # A note such as "Model: x" may hold one known name too, but the header is wider.
        best = [index for index, count in enumerate(hits) if count == max(hits)]
        return rows[next((index for index in best if len(sample[index]) > 2), best[0]) :]
    widths = Counter(len(cells) for cells in sample)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    for index, cells in enumerate(sample):
        filled = sum(map(bool, cells))
        if filled > 2 or (len(cells) >= usual and (filled > 1 or usual <= 2)):
            return rows[index:]
    return rows
