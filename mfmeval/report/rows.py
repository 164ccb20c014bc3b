"""A run's rows as users get them: as a table, or as JSON Lines, CSV, a workbook or Parquet."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from mfmeval.core import registry
from mfmeval.core.errors import InputError, log
from mfmeval.files.cells import CUT, as_text_cell
from mfmeval.store.run_store import RunStore
from mfmeval.text.json import to_plain
from mfmeval.text.numbers import count

COLUMNS = (
    *("case_id", "kind", "group", "tags", "model", "prompt", "repeat", "status", "reply"),
    *("answer", "expected", "score", "confidence", "rule_score", "judge", "judge_score", "metrics"),
    *("variant", "question", "chance", "input_tokens", "output_tokens", "cost"),
    *("checker", "details", "error", "asked"),
)
_NESTED = ("tags", "answer", "expected", "metrics", "details")
_CHUNK = 5000
_SHEET_ROWS, _CELL_LENGTH = 2**20, 2**15 - 1
_NOT_IN_A_SHEET = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
"""Excel has its own escape for these."""


def read_rows(store: RunStore, result_ids: Sequence[int] | None = None) -> pd.DataFrame:
    rows = store.results(result_ids=result_ids, columns=COLUMNS)
    return rows.astype({"input_tokens": "Int64", "output_tokens": "Int64"})


def write_jsonl(store: RunStore, out: TextIO) -> None:
    for row in _records(store):
        out.write(json.dumps(row) + "\n")


def write_csv(store: RunStore, out: TextIO, dialect: str = "excel") -> None:
    """Lists and mappings are JSON. Text that a spreadsheet would run gets an apostrophe."""
    writer = csv.writer(out, dialect)
    writer.writerow(COLUMNS)
    writer.writerows(map(_cell, row.values()) for row in _records(store))


def write_workbook(store: RunStore, path: Path) -> None:
    """Lists and mappings are JSON. Text is stored as text, so that none is run or reformatted."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if store.size() >= _SHEET_ROWS:
        raise InputError(f"a worksheet holds {_SHEET_ROWS - 1:,} rows. Export to .csv or .parquet.")
    book, too_long = Workbook(write_only=True), 0
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "B2"

    def cell(value: Any) -> Any:
        nonlocal too_long
        if isinstance(value, list | dict):
            value = json.dumps(value, ensure_ascii=False)
        if not isinstance(value, str):
            return value
        text = _NOT_IN_A_SHEET.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
        if len(units := text.encode("utf-16-le")) > 2 * _CELL_LENGTH:
            too_long += 1
            text = units[: 2 * (_CELL_LENGTH - len(CUT))].decode("utf-16-le", "ignore") + CUT
        found = WriteOnlyCell(sheet, text)
        found.data_type = "s"
        return found

    sheet.append(COLUMNS)
    for row in _records(store):
        sheet.append(list(map(cell, row.values())))
    with path.open("wb") as file:
        book.save(file)
    if too_long:
        log.warning(
            "Warning: %s did not fit the %s characters of a cell. What was cut ends in%s, and the "
            "other formats have it whole.",
            *(count(too_long, "text"), f"{_CELL_LENGTH:,}", CUT),
        )


def write_parquet(store: RunStore, path: Path) -> None:
    """Columns that mix types hold JSON."""
    registry.require("parquet", "pyarrow")
    rows = read_rows(store)
    for name in _NESTED:
        rows[name] = [None if v is None else json.dumps(v, ensure_ascii=False) for v in rows[name]]
    texts = [name for name in COLUMNS if not pd.api.types.is_numeric_dtype(rows[name])]
    rows.astype(dict.fromkeys(texts, "string")).to_parquet(path, index=False)


def _records(store: RunStore) -> Iterator[dict[str, Any]]:
    ids = store.results(columns=["result_id"])["result_id"].tolist()
    for start in range(0, len(ids), _CHUNK):
        yield from to_plain(read_rows(store, ids[start : start + _CHUNK]))


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return as_text_cell(value) if isinstance(value, str) else value
