"""The Virtual Tools game on pymunk: drop one of three tools so that a red ball reaches a goal."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from PIL import Image

from mfmeval.benchmarks.games import figures
from mfmeval.benchmarks.games.figures import Figure, Frame
from mfmeval.benchmarks.games.game import Action, Control, Game, Outcome, Step, attempted
from mfmeval.benchmarks.games.tool_level import SIZE, TOOL_COLOR, Piece, read_level
from mfmeval.core.registry import require

CONTROLS = (Control("tool", 1, 3, whole=True), Control("x", 0, SIZE), Control("y", 0, SIZE))

_STEP = 0.01
_TICKS_A_SECOND = 10
_STEPS_A_TICK = 11  # the game steps once more than its clock says
_MAX_TICKS = 20 * _TICKS_A_SECOND
_MOVER, _GOAL = 1, 2  # collision types
_TOOL_BOX = 120  # in the scene's units


class ToolPuzzle(Game):
    """A scene is the level's JSON as its authors publish it."""

    def __init__(self, scene: Mapping[str, Any]) -> None:
        self._level = read_level(scene)

    def start(self) -> tuple[Image.Image, str]:
        require("sim", "pymunk")
        ticks = [str(at) for at in range(0, SIZE + 1, 50)]
        scene = figures.chart([figure for figure, _ in _layers(self._level.pieces)], SIZE, ticks)
        side = round(_TOOL_BOX * figures.CHART_SIDE / SIZE)
        picture = Image.new("RGB", (scene.width + side + 16, scene.height), "white")
        picture.paste(scene)
        for index, shapes in enumerate(self._level.tools):
            tool = Figure(TOOL_COLOR, shapes, (_TOOL_BOX / 2, _TOOL_BOX / 2, 0))
            anchor = Figure("orange", (3.0,), tool.pose)
            top = 50 + index * (side + 50)
            picture.paste(figures.paint([tool, anchor], _TOOL_BOX, side), (scene.width + 8, top))
            figures.write(picture, (scene.width + 8 + side / 2, top - 8), f"tool {index + 1}")
        return picture, ""

    def act(self, action: Action) -> Step:
        import pymunk

        tool, x, y = action.values()
        shapes = tuple(figures.placed(part, (x, y, 0)) for part in self._level.tools[int(tool) - 1])
        if not all(0 < at < SIZE for part in shapes for corner in part for at in corner):
            return Step(Outcome.REFUSED, "Not allowed: the tool would reach outside the scene.")
        space = pymunk.Space()
        space.gravity = (0, -self._level.gravity)
        bodies = [self._add(space, piece) for piece in self._level.pieces]
        probe = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        hits = [hit for part in shapes for hit in space.shape_query(pymunk.Poly(probe, part))]
        if hits:
            solid = any(hit.shape and not hit.shape.sensor for hit in hits)
            what = "an object or a wall" if solid else "a goal, a container or a grey area"
            return Step(Outcome.REFUSED, f"Not allowed: the tool would overlap {what}.")
        pieces = [*self._level.pieces, Piece("", Figure(TOOL_COLOR, shapes), density=1)]
        bodies.append(self._add(space, pieces[-1]))
        layers = _layers(pieces)
        moving = {
            at: bodies[index] for at, (_, index) in enumerate(layers) if pieces[index].density
        }
        solved, frames = self._simulate(space, moving)
        scene = [figure for figure, _ in layers]
        return attempted(solved, partial(figures.storyboard, scene, frames, SIZE))

    def _add(self, space: Any, piece: Piece) -> Any:
        import pymunk

        body = pymunk.Body(body_type=pymunk.Body.DYNAMIC if piece.density else pymunk.Body.STATIC)
        body.position = piece.solid.pose[:2]
        solid = [
            pymunk.Poly(body, shape) if isinstance(shape, tuple) else pymunk.Circle(body, shape)
            for shape in piece.solid.shapes
        ]
        area = [pymunk.Poly(body, piece.area)] if piece.area else []
        for shape in solid:
            shape.friction, shape.elasticity = piece.friction, piece.elasticity
            shape.collision_type = _MOVER if piece.name in self._level.movers else 0
            shape.density = 0 if piece.wall else piece.density
        for sensor in area:
            sensor.sensor = True
        if piece.name == self._level.goal:
            for shape in solid if self._level.by_touch else area:
                shape.collision_type = _GOAL
        space.add(body, *solid, *area)
        if piece.wall and piece.density:
            _weigh_container(body, piece, piece.wall, area[0].center_of_gravity)
        return body

    def _simulate(self, space: Any, moving: Mapping[int, Any]) -> tuple[bool, list[Frame]]:
        contacts: set[frozenset[int]] = set()
        space.on_collision(
            _MOVER,
            _GOAL,
            begin=lambda arbiter, *_: contacts.add(frozenset(map(id, arbiter.shapes))),
            separate=lambda arbiter, *_: contacts.discard(frozenset(map(id, arbiter.shapes))),
        )
        frames: list[Frame] = []
        held = 0
        for tick in range(_MAX_TICKS):
            poses = {at: (*body.position, body.angle) for at, body in moving.items()}
            frames.append((tick / _TICKS_A_SECOND, poses))
            for _ in range(_STEPS_A_TICK):
                space.step(_STEP)
                held = held + 1 if contacts else 0
            if held > self._level.seconds * _TICKS_A_SECOND * _STEPS_A_TICK:
                return True, frames
        return False, frames


def _layers(pieces: Sequence[Piece]) -> list[tuple[Figure, int]]:
    """What is drawn, from back to front, each with the position of its piece."""
    areas = [(Figure(p.tint, (p.area,)), index) for index, p in enumerate(pieces) if p.tint]
    return areas + [(piece.solid, index) for index, piece in enumerate(pieces)]


def _weigh_container(body: Any, piece: Piece, wall: float, centre: Any) -> None:
    """The game takes the walls for thin rods, balanced about the middle of the area inside."""
    import pymunk

    rods = [
        (piece.density * wall * math.dist(a, b), a - centre, b - centre)
        for a, b in pairwise(pymunk.Vec2d(*point) for point in piece.area)
    ]
    body.center_of_gravity = centre
    body.position = (0, 0)  # setting the centre has moved the shapes
    body.mass = sum(rod[0] for rod in rods) + piece.density * math.pi * wall**2 / 4
    body.moment = sum(pymunk.moment_for_segment(*rod, 0) for rod in rods)
