"""Turns the shapes in drawings.yaml into pictures of single objects."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw

from mfmeval.household.things import read_yaml
from mfmeval.household.world import type_of

MARGIN = 24
"""How far a shape may reach out of its box, in the box's units."""
INK = "#322"

Point = tuple[float, float]
Row = tuple[float, float, float, int]
"""Its left and right ends, the height of its base, and its number of places."""

_CURVE_STEPS = 14


@dataclass(frozen=True, slots=True)
class Drawing:
    width: float
    height: float
    scale: float
    layers: Mapping[str, str]
    rows: Mapping[str, tuple[Row, ...]]
    badge: Point


@cache
def drawings() -> Mapping[str, Drawing]:
    found = {}
    for name, entry in read_yaml(Path(__file__).with_name("drawings.yaml")).items():
        (width, height), scale = entry.pop("box", (100, 100)), entry.pop("scale", 0.66)
        x, y = entry.pop("badge", (width / 2, height * 0.6))
        layers = {key: value for key, value in entry.items() if isinstance(value, str)}
        rows = {key: tuple(map(tuple, entry[key])) for key in entry if key not in layers}
        found[name] = Drawing(width, height, scale, layers, rows, (x, y))
    return found


def drawing_of(name: str) -> Drawing:
    return drawings()[type_of(name)]


@lru_cache(maxsize=128)
def sprite(
    name: str, layers: tuple[str, ...], zoom: float, states: frozenset[str] = frozenset()
) -> Image.Image:
    """Some layers of a drawing with a margin around its box, at `zoom` pixels a unit."""
    drawing = drawing_of(name)
    width, height = (round((side + 2 * MARGIN) * zoom) for side in (drawing.width, drawing.height))
    picture = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(picture)
    outline = zoom * (2 if drawing.scale < 1 else 1.5)
    for layer in layers:
        for shape in filter(None, drawing.layers.get(layer, "").split(";")):
            _draw(pen, shape, zoom, outline)
    if "opaque" in states:
        picture.putalpha(picture.getchannel("A").point(lambda alpha: 255 * bool(alpha)))
    if "cooked" in states:
        picture = ImageChops.multiply(picture, Image.new("RGBA", picture.size, "#c96"))
    return _sliced(picture, zoom) if "sliced" in states else picture


@cache
def extent(name: str) -> tuple[float, float, float, float]:
    """The part of its box that a drawing fills: left, top, right and bottom."""
    left, top, right, bottom = sprite(name, ("back", "front"), 1).getbbox() or (0, 0, 0, 0)
    return left - MARGIN, top - MARGIN, right - MARGIN, bottom - MARGIN


def _sliced(whole: Image.Image, zoom: float) -> Image.Image:
    """The object in four strips, drawn apart."""
    left, _, right, _ = whole.getbbox() or (0, 0, 0, 0)
    picture, step = Image.new("RGBA", whole.size), (right - left) / 4
    for index in range(4):
        start = round(left + index * step)
        strip = whole.crop((start, 0, round(start + step), whole.height))
        picture.paste(strip, (round(start + (index - 1.5) * 7 * zoom), 0))
    return picture


def _draw(pen: ImageDraw.ImageDraw, shape: str, zoom: float, outline: float) -> None:
    style, geometry = shape.split(maxsplit=1)
    digits, _, line = style.rstrip("-").partition("/")
    colour, ink = f"#{digits}", None if style.endswith("-") else INK
    edge = max(1, round(outline))
    if geometry[0] in "or":
        x, y, width, height, *radius = (float(number) * zoom for number in geometry.split()[1:])
        x, y = x + MARGIN * zoom, y + MARGIN * zoom
        if geometry[0] == "o":
            pen.ellipse((x - width, y - height, x + width, y + height), colour, ink, edge)
        else:
            pen.rounded_rectangle((x, y, x + width, y + height), sum(radius), colour, ink, edge)
        return
    points = [((x + MARGIN) * zoom, (y + MARGIN) * zoom) for x, y in _path(geometry)]
    if line:
        _stroke(pen, points, colour, float(line) * zoom)
        return
    pen.polygon(points, colour)
    if ink:
        _stroke(pen, [*points, points[0]], ink, edge)


def _stroke(pen: ImageDraw.ImageDraw, points: list[Point], colour: str, width: float) -> None:
    pen.line(points, colour, max(1, round(width)))
    reach = max(width / 2 - 0.5, 0)
    for x, y in points:
        pen.ellipse((x - reach, y - reach, x + reach, y + reach), colour)


def _path(text: str) -> Iterator[Point]:
    """Points along a path. Lines and both kinds of curve are all Bezier curves."""
    last: list[complex] = []
    for segment in re.split("[MLQC]", text)[1:]:
        numbers = list(map(float, segment.split()))
        controls = last + list(map(complex, numbers[::2], numbers[1::2]))
        steps = _CURVE_STEPS if len(controls) > 2 else 1
        for step in range(1, steps + 1):
            points = controls
            while len(points) > 1:
                points = [a + (b - a) * step / steps for a, b in pairwise(points)]
            yield points[0].real, points[0].imag
        last = controls[-1:]
