"""Writes the blind, seeded sample as a sheet for raters to fill in."""

import csv
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mfmeval.auditing.blind import BlindItem, Sampler, label_order
from mfmeval.core.case import Case
from mfmeval.files.cells import as_text_cell
from mfmeval.scoring.rubric import Rubric
from mfmeval.store.run_store import RunStore

SHEET_ROWS, SHEET_SEED = 200, 0
COLUMNS = ("item", "question", "media", "reference", "reply", "rating", "note", "rater", "criteria")
KEY = re.compile(r"(?:v1-(-?\d{1,20})-)?([0-9a-f]{32})")
"""The sheet's format version and the sample's seed, if there was a sample, and the item."""
PRINTED_SCALE = re.compile(r"Rate with one of ((?:-?[\d.e+-]+, )+-?[\d.e+-]*\d)\.(?: |\Z)")

_WIDTHS = (8, 50, 25, 25, 60, 8, 20, 10, 80)
_MAX_CELL = 32_000  # Excel holds 32,767 characters
_MAX_LIST = 255  # and this many in a list of allowed values
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def key_of(item: str, seed: int | None) -> str:
    return item if seed is None else f"v1-{seed}-{item}"


def points_of(scale: Iterable[float]) -> str:
    return ", ".join(f"{point:g}" for point in scale)


def criteria_of(rubric: Rubric, case: Case) -> str:
    return safe_cell(f"Rate with one of {points_of(rubric.scale)}. {rubric.instructions(case)}")


def write_sheet(store: RunStore, path: Path) -> None:
    """Write the first rows of `label_order` as .xlsx or CSV. Labelled ones make it longer."""
    sampler, order = Sampler(store), label_order(store, SHEET_SEED)
    size = SHEET_ROWS + int(order["item"].isin(store.labels()["item"]).sum())
    shown = [sampler.show(i) for i in order["result_id"][:size].tolist()]
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".xlsx":
        _write_workbook(shown, path)
    else:
        write_rows([COLUMNS, *map(_row, shown)], path)


def write_rows(rows: Iterable[Sequence[object]], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, "excel-tab" if path.suffix.lower() == ".tsv" else "excel").writerows(rows)


def safe_cell(text: str) -> str:
    """Text that a spreadsheet shows as it is, and never runs as a formula."""
    text = _UNPRINTABLE.sub("", text).strip()
    if len(text) > _MAX_CELL:
        text = f"{text[: _MAX_CELL // 2]}\n[...]\n{text[-_MAX_CELL // 2 :]}"
    return as_text_cell(text)


def _media(shown: BlindItem) -> list[str]:
    return [
        os.path.normpath(m.path)
        + (f" ({m.start or 0:g} s to {m.end or 'the end'})" if m.start or m.end else "")
        for m in shown.case.media
    ]


def _row(shown: BlindItem) -> Sequence[str]:
    texts = (shown.question, "\n".join(_media(shown)), "\nor: ".join(shown.reference), shown.reply)
    criteria = criteria_of(shown.rubric, shown.case)
    return (key_of(shown.item, SHEET_SEED), *map(safe_cell, texts), "", "", "", criteria)


def _write_workbook(items: Sequence[BlindItem], path: Path) -> None:
    """A cell holds one link, so each picture or clip after the first gets a further column."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book, further = Workbook(), max(len(shown.case.media) for shown in items) - 1
    sheet, wrapped = book.worksheets[0], Alignment(wrap_text=True, vertical="top")
    sheet.append([*COLUMNS, *(f"media {n + 2}" for n in range(further))])
    places = [COLUMNS.index("media") + 1, *range(len(COLUMNS) + 1, len(COLUMNS) + 1 + further)]
    for row, shown in enumerate(items, start=2):
        sheet.append([cell or None for cell in (*_row(shown), *map(safe_cell, _media(shown)[1:]))])
        for column, media in zip(places, shown.case.media, strict=False):
            cell = sheet.cell(row, column)
            cell.hyperlink, cell.style = media.path.absolute().as_uri(), "Hyperlink"
        allowed = _allowed(shown.rubric.scale)
        allowed.add(sheet.cell(row, COLUMNS.index("rating") + 1))
        sheet.add_data_validation(allowed)
    for column, width in zip(sheet.columns, (*_WIDTHS, *[25] * further), strict=True):
        sheet.column_dimensions[get_column_letter(column[0].column or 1)].width = width
        for cell in column:
            cell.alignment = wrapped
    sheet.freeze_panes = "A2"
    book.save(path)


def _allowed(scale: Sequence[float]) -> Any:
    from openpyxl.worksheet.datavalidation import DataValidation

    listed = points_of(scale).replace(" ", "")
    rule: dict[str, Any] = {"type": "list", "formula1": f'"{listed}"'}
    if len(listed) > _MAX_LIST:
        rule = {"type": "decimal", "formula1": f"{min(scale):g}", "formula2": f"{max(scale):g}"}
    error = "This is not on the scale that the column criteria gives."
    return DataValidation(**rule, allow_blank=True, showErrorMessage=True, error=error)
