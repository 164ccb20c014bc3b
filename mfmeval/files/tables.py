"""The one table reader: CSV, TSV, Excel, JSON (Lines), Parquet and Arrow, as people save them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError, located, read_each
from mfmeval.files import columnar
from mfmeval.files.embedded import without_base64
from mfmeval.files.json import JsonRow, json_rows
from mfmeval.files.sheets import (
    MAX_ROW_CHARS,
    TOO_LONG,
    Row,
    check_size,
    delimited_rows,
    fold,
    from_header,
    spell,
)
from mfmeval.files.text import LFS_POINTER, LFS_PROBLEM, decode, read_bytes
from mfmeval.files.workbook import read_sheet

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
_OTHER_FORMATS = (b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"SQLite format 3")
_COLUMNAR = (columnar.PARQUET, columnar.ARROW_FILE, columnar.ARROW_STREAM)
_ZIP = b"PK\x03\x04"
_HEAD_BYTES = 32
_LARGE_BYTES = 2**24


@dataclass(frozen=True, slots=True)
class Table:
    """Rows by column name.

    CSV and Excel cells are stripped text, "" where empty. JSON rows hold JSON values, and only
    the keys that they have.
    """

    path: Path
    columns: list[str]
    rows: list[dict[str, Any]]
    lines: list[int]
    typed: bool
    """Whether its cells have types, as those of JSON and Parquet do."""
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each column of class numbers, the names of the classes."""
    marks: Mapping[str, Collection[int]] = field(default_factory=dict)
    """Those of a workbook's `Sheet`."""

    def where(self, index: int) -> str:
        """`file:line` of a row."""
        return f"{self.path}:{self.lines[index]}"

    def records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each row after its `file:line`, for `read_each`."""
        return ((self.where(index), row) for index, row in enumerate(self.rows))

    def first_column(self, names: Iterable[str]) -> str | None:
        """The first of these columns that the table has."""
        return next((name for name in names if name in self.columns), None)

    def lacks(self, *problems: str) -> InputError:
        """The error for columns that are needed and absent. It lists those that are there."""
        found = found_columns(self.columns)
        return InputError(f"{self.path}: {problem} {found}" for problem in problems)


def found_columns(columns: Sequence[str]) -> str:
    """The sentence that follows a message about a column that is absent."""
    return f"Found: {', '.join(name[:40] for name in columns[:30])}."


def read_table(
    path: str | Path,
    *,
    expect: Collection[str] = (),
    optional: Collection[str] = (),
    header: bool = True,
    data_set: bool = False,
) -> Table:
    """A table that has every column in `expect`.

    Names in `expect` and `optional` locate the header, and come back spelled as given, whatever
    their case, spaces and hyphens in the file. Without a header, columns are "0", "1" and so on.
    A column with no name is "column N", counted from 1.

    A `data_set` may be a JSON object that wraps its rows. If it is large, its pictures in base64
    are moved out as it is read (see `embedded`), and do not count towards the limit of its size.
    """
    path = Path(path)
    known = {fold(name): name for name in (*optional, *expect)}
    data = _content(path, data_set)
    if data.startswith(_OTHER_FORMATS):
        raise InputError(f"{path}: this format is not read. Save it as .xlsx, CSV or JSON Lines.")
    if data.startswith(LFS_POINTER):
        raise InputError(f"{path}: {LFS_PROBLEM}")
    if data.startswith(_COLUMNAR):
        table = typed_table(path, *columnar.read_columnar(path), known=known)
    elif data.startswith(_ZIP):
        sheet = read_sheet(data, path, known)
        table = replace(_from_cells(sheet.rows, path, known, header), marks=sheet.marks)
    else:
        text = decode(data, path)
        del data
        if _is_json(path, text):
            table = _from_json(text, path, known, data_set)
        else:
            table = _from_cells(delimited_rows(text, path, known), path, known, header)
    if not table.columns:
        raise InputError(f"{path}: the file holds no rows.")
    if missing := [name for name in expect if name not in table.columns]:
        raise table.lacks(*(f"there is no column {name!r}." for name in missing))
    return table


def typed_table(
    path: Path,
    names: Sequence[str],
    rows: list[dict[str, Any]],
    classes: Mapping[str, Sequence[str]],
    *,
    known: Mapping[str, str],
) -> Table:
    """Of rows that have no lines, so that their numbers stand in for those."""
    with located(path):
        spelled = dict(zip(names, spell(names, known), strict=True))
    if any(name != spelling for name, spelling in spelled.items()):
        rows = [{spelled[name]: cell for name, cell in row.items()} for row in rows]
    classes = {spelled[name]: own for name, own in classes.items() if name in spelled}
    return Table(path, list(spelled.values()), rows, list(range(1, len(rows) + 1)), True, classes)


def _content(path: Path, media: bool) -> bytes:
    """As much of a file as has to be in memory."""
    with suppress(OSError, ValueError):  # `read_bytes` explains them
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            if head.startswith(_COLUMNAR):
                return head
            is_text = not head.startswith((_ZIP, *_OTHER_FORMATS))
            if media and is_text and path.stat().st_size > _LARGE_BYTES:
                return without_base64(path)
    return read_bytes(path)


def find_table(folder: Path, *stems: str) -> Path | None:
    """The one table in a folder that has one of these names, in any format."""
    try:
        named = [path for path in folder.iterdir() if path.stem.lower() in stems]
    except (OSError, ValueError):
        return None
    found = sorted(path for path in named if path.suffix.lower() in _SUFFIXES)
    if len(found) > 1:
        raise InputError(f"{folder}: it holds {' and '.join(p.name for p in found)}. Name one.")
    return found[0] if found else None


def _is_json(path: Path, text: str) -> bool:
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson"):
        return True
    return suffix not in (".csv", ".tsv") and text[:1000].lstrip().startswith(("{", "["))


def _unwrapped(found: Iterator[JsonRow], known: Mapping[str, str]) -> Iterable[JsonRow]:
    """The rows in `{"data": [...]}`, or in an object by id, whose ids become the column `key`."""
    first = list(islice(found, 2))
    whole = first[0].value if len(first) == 1 else None
    if not isinstance(whole, dict) or not known.keys().isdisjoint(map(fold, whole)):
        return chain(first, found)
    lists = [v for v in whole.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1:
        rows = lists[0]
    elif all(isinstance(member, dict) for member in whole.values()):
        rows = [{"key": key} | member for key, member in whole.items()]
    elif not lists and len({type(member) for member in whole.values()}) == 1:
        rows = [{"key": key, "value": member} for key, member in whole.items()]
    else:
        return first
    return (JsonRow(number, 0, row) for number, row in enumerate(rows, 1))


def _from_json(text: str, path: Path, known: Mapping[str, str], data_set: bool) -> Table:
    spellings: dict[tuple[str, ...], list[str]] = {}
    lines = []

    def read(found: JsonRow) -> dict[str, Any]:
        if found.problem or found.length > MAX_ROW_CHARS:
            raise InputError(found.problem or TOO_LONG)
        if not isinstance(found.value, dict):
            raise InputError('a row should be a JSON object: {"key": ...}.')
        if (keys := tuple(found.value)) not in spellings:
            spellings[keys] = spell(keys, known)
        lines.append(found.line)
        return dict(zip(spellings[keys], found.value.values(), strict=True))

    found = json_rows(text, str(path))
    may_wrap = data_set and path.suffix.lower() == ".json" and text.lstrip()[:1] == "{"
    own = _unwrapped(found, known) if may_wrap else found
    rows = read_each(((f"{path}:{row.line}", row) for row in own), read)
    columns = list(dict.fromkeys(name for names in spellings.values() for name in names))
    check_size(len(rows) * len(columns), path)
    return Table(path, columns, rows, lines, typed=True)


def _from_cells(body: list[Row], path: Path, known: Mapping[str, str], header: bool) -> Table:
    if header and body:
        (first, names), *body = from_header(body, known)
    else:
        first, names = 1, [str(n) for n in range(max((len(row) for _, row in body), default=0))]
    with located(f"{path}:{first}"):
        columns = spell([name or f"column {n}" for n, name in enumerate(names, start=1)], known)
    check_size(len(body) * len(columns), path)
    filled = {n for _, cells in body for n, cell in enumerate(cells) if cell} if "" in names else ()
    kept = [bool(name) or n in filled for n, name in enumerate(names)]
    blank = dict.fromkeys(compress(columns, kept), "")

    def read(cells: list[str]) -> dict[str, Any]:
        if len(cells) > len(columns):
            raise InputError(
                f"the row has {len(cells)} cells, but the header on line {first} names "
                f"{len(columns)}. Quote a cell that holds the delimiter, or name the column."
            )
        if sum(map(len, cells)) > MAX_ROW_CHARS:
            raise InputError(TOO_LONG)
        return blank | dict(compress(zip(columns, cells, strict=False), kept))

    rows = read_each(((f"{path}:{line}", cells) for line, cells in body), read)
    return Table(path, list(blank), rows, [line for line, _ in body], typed=False)
