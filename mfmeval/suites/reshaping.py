"""Makes a data set's rows one for each case: filters them, and unfolds those that hold several."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from mfmeval.core.errors import InputError, read_each
from mfmeval.files.sheets import check_size
from mfmeval.suites import conversations, vlmevalkit
from mfmeval.suites.mapping import EACH, FOLDER, ROW, Template, is_template, mentioned
from mfmeval.suites.rows import Rows
from mfmeval.suites.schema import FIELDS
from mfmeval.suites.suite_file import Layout


class Reshaped(NamedTuple):
    rows: Rows
    used: list[str]
    """The columns that the filter and the join looked at."""
    is_foreign: bool
    """Whether it is clear by now that the rows were not written for mfmeval."""
    metrics: Mapping[str, Mapping[str, Any]]
    """Those that the form of the data calls for."""
    doubts: list[str]


def known_columns(layout: Layout) -> list[str]:
    """The names that locate a table's header, and that its columns are spelled as."""
    return [*FIELDS, *conversations.COLUMNS, *_used(layout), *mentioned(layout.fields)]


def reshaped(rows: Rows, layout: Layout) -> Reshaped:
    named = {*layout.fields, *rows.columns}
    if {ROW, FOLDER} & set(known_columns(layout)) or rows.is_columnar:
        folders = {file: file.absolute().parent.name for file in set(rows.files)}
        for number, (row, file) in enumerate(zip(rows.rows, rows.files, strict=True)):
            row |= {ROW: number, FOLDER: folders[file]}
    vlmevalkit.share_pictures(rows)
    metrics = {}
    may_rotate = {"index", "A", "B"} <= named and "group" not in named
    if may_rotate and vlmevalkit.group_rotations(rows.rows, "group"):
        rows = replace(rows, columns=[*(c for c in rows.columns if c != "g_index"), "group"])
        metrics[vlmevalkit.CIRCULAR] = vlmevalkit.CIRCULAR_METRIC
    doubts, count = [], len(rows.rows)
    if layout.filter:
        rows = _filtered(rows, layout.filter)
        if len(rows.rows) == count and not rows.typed:
            doubts.append("every row passes the filter. Cells are texts: write level | float > 2.")
    if layout.each:
        check_size(len(rows.rows) * len(layout.each) * len(rows.columns), rows.files[0])
        made = [(n, row | {EACH: one}) for n, row in enumerate(rows.rows) for one in layout.each]
        rows = replace(rows.remade(made), columns=[*rows.columns, EACH])
    talks = [name for name in conversations.COLUMNS if name in named and "question" not in named]
    if talks:
        rows = conversations.from_conversations(rows, talks[0])
    is_foreign = bool(layout.fields or talks or rows.is_columnar)
    return Reshaped(rows, _used(layout), is_foreign, metrics, doubts)


def _used(layout: Layout) -> list[str]:
    by_filter = _condition(layout.filter).uses if layout.filter else []
    return [*by_filter, *([layout.join_by] if layout.join else [])]


def _condition(expression: str) -> Template:
    found = Template("filter", expression if is_template(expression) else f"{{{{ {expression} }}}}")
    if not found.is_sole:
        raise InputError("filter should be one expression, such as split == 'test'.")
    return found


def _is_true(value: object) -> bool:
    """A CSV file writes false as a text."""
    return bool(value) and str(value).strip().lower() not in ("false", "no", "0", "0.0")


def _filtered(rows: Rows, expression: str) -> Rows:
    passes = _condition(expression)
    if missing := [name for name in passes.needs if name not in (*rows.columns, ROW, FOLDER)]:
        raise rows.lacks(missing)
    marks = read_each(rows.numbered(), lambda index: _is_true(passes(rows.rows[index])))
    if not any(marks):
        raise InputError(f"{rows.source}: no row passes the filter {expression!r:.100}.")
    return rows.remade([(n, row) for n, row in enumerate(rows.rows) if marks[n]])
