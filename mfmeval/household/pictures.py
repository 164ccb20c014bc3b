"""Paints a room, a close-up or a line-up, with red marks on the objects that a question means."""

import io
from collections.abc import Sequence
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from mfmeval.household.drawing import INK, MARGIN, drawings, extent, sprite
from mfmeval.household.room import HEIGHT, HORIZON, STRIP, WIDTH, Box, Room, Spot
from mfmeval.household.things import catalogue
from mfmeval.household.world import State

PICTURES_VERSION = 1
"""Raise it whenever a state could get other pixels."""

_WALLS = ("#f6ecd8", "#e6f0e0", "#f8e6e0", "#fbf3c8", "#ece6f4")
_FLOOR, _RED = "#cfc6b8", "#e00"
_OVERSAMPLING = 2
_COLOURS = 96
_TILE = 200


def paint_room(room: Room, state: State, marks: Sequence[str] = ()) -> bytes:
    """The whole room as a PNG. `marks` are numbered from 1."""
    canvas = _room(room, state, (0, 0, WIDTH, HEIGHT), 1)
    spots = room.spots(state)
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


def _room(room: Room, state: State, view: Box, zoom: float) -> "_Canvas":
    canvas = _Canvas(view, zoom, _WALLS[room.wall % len(_WALLS)], state.facts)
    canvas.fill((-WIDTH, HORIZON, 2 * WIDTH, 2 * HEIGHT), _FLOOR)
    canvas.fill((-WIDTH, HORIZON - 8, 2 * WIDTH, HORIZON), "#fff")
    for blot in range(64, WIDTH, 160):
        canvas.signs("floor", blot, HORIZON + 66, 0.7)
    canvas.fill((0, 0, WIDTH, STRIP), "#fff")
    canvas.fill((0, STRIP, WIDTH, STRIP + 2), INK)
    x = room.column(state.at)
    canvas.layers(Spot("robot", x - 33, 5, 0.66), ("back",))
    where = {None: "not yet at\nanything", "floor": "at the things\non the floor"}
    canvas.text(x - 40, STRIP / 2, where.get(state.at, "stands\nhere"), "rm")
    if state.at in room.furniture:
        arrow = [(x - 14, STRIP), (x + 14, STRIP), (x, STRIP + 16)]
        canvas.pen.polygon([canvas.at(*point) for point in arrow], INK)
    if not state.held:
        canvas.text(x + 40, STRIP / 2, "hand is\nempty", "lm")
    for spot in room.arrange(state):
        canvas.thing(spot)
    return canvas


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
        drawing = drawings()[spot.name]
        right, bottom = self.at(spot.left + drawing.width * spot.scale, spot.box[3])
        seen = x < self.picture.width and y < self.picture.height and min(right, bottom) > 0
        if seen and not drawing.layers.keys().isdisjoint(layers):
            picture = sprite(spot.name, layers, spot.scale * self.zoom, frozenset(states))
            self.picture.paste(picture, (round(x), round(y)), picture)

    def thing(self, spot: Spot) -> None:
        states = {state for state, name in self.facts if name == spot.name}
        look = states & {"sliced", "cooked"}
        self.layers(spot, ("back", "lit") if "toggled_on" in states else ("back",), *look)
        for relation, inner in spot.contents:
            if relation == "inside":
                self.thing(inner)
        self.layers(spot, ("front",))
        self.layers(spot, ("open" if "open" in states else "shut",))
        x, y = (side * spot.scale for side in drawings()[spot.name].badge)
        is_large = catalogue()[spot.name].category == "furniture"
        self.signs(
            spot.name, spot.left + x, spot.top + y, 0.9 if is_large else min(spot.scale, 0.7)
        )
        if "toggled_on" in states:
            self.layers(Spot("toggled_on", spot.box[2] - 22, spot.box[1] + 4, 0.26), ("back",))
        for relation, outer in spot.contents:
            if relation != "inside":
                self.thing(outer)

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
