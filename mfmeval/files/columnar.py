"""Reads Parquet and Arrow files. Their pictures and clips stay inside until `unpack` needs them."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from mfmeval.core import registry
from mfmeval.core.errors import InputError, located
from mfmeval.core.hashing import digest
from mfmeval.files import embedded
from mfmeval.files.json import MAX_NESTING
from mfmeval.files.sheets import MAX_ROW_CHARS, TOO_LONG, check_size, spell

PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"

_BATCH_ROWS = 32
_SOURCE = "source"
"""In a folder of the cache, the file that names the table whose media go there."""
_PLACE = re.compile(r"(\d+)-(\d+)-(\d+)(?:\.\w+)?")
"""A packed file's name: its row, its column, and its place in the cell."""


def read_columnar(path: Path) -> tuple[list[str], list[dict[str, Any]], dict[str, list[str]]]:
    """Its columns, its rows, and the names of the classes in each column of class numbers."""
    registry.require("parquet", "pyarrow")
    with _opened(path) as file:
        schema, folder = file.schema, _folder_name(path)
        _check_shape(schema, file.declared_rows, path)
        packed = {f.name: n for n, f in enumerate(schema) if file.holds_media(f)}
        rows: list[dict[str, Any]] = []
        for batch in file.light_rows(packed):
            for row in batch:
                for name, cell in row.items():
                    if name in packed:
                        row[name] = _references(cell, f"{folder}/{len(rows)}-{packed[name]}")
                    else:
                        row[name] = plain_cell(cell)
                rows.append(row)
                if _characters(row) > MAX_ROW_CHARS:
                    raise InputError(f"{path}:{len(rows)}: {TOO_LONG}")
            check_size(len(rows) * len(schema), path)
    if packed and not (source := embedded.cache_folder() / folder / _SOURCE).is_file():
        with embedded.writing(source) as draft:
            draft.write_bytes(os.fsencode(path.absolute()))
    return schema.names, rows, class_names(schema)


def _check_shape(schema: Any, rows: int, path: Path) -> None:
    """Before any row is read, since a small file can unpack to very many."""
    with located(path):
        spell(schema.names, {})
    check_size(rows * len(schema), path)
    types = schema.types
    for _ in range(MAX_NESTING):
        types = [one.field(n).type for one in types for n in range(one.num_fields)]
    if types:
        raise InputError(f"{path}: it is nested deeper than the limit of {MAX_NESTING} levels.")


def _characters(value: dict[str, Any] | list[Any]) -> int:
    """Of the texts in it."""
    count = 0
    for member in value.values() if isinstance(value, dict) else value:
        if isinstance(member, str):
            count += len(member)
        elif isinstance(member, (dict, list)):
            count += _characters(member)
    return count


def unpack(paths: Iterable[Path]) -> None:
    """Write those of these files that are still inside a table, in one pass over each table."""
    cache = f"{embedded.cache_folder()}{os.sep}"
    wanted: dict[Path, dict[int, list[tuple[int, int, Path]]]] = defaultdict(dict)
    for path in paths:
        place = _PLACE.fullmatch(path.name) if str(path).startswith(cache) else None
        if place and not os.path.lexists(path):
            row, column, item = map(int, place.groups())
            wanted[path.parent].setdefault(row, []).append((column, item, path))
    for folder, rows in wanted.items():
        source = folder / _SOURCE
        table = Path(os.fsdecode(source.read_bytes())) if source.is_file() else None
        if table is None or not table.is_file() or _folder_name(table) != folder.name:
            raise InputError(f"{table or folder}: it has changed since it was read. Load it again.")
        with _opened(table) as file:
            names = {n: file.schema.names[n] for own in rows.values() for n, *_ in own}
            for row, cells in file.whole_rows(set(rows), list(names.values())):
                for column, item, path in rows[row]:
                    cell = cells[names[column]]
                    _write(cell[item] if isinstance(cell, list) else cell, path, table)


def _write(value: Any, path: Path, table: Path) -> None:
    data = value.get("bytes") if isinstance(value, dict) else value
    with embedded.writing(path) as draft:
        if data is None and value.get("path"):  # the table only names a file, which may be absent
            draft.symlink_to(table.parent / value["path"])
        else:
            draft.write_bytes(data or b"")


def rows_of(batch: Any) -> list[dict[str, Any]]:
    """A 32-bit 2.3 is 2.3 here, where widening it would give 2.299999952."""
    import pyarrow as pa

    for index, field in enumerate(batch.schema):
        if (as_text := _with_floats_as(field.type, pa.string())) != field.type:
            widened = (
                batch.column(index).cast(as_text).cast(_with_floats_as(field.type, pa.float64()))
            )
            batch = batch.set_column(index, field.name, widened)
    return list(batch.to_pylist())


def _with_floats_as(given: Any, wanted: Any) -> Any:
    """The type with another in place of each 32-bit float in it."""
    import pyarrow as pa

    if pa.types.is_struct(given):
        return pa.struct([own.with_type(_with_floats_as(own.type, wanted)) for own in given])
    if hasattr(given, "value_field"):  # a list, of any of Arrow's kinds
        item = _with_floats_as(given.value_type, wanted)
        return given if item == given.value_type else pa.large_list(item)
    return wanted if pa.types.is_float32(given) else given


def plain_cell(cell: Any) -> Any:
    """An Arrow value as JSON, with references in place of media."""
    if isinstance(cell, str):
        return embedded.keep_base64(cell) if embedded.is_base64(cell) else cell
    if isinstance(cell, bytes):
        return embedded.keep(cell) if embedded.suffix_of(cell) else cell.decode(errors="replace")
    if isinstance(cell, dict):
        if cell.keys() == {"bytes", "path"}:
            return embedded.keep(cell["bytes"]) if cell["bytes"] else cell["path"]
        return {str(key): plain_cell(member) for key, member in cell.items()}
    if isinstance(cell, list | tuple):
        return [plain_cell(member) for member in cell]
    if isinstance(cell, Decimal):
        return float(cell)
    return str(cell) if isinstance(cell, date | time | timedelta) else cell


def class_names(schema: Any) -> dict[str, list[str]]:
    """By column, as the `datasets` library records them."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        # A list's feature is that of its items, in either of the two ways that it has been written.
        items = {
            k: v[0] if isinstance(v, list) else v.get("feature", v) for k, v in features.items()
        }
        return {
            name: own["names"] for name, own in items.items() if "_type" in own and "names" in own
        }
    except (TypeError, LookupError, ValueError, AttributeError):
        return {}


def _folder_name(table: Path) -> str:
    status = table.stat()
    return digest(str(table.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _references(cell: Any, stem: str) -> Any:
    def reference(value: Any, item: int) -> str:
        named = value.get("path") if isinstance(value, dict) else None
        suffix = re.search(r"\.[A-Za-z0-9]{2,5}\Z", named or "")
        return f"{embedded.PREFIX}{stem}-{item}{suffix[0] if suffix else ''}"

    if isinstance(cell, list):
        return [reference(value, n) for n, value in enumerate(cell) if value is not None]
    return None if cell is None else reference(cell, 0)


@contextmanager
def _opened(path: Path) -> "Iterator[_Parquet | _Arrow]":
    import pyarrow as pa

    try:
        with path.open("rb") as file:
            head = file.read(len(ARROW_FILE))
        yield _Parquet(path) if head.startswith(PARQUET) else _Arrow(path, head == ARROW_FILE)
    except (pa.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
        raise InputError(
            f"{path}: cannot be read as Parquet or Arrow ({str(error)[:200]}). "
            "Is the download complete?"
        ) from None


class _File:
    schema: Any
    declared_rows = 0
    """Only Parquet tells their number ahead."""

    def batches(self, columns: list[str]) -> Iterator[Any]:
        raise NotImplementedError

    def holds_media(self, field: Any) -> bool:
        """A column of `datasets` media, or of bytes whose first value is a picture or clip."""
        import pyarrow as pa

        item = getattr(field.type, "value_type", field.type)
        if pa.types.is_struct(item):
            return {member.name for member in item} == {"bytes", "path"}
        if not (pa.types.is_binary(item) or pa.types.is_large_binary(item)):
            return False
        for batch in self.batches([field.name]):
            values = batch.column(0) if item == field.type else batch.column(0).flatten()
            if len(values := values.drop_null()):
                return bool(embedded.suffix_of(values[0].as_py()))
        return False


class _Parquet(_File):
    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        # Without these two, a whole row group is read at once, and that may be the whole file.
        self._file = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        self.schema = self._file.schema_arrow
        self.declared_rows = self._file.metadata.num_rows

    def batches(self, columns: list[str], groups: list[int] | None = None) -> Iterator[Any]:
        for group in range(self._file.num_row_groups) if groups is None else groups:
            yield from self._file.iter_batches(_BATCH_ROWS, [group], columns, use_threads=False)

    def light_rows(self, packed: Mapping[str, int]) -> Iterator[list[dict[str, Any]]]:
        """The rows, where a packed cell shows only how many files it holds, and their names."""
        leaves = [self._file.schema.column(n).path for n in range(len(self._file.schema))]
        full = {n: b"" for n in packed if n in leaves and self._has_no_nulls(leaves.index(n))}
        columns = []
        for name in (name for name in self.schema.names if name not in full):
            own = leaves if name in packed else ()
            columns += [x for x in own if x.startswith(f"{name}.") and x.endswith("path")] or [name]
        for batch in self.batches(columns):
            yield [row | full for row in rows_of(batch)]

    def whole_rows(self, wanted: set[int], columns: list[str]) -> Iterator[tuple[int, Any]]:
        start = 0
        for group in range(self._file.num_row_groups):
            end = start + self._file.metadata.row_group(group).num_rows
            if own := {row for row in wanted if start <= row < end}:
                yield from _picked(self.batches(columns, [group]), own, start)
            start = end

    def _has_no_nulls(self, leaf: int) -> bool:
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        counts = (group.column(leaf).statistics for group in groups)
        return all(own is not None and own.null_count == 0 for own in counts)


class _Arrow(_File):
    def __init__(self, path: Path, has_index: bool) -> None:
        self._path, self._has_index = path, has_index
        self.schema = self._reader().schema

    def _reader(self, mapped: bool = True) -> Any:
        import pyarrow as pa

        source = (pa.memory_map if mapped else pa.OSFile)(str(self._path))
        return (pa.ipc.open_file if self._has_index else pa.ipc.open_stream)(source)

    def batches(self, columns: list[str], mapped: bool = True) -> Iterator[Any]:
        reader = self._reader(mapped)
        if self._has_index:
            reader = map(reader.get_batch, range(reader.num_record_batches))
        for batch in reader:
            check_size(len(batch) * len(self.schema), self._path)
            chosen = batch.select(columns)
            chosen.validate(full=True)  # pyarrow follows a damaged offset, and the process dies
            for start in range(0, len(batch), _BATCH_ROWS):
                yield chosen.slice(start, _BATCH_ROWS)

    def light_rows(self, packed: Mapping[str, int]) -> Iterator[list[dict[str, Any]]]:
        """As for Parquet. The file is mapped, so bytes that are not looked at are not read."""
        for batch in self.batches(self.schema.names):
            rows = rows_of(batch.drop_columns(list(packed)))
            for name in packed:
                for row, cell in zip(rows, batch.column(name), strict=True):
                    row[name] = _light(cell)
            yield rows

    def whole_rows(self, wanted: set[int], columns: list[str]) -> Iterator[tuple[int, Any]]:
        # Mapped pages that have been read would stay in memory, which matters for many of them.
        return _picked(self.batches(columns, mapped=len(wanted) <= _BATCH_ROWS), wanted, 0)


def _light(cell: Any) -> Any:
    import pyarrow as pa

    if not cell.is_valid:
        return None
    if isinstance(cell, pa.ListScalar):
        return [_light(item) for item in cell.values]
    return {"path": cell["path"].as_py()} if isinstance(cell, pa.StructScalar) else b""


def _picked(batches: Iterable[Any], wanted: set[int], start: int) -> Iterator[tuple[int, Any]]:
    last = max(wanted)
    for batch in batches:
        for row in sorted(wanted.intersection(range(start, start + len(batch)))):
            yield row, batch.slice(row - start, 1).to_pylist()[0]
        if (start := start + len(batch)) > last:
            return
