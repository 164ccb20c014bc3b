"""Reads the labels of a run's replies from a filled sheet, Label Studio's export or any table."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mfmeval.analysis.sampling import MAX_UNRATED_SHARE
from mfmeval.auditing import label_studio, reply_finder
from mfmeval.auditing.blind import Sampler, make_label
from mfmeval.auditing.rating_cells import read_ratings, text_of, tidy, word_of
from mfmeval.auditing.rating_words import TRUTH
from mfmeval.auditing.ratings_table import RATER_COLUMNS
from mfmeval.auditing.sheet import PRINTED_SCALE, points_of
from mfmeval.core.errors import InputError, read_each
from mfmeval.core.metric import Floats
from mfmeval.files.cells import from_text_cell
from mfmeval.files.tables import Table, read_table
from mfmeval.scoring.rubric import DEFAULT_RUBRIC, Rubric, load_rubric
from mfmeval.store.records import Label
from mfmeval.store.run_store import RunStore

RATING_COLUMNS = ("rating", "human", "human_score", "label", "score", "grade")

_KNOWN = (*reply_finder.COLUMNS, "note", "criteria", "scale", *RATER_COLUMNS, *RATING_COLUMNS)
_UNNAMED = "that it was rated by"


def read_labels(store: RunStore, path: Path, rater: str, rubric: str | None = None) -> list[Label]:
    """`rater` gave those whose row names nobody. A label with no value is a skip.

    `rubric` is the one that the raters had, if the file does not say and it is not the run's.
    """
    table = label_studio.flattened(read_table(path, optional=_KNOWN))
    column = _rating_column(table)
    cells = [_entered(row, column) for row in table.rows]
    ratings = read_ratings(cells, table.where, words=False).values
    finder, sampler = reply_finder.ReplyFinder(store, table), Sampler(store, rubric)
    rater, given = _sole_rater(table) or rater, dict[tuple[str, str], float]()
    unprinted: dict[Rubric, set[float]] = {}

    @cache
    def rubric_of(result_id: int) -> Rubric:
        return sampler.rubric(store.case(result_id).case)

    def read(index: int) -> Label:
        row, rating = table.rows[index], float(ratings[index])
        (result_id, item, seed), name = finder.find(row), _rater(row) or rater
        note, printed = from_text_cell(text_of(_entered(row, "note"))), _printed_scale(row)
        own = _on_scale(rubric_of(result_id), printed, sampler)
        if np.isnan(rating):
            return make_label(item, own, name, None, seed, note)
        point = _point(rating, word_of(text_of(cells[index])), own)
        if given.setdefault((name, item), point) != point:
            raise InputError(f"{name} gives this reply a second, different rating.")
        if not (printed or rubric):
            unprinted.setdefault(own, set()).add(point)
        return make_label(item, own, name, point, seed, note)

    labels = read_each(((table.where(i), i) for i in _rated_or_skipped(table, ratings)), read)
    had = [
        *sampler.stored.values(),
        *[load_rubric(DEFAULT_RUBRIC)] * any(x.seed is not None for x in labels),
    ]
    _refuse_doubtful_scale(path, unprinted, had)
    return [x for x in labels if x.value is not None or (x.rater, x.item) not in given]


def _entered(row: Mapping[str, Any], column: str) -> Any:
    return None if label_studio.is_cancelled(row) else label_studio.unwrapped(row.get(column))


def _rating_column(table: Table) -> str:
    def is_filled(column: str) -> bool:
        return any(text_of(_entered(row, column)) for row in table.rows)

    named = [name for name in RATING_COLUMNS if name in table.columns]
    if not label_studio.is_export(table):
        if not named:
            raise table.lacks("it needs the columns rating and item or case_id.")
        if not is_filled(named[0]):
            raise InputError(f"{table.path}: the column {named[0]!r} is empty. Fill it in first.")
        return named[0]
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
    if not (text := f"[{found[1]}]" if found else text_of(row.get("scale"))):
        return None
    try:
        points = tuple(map(float, json.loads(text)))
    except (ValueError, TypeError, RecursionError):
        points = ()
    if not (len(set(points)) == len(points) > 1 and np.isfinite(points).all()):
        raise InputError("the scale should list its points from worst to best, as in [1, 2, 3].")
    return points


def _on_scale(present: Rubric, scale: Sequence[float] | None, sampler: Sampler) -> Rubric:
    """The rubric as it was when the sheet was printed, as far as its scale tells."""
    if scale is None or points_of(scale) == points_of(present.scale):
        return present
    had = (*reversed(sampler.stored.values()), load_rubric(DEFAULT_RUBRIC))
    unnamed = replace(present, name=_UNNAMED, scale=tuple(scale))
    return next((x for x in had if points_of(x.scale) == points_of(scale)), unnamed)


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


def _refuse_doubtful_scale(
    path: Path, ratings: Mapping[Rubric, set[float]], had: Sequence[Rubric]
) -> None:
    """Ratings that fit a scale which the run had before, and would mean something else on it."""
    for rubric, points in ratings.items():
        for other in (x for x in had if x not in ratings and points <= set(x.scale)):
            if any(other.value(point) != rubric.value(point) for point in points):
                raise InputError(
                    f"{path} does not say which scale its ratings are on, and they fit both "
                    f"{points_of(rubric.scale)} and {points_of(other.scale)}, which the run has "
                    f"had. Add a column scale, with cells like [{points_of(rubric.scale)}]."
                )


def _rater(row: Mapping[str, Any]) -> str:
    names = (tidy(from_text_cell(text_of(row.get(name)))) for name in RATER_COLUMNS)
    return next(filter(None, names), "")


def _sole_rater(table: Table) -> str | None:
    """A rater who signs once has signed the whole sheet."""
    names = {_rater(row) for row in table.rows} - {""}
    return names.pop() if len(names) == 1 else None
