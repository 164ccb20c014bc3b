"""The rating page. Its server has no other page, so a rater cannot look a reply up."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from mfmeval.auditing.rating_queue import RatingQueue, StaleFormError
from mfmeval.store.run_store import open_run
from mfmeval.web.media import MediaServer
from mfmeval.web.server import application, as_number, page, whole_number

MAX_NOTE = 2000
_MAX_FORM_BYTES = 2**16
_LETTERS = "abcdefghijklmopqrtvwxyz"
"""Without n, s and u, which are for note, skip and undo."""
_STALE = (
    "This page was out of date: you have rated that reply since it was shown. Nothing was "
    "stored. To change that rating, step back to it."
)
_MEANING = re.compile(
    r"(?:^|(?<=[.;] ))[-* ]*(?:(?:score|grade|rating) )?(-?\d+(?:\.\d+)?)\**"
    r"(?: points?)? ?(?:means(?: that)?|if|for|is|[:=)\N{EN DASH}-]|\. )\** ?"
    r"([^\W\d].*?)(?=[.:;](?: |$)|$)",
    re.IGNORECASE | re.MULTILINE,
)


def rating_page(
    run: Path, rater: str, limit: int, seed: int, rubric: str | None = None
) -> Starlette:
    return _Rating(run, rater, limit, seed, rubric).app


def keys_for(scale: Sequence[float]) -> list[str]:
    """A point that is one digit has that key. The others have letters, as far as those go."""
    letters = iter(_LETTERS)
    return [str(int(point)) if point in range(10) else next(letters, "") for point in scale]


def meanings(scale: Sequence[float], criteria: str) -> list[str]:
    """What the criteria say of each point, in a line such as "2 means mostly wrong"."""
    said = {float(point): text for point, text in reversed(_MEANING.findall(criteria))}
    ends = {scale[0]: "the worst", scale[-1]: "the best"}
    return [said.get(point) or ends.get(point, "") for point in scale]


class _Rating:
    def __init__(self, run: Path, rater: str, limit: int, seed: int, rubric: str | None) -> None:
        self._store, self._media = open_run(run), MediaServer()
        self._queue = RatingQueue(self._store, rater, limit, seed, rubric)
        if first := self._queue.position().item:
            self._queue.show(first)  # loads its checker now, so that no page waits for it
        routes = [
            Route("/", self.show),
            Route("/", self.receive, methods=["POST"]),
            Route("/media", self.media),
        ]
        self.app = application(routes, self.close)

    def close(self) -> None:
        self._media.close()
        self._store.close()

    def show(self, request: Request) -> Response:
        """The next item, or the earlier one that the address names."""
        queue, position = self._queue, self._queue.position()
        reached, wanted = position.reached, request.query_params.get("item")
        item = wanted if wanted in reached else position.item
        place = reached.index(item) if item else len(reached)
        values: dict[str, Any] = {
            "rater": queue.rater,
            "position": position,
            "numbers": {own: number for number, own in enumerate(position.items, 1)},
            "before": reached[place - 1] if place else None,
            "after": next(iter(reached[place + 1 :]), None),
            "seen_last": queue.version(position.last.item) if position.last else None,
        }
        if item is None:
            return page("rate", shown=None, held=None, **values)
        shown, result_id = queue.show(item), queue.result_of(item)
        criteria, scale = shown.rubric.instructions(shown.case), shown.rubric.scale
        return page(
            "rate",
            shown=shown,
            held=position.done.get(item),
            seen=queue.version(item),
            media=list(self._media.shown(self._store, result_id, self._store.case(result_id))),
            criteria=criteria,
            points=list(zip(scale, keys_for(scale), meanings(scale, criteria), strict=True)),
            note=queue.note(item),
            max_note=MAX_NOTE,
            **values,
        )

    def media(self, request: Request) -> Response:
        result_id = self._queue.result_of(request.query_params.get("item", ""))
        return self._media.media(self._store, result_id, whole_number(request, "n"))

    async def receive(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _MAX_FORM_BYTES:
                raise HTTPException(413, f"A note can have {MAX_NOTE:,} characters.")
        try:
            await run_in_threadpool(
                self._store_form, dict(parse_qsl(body.decode(errors="replace")))
            )
        except StaleFormError:
            raise HTTPException(409, _STALE) from None
        return RedirectResponse("/", 303)

    def _store_form(self, form: Mapping[str, str]) -> None:
        if form.get("rater") != self._queue.rater:
            raise HTTPException(409, "This address now serves another rater. Nothing was stored.")
        item, note = form.get("item", ""), form.get("note", "").replace("\r\n", "\n").strip()
        seen, seen_last = (as_number(form.get(name, "")) for name in ("seen", "seen_last"))
        if "undo" in form:
            self._queue.undo(form["undo"], seen_last)
        elif "revisit" in form:
            self._queue.revisit()
        elif "skip" in form:
            self._queue.rate(item, None, note, seen)
        else:
            points = {str(point): point for point in self._queue.show(item).rubric.scale}
            if form.get("scale", ",".join(points)) != ",".join(points):
                raise HTTPException(409, "This address now has another rubric. Nothing was stored.")
            if form.get("rating") not in points:
                raise HTTPException(400, f"A rating is one of {', '.join(points)}.")
            self._queue.rate(item, points[form["rating"]], note, seen)
