"""A Virtual Tools level, read from its JSON into checked values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mfmeval.benchmarks.games import figures
from mfmeval.benchmarks.games.figures import Figure, Point, Polygon

SIZE = 600
TOOLS = ("obj1", "obj2", "obj3")
TOOL_COLOR = "#1f4fe0"

_COLORS = {"black": "#000000", "blue": TOOL_COLOR, "red": "#e0201b", "green": "#2ca02c"}
_AREA_COLOR = "#8fdc8f"
_FORBIDDEN_COLOR = "#c8c8c8"
_GOALS = ("SpecificInGoal", "ManyInGoal", "SpecificTouch")


@dataclass(frozen=True, slots=True)
class Piece:
    """An object: its solid part, and the area in which it senses others."""

    name: str
    solid: Figure
    area: Polygon = ()
    tint: str | None = None
    """The colour of its area, if that is drawn."""
    density: float = 0.0
    """0 is fixed in place."""
    friction: float = 0.5
    elasticity: float = 0.5
    wall: float | None = None
    """The thickness of a container's walls, which follow the edge of its area."""


@dataclass(frozen=True, slots=True)
class Level:
    pieces: tuple[Piece, ...]
    tools: tuple[tuple[Polygon, ...], ...]
    gravity: float
    movers: frozenset[str]
    """Any one of these must reach the goal."""
    goal: str
    by_touch: bool
    """Whether it must touch the goal's solid part, rather than overlap its area."""
    seconds: float


def read_level(level: Mapping[str, Any]) -> Level:
    """Raises `ValueError`, or a look-up or type error, for a level that cannot be played."""
    world, goal = level["world"], level["world"]["gcond"]
    if world["dims"] != [SIZE, SIZE] or world.get("constraints"):
        raise ValueError(f"only {SIZE} by {SIZE} levels without constraints can be played")
    if goal["type"] not in _GOALS:
        raise ValueError(f"its goal is {goal['type']!r}, not one of {', '.join(_GOALS)}")
    forbidden = [
        Piece("", Figure("", ()), figures.polygon(block["vertices"]), _FORBIDDEN_COLOR)
        for block in world["blocks"].values()
    ]
    objects = [_piece(name, world["defaults"] | item) for name, item in world["objects"].items()]
    if len(forbidden) + len(objects) > figures.MAX_BODIES:
        raise ValueError(f"it has more than {figures.MAX_BODIES} objects")
    movers = frozenset(goal["objlist"] if goal["type"] == "ManyInGoal" else [goal["obj"]])
    if missing := (movers | {goal["goal"]}) - world["objects"].keys():
        raise ValueError(f"its goal names objects that it lacks: {sorted(missing)}")
    return Level(
        pieces=(*forbidden, *objects),
        tools=tuple(tuple(map(figures.polygon, level["tools"][tool])) for tool in TOOLS),
        gravity=figures.length(world["gravity"]),
        movers=movers,
        goal=goal["goal"],
        by_touch=goal["type"] == "SpecificTouch",
        seconds=figures.length(goal["duration"]),
    )


def _piece(name: str, item: Mapping[str, Any]) -> Piece:
    color = _COLORS.get(item.get("outerColor", item["color"]), "#808080")
    material = {key: figures.length(item[key]) for key in ("density", "friction", "elasticity")}
    if min(material.values()) < 0 or 0 < material["density"] < 1e-6:
        raise ValueError(f"{name} has too low a density, friction or elasticity")
    area: Polygon = ()
    wall = None
    match item["type"]:
        case "Ball":
            x, y = map(figures.length, item["position"])
            solid = Figure(color, (figures.radius(item["radius"]),), (x, y, 0))
        case "Poly":
            solid = Figure(color, (figures.polygon(item["vertices"]),))
        case "Compound":
            solid = Figure(color, tuple(map(figures.polygon, item["polys"])))
        case "Goal":
            solid, material["density"] = Figure(color, ()), 0
            area = figures.polygon(item["vertices"])
        case "Container":
            area, wall = figures.polygon(item["points"]), figures.radius(item["width"])
            solid = Figure(color, _walls(area, wall / 2))
        case other:
            raise ValueError(f"{name} has the unknown type {other!r}")
    tint = _AREA_COLOR if area and item.get("innerColor", True) else None
    return Piece(name, solid, area, tint, wall=wall, **material)


def _walls(points: Polygon, half: float) -> tuple[Polygon, ...]:
    """An open line thickened as the game does it: by `half` along each axis, even on a slant."""

    def outward(start: Point, end: Point) -> Point:
        angle = math.atan2(end[1] - start[1], end[0] - start[0])
        return math.sin(angle), -math.cos(angle)

    def cap(x: float, y: float) -> Point:
        return (math.copysign(half, x), 0) if abs(x) >= abs(y) else (0, math.copysign(half, y))

    normals = [outward(*edge) for edge in pairwise(points)]
    corners = [
        (math.copysign(half, ax + bx), math.copysign(half, ay + by))
        for (ax, ay), (bx, by) in pairwise(normals)
    ]
    offsets = [cap(*normals[0]), *corners, cap(*normals[-1])]
    joints = [
        ((x + dx, y + dy), (x - dx, y - dy))
        for (x, y), (dx, dy) in zip(points, offsets, strict=True)
    ]
    return tuple((a, b, d, c) for (a, b), (c, d) in pairwise(joints))
