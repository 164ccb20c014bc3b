"""Finds what a data set holds and its cases would go without: columns, pictures, formats."""

from collections.abc import Callable, Iterator, Sequence

from mfmeval.core.case import Case
from mfmeval.core.errors import InputError
from mfmeval.core.placeholders import PLACEHOLDER
from mfmeval.files.workbook import HEADING, PERCENTAGE, PICTURE
from mfmeval.suites.columns import holds_media
from mfmeval.suites.media_cells import MediaCells, is_embedded, media_in
from mfmeval.suites.rows import Rows
from mfmeval.text.numbers import first_few

_MAX_NAMED = 30
_MARKS = {
    PERCENTAGE: "a cell shows a percentage, and is read as the number that it holds: 0.25 for 25%. "
    "To keep what it shows, format the cell as text and type it again.",
    HEADING: "a cell is merged across the table, as a heading is, and is read as a case. "
    "If it is none, delete its row.",
}


def check_media_columns(
    rows: Rows, left: Sequence[str], shown: Sequence[str] | None, files: Callable[[int], MediaCells]
) -> None:
    """`shown` has the columns that give the cases' media, and is None if they have none.

    Beside those, a column of the same names, or of files that are not here, is only a record.
    """

    def has_other_files(column: str) -> bool:
        return any(
            (is_embedded(one) or files(index).exists(one))
            and one not in media_in([row.get(name) for name in shown or ()])
            for index, row in enumerate(rows.rows)
            for one in media_in(row.get(column))
        )

    if lost := [c for c in left if has_other_files(c) or (shown is None and holds_media(rows, c))]:
        raise InputError(
            f"{rows.source}: the column {name!r} holds media that no model would be shown. "
            f"Name it in ,media= or leave it out with ,ignore={name}."
            for name in lost
        )


def about_media(
    rows: Rows, cases: Sequence[Case], foreign: bool, has_unused: bool
) -> Iterator[str]:
    """Doubts about cases with no media. Raises where it is certain that they lack theirs."""
    bare = [(line, case) for line, case in zip(rows.lines, cases, strict=True) if not case.media]
    if pasted := [line for line, _ in bare if line in rows.marks.get(PICTURE, ())]:
        raise InputError(
            f"{rows.source}:{pasted[0]}: pictures that are pasted into a sheet are not read, so "
            f"{len(pasted):,} of the cases would have none. Save them as files, and write their "
            "paths in a column called media."
        )
    # In a user's own file, `<video>` may be meant as the word that it is.
    if ids := [c.id for _, c in bare if any(map(PLACEHOLDER.search, (c.question, *c.choices)))]:
        problem = f"{len(ids):,} of the cases, such as {ids[0]}, have a placeholder but no media."
        if foreign:
            raise InputError(f"{rows.source}: {problem}")
        yield problem
    if (foreign or has_unused) and len(bare) == len(cases):
        yield "no case has a picture or a clip. If they should, name their column in ,media=."


def about_cells(rows: Rows, unused: Sequence[str]) -> Iterator[str]:
    names = first_few([f"{name!r:.40}" for name in unused], _MAX_NAMED)
    if len(unused) == 1:
        yield f"{names} is not a field, and is ignored."
    elif unused:
        yield f"{names} are not fields, and are ignored."
    for mark, doubt in _MARKS.items():
        if lines := [line for line in rows.lines if line in rows.marks.get(mark, ())]:
            more = f" and {len(lines) - 1:,} more" if lines[1:] else ""
            yield f"in row {lines[0]}{more}, {doubt}"
