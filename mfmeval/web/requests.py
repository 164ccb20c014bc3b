"""Turns stored requests back into what the model got, by the path that the run took."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mfmeval.core.errors import MediaError
from mfmeval.core.request import Image, Part, Request, Sampling, Visual
from mfmeval.engine.blocking import run_blocking
from mfmeval.media.library import MediaLibrary
from mfmeval.report.pictures import locate
from mfmeval.store.records import Call
from mfmeval.store.run_store import RunStore
from mfmeval.web.server import link


@dataclass(frozen=True, slots=True)
class ShownPart:
    """A part of a request: a text, a picture's address, or a remark in a picture's place."""

    text: str = ""
    picture: str = ""
    time: float | None = None
    remark: str = ""


class Requests:
    def __init__(self, store: RunStore, library: MediaLibrary) -> None:
        self._store, self._library = store, library
        self._seen: dict[tuple[Visual, Sampling, bool], tuple[list[ShownPart], list[str]]] = {}

    def show(self, row: Any, number: int, call: Call) -> dict[str, Any]:
        messages, position = [], 0
        for message in call.request.messages:
            shown = []
            for part in message.parts:
                where = {"result": row.result_id, "call": number, "part": position}
                shown += self._shown(part, call, where, row.variant)
                position += 1
            messages.append((message.role, shown))
        names = ("max_tokens", "temperature", "seed", "candidates")
        settings = {name: getattr(call.request, name) for name in names}
        names = ("stop", "input_tokens", "output_tokens", "probabilities")
        settings |= {name: getattr(call.reply, name) for name in names} | dict(call.reply.notes)
        given = (f"{k}: {json.dumps(v)}" for k, v in settings.items() if v not in (None, ()))
        return {"messages": messages, "reply": call.reply.text, "settings": ", ".join(given)}

    def strips(self, clips: set[str]) -> Iterator[tuple[list[str], list[ShownPart]]]:
        """For each way in which these clips were shown: to which variants, and as what."""
        for (visual, *_), (shown, variants) in self._seen.items():
            if visual.digest in clips:
                yield list(dict.fromkeys(variants)), [part for part in shown if not part.text]

    def _shown(
        self, part: Part, call: Call, where: dict[str, int], variant: str
    ) -> list[ShownPart]:
        if isinstance(part, Image):
            return [ShownPart(picture=link("drawing", digest=part.digest))]
        if not isinstance(part, Visual):
            return [ShownPart(str(part))]
        key = (part, call.sampling, call.native_video)
        if key not in self._seen:
            self._seen[key] = list(self._resolved(part, call, where)), []
        self._seen[key][1].append(variant)
        return self._seen[key][0]

    def _resolved(self, visual: Visual, call: Call, where: dict[str, int]) -> Iterator[ShownPart]:
        try:
            locate(self._store, self._library, visual)
            request = run_blocking(
                self._library.resolve(
                    Request.user(visual), call.sampling, native_video=call.native_video
                )
            )
        except MediaError as error:
            yield ShownPart(remark=str(error))
            return
        number = 0
        for part in request.parts():
            if isinstance(part, Image):
                yield ShownPart(picture=link("frame", **where, n=number), time=part.time)
                number += 1
            else:
                yield (
                    ShownPart(part)
                    if isinstance(part, str)
                    else ShownPart(remark="The whole clip.")
                )


def frame(
    store: RunStore, library: MediaLibrary, result: int, call: int, part: int, n: int
) -> Image | None:
    """A picture exactly as the model got it."""
    for made in store.calls(result, call + 1)[call:]:
        visual = next(islice(made.request.parts(), part, None), None)
        if isinstance(visual, Visual):
            locate(store, library, visual)
            return next(iter(library.frames(visual, made.sampling)[n:]), None)
    return None
