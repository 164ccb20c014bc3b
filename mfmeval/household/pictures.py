"""Paints a room, a close-up or a line-up, with red marks on the objects that a question means."""

import io
import itertools
from collections.abc import Sequence
from functools import cache
from random import Random

from PIL import Image, ImageDraw, ImageFont

from mfmeval.household.drawing import INK, MARGIN, drawing_of, extent, sprite
from mfmeval.household.room import FURNITURE_BASE, HEIGHT, HORIZON, STRIP, WIDTH, Box, Room, Spot
from mfmeval.household.things import catalogue
from mfmeval.household.world import State, type_of

PICTURES_VERSION = 1
"""Raise it whenever a state could get other pixels."""

_WALLS = ("#f6ecd8", "#e6f0e0", "#f8e6e0", "#fbf3c8", "#ece6f4")
_FLOOR, _RED = "#cfc6b8", "#e00"
_OVERSAMPLING = 2
_COLOURS = 96
_TILE = 200
_HOME_ZOOM = 1.5
_DOT, _DOT_GAP = 4.0, 2.2


def paint_room(
    room: Room, state: State, marks: Sequence[str] = (), *, view: int = 0, opaque: bool = False
) -> bytes:
    """One whole room as a PNG. `marks` are numbered from 1. Closed doors that are `opaque` hide."""
    canvas = _room(
        room, state, (0, 0, WIDTH, HEIGHT), 1 if room.views == 1 else _HOME_ZOOM, view, opaque
    )
    spots = room.spots(state, view)
    for number, name in enumerate(marks, 1):
        canvas.mark(spots[name].box, str(number))
    return canvas.png()


def paint_close_up(room: Room, name: str) -> bytes:
    """One object at the start, in a red box."""
    spot = room.spots(room.scene.start)[name]
    left, top, right, bottom = spot.box
    reach, x, y = 0.8 * max(right - left, bottom - top), spot.centre.real, spot.centre.imag
    view = (x - reach, y - reach, x + reach, y + reach)
    canvas = _room(room, room.scene.start, view, 128 / reach)
    canvas.mark(spot.box)
    return canvas.png()


def paint_line_up(names: Sequence[str]) -> bytes:
    """Objects side by side at one size, numbered from 1."""
    canvas = _Canvas((0, 0, _TILE * len(names), _TILE + 30), 1, _WALLS[0], frozenset())
    for index, name in enumerate(names):
        left, top, right, bottom = extent(name)
        scale, x = 0.76 * _TILE / max(right - left, bottom - top), (index + 0.5) * _TILE
        canvas.thing(Spot(name, x - (left + right) / 2 * scale, _TILE + 8 - bottom * scale, scale))
        canvas.mark((x - 84, 48, x + 84, _TILE + 16), str(index + 1))
    return canvas.png()


def _room(
    room: Room, state: State, box: Box, zoom: float, view: int = 0, opaque: bool = False
) -> "_Canvas":
    canvas = _Canvas(box, zoom, _WALLS[(room.wall + view) % len(_WALLS)], state.facts)
    canvas.fill((-WIDTH, HORIZON, 2 * WIDTH, 2 * HEIGHT), _FLOOR)
    canvas.fill((-WIDTH, HORIZON - 8, 2 * WIDTH, HORIZON), "#fff")
    for blot in range(64, WIDTH, 160):
        canvas.signs(room.floor(view), blot, HORIZON + 66, 0.7)
    canvas.fill((0, 0, WIDTH, STRIP), "#fff")
    canvas.fill((0, STRIP, WIDTH, STRIP + 2), INK)
    if room.has_robot(state, view):
        _robot(canvas, room, state)
    if room.views > 1:
        canvas.text(6, 12, f"Room {view + 1}", "lm")
        for piece in room.places(view)[:-1]:
            canvas.text(room.column(piece), FURNITURE_BASE + 44, piece, "mm")
    drawn = [one for spot in room.arrange(state, view) for one in canvas.thing(spot, opaque)]
    for spot in (spot for spot in drawn if spot.name != type_of(spot.name)):
        canvas.label(spot, room.dots.get(spot.name, 0))
    return canvas


def _robot(canvas: "_Canvas", room: Room, state: State) -> None:
    x, where = room.column(state.at), "stands\nhere"
    if state.at not in room.furniture:
        where = "at the things\non the floor" if state.at else "not yet at\nanything"
    canvas.layers(Spot("robot", x - 33, 5, 0.66), ("back",))
    canvas.text(x - 40, STRIP / 2, where, "rm")
    if state.at in room.furniture:
        arrow = [(x - 14, STRIP), (x + 14, STRIP), (x, STRIP + 16)]
        canvas.pen.polygon([canvas.at(*point) for point in arrow], INK)
    if not state.held:
        canvas.text(x + 40, STRIP / 2, "hand is\nempty", "lm")


@cache
def _scattered(name: str, count: int) -> list[complex]:
    """Places in a label, in no pattern and clearly apart."""
    random, dots = Random(f"{name} {count}"), list[complex]()
    for attempt in itertools.count(1):
        if len(dots) == count:
            break
        dot = complex(random.uniform(0, 31), random.uniform(0, 20))
        dots += [dot] * all(abs(dot - other) >= _DOT + _DOT_GAP for other in dots)
        dots = dots if attempt % 500 or len(dots) == count else []
    return dots


@cache
def _font(size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class _Canvas:
    """A part of the room, in the room's own coordinates."""

    def __init__(self, view: Box, zoom: float, wall: str, facts: frozenset[tuple[str, str]]):
        self.view, self.zoom, self.facts = view, zoom * _OVERSAMPLING, facts
        width, height = map(round, self.at(*view[2:]))
        self.picture = Image.new("RGB", (width, height), wall)
        self.pen = ImageDraw.Draw(self.picture)

    def at(self, x: float, y: float) -> tuple[float, float]:
        return (x - self.view[0]) * self.zoom, (y - self.view[1]) * self.zoom

    def fill(self, box: Box, colour: str) -> None:
        self.pen.rectangle((self.at(*box[:2]), self.at(*box[2:])), colour)

    def text(self, x: float, y: float, text: str, anchor: str, colour: str = INK) -> None:
        is_label = colour != INK
        font = _font((21 if is_label else 17) * self.zoom)
        self.pen.text(self.at(x, y), text, colour, font, anchor, stroke_width=int(is_label))

    def layers(self, spot: Spot, layers: tuple[str, ...], *states: str) -> None:
        x, y = self.at(spot.left - MARGIN * spot.scale, spot.top - MARGIN * spot.scale)
        drawing = drawing_of(spot.name)
        right, bottom = self.at(spot.left + drawing.width * spot.scale, spot.box[3])
        seen = x < self.picture.width and y < self.picture.height and min(right, bottom) > 0
        if seen and not drawing.layers.keys().isdisjoint(layers):
            picture = sprite(type_of(spot.name), layers, spot.scale * self.zoom, frozenset(states))
            self.picture.paste(picture, (round(x), round(y)), picture)

    def thing(self, spot: Spot, opaque: bool = False) -> list[Spot]:
        """Draws it with all that it holds, and returns what can be seen of these."""
        states, drawn = {state for state, name in self.facts if name == spot.name}, [spot]
        look, drawing = states & {"sliced", "cooked"}, drawing_of(spot.name)
        hides = opaque and "shut" in drawing.layers and "open" not in states
        self.layers(spot, ("back", "lit") if "toggled_on" in states else ("back",), *look)
        for relation, inner in spot.contents:
            if relation == "inside" and not hides:
                drawn += self.thing(inner, opaque)
        self.layers(spot, ("front",))
        self.layers(spot, ("open" if "open" in states else "shut",), *["opaque"] * hides)
        x, y = (side * spot.scale for side in drawing.badge)
        is_large = catalogue()[type_of(spot.name)].category == "furniture"
        self.signs(
            spot.name, spot.left + x, spot.top + y, 0.9 if is_large else min(spot.scale, 0.7)
        )
        if "toggled_on" in states:
            self.layers(Spot("toggled_on", spot.box[2] - 22, spot.box[1] + 4, 0.26), ("back",))
        for relation, outer in spot.contents:
            if relation != "inside":
                drawn += self.thing(outer, opaque)
        return drawn

    def label(self, spot: Spot, dots: int) -> None:
        """At the foot of one among several of a type: its number, and some scattered dots."""
        x, y = spot.centre.real - 26, spot.box[3] - 18
        self.pen.rectangle((self.at(x, y), self.at(x + 52, y + 29)), "#fff", INK, _OVERSAMPLING)
        number, font = spot.name.rpartition(".")[2], _font(14 * self.zoom)
        self.pen.text(self.at(x + 7, y + 14), number, INK, font, "mm", stroke_width=0.4)
        for dot in _scattered(spot.name, dots):
            left, top = x + 15 + dot.real, y + 2.5 + dot.imag
            self.pen.ellipse((self.at(left, top), self.at(left + _DOT, top + _DOT)), "#00c")

    def signs(self, name: str, x: float, y: float, scale: float) -> None:
        for state in ("stained", "soaked", "cooked", "frozen"):
            if (state, name) in self.facts:
                self.layers(Spot(state, x - 50 * scale, y - 56 * scale, scale), ("back",))

    def mark(self, box: Box, label: str = "") -> None:
        left, top, right, bottom = box[0] - 3, box[1] - 3, box[2] + 3, box[3] + 3
        corners = self.at(left, top), self.at(right, bottom)
        self.pen.rectangle(corners, None, _RED, 3 * _OVERSAMPLING)
        if label:
            self.fill((left, top - 20, left + 20, top + 2), _RED)
            self.text(left + 10, top - 9, label, "mm", "#fff")

    def png(self) -> bytes:
        buffer, picture = io.BytesIO(), self.picture.reduce(_OVERSAMPLING)
        picture.quantize(_COLOURS, Image.Quantize.FASTOCTREE).save(buffer, "PNG", compress_level=7)
        return buffer.getvalue()
