"""A figure as a short list of shapes, which `render` then draws.

Importing Matplotlib would take longer than a whole report may, so only PNG and PDF files use it.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar

T = TypeVar("T")
Point: TypeAlias = tuple[float, float]

WIDTH = 440
MARGIN = 12
LINE = 17
"""The height of a line of text."""

INK, MUTED, GRID, PAPER = "#1b2230", "#5b6576", "#dde2ea", "#ffffff"
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b88400", "#6b7280")
"""After Okabe and Ito, for colour-blind readers. Each series has its own marker too."""
MAX_SERIES = len(SERIES)
"""Variants in one chart. Tables hold them all."""
DARK = {INK: "#e6eaf1", MUTED: "#a0aabb", GRID: "#333c4b", PAPER: "#1a202b"} | dict(
    zip(SERIES, ("#56b4e9", "#f58a42", "#2fc79b", "#e59bc5", "#f0d442", "#b4bcc9"), strict=True)
)
"""What each colour becomes in a dark page."""

# Corners, first angle and size of each series' marker after the first, which is round.
_MARKERS = ((4, 45, 1.25), (3, -90, 1.4), (4, 0, 1.35), (3, 90, 1.4), (5, -90, 1.2))
CHARACTER = 7.2
"""A generous width, since the reader's font is not known."""
_WORD = re.compile(
    r".+?(?:(?<=\w)(?:[-_/](?=[^\W_])|[,:](?=[^\W\d]))|(?<=[a-z]{2})(?=[A-Z][a-z])| |\Z)"
)
_MORE = "\N{HORIZONTAL ELLIPSIS}"
_UNPRINTABLE = re.compile("[^\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True, slots=True)
class Line:
    points: Sequence[Point]
    color: str = GRID
    width: float = 1
    dashed: bool = False


@dataclass(frozen=True, slots=True)
class Area:
    points: Sequence[Point]
    color: str
    opacity: float = 1


@dataclass(frozen=True, slots=True)
class Dot:
    at: Point
    radius: float
    color: str
    opacity: float = 1


@dataclass(frozen=True, slots=True)
class Text:
    at: Point
    """On its baseline."""
    text: str
    anchor: Literal["start", "middle", "end"] = "start"
    color: str = INK
    size: int = 12
    bold: bool = False
    turned: bool = False
    """Reads upwards."""


Shape: TypeAlias = Line | Area | Dot | Text


@dataclass
class Drawing:
    """Lengths are pixels from the top left. It grows downwards as parts are added."""

    title: str
    height: float = MARGIN
    shapes: list[Shape] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.title = printable(self.title)
        for line in wrap(self.title, (WIDTH - 2 * MARGIN) / 1.2):
            self.add(Text((MARGIN, self.grow(LINE + 1)), line, size=13, bold=True))
        self.grow(6)

    def add(self, *shapes: Shape) -> None:
        self.shapes += shapes

    def grow(self, by: float) -> float:
        """Returns the new bottom edge."""
        self.height += by
        return self.height

    def write(self, text: str, color: str = INK, left: float = MARGIN) -> None:
        for line in wrap(text, WIDTH - MARGIN - left):
            self.add(Text((left, self.grow(LINE)), line, color=color))

    def legend(self, names: Iterable[str]) -> None:
        for series, name in enumerate(names):
            self.add(marker((MARGIN + 6, self.height + LINE - 4), series))
            self.write(name, left=MARGIN + 18)

    def end(self, *notes: str) -> "Drawing":
        for note in notes:
            self.write(note, MUTED)
        self.grow(MARGIN)
        return self


def color_of(series: int) -> str:
    return SERIES[series % len(SERIES)]


def marker(at: Point, series: int, radius: float = 4) -> Shape:
    if not series % len(SERIES):
        return Dot(at, radius, color_of(series))
    corners, first, size = _MARKERS[series % len(SERIES) - 1]
    angles = (first + 360 * corner / corners for corner in range(corners))
    return Area([towards(at, angle, radius * size) for angle in angles], color_of(series))


def towards(start: Point, degrees: float, length: float) -> Point:
    angle = math.radians(degrees)
    return start[0] + length * math.cos(angle), start[1] + length * math.sin(angle)


def box(left: float, top: float, right: float, bottom: float) -> list[Point]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def printable(text: str) -> str:
    """On one line, and without what XML cannot hold."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text[:2000].split()))


def words(text: str) -> list[str]:
    """The pieces between which a line may end. Names have few spaces, so signs count too."""
    return _WORD.findall(printable(text))


def wrap(text: str, pixels: float, lines: int = 4, *, whole_words: bool = False) -> list[str]:
    """A word longer than a line runs on into the next, or with `whole_words` is cut short."""
    width, found = max(4, int(pixels / CHARACTER)), [""]
    for word in words(text):
        if whole_words and len(word.rstrip()) > width:
            word = word[: width - 1] + _MORE
        for piece in (word[at : at + width] for at in range(0, len(word), width)):
            if len(found[-1] + piece.rstrip()) > width:
                found.append("")
            found[-1] += piece
    found = [line.strip() for line in found if line.strip()]
    if found[lines:]:
        found[lines - 1] = found[lines - 1][: width - 1] + _MORE
    return found[:lines]


def first_few(every: Iterable[T], most: int, what: str = "variants") -> tuple[list[T], str]:
    """What a chart has room for, and the note that says so if that is not all."""
    own = list(every)
    note = f"Only the first {most} of {len(own):,} {what} are drawn."
    return own[:most], note if len(own) > most else ""


@dataclass(frozen=True, slots=True)
class Scale:
    """Maps values to pixels. Its ends are round numbers."""

    low: float
    high: float
    step: float
    start: float
    stop: float

    @classmethod
    def over(cls, values: Iterable[float | None], start: float, stop: float) -> "Scale":
        known = [x for x in values if x is not None and math.isfinite(x)] or [0, 1]
        low, high = min(known), max(known)
        if high - low <= 1e-9 * max(1, abs(high)):
            low, high = low - max(0.5, abs(low) / 2), high + max(0.5, abs(high) / 2)
        unit = 10 ** math.floor(math.log10((high - low) / 6))
        step = next(k * unit for k in (1, 2, 5, 10, 20) if (high - low) / (k * unit) <= 6)
        ends = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
        return cls(*ends, step, start, stop)

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return self.start + share * (self.stop - self.start)

    def ticks(self) -> list[tuple[float, str]]:
        """Each one's pixel and label."""
        steps = range(round(self.low / self.step), round(self.high / self.step) + 1)
        return [(self(n * self.step), f"{n * self.step:g}") for n in steps]

    def labels(self) -> list[tuple[float, str]]:
        """The ticks whose labels have room side by side."""
        ticks = self.ticks()
        widest = CHARACTER * max(len(label) for _, label in ticks)
        stride = math.ceil(widest / abs(ticks[1][0] - ticks[0][0]))
        return ticks[-round(self.low / self.step) % stride :: stride]
