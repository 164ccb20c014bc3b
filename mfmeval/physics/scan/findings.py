"""Turns the verdicts on a recording's windows into findings and unchecked stretches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from mfmeval.core.request import Image
from mfmeval.physics.scan.windows import Window
from mfmeval.text.numbers import count

UNSPECIFIED = "unspecified"
"""The category of a failure for which the model named none."""


@dataclass(frozen=True, slots=True)
class Checked:
    """What came of one window."""

    window: Window
    status: Literal["checked", "still", "unchecked"]
    score: float = 0.0
    confidences: Mapping[str, float] = field(default_factory=dict)
    """By the category of each failure in it."""
    note: str = ""
    """The model's explanation, or why the window is unchecked."""


@dataclass(frozen=True, slots=True)
class Frame:
    time: float
    file: str
    """Relative to the scan's folder."""


@dataclass(frozen=True, slots=True)
class Clip:
    start: float
    end: float
    file: str
    """Relative to the scan's folder."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    video: str
    start: float
    end: float
    category: str
    confidence: float
    explanation: str
    """This and the frames are from its most confident window."""
    frames: tuple[Frame, ...] = ()
    accepted: bool = False
    clip: Clip | None = None


@dataclass(frozen=True, slots=True)
class Stretch:
    start: float
    end: float | None
    """None is the end of the recording, which was not reached."""
    reason: str


@dataclass(kw_only=True)
class Recording:
    """The scan of one video. It keeps a few numbers for each window, and no pictures."""

    video: str
    seconds: float = 0.0
    """How far it was read."""
    windows: int = 0
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Stretch] = field(default_factory=list)
    skipped: list[Stretch] = field(default_factory=list)
    scores: list[tuple[float, float, float]] = field(default_factory=list)
    """The start, end and violation score of each checked window."""


@dataclass(frozen=True, kw_only=True)
class Scan:
    path: Path
    model: str
    prompt: str
    window: float
    recordings: list[Recording]
    calls: int
    """New ones, which were not stored already."""
    cost: float | None
    interrupted: bool

    @property
    def findings(self) -> list[Finding]:
        return [finding for recording in self.recordings for finding in recording.findings]

    @property
    def complete(self) -> bool:
        return not any(recording.unchecked for recording in self.recordings)

    @property
    def outcome(self) -> str:
        accepted = sum(finding.accepted for finding in self.findings)
        seconds = sum(recording.seconds for recording in self.recordings)
        return (
            f"{count(len(self.findings) - accepted, 'new finding')} and {accepted:,} accepted in "
            f"{clock(seconds)} of video."
            + " Part of the video went unchecked."
            * (not self.complete)
        )


class Merger:
    """Takes a recording's windows in order. Those that touch and share a category are merged."""

    def __init__(self, video: str, save: Callable[[Sequence[Image]], tuple[Frame, ...]]) -> None:
        self.recording = Recording(video=video)
        self._save = save
        self._open: dict[str, tuple[Finding, Window]] = {}

    def add(self, checked: Checked) -> list[Finding]:
        """Returns the findings that begin in this window."""
        recording, window = self.recording, checked.window
        recording.seconds, recording.windows = window.end, recording.windows + 1
        self._close(before=window.start)
        if checked.status == "checked":
            recording.scores.append((window.start, window.end, checked.score))
        else:
            stretches = recording.skipped if checked.status == "still" else recording.unchecked
            _extend(stretches, Stretch(window.start, window.end, checked.note))
        new = [category for category in checked.confidences if category not in self._open]
        for category, confidence in checked.confidences.items():
            found = Finding(
                video=recording.video,
                start=window.start,
                end=window.end,
                category=category,
                confidence=confidence,
                explanation=checked.note,
            )
            earlier, shown = self._open.get(category, (found, window))
            if confidence > earlier.confidence:
                earlier, shown = replace(found, start=earlier.start), window
            self._open[category] = replace(earlier, end=window.end), shown
        return [self._open[category][0] for category in new]

    def finish(self, problem: str | None) -> Recording:
        """`problem` says why the rest of the recording was not read, if it was not."""
        self._close(before=float("inf"))
        self.recording.findings.sort(key=lambda finding: (finding.start, finding.category))
        if problem is not None:
            _extend(self.recording.unchecked, Stretch(self.recording.seconds, None, problem))
        return self.recording

    def _close(self, before: float) -> None:
        for category, (finding, shown) in list(self._open.items()):
            if finding.end < before - 1e-6:
                del self._open[category]
                self.recording.findings.append(replace(finding, frames=self._save(shown.frames)))


def _extend(stretches: list[Stretch], new: Stretch) -> None:
    last = stretches[-1] if stretches else None
    if last and last.reason == new.reason and new.start <= (last.end or 0):
        stretches[-1] = replace(last, end=new.end)
    else:
        stretches.append(new)


def clock(seconds: float | None) -> str:
    """Such as 1:02.5, or 2:01:02.5."""
    if seconds is None:
        return "the end"
    minutes, tenths = divmod(round(seconds * 10), 600)
    head = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{head}:{tenths / 10:04.1f}"
