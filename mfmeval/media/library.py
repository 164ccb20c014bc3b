"""The one path from a case's files to what a model sees: Media, then Visual, then pixels."""

import asyncio
import os
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from mfmeval.core.case import Media
from mfmeval.core.errors import MediaError
from mfmeval.core.hashing import digest
from mfmeval.core.request import (
    DEFAULT_FRAMES,
    Image,
    Message,
    Part,
    Request,
    Sampling,
    Video,
    Visual,
)
from mfmeval.media import files, limits
from mfmeval.media.cache import FrameCache, Frames, with_timeout
from mfmeval.media.captions import captioned
from mfmeval.media.container import open_clip
from mfmeval.media.files import FileRecord, errors_prefixed
from mfmeval.media.folders import frame_files, is_frames, sample_folder
from mfmeval.media.pictures import convert_picture, read_picture
from mfmeval.media.timeline import Selection, even_in_time, evenly_spaced, nearest
from mfmeval.media.video import sample_times, sample_video, sample_with_decord

__all__ = ["FRAME_SIDE", "MEDIA_VERSION", "FileRecord", "MediaLibrary"]

MEDIA_VERSION = 1
"""Part of every reply's key. Raising it makes every stored reply about media be bought again."""
FRAME_SIDE = 768
"""The longer side of a clip's frames, unless the sampling names another."""
CACHE_BYTES = 64 * 2**20


class MediaLibrary:
    """Registers media files and turns them into frames. Every method is thread-safe."""

    def __init__(self, known: Iterable[FileRecord] = ()) -> None:
        self._lock = threading.Lock()
        self._by_path: dict[str, FileRecord] = {}
        self._by_digest: dict[str, list[FileRecord]] = {}
        self._durations: dict[str, float] = {}
        self._videos: dict[str, Video | None] = {}
        self._held: dict[str, Frames] = {}
        self._holders: Counter[str] = Counter()
        self._cache = FrameCache(CACHE_BYTES)
        for record in known:
            self.remember(record)

    def records(self) -> list[FileRecord]:
        """What to pass as `known` next time, so that unchanged files are not read again."""
        with self._lock:
            return list(self._by_path.values())

    def register(self, media: Media) -> Visual:
        """Hash the file and check its header, unless it is known and has not changed."""
        path = os.fspath(media.path.absolute())
        with errors_prefixed(media.path):
            stamp = files.stamp_of(path)
            record = self._by_path.get(path)
            if record is None or record.stamp != stamp:
                is_video, duration = files.read_header(media.path)
                record = FileRecord(path, stamp, files.digest_of(media.path), is_video)
                if duration is not None:
                    self._durations[record.digest] = duration
                self.remember(record)
            if media.start is not None or media.end is not None or media.fps is not None:
                _check_span(media, record, self._durations.get(record.digest))
        return Visual(
            record.digest, record.is_video, media.start, media.end, media.label, media.fps
        )

    def path_of(self, digest: str) -> Path | None:
        """A file that holds this content now."""
        with suppress(MediaError):
            return Path(self._current(digest).path)
        return None

    def hold(self, frames: Sequence[Image]) -> Visual:
        """A clip of frames that are in memory, until it is released."""
        key = digest("held", [(frame.digest, frame.time) for frame in frames])
        with self._lock:
            self._held[key] = tuple(frames)
            self._holders[key] += 1
        return Visual(key, is_video=True)

    def release(self, visual: Visual) -> None:
        with self._lock:
            self._holders[visual.digest] -= 1
            if self._holders[visual.digest] <= 0:
                del self._holders[visual.digest]
                self._held.pop(visual.digest, None)

    def frames(self, visual: Visual, sampling: Sampling) -> Frames:
        """The pictures that a model is shown for this visual. It blocks."""
        return _picked(self._start_decoding(visual, sampling).result(), visual, sampling)

    def times(self, visual: Visual, sampling: Sampling) -> list[float]:
        """Of a clip's frames, in seconds. It blocks."""
        path = Path(self._current(visual.digest).path)
        if sampling.decoder == "pyav" and not is_frames(path):
            wanted = Selection(_count(visual, sampling), visual.start, visual.end)
            if times := sample_times(path, wanted):
                return times
        return _times(self.frames(visual, sampling))

    async def resolve(
        self, request: Request, sampling: Sampling, *, native_video: bool = False
    ) -> Request:
        """The request with text and pixels in place of each `Visual`."""
        visuals = [part for part in request.parts() if isinstance(part, Visual)]
        if not visuals:
            return request
        shown: dict[Visual, list[Part]] = {}
        if native_video and sampling.frames is None:
            for visual in filter(self._is_whole_clip, visuals):
                if video := await self._native(visual):
                    shown[visual] = [visual.label, video] if visual.label else [video]
        decodings = {v: self._start_decoding(v, sampling) for v in visuals if v not in shown}
        for visual, decoding in decodings.items():
            frames = await _awaited(decoding)
            shown[visual] = _captioned(visual, _picked(frames, visual, sampling))
        return replace(request, messages=tuple(_filled(m, shown) for m in request.messages))

    def close(self) -> None:
        self._cache.close()

    def remember(self, record: FileRecord) -> None:
        with self._lock:
            self._by_path[record.path] = record
            self._by_digest.setdefault(record.digest, []).append(record)

    def _current(self, content: str) -> FileRecord:
        """The record of a file that still holds this content, even if it was touched."""
        problem = MediaError("the file behind this image or clip is not known.")
        for record in reversed(self._by_digest.get(content, ())):
            try:
                with errors_prefixed(record.path):
                    stamp = files.stamp_of(record.path)
                    if stamp == record.stamp:
                        return record
                    if files.digest_of(Path(record.path)) != content:
                        raise MediaError("the file has changed since the run began. Run it again.")
                self.remember(touched := replace(record, stamp=stamp))
                return touched
            except MediaError as error:
                problem = error
        raise problem

    def _start_decoding(self, visual: Visual, sampling: Sampling) -> Future[Frames]:
        wanted = Selection(1, max_side=sampling.max_side)
        if visual.is_video:
            side = sampling.max_side or FRAME_SIDE
            wanted = Selection(_count(visual, sampling), visual.start, visual.end, side)
        key = (visual.digest, visual.fps, wanted, sampling.decoder)
        records = self._by_digest.get(visual.digest, ())
        quick = not wanted.max_side and any(map(files.is_small_jpeg, records[:1]))
        decode = partial(self._decode, visual, wanted, sampling.decoder)
        return self._cache.get(key, decode, quick=quick)

    def _decode(self, visual: Visual, wanted: Selection, decoder: str) -> Frames:
        if not 1 <= wanted.frames <= limits.MAX_FRAMES:
            raise MediaError(f"{wanted.frames} frames: ask for 1 to {limits.MAX_FRAMES} of a clip.")
        if (held := self._held.get(visual.digest)) is not None:
            chosen = (held[index] for index in even_in_time(_times(held), wanted))
            return tuple(
                convert_picture(f.data, wanted.max_side, time=f.time, frame=True) for f in chosen
            )
        record = self._current(visual.digest)
        path = Path(record.path)
        with errors_prefixed(path):
            if not record.is_video:
                frames: Frames = (read_picture(path, wanted.max_side, digest=visual.digest),)
            elif is_frames(path):
                frames = sample_folder(path, visual.fps, wanted)
            else:
                sample = sample_with_decord if decoder == "decord" else sample_video
                frames = with_timeout(limits.DECODE_SECONDS, partial(sample, path, wanted))
            _check_unchanged(record)
        return frames

    def _is_whole_clip(self, visual: Visual) -> bool:
        part = visual.frames or visual.pick or visual.start or visual.end is not None
        return visual.is_video and not part and visual.digest not in self._held

    async def _native(self, visual: Visual) -> Video | None:
        """The clip as it is, unless providers do not take its format."""
        check = partial(self._check_native, visual)
        await _awaited(self._cache.get(("native", visual.digest), check))
        return self._videos[visual.digest]

    def _check_native(self, visual: Visual) -> Frames:
        """Record its type and length, and check for damage, which a provider would not report."""
        path, video = Path(self._current(visual.digest).path), None
        if path.is_file():
            with errors_prefixed(path), open_clip(path) as clip:
                if clip.mime:
                    read = partial(self._read, visual.digest)
                    video = Video(visual.digest, clip.mime, read, clip.duration or clip.measure())
        self._videos[visual.digest] = video
        return self._decode(visual, Selection(1, max_side=16), "pyav") if video else ()

    def _read(self, content: str) -> bytes:
        record = self._current(content)
        with errors_prefixed(path := Path(record.path)):
            if path.stat().st_size > limits.MAX_NATIVE_BYTES:
                size = limits.MAX_NATIVE_BYTES >> 30
                raise MediaError(f"it is over {size} GiB, too large to send whole. Use --frames.")
            data = path.read_bytes()
            _check_unchanged(record)
        return data


async def _awaited(decoding: Future[Frames]) -> Frames:
    return decoding.result() if decoding.done() else await asyncio.wrap_future(decoding)


def _check_unchanged(record: FileRecord) -> None:
    if files.stamp_of(record.path) != record.stamp:
        raise MediaError("the file changed while it was being read. Run it again.")


def _check_span(media: Media, record: FileRecord, duration: float | None) -> None:
    start, has_span = media.start or 0, media.start is not None or media.end is not None
    if media.fps is not None and not 0 < media.fps < float("inf"):
        raise MediaError(f"fps={media.fps:g} should be above 0.")
    if has_span and not record.is_video:
        raise MediaError("it is one picture, so it has no start or end. Remove them.")
    if not 0 <= start < (float("inf") if media.end is None else media.end):
        raise MediaError("start should be 0 or more, and end should be after it.")
    if has_span and is_frames(media.path):
        if media.fps is None:
            raise MediaError("start and end are seconds, so a folder of frames needs its fps.")
        duration = len(frame_files(media.path)) / media.fps
    if duration is not None and start >= duration:
        raise MediaError(f"start={start:g} is past its end, at {duration:g} s.")


def _count(visual: Visual, sampling: Sampling) -> int:
    return next(n for n in (visual.frames, sampling.frames, DEFAULT_FRAMES) if n is not None)


def _times(frames: Frames) -> list[float]:
    return [index if frame.time is None else frame.time for index, frame in enumerate(frames)]


def _picked(frames: Frames, visual: Visual, sampling: Sampling) -> Frames:
    """The samples that `pick` names; where there are fewer than asked, the nearest to each."""
    if not (visual.pick and visual.is_video):
        return frames
    count, times = _count(visual, sampling), _times(frames)
    if len(frames) < count:
        frames = tuple(frames[nearest(times, t)] for t in evenly_spaced(times[0], times[-1], count))
    return tuple(frames[index] for index in visual.pick)


def _captioned(visual: Visual, frames: Frames) -> list[Part]:
    parts: list[Part] = [visual.label] if visual.label else []
    return [*parts, *(captioned(frames) if visual.is_video else frames)]


def _filled(message: Message, shown: dict[Visual, list[Part]]) -> Message:
    groups = (shown[part] if isinstance(part, Visual) else [part] for part in message.parts)
    return Message(message.role, tuple(part for group in groups for part in group))
