"""Samples a few frames of a clip, decoding as little of it as possible."""

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from mfmeval.core.errors import MediaError
from mfmeval.core.request import Image
from mfmeval.media.container import open_clip
from mfmeval.media.encode import as_rgb, shrink, to_image
from mfmeval.media.timeline import Selection, even_by_index, even_in_time

_SEEKS_RELIABLY = ("mov", "matroska")
_REORDERING = 16
"""The most packets by which a codec stores a frame later than it is shown."""

_IMPORTING = threading.Lock()

_Rule: TypeAlias = Callable[[Sequence[float], Selection], list[int]]


@dataclass(frozen=True, slots=True)
class _Index:
    """The packets of a clip in stored order, from a seek to `start`."""

    start: float | None
    stamps: list[int]
    keys: list[int]
    """The positions of the key frames."""
    shown: list[tuple[float, int]]
    """The time and position of each frame, by time."""

    def key_for(self, position: int) -> int:
        """Where decoding must begin. A frame stored after a key frame may be shown before it."""
        stamp = self.stamps[position]
        return max((k for k in self.keys if k <= position and self.stamps[k] <= stamp), default=0)


def sample_video(path: Path, wanted: Selection, rule: _Rule = even_in_time) -> tuple[Image, ...]:
    """The frames that the rule picks, by the times of the frames themselves, not by the header."""
    index = _read_index(path, wanted)
    quick = index and _sample_by_index(path, index, wanted, rule)
    return quick or _sample_in_order(path, wanted, rule)


def sample_times(path: Path, wanted: Selection) -> list[float] | None:
    """The times of the frames that would be picked, if they are known without decoding any."""
    times = [time for time, _ in index.shown] if (index := _read_index(path, wanted)) else None
    return times and [times[position] for position in even_in_time(times, wanted)]


def _read_index(path: Path, wanted: Selection) -> _Index | None:
    """List the packets without decoding them. None if they do not each have their own time."""
    with open_clip(path) as clip:
        if not clip.is_timed:
            return None
        index = _Index(wanted.start if clip.format in _SEEKS_RELIABLY else None, [], [], [])
        beyond = 0
        for position, packet in enumerate(clip.packets(index.start)):
            if packet.pts is None:
                return None
            time = clip.seconds(packet.pts)
            if position == 0 and index.start and time > index.start:  # the seek went too far
                return _read_index(path, replace(wanted, start=None))
            index.stamps.append(packet.pts)
            if packet.is_keyframe:
                index.keys.append(position)
            if not packet.is_discard:
                index.shown.append((time, position))
            beyond += wanted.end is not None and time > wanted.end
            if beyond > _REORDERING:
                break
    index.shown.sort()
    key_stamps = [index.stamps[key] for key in index.keys]
    in_order = len(set(index.stamps)) == len(index.stamps) and key_stamps == sorted(key_stamps)
    return index if in_order and index.keys[:1] == [0] else None


def _sample_by_index(
    path: Path, index: _Index, wanted: Selection, rule: _Rule
) -> tuple[Image, ...] | None:
    """Decode from the key frame before each sample. None if a packet did not give its frame."""
    chosen = [index.shown[i] for i in rule([time for time, _ in index.shown], wanted)]
    times = {index.stamps[position]: time for time, position in chosen}
    needed = {i for _, position in chosen for i in range(index.key_for(position), position + 1)}
    images = {}
    with open_clip(path) as clip:
        clip.decoder.thread_count = 1  # the library decodes a clip on each core
        for position, packet in zip(
            range(max(needed) + 1), clip.packets(index.start), strict=False
        ):
            if position not in needed:
                continue
            clip.decoder.skip_frame = "DEFAULT" if packet.pts in times else "NONREF"
            frames = clip.decode(packet)
            if position + 1 not in needed:
                frames += clip.decode(None)
                clip.decoder.flush_buffers()
            for frame in frames:
                if frame.pts in times:
                    images[frame.pts] = clip.picture(frame, times[frame.pts], wanted.max_side)
    return tuple(images[stamp] for stamp in times) if len(images) == len(times) else None


def _sample_in_order(path: Path, wanted: Selection, rule: _Rule) -> tuple[Image, ...]:
    """Decode everything once for the times, and again for the pixels."""
    with open_clip(path) as clip:
        chosen = set(rule([time for time, _ in clip.frames()], wanted))
    with open_clip(path) as clip:
        return tuple(
            clip.picture(frame, time, wanted.max_side)
            for position, (time, frame) in zip(range(max(chosen) + 1), clip.frames(), strict=False)
            if position in chosen
        )


@cache
def _import_decord() -> Any:
    """It would load its old FFmpeg and zlib for the whole process, and so break other libraries."""
    with _IMPORTING:
        shared = ctypes.RTLD_GLOBAL
        vars(ctypes)["RTLD_GLOBAL"] = ctypes.RTLD_LOCAL
        try:
            return import_module("decord")
        finally:
            vars(ctypes)["RTLD_GLOBAL"] = shared


def sample_with_decord(path: Path, wanted: Selection) -> tuple[Image, ...]:
    """Frames even by index. PyAV takes them from a clip that decord would misread."""
    decord = _import_decord()
    if not _decord_is_right_about(path):
        return sample_video(path, wanted, even_by_index)
    try:
        reader = decord.VideoReader(str(path), num_threads=1)
        stamps = reader.get_frame_timestamp(range(len(reader)))[:, 0]
        times = [round(float(stamp - stamps[0]), 6) for stamp in stamps]
        return tuple(
            to_image(shrink(as_rgb(reader[i].asnumpy()), wanted.max_side), time=times[i])
            for i in even_by_index(times, wanted)
        )
    except (RuntimeError, IndexError, decord.DECORDError, decord.DECORDLimitReachedError):
        raise MediaError("decord cannot read it. PyAV, the default, may.") from None


def _decord_is_right_about(path: Path) -> bool:
    """Only plain H.264 in MP4. Its seeks can miss in other formats and in open GOPs, it counts
    frames that were trimmed off, and it knows no mirroring, pixels' shapes or HDR.

    Raises if the clip was cut off, which decord hides by repeating frames.
    """
    with open_clip(path) as clip:
        if (clip.format, clip.decoder.name) != ("mov", "h264"):
            return False
        _, first = next(clip.frames(), (0, None))
        if first is None or clip.is_mirrored(first) or clip.is_hdr(first):
            return False
    with open_clip(path) as clip:
        key, is_plain = math.inf, (clip.stream.sample_aspect_ratio or 1) == 1
        for packet in clip.packets():
            key = (packet.pts or 0) if packet.is_keyframe else key
            is_plain &= not packet.is_discard and (packet.pts or 0) >= key
        return is_plain
