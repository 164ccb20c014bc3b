"""Charts with straight axes: forest, curves, histogram, scatter and confusion."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from mfmeval.core.metric import Estimate, Floats
from mfmeval.plots.drawing import (
    INK,
    LINE,
    MARGIN,
    MAX_SERIES,
    MUTED,
    WIDTH,
    Area,
    Dot,
    Drawing,
    Line,
    Point,
    Scale,
    Text,
    box,
    color_of,
    first_few,
    marker,
    wrap,
)
from mfmeval.text.numbers import Notes

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

_RIGHT = WIDTH - MARGIN - 8
_VALUES = 180
"""The room for an estimate's text."""
_MAX_ROWS = 30
_BINS = 20
_CELL = 4
"""Points that lie within this many pixels of each other are drawn as one."""


def forest(
    title: str,
    rows: Sequence[tuple[str, Sequence[Estimate | None]]],
    *,
    series: Sequence[str] = (),
    spans: Iterable[float] = (),
    rule: float | None = None,
    signed: bool = False,
    bars: bool = False,
    rows_are_series: bool = False,
    note: str = "",
) -> Drawing:
    """A named row of estimates, one for each series. The axis covers `spans` and the `rule`."""
    drawing, notes = Drawing(title), Notes()
    rows, more_rows = first_few(rows, _MAX_ROWS, "rows")
    series, more_series = first_few(series, MAX_SERIES)
    rows = [(name, own[:MAX_SERIES]) for name, own in rows]
    ends = [x for _, own in rows for e in own if e for x in (e.low, e.value, e.high)]
    scale = Scale.over([*spans, rule, *ends], MARGIN + 10, WIDTH - MARGIN - _VALUES)
    for row, (name, estimates) in enumerate(rows):
        drawing.write(name)
        top = drawing.grow(5)
        bottom = drawing.grow(15 * len(estimates) + 2)
        drawing.add(*(Line([(x, top), (x, bottom)]) for x, _ in scale.ticks()))
        if rule is not None:
            drawing.add(Line([(scale(rule), top - 1), (scale(rule), bottom + 1)], INK, 1.2, True))
        for number, found in enumerate(estimates):
            y = top + 15 * number + 8
            text = notes.cell(found, signed=signed)
            drawing.add(Text((WIDTH - MARGIN, y + 4), text, "end", MUTED, size=11))
            _interval(drawing, scale, y, found, row if rows_are_series else number, bars)
    y = drawing.grow(LINE)
    drawing.add(*(Text((x, y), label, "middle", MUTED, 11) for x, label in scale.labels()))
    drawing.grow(4)
    drawing.legend(series)
    return drawing.end(more_rows, more_series, note, *notes.take())


def _interval(
    drawing: Drawing, scale: Scale, y: float, found: Estimate | None, series: int, bar: bool
) -> None:
    if found is None or found.value is None:
        return
    if bar:
        drawing.add(Area(box(scale(0), y - 6, scale(found.value), y + 6), color_of(series), 0.3))
    if found.low is not None and found.high is not None:
        drawing.add(Line([(scale(found.low), y), (scale(found.high), y)], color_of(series), 2))
    drawing.add(marker((scale(found.value), y), series))


def _plane(
    drawing: Drawing, labels: tuple[str, str], xs: Iterable[float], ys: Iterable[float], tall: int
) -> tuple[Scale, Scale]:
    """Adds a grid with both axes."""
    top = drawing.grow(12)
    x, y = Scale.over(xs, 62, _RIGHT), Scale.over(ys, drawing.grow(tall), top)
    for at, label in x.ticks():
        drawing.add(Line([(at, y.start), (at, y.stop)]))
        drawing.add(Text((at, y.start + LINE + 2), label, "middle", MUTED, 11))
    for at, label in y.ticks():
        drawing.add(Line([(x.start, at), (x.stop, at)]))
        drawing.add(Text((x.start - 10, at + 4), label, "end", MUTED, 11))
    drawing.add(Text(((x.start + x.stop) / 2, drawing.grow(2 * LINE + 4)), labels[0], "middle"))
    drawing.add(Text((MARGIN + 8, top + tall / 2), labels[1], "middle", turned=True))
    drawing.grow(6)
    return x, y


def curves(
    title: str,
    labels: tuple[str, str],
    series: Mapping[str, Sequence[Point]],
    *,
    diagonal: bool = False,
) -> Drawing:
    """Lines through points, on axes that cover 0 to 1 at least."""
    kept, more = first_few(series.items(), MAX_SERIES)
    series = dict(kept)
    drawing, points = Drawing(title), [(0, 0), (1, 1), *(p for own in series.values() for p in own)]
    x, y = _plane(drawing, labels, (p[0] for p in points), (p[1] for p in points), 260)
    if diagonal:
        drawing.add(Line([(x(0), y(0)), (x(1), y(1))], MUTED, dashed=True))
    for number, own in enumerate(series.values()):
        pixels = list(dict.fromkeys((round(x(a)), round(y(b))) for a, b in own))
        drawing.add(Line(pixels, color_of(number), 2))
        stride = math.ceil(len(pixels) / 10)
        drawing.add(*(marker(at, number, 3.5) for at in pixels[number % stride :: stride]))
    drawing.legend(series)
    return drawing.end(more)


def bin_of(shares: Floats, bins: int) -> "NDArray[np.intp]":
    """For values from 0 to 1. One on an edge, such as 0.6, is above it despite any rounding."""
    return (shares * bins + 1e-5).astype(int).clip(0, bins - 1)


def histogram(title: str, label: str, series: Mapping[str, Floats]) -> Drawing:
    """The share of each series in each bin, on an axis that covers 0 to 1 at least."""
    import numpy as np

    drawing, values = Drawing(title), np.concatenate([[0, 1], *series.values()])
    edges = np.linspace(values.min(), values.max(), _BINS + 1)
    bins = (bin_of((own - edges[0]) / np.ptp(edges), _BINS) for own in series.values())
    shares = [np.bincount(own, minlength=_BINS) / max(len(own), 1) for own in bins]
    x, y = _plane(drawing, (label, "Share"), edges, [0, *map(max, shares)], 150)
    width = (x(edges[1]) - x(edges[0]) - 2) / len(series)
    for number, own in enumerate(shares):
        for edge, share in zip(edges[:-1][own > 0], own[own > 0], strict=True):
            left = x(edge) + 1 + number * width
            drawing.add(Area(box(left, y(share), left + width, y(0)), color_of(number)))
    drawing.legend(f"{name} (n = {len(own):,})" for name, own in series.items())
    return drawing.end(
        f"A bar counts values from its bin's left edge. Bins are {np.diff(edges)[0]:g} wide."
    )


def scatter(
    title: str,
    labels: tuple[str, str],
    xs: "ArrayLike",
    ys: "ArrayLike",
    *,
    rules: Sequence[float] = (),
    note: str = "",
) -> Drawing:
    """With level lines at `rules`, or else the diagonal. A dot grows with the points on it."""
    import numpy as np

    drawing, across, up = Drawing(title), [0, 1, *np.ravel(xs)], [*rules, *np.ravel(ys)]
    x, y = _plane(drawing, labels, across, up if rules else across + up, 220)
    for number, level in enumerate(rules):
        drawing.add(Line([(x.start, y(level)), (x.stop, y(level))], color_of(1), 1.5, number > 0))
    if not rules:
        drawing.add(Line([(x(x.low), y(x.low)), (x(x.high), y(x.high))], MUTED, dashed=True))
    pixels = [(x(a), y(b)) for a, b in zip(np.ravel(xs), np.ravel(ys), strict=True)]
    cells = [(a // _CELL, b // _CELL) for a, b in pixels]
    counts, places = Counter(cells), dict(zip(cells, pixels, strict=True))
    most = max([12, *counts.values()])
    for cell, count in counts.items():
        drawing.add(Dot(places[cell], max(2.5, 11 * math.sqrt(count / most)), color_of(0), 0.6))
    return drawing.end(f"{note} Larger dots hold more items.")


def confusion(
    title: str, labels: tuple[str, str], names: Sequence[str], counts: Sequence[Sequence[int]]
) -> Drawing:
    """`labels` name the columns and the rows of `counts`."""
    drawing, left = Drawing(title), 96
    wide, tall = (_RIGHT - left) / len(names), min(80, 230 / len(names))
    most, top = max(1, *map(max, counts)), drawing.grow(8)
    for row, own in enumerate(counts):
        y = top + row * tall
        for column, count in enumerate(own):
            x = left + column * wide
            corners = box(x + 1, y + 1, x + wide - 1, y + tall - 1)
            drawing.add(Area(corners, color_of(0), 0.05 + 0.5 * count / most))
            middle = (x + wide / 2, y + tall / 2 + 4)
            drawing.add(Text(middle, f"{count:,}", "middle", bold=row == column))
    bottom = drawing.grow(len(names) * tall)
    for index, name in enumerate(names):
        short = "".join(wrap(name, min(wide, 60), 1))
        drawing.add(Text((left - 8, top + (index + 0.5) * tall + 4), short, "end", MUTED))
        drawing.add(Text((left + (index + 0.5) * wide, bottom + LINE), short, "middle", MUTED))
    drawing.add(Text(((left + _RIGHT) / 2, drawing.grow(2 * LINE + 4)), labels[0], "middle"))
    drawing.add(Text((MARGIN + 8, (top + bottom) / 2), labels[1], "middle", turned=True))
    return drawing.end()
