"""Makes short clips that browsers play, from parts of recordings in any container."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from mfmeval.core.request import Image
from mfmeval.media.container import open_clip
from mfmeval.media.encode import write_video
from mfmeval.media.timeline import TIME_TOLERANCE, Selection
from mfmeval.media.video import sample_times, sample_video

MAX_FRAMES, MAX_SIDE = 480, 640
_FPS, _UNTIMED_FPS = 15, 8

Span = tuple[float, float]
"""Its first and its last second."""


def write_playable(path: Path, frames: Sequence[Image]) -> None:
    """At the speed that their times give. The file appears only once it is whole."""
    seconds = (frames[-1].time or 0) - (frames[0].time or 0)
    fps = (len(frames) - 1) / seconds if seconds else _UNTIMED_FPS
    write_video(draft := path.with_suffix(".part"), frames, fps)
    draft.replace(path)


def frames_of(path: Path, spans: Sequence[Span]) -> Iterator[tuple[Span, Sequence[Image]]]:
    """A file whose frames cannot be found by their times is decoded once for all the spans."""
    if spans and sample_times(path, _selection(spans[0])):
        yield from ((span, sample_video(path, _selection(span))) for span in spans)
    elif spans:
        yield from _in_one_pass(path, spans)


def _selection(span: Span) -> Selection:
    count = min(math.ceil(_FPS * (span[1] - span[0])) + 1, MAX_FRAMES)
    return Selection(count, span[0], span[1] + 2 * TIME_TOLERANCE, MAX_SIDE)


def _in_one_pass(path: Path, spans: Sequence[Span]) -> Iterator[tuple[Span, Sequence[Image]]]:
    held: dict[Span, dict[int, Image]] = {span: {} for span in spans}
    with open_clip(path) as clip:
        for time, frame in clip.frames():
            for span in [span for span in held if span[0] <= time + TIME_TOLERANCE]:
                if time <= span[1] + TIME_TOLERANCE:
                    slot = int((time - span[0]) / (span[1] - span[0]) * _selection(span).frames)
                    if slot not in held[span]:
                        held[span][slot] = clip.picture(frame, time, MAX_SIDE)
                elif frames := held.pop(span):
                    yield span, list(frames.values())
            if not held:
                break
    yield from ((span, list(frames.values())) for span, frames in held.items() if frames)
