"""The gallery: a page of the cases that pass the filters in its address."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from mfmeval.core.results import NOT_ASKED, WAITING, Status
from mfmeval.report.pictures import drawn_scene
from mfmeval.report.sections import name_labels
from mfmeval.store import search
from mfmeval.store.database import stamp_of
from mfmeval.store.run_store import RunStore, open_run
from mfmeval.store.search import RIGHT, WRONG, Filter
from mfmeval.web.outline import Outline, outline_of
from mfmeval.web.server import link

PAGE_SIZE = 36
TAG = "tag."
"""Before a tag's name in an address."""
_FIELDS = {"q": "text"} | {name: name for name in ("model", "prompt", "status", RIGHT, WRONG)}
_SIDES = {RIGHT: "A", WRONG: "B"}
_COLUMNS = (
    *("result_id", "case_id", "question", "variant"),
    *("model", "prompt", "status", "score", "error"),
)

Choices = Mapping[str, str]
"""A menu's values, each with its label."""


@dataclass(frozen=True, slots=True)
class Mark:
    """How a row ended. It has a sign and a word, so that colour is never the only cue."""

    look: str
    text: str


def mark(status: str, score: float, error: str | None) -> Mark:
    if math.isnan(score):
        return Mark("none", "\N{EN DASH} " + (WAITING if error == NOT_ASKED else status))
    if 0 < score < 1:
        return Mark("partly", f"\N{CIRCLE WITH LEFT HALF BLACK} {score:.3g}")
    if score:
        return Mark(RIGHT, "\N{CHECK MARK} right")
    return Mark(WRONG, "\N{BALLOT X} " + (WRONG if status == Status.SCORED else status))


def filters_in(query: Mapping[str, str]) -> dict[str, str]:
    """The part of an address that chooses cases."""
    return {k: v for k, v in query.items() if v and (k in _FIELDS or k.startswith(TAG))}


def sides_of(filters: Mapping[str, str]) -> dict[str, str]:
    """The variants that an address compares, each with its letter."""
    sides: dict[str, str] = {}
    for name in filter(filters.__contains__, _SIDES):
        sides[filters[name]] = sides.get(filters[name], "") + _SIDES[name]
    return sides


def find_cases(store: RunStore, filters: Mapping[str, str]) -> Sequence[int]:
    """It is kept, since each case's page needs it again for its position."""
    return _found(store.path, stamp_of(store.database.path), tuple(sorted(filters.items())))


@lru_cache(maxsize=8)
def _found(run: Path, stamp: object, filters: Sequence[tuple[str, str]]) -> Sequence[int]:
    fields = {_FIELDS[name]: value for name, value in filters if name in _FIELDS}
    tags = {k.removeprefix(TAG): v for k, v in filters if k.startswith(TAG)}
    with open_run(run, mapped=True) as store:
        return search.find_cases(store, Filter(**fields, tags=tags))


def gallery_link(place: int, filters: Mapping[str, str]) -> str:
    """To the card at this place among those that pass the filters, counted from 0."""
    number, card = divmod(max(place, 0), PAGE_SIZE)
    return link("cases", page=number + 1 if number else None, **filters) + f"#c{card}" * bool(card)


def gallery(store: RunStore, filters: Mapping[str, str], number: int) -> dict[str, Any]:
    found, outline = find_cases(store, filters), outline_of(store)
    pages = max(1, math.ceil(len(found) / PAGE_SIZE))
    number = min(max(number, 1), pages)
    ids = search.results_of_cases(store, found[(number - 1) * PAGE_SIZE : number * PAGE_SIZE])
    rows = store.results(result_ids=ids, columns=_COLUMNS)
    return {
        "filters": filters,
        "menus": list(_menus(outline, filters)),
        "cards": list(_cards(store, outline, rows, filters)),
        "labels": outline.labels,
        "sides": sides_of(filters),
        "total": len(found),
        "number": number,
        "pages": pages,
    }


def _menus(outline: Outline, filters: Mapping[str, str]) -> Iterator[tuple[str, str, Choices]]:
    """The name in the address, the title and the choices of each filter that can narrow."""
    menus = {
        "model": name_labels(one.model.name for one in outline.variants),
        "prompt": name_labels(one.prompt.name for one in outline.variants),
        "status": {status: status for status in (RIGHT, WRONG, *Status, WAITING)},
        **{TAG + tag: {x: x for x in values} for tag, values in outline.tags.items()},
        **dict.fromkeys(_SIDES, outline.labels),
    }
    for name in {**menus, **filters}:
        choices = dict(menus.get(name, {}))
        if name in filters:
            choices.setdefault(filters[name], filters[name])
        if name != "q" and (name in filters or len(choices) > 1):
            title = f"{_SIDES[name]} {name}" if name in _SIDES else name.removeprefix(TAG)
            yield name, title, choices


def _cards(
    store: RunStore, outline: Outline, rows: pd.DataFrame, filters: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    sides = sides_of(filters)
    cases: dict[str, list[Any]] = {}
    for row in rows.itertuples():
        cases.setdefault(str(row.case_id), []).append(row)
    for case_id, own in cases.items():
        first, marks = own[0], {name: list[Mark]() for name in (*sides, *outline.labels)}
        for row in own:
            chosen = all(filters.get(k) in (None, getattr(row, k)) for k in ("model", "prompt"))
            if chosen or row.variant in sides:
                marks.setdefault(row.variant, []).append(mark(row.status, row.score, row.error))
        pictured = store.case(first.result_id).case.media or drawn_scene(store, first.result_id)
        yield {
            "id": case_id,
            "question": outline.preambles.gist(first.question),
            "thumbnail": first.result_id if pictured else None,
            "marks": [(name, found) for name, found in marks.items() if found],
        }
