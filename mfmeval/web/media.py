"""Serves a run's pictures and clips. No address names a file: each names a part of a result."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from mfmeval.core.errors import MediaError
from mfmeval.core.hashing import digest
from mfmeval.core.placeholders import PLACEHOLDER
from mfmeval.core.request import Image, Sampling, Visual
from mfmeval.media.container import open_clip
from mfmeval.media.cuts import MAX_FRAMES, MAX_SIDE, write_playable
from mfmeval.media.library import MediaLibrary
from mfmeval.plots.drawing import wrap
from mfmeval.report.pictures import drawn_scene, marked_picture, visual_of
from mfmeval.store.records import HashedCase
from mfmeval.store.run_store import RunStore

_PICTURE = Sampling(max_side=2048)
_MARKED_SIDE = 1024
_CONVERTED = Sampling(frames=MAX_FRAMES, max_side=MAX_SIDE)
_BROWSER_CODECS = ("h264", "vp8", "vp9", "av1", "libdav1d")


@dataclass(frozen=True, slots=True)
class Shown:
    """One of a case's media in a page. `MediaServer.media` serves it by its position."""

    is_video: bool = False
    caption: str = ""
    missing: str | None = None


class MediaServer:
    def __init__(self) -> None:
        self.library = MediaLibrary()
        self._scratch: TemporaryDirectory[str] | None = None
        self._converting = threading.Lock()

    def close(self) -> None:
        self.library.close()
        if self._scratch:
            self._scratch.cleanup()

    def shown(self, store: RunStore, result_id: int, hashed: HashedCase) -> Iterator[Shown]:
        """The case's media, or else the scene that its game drew."""
        case, counts = hashed.case, Counter[str]()
        is_placed = len(case.media) > 1 and any(
            map(PLACEHOLDER.search, (case.question, *case.choices))
        )
        for position, entry in enumerate(case.media):
            end = "the end" if entry.end is None else f"{entry.end:g} s"
            span = f"From {entry.start or 0:g} s to {end}." if entry.start or entry.end else ""
            caption = f"{entry.label or ''} {span}".strip()
            try:
                is_video = visual_of(store, self.library, hashed, position).is_video
                counts[kind := "video" if is_video else "image"] += 1
                name = f"<{kind} {counts[kind]}> " if is_placed else ""
                yield Shown(is_video, f"{name}{caption}".strip())
            except MediaError as error:
                is_placed = False  # the later numbers depend on what this one is
                yield Shown(caption=caption, missing=str(error))
        if not hashed.case.media and drawn_scene(store, result_id):
            yield Shown()

    def media(self, store: RunStore, result_id: int, position: int) -> Response:
        hashed = store.case(result_id)
        if not hashed.case.media:
            return picture(lambda: drawn_scene(store, result_id))
        if position >= len(hashed.case.media):
            raise HTTPException(404, "The case has no such picture or clip.")
        try:
            visual = visual_of(store, self.library, hashed, position)
            if visual.is_video:
                return self._clip(visual)
        except MediaError as error:
            return _placeholder(str(error))
        return picture(lambda: self.library.frames(visual, _PICTURE)[0])

    def marked(self, store: RunStore, result_id: int) -> Response:
        """The case's picture with this row's answer on it."""
        hashed = store.case(result_id)
        if not hashed.case.media:
            raise HTTPException(404, "The case has no picture.")
        [answer] = store.results(result_ids=[result_id], columns=["answer"])["answer"]
        return picture(lambda: marked_picture(store, self.library, hashed, answer, _MARKED_SIDE))

    def _clip(self, visual: Visual) -> Response:
        """The file itself if browsers play it and the case is about all of it; else a copy."""
        path = self.library.path_of(visual.digest)
        if path and path.is_file() and not visual.start and visual.end is None:
            with open_clip(path) as clip:
                plays = clip.decoder.name in _BROWSER_CODECS and clip.decoder.pix_fmt == "yuv420p"
                if plays and clip.format in ("mov", "matroska"):
                    return FileResponse(path, media_type=clip.mime)
        name = digest(visual.digest, visual.start, visual.end, visual.fps)
        with self._converting:
            self._scratch = self._scratch or TemporaryDirectory(prefix="mfmeval-")
            copy = Path(self._scratch.name, name)
            if not copy.exists():
                write_playable(copy, self.library.frames(visual, _CONVERTED))
        return FileResponse(copy, media_type="video/mp4")


def picture(find: Callable[[], Image | None]) -> Response:
    """The picture, or one that says why it cannot be shown."""
    try:
        found = find()
    except MediaError as error:
        return _placeholder(str(error))
    if found is None:
        raise HTTPException(404, "There is no such picture.")
    return Response(found.data, media_type="image/png" if "png" in found.mime else "image/jpeg")


def _placeholder(reason: str) -> Response:
    lines = wrap(reason.rpartition("/")[2], 220, 6)
    texts = (
        f'<text x="120" y="{95 + 16 * (n - (len(lines) - 1) / 2)}">{escape(line)}</text>'
        for n, line in enumerate(lines)
    )
    return Response(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 240 180" text-anchor="middle" '
        f'font-family="system-ui, sans-serif" font-size="12" fill="#788294">{"".join(texts)}</svg>',
        media_type="image/svg+xml",
    )
