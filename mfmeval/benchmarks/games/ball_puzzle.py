"""PHYRE's puzzle on Box2D: add one or two balls so that two objects end up touching."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from PIL.Image import Image as Picture

from mfmeval.benchmarks.games import figures
from mfmeval.benchmarks.games.figures import Figure, Frame, Point, Polygon, Shape
from mfmeval.benchmarks.games.game import Action, Control, Game, Outcome, Step, attempted
from mfmeval.core.registry import require

SIZE = 256
COLORS = (
    ("white", "#ffffff"),
    ("red", "#f34f46"),
    ("green", "#6bcebb"),
    ("blue", "#1877f2"),
    ("purple", "#4b4aa4"),
    ("grey", "#b9cad2"),
    ("black", "#000000"),
)
CONTROLS = {
    1: tuple(Control(name, 0, 1) for name in ("x", "y", "size")),
    2: tuple(Control(name, 0, 1) for name in ("x1", "y1", "size1", "x2", "y2", "size2")),
}
"""By the number of balls."""

_NAMES = {code: name for name, code in COLORS}
_PIXELS_A_METRE = 6
_RATE = 60
_MAX_STEPS = 1000
_STEPS_TO_HOLD = 180
_STEPS_A_FRAME = 10
_MAX_CORNERS = 16  # Box2D's limit


class BallPuzzle(Game):
    """A scene has `bodies`, each `[x, y, angle, moves, colour, shapes]`, and a `goal` pair."""

    def __init__(self, scene: Mapping[str, Any]) -> None:
        self._figures = [
            Figure(COLORS[color][1], tuple(map(_shape, shapes)), _pose(x, y, angle))
            for x, y, angle, _, color, shapes in scene["bodies"]
        ]
        if len(self._figures) > figures.MAX_BODIES:
            raise ValueError(f"it has more than {figures.MAX_BODIES} bodies")
        self._moving = [index for index, body in enumerate(scene["bodies"]) if body[3]]
        first, second = (range(len(self._figures))[index] for index in scene["goal"])
        self._goal = (first, second)

    def start(self) -> tuple[Picture, str]:
        require("sim", "Box2D")
        return figures.chart(self._figures, SIZE, [f"{n / 10:g}" for n in range(11)]), ""

    def act(self, action: Action) -> Step:
        values = list(action.values())
        exact = [
            (x * (SIZE - 1), y * (SIZE - 1), 2 + 30 * size)
            for x, y, size in (values[at : at + 3] for at in range(0, len(values), 3))
        ]
        balls = [Figure(COLORS[1][1], (round(r),), (int(x), int(y), 0)) for x, y, r in exact]
        if reason := _out_of_place(exact) or self._overlap(balls):
            return Step(Outcome.REFUSED, f"Not allowed: {reason}.")
        scene = [*self._figures, *balls]
        solved, frames = self._simulate(scene)
        return attempted(solved, partial(figures.storyboard, scene, frames, SIZE))

    def _overlap(self, balls: Sequence[Figure]) -> str | None:
        for ball in balls:
            for figure in self._figures:
                if any(_gap(ball, shape, figure) < -1e-5 for shape in figure.shapes):
                    return f"a ball would overlap a {_NAMES[figure.color]} object"
        return None

    def _simulate(self, scene: Sequence[Figure]) -> tuple[bool, list[Frame]]:
        from Box2D import b2World

        world = b2World(gravity=(0, -9.8))
        moving = [*self._moving, *range(len(self._figures), len(scene))]
        bodies = [_add(world, figure, index in moving) for index, figure in enumerate(scene)]
        touching = _touch_test(*((scene[index], bodies[index]) for index in self._goal))
        frames: list[Frame] = []
        held = 0
        for step in range(_MAX_STEPS):
            if step % _STEPS_A_FRAME == 0:
                frames.append((step / _RATE, {index: _where(bodies[index]) for index in moving}))
                if not any(bodies[index].awake for index in moving):  # nothing changes from here
                    return held > 0 and held + _MAX_STEPS - step >= _STEPS_TO_HOLD, frames
            world.Step(1 / _RATE, 15, 20)
            held = held + 1 if touching() else 0
            if held == _STEPS_TO_HOLD:
                return True, frames
        return False, frames


def _pose(x: Any, y: Any, angle: Any) -> figures.Pose:
    return figures.length(x), figures.length(y), figures.length(angle)


def _shape(shape: Any) -> Shape:
    if not isinstance(shape, list):
        return figures.radius(shape)
    if len(shape) > _MAX_CORNERS:
        raise ValueError(f"a polygon has more than {_MAX_CORNERS} corners")
    return figures.polygon(shape)


def _out_of_place(balls: Sequence[tuple[float, float, float]]) -> str | None:
    """The official checks that come before a ball is snapped to whole pixels."""
    if any(not r <= at <= SIZE - r for x, y, r in balls for at in (x, y)):
        return "a ball would reach outside the scene"
    if len(balls) == 2 and math.dist(balls[0][:2], balls[1][:2]) < balls[0][2] + balls[1][2] + 1:
        return "the two balls would touch each other"
    return None


def _gap(ball: Figure, shape: Shape, figure: Figure) -> float:
    """The space between a ball and one shape of a figure, negative where they overlap."""
    centre, radius = ball.pose[:2], _radius(ball) or 0
    if not isinstance(shape, tuple):
        return math.dist(centre, figure.pose[:2]) - shape - radius
    return _distance(centre, figures.placed(shape, figure.pose)) - radius


def _distance(point: Point, polygon: Polygon) -> float:
    """From a point to a convex polygon, 0 inside it."""
    nearest, sides = math.inf, set()
    for (ax, ay), (bx, by) in figures.edges(polygon):
        ex, ey, px, py = bx - ax, by - ay, point[0] - ax, point[1] - ay
        along = min(1, max(0, (px * ex + py * ey) / (ex * ex + ey * ey or 1)))
        nearest = min(nearest, math.hypot(px - along * ex, py - along * ey))
        sides.add(ex * py - ey * px > 0)
    return nearest if len(sides) > 1 else 0


def _radius(figure: Figure) -> float | None:
    """A ball's radius; None for any other figure."""
    match figure.shapes:
        case (float() | int() as radius,):
            return radius
    return None


def _add(world: Any, figure: Figure, moves: bool) -> Any:
    x, y, angle = figure.pose
    create = world.CreateDynamicBody if moves else world.CreateStaticBody
    body = create(position=_metres((x, y)), angle=angle, angularDamping=0.01)
    material = {"density": 0.25 if moves else 0.0, "friction": 0.5, "restitution": 0.2}
    for shape in figure.shapes:
        if isinstance(shape, tuple):
            body.CreatePolygonFixture(vertices=[_metres(corner) for corner in shape], **material)
        else:
            body.CreateCircleFixture(radius=shape / _PIXELS_A_METRE, **material)
    return body


def _metres(point: Point) -> Point:
    return point[0] / _PIXELS_A_METRE, point[1] / _PIXELS_A_METRE


def _where(body: Any) -> figures.Pose:
    position = body.position
    return position.x * _PIXELS_A_METRE, position.y * _PIXELS_A_METRE, body.angle


def _touch_test(first: tuple[Figure, Any], second: tuple[Figure, Any]) -> Callable[[], bool]:
    (figure, body), (other_figure, other) = first, second
    radii = _radius(figure), _radius(other_figure)
    if radii[0] and radii[1]:  # the contact of two resting balls flickers, so distance decides
        reach = (radii[0] + radii[1] + 0.1) / _PIXELS_A_METRE
        return lambda: (body.position - other.position).length < reach
    return lambda: any(edge.other == other and edge.contact.touching for edge in body.contacts)
