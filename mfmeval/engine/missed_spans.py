"""Warns when the frames that a model gets miss the moments that a case's answer rests on."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mfmeval.core.errors import MediaError, log
from mfmeval.core.request import Sampling
from mfmeval.engine.cases import PlannedCase
from mfmeval.media.library import MediaLibrary
from mfmeval.media.timeline import TIME_TOLERANCE
from mfmeval.text.numbers import count

_INSTANT = 0.1
"""Seconds. A change this quick shows as a difference between the frames before and after it."""


def warn_of_missed_spans(
    cases: Sequence[PlannedCase], samplings: Iterable[Sampling], library: MediaLibrary
) -> None:
    timed = [
        one
        for one in cases
        if one.case.kind == "violation" and one.case.reference.get("spans")
        if len(one.visuals) == 1 and one.visuals[0].is_video
    ]
    for sampling in dict.fromkeys(Sampling(x.frames, x.decoder) for x in samplings):
        missed, most = [], 0
        for one in timed:
            with suppress(MediaError):  # its own row will say why
                times = library.times(one.visuals[0], sampling)
                most = max(most, len(times))
                if not all(_is_seen(span, times) for span in one.case.reference["spans"]):
                    missed.append(one.case.id)
        if missed:
            log.warning(
                "Warning: with %s a clip, the model cannot see the failure in %s, such as %s: no "
                "frame falls in its span. Ask for more with --frames.",
                count(most, "frame"),
                count(len(missed), "clip"),
                missed[0],
            )


def _is_seen(span: Mapping[str, Any], times: Sequence[float]) -> bool:
    start, end = float(span["start"]) + TIME_TOLERANCE, float(span["end"]) - TIME_TOLERANCE
    if end - start <= _INSTANT:
        return times[0] <= start and end <= times[-1]
    return any(start < time < end for time in times)
