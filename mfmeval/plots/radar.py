"""The radar chart. A missing value is a gap, never a zero."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from mfmeval.core.metric import Estimate
from mfmeval.plots.drawing import (
    CHARACTER,
    GRID,
    INK,
    MARGIN,
    MAX_SERIES,
    MUTED,
    WIDTH,
    Area,
    Drawing,
    Line,
    Point,
    Scale,
    Shape,
    Text,
    color_of,
    first_few,
    marker,
    towards,
    words,
    wrap,
)

_RADII = (64, 108)
"""It is as large as the longest word beside it allows."""
_LETTER = CHARACTER / 1.1
_HUB = 10
"""The lowest value lies this far out, so that it can be told from a gap."""
_ROOM = 48
_LEADING = 13


def radar(
    title: str,
    axes: Sequence[str],
    series: Mapping[str, Sequence[Estimate | None]],
    missing: str = "not measured",
) -> Drawing:
    """Each series has an estimate or None for each axis. The scale covers 0 to 1 at least.

    An axis on which no series has a value is dashed, and says `missing` under its name.
    """
    drawing = Drawing(title)
    kept, more = first_few(series.items(), MAX_SERIES)
    series = dict(kept)
    longest = max((len(word.rstrip()) for name in axes for word in words(name)), default=0)
    radius = min(max(WIDTH / 2 - MARGIN - 6 - longest * _LETTER, _RADII[0]), _RADII[1])
    centre = (WIDTH / 2, drawing.grow(_ROOM + radius))
    values = [[found.value if found else None for found in own] for own in series.values()]
    scale = Scale.over([0, 1, *(value for own in values for value in own)], _HUB, radius)
    angles = [360 * index / len(axes) - 90 for index in range(len(axes))]
    for length, _ in scale.ticks():
        drawing.add(Line([towards(centre, angle, length) for angle in range(0, 361, 6)]))
    for index, (name, angle) in enumerate(zip(axes, angles, strict=True)):
        empty = all(own[index] is None for own in values)
        spoke = [towards(centre, angle, length) for length in (_HUB, radius)]
        drawing.add(Line(spoke, MUTED if empty else GRID, dashed=empty))
        drawing.add(
            *_label(name, missing if empty else "", towards(centre, angle, radius + 10), angle)
        )
    for number, own in enumerate(series.values()):
        aside = 3 * (number - (len(series) - 1) / 2)

        def place(axis: int, value: float, aside: float = aside) -> Point:
            return towards(towards(centre, angles[axis] + 90, aside), angles[axis], scale(value))

        drawing.add(*_outline(own, number, place))
    for length, label in scale.ticks()[1:]:
        x, y = towards(centre, 180 / len(axes) - 90, length)
        drawing.add(Text((x, y + 3), label, "middle", MUTED, size=10))
    drawing.grow(radius + _ROOM - 8)
    drawing.legend(series)
    gaps = " A gap means no value." * any(None in own for own in values)
    return drawing.end(more, f"Lines along the axes are 95% intervals.{gaps}")


def _label(name: str, remark: str, at: Point, angle: float) -> Iterator[Text]:
    x, y = at
    across, down = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    anchor: Literal["start", "middle", "end"] = "start" if across > 0 else "end"
    room = min(x, WIDTH - x) - MARGIN / 2
    if abs(across) < 0.1:
        anchor, room = "middle", 140
    lines = wrap(name, room * 1.1, 2 if remark else 3, whole_words=True)
    lines += wrap(remark and f"({remark})", room * 1.2)
    top = y + 10 - (1 - down) / 2 * len(lines) * _LEADING
    for number, line in enumerate(lines):
        yield Text((x, top + number * _LEADING), line, anchor, MUTED if remark else INK, size=11)


def _outline(
    estimates: Sequence[Estimate | None], series: int, place: Callable[[int, float], Point]
) -> Iterator[Shape]:
    """Only neighbours are joined, and only a whole outline is filled."""
    color, points = color_of(series), {}
    for axis, found in enumerate(estimates):
        if found is not None and found.value is not None:
            points[axis] = place(axis, found.value)
            if found.low is not None and found.high is not None:
                yield Line([place(axis, found.low), place(axis, found.high)], color)
    if len(points) == len(estimates):
        yield Area(list(points.values()), color, 0.08)
    for axis, point in points.items():
        if following := points.get((axis + 1) % len(estimates)):
            yield Line([point, following], color, 2)
    yield from (marker(point, series, 3.5) for point in points.values())
