"""Reads the labels of a run's replies from a filled sheet, Label Studio's export or any table."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mfmeval.analysis.sampling import MAX_UNRATED_SHARE
from mfmeval.auditing import label_studio, reply_finder
from mfmeval.auditing.blind import Sampler, make_label
from mfmeval.auditing.rating_cells import read_ratings, text_of, tidy, word_of
from mfmeval.auditing.rating_words import TRUTH
from mfmeval.auditing.ratings_table import RATER_COLUMNS
from mfmeval.auditing.sheet import PRINTED_SCALE, criteria_of, points_of
from mfmeval.core.errors import InputError, log, read_each
from mfmeval.core.metric import Floats
from mfmeval.files.cells import from_text_cell
from mfmeval.files.tables import Table, read_table
from mfmeval.scoring.rubric import DEFAULT_RUBRIC, Rubric, load_rubric
from mfmeval.store.records import Label, rubric_family
from mfmeval.store.run_store import RunStore
from mfmeval.text.numbers import listed

RATING_COLUMNS = ("rating", "human", "human_score", "grade", "label", "score")
NOTE_COLUMNS = ("note", "notes", "comment", "comments")

_KNOWN = (
    *reply_finder.COLUMNS,
    "criteria",
    "scale",
    "rubric",
    *NOTE_COLUMNS,
    *RATER_COLUMNS,
    *RATING_COLUMNS,
)
_UNNAMED = "unknown"


def read_labels(
    store: RunStore, path: Path, rater: str | None, rubric: str | None = None
) -> list[Label]:
    """`rater` gave those of a file that names nobody. A label with no value is a skip.

    `rubric` is the one that the raters had, whatever the file or the run says.
    """
    table = label_studio.flattened(read_table(path, optional=_KNOWN))
    column, is_export = _rating_column(table), label_studio.is_export(table)
    cells = [_entered(row, column) for row in table.rows]
    ratings = read_ratings(cells, table.where, words=False).values
    finder, rubrics = reply_finder.ReplyFinder(store, table), _Rubrics(store, rubric)
    rater, given = _sole_rater(table) or rater, dict[tuple[str, str], float]()

    def read(index: int) -> Label:
        row, rating = table.rows[index], float(ratings[index])
        (result_id, item, seed), name = finder.find(row), _rater(row) or rater
        if name is None:
            raise InputError("the row names no rater. Give one, or add a column rater.")
        own, point = rubrics.of(row, result_id), None
        if not np.isnan(rating):
            point = _point(rating, word_of(text_of(cells[index])), own)
            rubrics.note(row, own, point)
            # In Label Studio, a rater may go back to a task.
            if given.setdefault((name, item), point) != point and not is_export:
                raise InputError(f"the rater {name} gives this reply a second, different rating.")
        notes = (from_text_cell(text_of(_entered(row, name))) for name in NOTE_COLUMNS)
        return make_label(item, own, name, point, seed, " ".join(filter(None, notes)))

    labels = read_each(((table.where(i), i) for i in _rated_or_skipped(table, ratings)), read)
    rubrics.refuse_doubtful_scale(path, is_sheet=any(x.seed is not None for x in labels))
    finder.check_replies()
    return [x for x in labels if x.value is not None or (x.rater, x.item) not in given]


class _Rubrics:
    """The rubric that each row was rated by, which need not be the run's present one."""

    def __init__(self, store: RunStore, named: str | None) -> None:
        self._store, self._sampler, self._is_named = store, Sampler(store, named), bool(named)
        self._had = [*reversed(self._sampler.stored.values()), load_rubric(DEFAULT_RUBRIC)]
        self._assumed: dict[Rubric, set[float]] = {}

    def of(self, row: Mapping[str, Any], result_id: int) -> Rubric:
        case = self._store.case(result_id).case
        present = self._sampler.rubric(case)
        if self._is_named or (scale := _printed_scale(row)) is None:
            return present
        fitting = [x for x in (present, *self._had) if points_of(x.scale) == points_of(scale)]
        name, criteria = text_of(row.get("rubric")), tidy(text_of(row.get("criteria")))
        for rubric in fitting:
            with suppress(InputError):  # another case's rubric may not suit this one
                if (
                    rubric_family(rubric.name) == name
                    or tidy(criteria_of(rubric, case)) == criteria
                ):
                    return rubric
        return (
            fitting[0]
            if fitting and not name
            else replace(present, name=name or _UNNAMED, scale=scale)
        )

    def note(self, row: Mapping[str, Any], rubric: Rubric, point: float) -> None:
        if not (self._is_named or _printed_scale(row)):
            self._assumed.setdefault(rubric, set()).add(point)

    def refuse_doubtful_scale(self, path: Path, *, is_sheet: bool) -> None:
        """Ratings that fit a scale which the run had before, and mean something else on it."""
        others = [x for x in self._had[: None if is_sheet else -1] if x not in self._assumed]
        for rubric, points in self._assumed.items():
            for other in (x for x in others if points <= set(x.scale)):
                if any(other.value(point) != rubric.value(point) for point in points):
                    ours, theirs = points_of(rubric.scale), points_of(other.scale)
                    raise InputError(
                        f"{path} does not say which scale its ratings are on, and they fit both "
                        f"{ours} and {theirs}, which the run has had. Add a column scale, with "
                        f"cells like [{ours}]."
                    )


def _entered(row: Mapping[str, Any], column: str) -> Any:
    return None if label_studio.is_cancelled(row) else label_studio.unwrapped(row.get(column))


def _rating_column(table: Table) -> str:
    def is_filled(column: str) -> bool:
        return any(text_of(_entered(row, column)) for row in table.rows)

    named = [name for name in RATING_COLUMNS if name in table.columns]
    if table.first_column(["judge_score", "rule_score"]):  # the run's own rows, exported
        named = [name for name in named if name != "score"]
    if not label_studio.is_export(table):
        if not named:
            raise table.lacks("it needs the columns rating and item or case_id.")
        filled = list(filter(is_filled, named))
        if not filled or filled[0] not in (named[0], "grade"):
            raise InputError(f"{table.path}: the column {named[0]!r} is empty. Fill it in first.")
        if filled[1:]:
            log.warning(
                "Warning: %s: the ratings are read from %r, and not from %s.",
                table.path,
                filled[0],
                listed(list(map(repr, filled[1:])), "or"),
            )
        return filled[0]
    # The tasks' own data come back too, and may hold an automatic score under such a name.
    controls = [
        x for x in table.columns if any(label_studio.holds_a_control(r.get(x)) for r in table.rows)
    ]
    found = [x for x in controls if x in named] or controls or list(filter(is_filled, named))
    if len(found) != 1:
        raise table.lacks(
            f"{'several columns hold' if found else 'no column holds'} ratings. In Label Studio, "
            "call the one control that counts grade, and give the tasks no field of that name."
        )
    return found[0]


def _rated_or_skipped(table: Table, ratings: Floats) -> Iterator[int]:
    """A few empty rows among the rated ones were skipped. Many are the rest of a longer list."""
    rated = np.flatnonzero(~np.isnan(ratings))
    if not len(rated):
        raise InputError(f"{table.path}: no row has a rating. Fill it in first.")
    are_few = 1 - len(rated) / (rated[-1] + 1) <= MAX_UNRATED_SHARE
    for index, row in enumerate(table.rows):
        is_named = any(text_of(row.get(name)) for name in ("item", "case_id", "id"))
        is_gap = are_few and index < rated[-1] and is_named
        if not np.isnan(ratings[index]) or is_gap or label_studio.is_cancelled(row):
            yield index


def _printed_scale(row: Mapping[str, Any]) -> tuple[float, ...] | None:
    """As a sheet prints it in its criteria, or an export of labels in a column of its own."""
    found = PRINTED_SCALE.match(text_of(row.get("criteria")))
    if not (text := text_of(row.get("scale")) or (f"[{found[1]}]" if found else "")):
        return None
    try:
        points = tuple(map(float, json.loads(text)))
    except (ValueError, TypeError, OverflowError, RecursionError):
        points = ()
    if not (
        len(set(np.sign(np.diff(points))) - {0}) == 1
        and len(set(points)) == len(points)
        and np.isfinite(points).all()
    ):
        raise InputError("the scale should list its points from worst to best, as in [1, 2, 3].")
    return points


def _point(rating: float, word: str, rubric: Rubric) -> float:
    scale = rubric.scale
    if word in TRUTH and (len(scale) == 2 or (scale[0], scale[-1]) == (0, 1)):
        return scale[-1] if rating else scale[0]
    point = next((point for point in scale if f"{point:g}" == f"{rating:g}"), None)
    if word in TRUTH or point is None:
        raise InputError(
            f"the rating {word[:40]} is not on the scale of the rubric {rubric.name}: "
            f"{points_of(scale)}. If the raters had another, name it with `label --import FILE "
            "--rubric NAME`."
        )
    return point


def _rater(row: Mapping[str, Any]) -> str:
    columns = ("annotator",) if "annotation_id" in row else RATER_COLUMNS
    names = (tidy(from_text_cell(text_of(row.get(name)))) for name in columns)
    return next(filter(None, names), "")


def _sole_rater(table: Table) -> str | None:
    """A rater who signs once has signed the whole sheet."""
    names = {_rater(row) for row in table.rows} - {""}
    return names.pop() if len(names) == 1 else None
