"""Brings Label Studio's exports (JSON, JSON-MIN, CSV and TSV) to a row for each rating."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.files.tables import Table

_VALUES = ("rating", "number", "choices", "text")
"""The key under which each kind of control keeps what was entered."""
_MAX_CELL = 10_000


def is_export(table: Table) -> bool:
    return {"annotator", "annotation_id"} <= set(table.columns)


def is_cancelled(row: Mapping[str, Any]) -> bool:
    """Whether the rater skipped the task."""
    return str(row.get("was_cancelled")).lower() == "true"


def flattened(table: Table) -> Table:
    """The full JSON export in the form of the others. Any other table stays as it is."""
    if not ({"data", "annotations"} <= set(table.columns) and table.typed):
        return table
    rows, lines = [], []
    for index, task in enumerate(table.rows):
        try:
            own = list(_annotations(task))
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"{table.where(index)}: this is no task of Label Studio.") from None
        rows += own
        lines += [table.lines[index]] * len(own)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return replace(table, columns=columns, rows=rows, lines=lines)


def _annotations(task: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for annotation in task["annotations"] or [{}]:
        entered: dict[str, list[Any]] = {}
        for result in () if is_cancelled(annotation) else annotation.get("result") or ():
            if "from_name" in result:
                entered.setdefault(result["from_name"], []).append(result["value"])
        who = annotation.get("completed_by")
        yield {"id": task.get("id"), **task["data"], **entered} | {
            "annotator": who.get("email") or who.get("id") if isinstance(who, dict) else who,
            "annotation_id": annotation.get("id"),
            "was_cancelled": is_cancelled(annotation),
        }


def unwrapped(cell: Any) -> Any:
    """What was entered, out of a cell like `[{"rating": 4}]`. JSON in a text is read first."""
    if isinstance(cell, str):
        if cell[:1] not in ("[", "{") or len(cell) >= _MAX_CELL:
            return cell
        try:  # pandas writes such cells with single quotes
            cell = json.loads(cell if '"' in cell else cell.replace("'", '"'))
        except (ValueError, RecursionError):
            return cell
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], dict):
        cell = cell[0]
    if isinstance(cell, dict) and (key := next((x for x in _VALUES if x in cell), None)):
        entered = cell[key]
        if not isinstance(entered, list):
            return entered
        if key == "text" or len(entered) < 2:
            return "\n".join(map(str, entered))
    return cell


def holds_a_control(cell: Any) -> bool:
    """Whether the cell is a rating, a number or a choice in Label Studio's wrapping."""
    start = str(cell)[:14].replace("'", '"')
    return start.startswith(tuple(f'[{{"{key}"' for key in _VALUES[:3]))
