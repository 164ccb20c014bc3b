"""Makes short clips that browsers play, from parts of recordings in any container."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median

from mfmeval.core.request import Image
from mfmeval.media.container import open_clip
from mfmeval.media.encode import write_video
from mfmeval.media.timeline import TIME_TOLERANCE, Selection
from mfmeval.media.video import sample_times, sample_video

MAX_FRAMES, MAX_SIDE = 480, 640
_FPS, _UNTIMED_FPS = 15, 8
_SHORTEST_STEP, _MOST_STEPS = 1 / 120, 2 * MAX_FRAMES

Span = tuple[float, float]
"""Its first and its last second."""


def write_playable(path: Path, frames: Sequence[Image], span: Span | None = None) -> None:
    """Each frame stays until the next one's time. The file appears only once it is whole."""
    times = [n / _UNTIMED_FPS if x.time is None else x.time for n, x in enumerate(frames)]
    start, end = span or (times[0], times[-1])
    gaps = [later - earlier for earlier, later in pairwise(times)] or [1 / _UNTIMED_FPS]
    step = max(min(median(gaps), 1 / _UNTIMED_FPS), _SHORTEST_STEP, (end - start) / _MOST_STEPS)
    moments = (start + (n + 0.5) * step for n in range(round((end - start) / step) + 1))
    shown = (frames[max(bisect_right(times, moment) - 1, 0)] for moment in moments)
    write_video(draft := path.with_suffix(".part"), shown, 1 / step)
    draft.replace(path)


def frames_of(path: Path, spans: Sequence[Span]) -> Iterator[tuple[Span, Sequence[Image]]]:
    """Times count from the first frame, though the sound may begin before it.

    A file whose frames cannot be found by their times is decoded once for all the spans.
    """
    if not spans:
        return
    if not (ends := sample_times(path, Selection(2))):
        yield from _in_one_pass(path, spans)
        return
    for start, end in spans:
        wanted = _selection((start + ends[0], end + ends[0]))
        frames = sample_video(path, wanted)
        yield (start, end), [replace(one, time=(one.time or 0) - ends[0]) for one in frames]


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
