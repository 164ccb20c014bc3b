"""The rows of a data set, gathered from its tables or from Python objects."""

import io
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError, read_each
from mfmeval.files import embedded
from mfmeval.files.cells import cell_text, is_blank
from mfmeval.files.columnar import class_names, plain_cell, rows_of
from mfmeval.files.sheets import fold
from mfmeval.files.tables import Table, found_columns, typed_table
from mfmeval.suites import cells
from mfmeval.text.json import to_plain

PYTHON_ROWS = Path("rows")

_BATCH_ROWS = 32
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


class WrongColumns(InputError):
    """A table lacks columns that a layout names, so another layout may fit."""


@dataclass(frozen=True)
class Rows:
    source: str
    """What messages call them all."""
    columns: list[str]
    rows: list[dict[str, Any]]
    files: list[Path]
    lines: list[int]
    """With `files`, the place of each row."""
    typed: bool
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    marks: Mapping[str, Collection[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, tables: Sequence[Table]) -> "Rows":
        first = tables[0]
        for table in tables:
            if table.classes != first.classes or table.typed != first.typed:
                raise InputError(f"{first.path} and {table.path} are not of one form. Name one.")
        return cls(
            os.path.commonpath([table.path for table in tables]),
            list(dict.fromkeys(name for table in tables for name in table.columns)),
            [row for table in tables for row in table.rows],
            [table.path for table in tables for _ in table.rows],
            [line for table in tables for line in table.lines],
            first.typed,
            first.classes,
            first.marks if len(tables) == 1 else {},
        )

    @property
    def is_columnar(self) -> bool:
        return bool(self.files) and self.files[0].suffix.lower() in (".parquet", ".arrow")

    def where(self, index: int) -> str:
        return f"{self.files[index]}:{self.lines[index]}"

    def numbered(self) -> Iterator[tuple[str, int]]:
        """Each row's number after its place, for `read_each`."""
        return ((self.where(index), index) for index in range(len(self.rows)))

    def cells(self, column: str) -> Iterator[Any]:
        """Those that are filled in."""
        return (cell for row in self.rows if not is_blank(cell := row.get(column)) and cell != [])

    def remade(self, made: Sequence[tuple[int, dict[str, Any]]]) -> "Rows":
        """Other rows, each after the number of the one whose place it has."""
        return replace(
            self,
            rows=[row for _, row in made],
            files=[self.files[index] for index, _ in made],
            lines=[self.lines[index] for index, _ in made],
        )

    def lacks(self, names: Iterable[str]) -> WrongColumns:
        found = found_columns(self.columns)
        return WrongColumns(f"{self.source}: there is no column {n!r}. {found}" for n in names)


def joined(rows: Rows, other: Rows, by: str, used: Collection[str]) -> tuple[Rows, list[str]]:
    """Each row with the cells of the other table's row that has its id, and any doubts."""
    for own in (rows, other):
        if by not in own.columns:
            raise own.lacks([by])
    partners: dict[str, dict[str, Any]] = {}

    def add(index: int) -> None:
        row = other.rows[index]
        if partners.setdefault(cells.label(row.get(by)), row) != row:
            raise InputError(f"an earlier row has the {by} {row.get(by)!r:.60} too.")

    def join(index: int) -> bool:
        row = rows.rows[index]
        partner = None if is_blank(row.get(by)) else partners.get(cells.label(row[by]))
        for name, cell in (partner or {}).items():
            if is_blank(row.get(name)):
                row[name] = cell
            elif name in used and not is_blank(cell) and cell_text(cell) != cell_text(row[name]):
                raise InputError(f"{other.source} has another {name} for it: {cell!r:.60}.")
        return partner is not None

    read_each(other.numbered(), add)
    if not any(found := read_each(rows.numbered(), join)):
        raise InputError(f"{rows.source} and {other.source} have no {by} in common.")
    alone = found.count(False)
    doubts = [f"{other.source} has no row for {alone:,} of the rows of {rows.source}."]
    columns = list(dict.fromkeys([*rows.columns, *other.columns]))
    return replace(rows, columns=columns), doubts if alone else []


def from_python(given: object, known: Collection[str]) -> Rows:
    """Of a list of dicts, a DataFrame or a `datasets` object. Pictures go to the cache."""
    classes: Mapping[str, Sequence[str]] = {}
    records: Any = given
    if _is_a(given, "pandas", "DataFrame"):
        if not records.columns.is_unique:
            raise InputError("the DataFrame has two columns of one name. Rename one.")
        named = all(name and name not in records.columns for name in records.index.names)
        frame = records.reset_index(drop=not named)
        # Unlike `to_dict`, this keeps each number's own type.
        by_row = zip(*(frame[name].array for name in frame.columns), strict=True)
        records = (dict(zip(frame.columns, row, strict=True)) for row in by_row)
    elif _is_a(given, "datasets", "Dataset") or _is_a(given, "datasets", "IterableDataset"):
        classes = class_names(records.features.arrow_schema) if records.features else {}
        batches = records.with_format("arrow").iter(_BATCH_ROWS)
        records = (row for batch in batches for row in rows_of(batch))
    elif _is_a(given, "datasets", "DatasetDict"):
        raise InputError(f"choose one split of the data set. It has {', '.join(records)}.")
    elif isinstance(given, bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(
            "a suite should be a name, a path, a Suite, a list of dicts, a DataFrame or a "
            f"`datasets` object, but this is a {type(given).__name__}."
        )
    rows = read_each(((f"{PYTHON_ROWS}:{n}", row) for n, row in enumerate(records, 1)), _row)
    names = list(dict.fromkeys(name for row in rows for name in row))
    if not rows:
        raise InputError("there are no rows in it.")
    spellings = {fold(name): name for name in known}
    return Rows.of([typed_table(PYTHON_ROWS, names, rows, classes, known=spellings)])


def _is_a(value: object, module: str, name: str) -> bool:
    """Without importing a library that the user has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _row(given: object) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"a row should be a dict, but this is a {type(given).__name__}.")
    row = {}
    for name, cell in given.items():
        try:
            row[str(name)] = _cell(cell)
        except (TypeError, ValueError, OSError, RecursionError) as error:
            raise InputError(f"{name}: {error}.") from None
    return row


def _cell(value: Any) -> Any:
    if _is_a(value, "PIL.Image", "Image"):
        return embedded.keep(_encoded(value))
    if _is_a(value, "numpy", "ndarray"):
        if value.ndim > 2 or (value.ndim == 2 and value.dtype == "uint8"):
            raise TypeError("give a picture as a PIL image, and not as an array")
        value = list(value) if value.ndim else value[()]
    if _is_a(value, "numpy", "floating"):
        value = float(str(value))  # a 32-bit 2.3 would else become 2.299999952
    if isinstance(value, list | tuple):
        return [_cell(member) for member in value]
    if isinstance(value, Mapping) and value.keys() != {"bytes", "path"}:
        return {str(key): _cell(member) for key, member in value.items()}
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return to_plain(plain_cell(value))


def _encoded(picture: Any) -> bytes:
    """As a PNG, which keeps every pixel, turned as its camera says."""
    from PIL import ImageOps

    from mfmeval.media.encode import as_rgb

    upright = ImageOps.exif_transpose(picture)
    (upright if upright.mode in _PNG_MODES else as_rgb(upright)).save(
        buffer := io.BytesIO(), "PNG", compress_level=1
    )
    return buffer.getvalue()
