"""A case's page: its media, and each variant's request, reply, answer and verdicts."""

import json
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException

from mfmeval.core.case import Case, letter
from mfmeval.core.display import AnswerStep
from mfmeval.core.errors import InputError
from mfmeval.core.results import ENDING, NOT_ASKED
from mfmeval.prompting import placement
from mfmeval.report.kinds import answer_steps, answer_text, has_answer_picture
from mfmeval.store import search
from mfmeval.store.records import Call, HashedCase
from mfmeval.store.run_store import RunStore
from mfmeval.web.gallery import find_cases, gallery_link, mark, sides_of
from mfmeval.web.media import MediaServer
from mfmeval.web.outline import outline_of
from mfmeval.web.requests import Requests
from mfmeval.web.server import link


@dataclass(frozen=True, slots=True)
class ShownStep:
    step: AnswerStep
    name: str
    pictures: Sequence[str]
    """The addresses of those that show its result."""


def case_page(
    store: RunStore, media: MediaServer, case_id: str, filters: Mapping[str, str]
) -> dict[str, Any]:
    row = search.case_row(store, case_id)
    if row is None or not (ids := search.results_of_cases(store, [row])):
        raise HTTPException(404, f"The run has no results for a case {case_id[:200]!r}.")
    hashed, requests = store.case(ids[0]), Requests(store, media.library)
    rows = store.results(["reply", "details", "error", "asked"], result_ids=ids)
    outline, sides = outline_of(store), sides_of(filters)
    order = list(dict.fromkeys([*sides, *outline.labels, *rows["variant"]]))
    ranked = sorted(rows.itertuples(), key=lambda own: order.index(own.variant))
    replies = [_reply(store, hashed.case, own, requests) for own in ranked]
    found = find_cases(store, filters)
    place = bisect_left(found, row)
    question, *options = _placed(hashed)
    shown = list(media.shown(store, ids[0], hashed))
    labels = {name: outline.labels.get(name, name) for name in order}
    strips = requests.strips({visual.digest for visual in hashed.visuals if visual.is_video})
    return {
        "filters": filters,
        "position": (place + 1, len(found)) if row in found[place : place + 1] else None,
        "gallery": gallery_link(min(place, len(found) - 1), filters),
        "case": hashed.case,
        "preamble": outline.preambles.length(str(question[0])) if question else 0,
        "question": question,
        "options": {letter(number): option for number, option in enumerate(options)},
        "placed": {x for text in (question, *options) for x in text if isinstance(x, int)},
        "expected": answer_text(hashed.case, hashed.case.answer),
        "extra": _as_json({"context": hashed.case.context, "reference": hashed.case.reference}),
        "result": ids[0],
        "media": shown,
        "is_drawn": has_answer_picture(hashed.case)
        and any(not (one.missing or one.is_video) for one in shown[:1]),
        "strips": [([labels[name] for name in names], frames) for names, frames in strips],
        "labels": labels,
        "sides": sides,
        "replies": replies,
        "repeated": rows["repeat"].nunique() > 1,
    }


def _placed(hashed: HashedCase) -> list[list[str | int]]:
    """The question and each option: its texts, and the positions of the media between them."""
    texts = [hashed.case.question, *hashed.case.choices]
    with suppress(InputError):  # the rows' errors say what is wrong
        texts = placement.marked(texts, [one.is_video for one in hashed.visuals]) or texts
    return list(map(placement.pieces, texts))


def _reply(store: RunStore, case: Case, row: Any, requests: Requests) -> dict[str, Any]:
    calls, details = store.calls(row.result_id), dict(row.details)
    pictures = [*map(_drawn_for, calls), list(map(str, details.pop(ENDING, ())))]
    lists = {
        title: list(_shown(steps, pictures)) for title, steps in answer_steps(case, details).items()
    }
    known = {"confidence": row.confidence, "cost": row.cost}
    return {
        "row": row,
        "waits": row.error == NOT_ASKED,
        "mark": mark(row.status, row.score, row.error),
        "answer": answer_text(case, row.answer),
        "lists": lists,
        "decisive": _decisive([step for own in lists.values() for step in own]),
        "verdicts": search.verdicts_on(store, row.item),
        "labels": search.labels_on(store, row.item),
        "calls": [requests.show(row, number, call) for number, call in enumerate(calls)],
        "extra": _as_json({k: v for k, v in known.items() if v == v} | row.metrics | details),
    }


def _drawn_for(call: Call) -> list[str]:
    return [image.digest for image in call.request.images]


def _shown(steps: Sequence[AnswerStep], pictures: Sequence[Sequence[str]]) -> Iterator[ShownStep]:
    """`pictures` are those of each request. If one has no new picture, its last stands for it."""
    number = 0
    for step in steps:
        number += bool(step.text)
        at = step.request
        own = pictures[at] if at is not None and 0 <= at < len(pictures) else []
        new = [x for x in own if not at or x not in pictures[at - 1]] or own[-1:]
        name = step.name or f"Step {number}" * bool(step.text)
        yield ShownStep(step, name, [link("drawing", digest=x) for x in dict.fromkeys(new)])


def _decisive(steps: Sequence[ShownStep]) -> ShownStep | None:
    """The first wrong step, or else the last right one."""
    wrong = (one for one in steps if one.step.mark == "wrong")
    return next(wrong, next((one for one in reversed(steps) if one.step.mark == "right"), None))


def _as_json(values: Mapping[str, Any]) -> str:
    given = {key: value for key, value in values.items() if value not in (None, {}, ())}
    return json.dumps(given, indent=1, ensure_ascii=False) if given else ""
