"""Reads a run's rows into pandas tables, in little memory."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mfmeval.store.database import Database


class _Parent(NamedTuple):
    """What many results have in common. It is read once, and not again with each of them."""

    tables: str
    key: str
    key_of_result: str
    expressions: Mapping[str, str]


_OF_CASE = (
    *("case_id", "content", "kind", "tags", "expected"),
    *("question", "choices", "context", "reference"),
)
_PARENTS = {
    "case_row": _Parent("cases", "id", "r.case_row", {"group": "grp"} | {x: x for x in _OF_CASE}),
    "variant_row": _Parent(
        "models m CROSS JOIN prompts p",
        "(m.id << 32) + p.id",
        "(r.model << 32) + r.prompt",
        {"variant": "m.name || '/' || p.name", "model": "m.name", "prompt": "p.name"},
    ),
}
_EXPRESSIONS = {
    "result_id": "r.id",
    "item": "coalesce(r.asked_item, r.item)",
    "judge": "(SELECT name FROM models WHERE id = r.judge)",
    "rubric": "(SELECT name FROM rubrics WHERE id = r.rubric)",
    "metrics": "coalesce(r.metrics, '{}')",
    "details": "coalesce(r.details, '{}')",
} | {name: parent.key_of_result for name, parent in _PARENTS.items()}
_JSON = {
    *("tags", "answer", "expected", "metrics", "choices"),
    *("context", "reference", "details", "scale"),
}
_NUMBERS: dict[str, type] = {
    "decided": np.bool_,
    **dict.fromkeys(("result_id", "repeat", *_PARENTS), np.int64),
    **dict.fromkeys(("score", "confidence", "rule_score", "judge_score", "chance"), np.float64),
    **dict.fromkeys(("input_tokens", "output_tokens", "cost", "value", "raw"), np.float64),
}


def read_results(
    database: Database, columns: Sequence[str], result_ids: Iterable[int] | None
) -> pd.DataFrame:
    inherited = {name for parent in _PARENTS.values() for name in parent.expressions}
    own = list(dict.fromkeys([*_PARENTS, *(name for name in columns if name not in inherited)]))
    selected = ", ".join(_EXPRESSIONS.get(name, f"r.{name}") for name in own)
    if result_ids is None:
        source = "results r CROSS JOIN cases c ON c.id = r.case_row WHERE c.current ORDER BY r.id"
        values = []
    else:
        source = "json_each(?) i CROSS JOIN results r WHERE r.id = i.value"
        values = [json.dumps([int(i) for i in result_ids])]
    found = _read_arrays(database, own, f"SELECT {selected} FROM {source}", values)
    for key, parent in _PARENTS.items():
        if names := [name for name in columns if name in parent.expressions]:
            found |= _read_parent(database, parent, names, found[key])
    return _frame({name: found[name] for name in columns})


def _read_parent(
    database: Database, parent: _Parent, names: Sequence[str], keys: NDArray[np.int64]
) -> dict[str, NDArray[Any]]:
    """These columns, with an entry for each of the keys."""
    distinct, place = np.unique(keys, return_inverse=True)
    sql = (
        f"SELECT {', '.join(parent.expressions[name] for name in names)} FROM {parent.tables} "
        f"WHERE {parent.key} IN (SELECT value FROM json_each(?)) ORDER BY {parent.key}"
    )
    found = _read_arrays(database, names, sql, [json.dumps(distinct.tolist())])
    return {name: array[place] for name, array in found.items()}


def read_frame(
    database: Database, columns: Sequence[str], sql: str, values: Sequence[Any] = ()
) -> pd.DataFrame:
    """Equal texts and JSON values share one object, so treat the cells as read-only."""
    return _frame(_read_arrays(database, columns, sql, values))


def _read_arrays(
    database: Database, columns: Sequence[str], sql: str, values: Sequence[Any]
) -> dict[str, NDArray[Any]]:
    readers = [_reader(name) for name in columns]
    pieces = [[read(())] for read in readers]
    for rows in database.chunks(sql, values):
        for piece, read, cells in zip(pieces, readers, zip(*rows, strict=True), strict=True):
            piece.append(read(cells))
    return dict(zip(columns, map(np.concatenate, pieces), strict=True))


def _frame(arrays: Mapping[str, NDArray[Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: pd.Series(array, dtype=array.dtype, copy=False) for name, array in arrays.items()},
        copy=False,
    )


class _Shared(dict[Any, Any]):
    def __init__(self, parse: bool) -> None:
        self._parse = parse

    def __missing__(self, cell: Any) -> Any:
        value = self[cell] = json.loads(cell) if self._parse and cell is not None else cell
        return value


def _reader(name: str) -> Callable[[Sequence[Any]], Any]:
    if name in _NUMBERS:
        return lambda cells: np.array(cells, dtype=_NUMBERS[name])
    shared = _Shared(parse=name in _JSON)
    return lambda cells: np.fromiter(map(shared.__getitem__, cells), object, len(cells))
