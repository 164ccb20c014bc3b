"""Flat rigid bodies, and pictures of them. The origin is bottom left and y points up."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from PIL import Image, ImageDraw, ImageFont

Point: TypeAlias = tuple[float, float]
Polygon: TypeAlias = tuple[Point, ...]
Shape: TypeAlias = Polygon | float
"""A convex polygon, or the radius of a circle about its body's origin."""
Pose: TypeAlias = tuple[float, float, float]
"""x, y and the angle in radians."""

CHART_SIDE = 464
"""The scene's side in a chart, in pixels. With its margins, a chart has 512."""
MAX_BODIES = 500
_MAX_LENGTH = 10_000
_PANEL = 256
# Things fall quickly and then roll for a long time, so the early moments lie closer together.
_MOMENTS = (0.0, 0.08, 0.2, 0.4, 0.65, 1.0)


@dataclass(frozen=True, slots=True)
class Figure:
    color: str
    shapes: tuple[Shape, ...]
    pose: Pose = (0.0, 0.0, 0.0)


Frame: TypeAlias = tuple[float, dict[int, Pose]]
"""A time in seconds, and the poses of the figures that move, by their position in the scene."""


def length(value: Any) -> float:
    """A number from a scene file. Raises `ValueError` for one that would break a simulator."""
    number = float(value)
    if not abs(number) <= _MAX_LENGTH:
        raise ValueError(f"{number} is not a number from -{_MAX_LENGTH} to {_MAX_LENGTH}")
    return number


def polygon(vertices: Iterable[Any]) -> Polygon:
    points = tuple((length(x), length(y)) for x, y in vertices)
    if abs(sum(ax * by - ay * bx for (ax, ay), (bx, by) in edges(points))) < 1e-3:
        raise ValueError("a polygon has no area")
    return points


def radius(value: Any) -> float:
    if length(value) < 1e-3:
        raise ValueError(f"a circle has the radius {value}")
    return length(value)


def edges(points: Polygon) -> Iterable[tuple[Point, Point]]:
    return zip(points, points[1:] + points[:1], strict=True)


def placed(points: Polygon, pose: Pose) -> Polygon:
    x, y, angle = pose
    cos, sin = math.cos(angle), math.sin(angle)
    return tuple((x + px * cos - py * sin, y + px * sin + py * cos) for px, py in points)


def paint(figures: Iterable[Figure], extent: float, pixels: int) -> Image.Image:
    """The square from the origin to `extent`, with later figures on top."""
    picture = Image.new("RGB", (pixels, pixels), "white")
    pen, scale = ImageDraw.Draw(picture), pixels / extent
    for figure in figures:
        for shape in figure.shapes:
            if isinstance(shape, tuple):
                corners = placed(shape, figure.pose)
                pen.polygon([(x * scale, pixels - y * scale) for x, y in corners], figure.color)
            else:
                x, y, r = figure.pose[0] * scale, pixels - figure.pose[1] * scale, shape * scale
                pen.ellipse((x - r, y - r, x + r, y + r), figure.color)
    return picture


def write(picture: Image.Image, at: Point, text: str, anchor: str = "mm") -> None:
    font = ImageFont.load_default(13)
    ImageDraw.Draw(picture).text(
        at, text, "black", font, anchor, stroke_width=2, stroke_fill="white"
    )


def chart(figures: Iterable[Figure], extent: float, ticks: Sequence[str]) -> Image.Image:
    """The scene in a frame, with evenly spaced coordinates along its axes."""
    side, left, top = CHART_SIDE, 32, 16
    picture = Image.new("RGB", (side + left + top, side + left + top), "white")
    picture.paste(paint(figures, extent, 2 * side).reduce(2), (left, top))
    pen = ImageDraw.Draw(picture)
    pen.rectangle((left - 1, top - 1, left + side, top + side), outline="black")
    for index, tick in enumerate(ticks):
        along = side * index / (len(ticks) - 1)
        x, y = left + along, top + side - along
        pen.line((x, top + side, x, top + side + 5), "black")
        pen.line((left - 5, y, left, y), "black")
        write(picture, (x, top + side + 15), tick)
        write(picture, (left - 7, y), tick, "rm")
    return picture


def storyboard(figures: Sequence[Figure], frames: Sequence[Frame], extent: float) -> Image.Image:
    """Six moments of a run, from its start until everything has come to rest."""
    end = len(frames) - 1
    while end > 0 and _alike(frames[end - 1][1], frames[-1][1]):
        end -= 1
    board = Image.new("RGB", (3 * _PANEL + 8, 2 * _PANEL + 4), "gray")
    for index, moment in enumerate(_MOMENTS):
        time, poses = frames[round(moment * end)]
        moved = (Figure(f.color, f.shapes, poses.get(i, f.pose)) for i, f in enumerate(figures))
        panel = paint(moved, extent, _PANEL)
        write(panel, (5, 4), f"{time:.1f} s", "la")
        board.paste(panel, (index % 3 * (_PANEL + 4), index // 3 * (_PANEL + 4)))
    return board


def _alike(first: dict[int, Pose], second: dict[int, Pose]) -> bool:
    return all(
        math.dist(pose[:2], second[index][:2]) < 1 and abs(pose[2] - second[index][2]) < 0.05
        for index, pose in first.items()
    )
