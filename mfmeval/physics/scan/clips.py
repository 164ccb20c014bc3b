"""Gives each finding a short clip in the scan's folder, so that the folder can be moved."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mfmeval.core.errors import MediaError
from mfmeval.core.hashing import digest
from mfmeval.media.cuts import Span, frames_of, write_playable
from mfmeval.media.folders import read_frame
from mfmeval.physics.scan.findings import Clip, Finding
from mfmeval.store.scans import Source

FOLDER = "clips"
_SECONDS = 12


def with_clips(
    findings: Sequence[Finding], source: Source, folder: Path, *, hurry: bool
) -> list[Finding]:
    """What cannot be read again, or in a hurry, is made of the finding's own frames."""
    path = Path(source.place)

    def file(span: Span) -> str:
        return f"{FOLDER}/{digest(source.digest, span)}.mp4"

    def clip(finding: Finding) -> Clip:
        if (folder / file(span := _span(finding))).is_file():
            return Clip(*span, file(span))
        frames = finding.frames
        name = f"{FOLDER}/{digest([(one.time, one.file) for one in frames])}.mp4"
        write_playable(folder / name, [read_frame(folder / x.file, None, x.time) for x in frames])
        return Clip(frames[0].time, frames[-1].time, name)

    if findings:
        (folder / FOLDER).mkdir(exist_ok=True)
    if source.digest and path.is_file() and not hurry:
        spans = [x for x in sorted(set(map(_span, findings))) if not (folder / file(x)).is_file()]
        with suppress(MediaError):
            for span, frames in frames_of(path, spans):
                write_playable(folder / file(span), frames, span)
    return [replace(finding, clip=clip(finding)) for finding in findings]


def _span(finding: Finding) -> Span:
    """All of a short finding. Of a long one, what lies around its most confident window."""
    first, last = finding.frames[0].time, finding.frames[-1].time
    length = max(_SECONDS, last - first)
    start = max(finding.start, min((first + last - length) / 2, finding.end - length))
    return start, max(min(start + length, finding.end), start + 0.001)
