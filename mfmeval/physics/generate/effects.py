"""What a rigid-body simulator lacks: water, air, fire and living bodies, each with its fault."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mfmeval.physics.generate.scene import Scene, Vector, element, visual_geom
from mfmeval.physics.generate.world import GRAVITY, Array, World

WATER = (0.1, 0.45, 0.8, 0.33)
_COLUMNS = 28


@dataclass(frozen=True, slots=True)
class Basin:
    """Water behind glass, seen from the side."""

    x: float
    half_width: float
    depth: float
    surface: Callable[[World, Array], Array]
    """The water's height above its level of rest, at each x."""


def basin(scene: Scene, water: Basin, rim: float) -> None:
    half, breadth = water.half_width, 0.5
    frame = (*scene.muted(0.2, 0.4), 1)
    for side in (-1, 1):
        at = (water.x + side * (half + 0.04), 0, rim / 2)
        scene.fixed("box", (0.04, breadth, rim / 2), at, rgba=frame)
    scene.fixed(
        "box", (half, 0.02, rim / 2), (water.x, breadth, rim / 2), rgba=(0.9, 0.93, 0.95, 1)
    )
    scene.fixed("box", (half, 0.015, 0.015), (water.x, -breadth, rim), rgba=frame)
    front = scene.sprites("water", _COLUMNS, "box", WATER)
    top = scene.sprites("surface", _COLUMNS, "box", (0.15, 0.45, 0.8, 0.5))
    step = half / _COLUMNS
    xs = water.x + np.linspace(step - half, half - step, _COLUMNS)

    def draw(world: World) -> None:
        heights = water.depth + water.surface(world, xs)
        world.data.geom_xpos[front] = columns(xs, -breadth, heights / 2)
        world.model.geom_size[front] = columns(step, 0.001, heights / 2)
        world.data.geom_xpos[top] = columns(xs, 0, heights)
        rise = np.abs(np.gradient(heights)) / 2
        world.model.geom_size[top] = columns(step, breadth, rise + 0.001)

    scene.drawings.append(draw)


def immerse(
    scene: Scene, body: str, water: Basin, radius: float, lift: Callable[[World], float]
) -> None:
    """Buoyancy and drag. `lift` is the water's density over the body's."""

    def push(world: World) -> None:
        joint = world.data.joint(body)
        level = water.depth + water.surface(world, joint.qpos[:1])[0]
        wet = min(max((level - joint.qpos[2] + radius) / (2 * radius), 0), 1)
        drag = (4 + 2 * np.linalg.norm(joint.qvel[:3])) * joint.qvel[:3]
        world.accelerate(body, wet * ((0, 0, GRAVITY * lift(world)) - drag))

    scene.forces.append(push)


def particles(
    scene: Scene,
    name: str,
    count: int,
    rgba: Vector,
    life: float,
    path: Callable[[World, Array, Array], tuple[Array, Array]],
) -> slice:
    """A steady stream. `path` gives places and radii from ages and each one's own scatter."""
    geoms = scene.sprites(name, count, "sphere", rgba)
    scatter = np.array([[scene.random.uniform(-1, 1) for _ in range(3)] for _ in range(count)])

    def draw(world: World) -> None:
        ages = (world.time + life * np.arange(count) / count) % life
        world.data.geom_xpos[geoms], radii = path(world, ages, scatter)
        world.model.geom_size[geoms] = np.maximum(radii, 1e-4)[:, None]

    scene.drawings.append(draw)
    return geoms


def fire(
    scene: Scene, name: str, at: Vector, height: float, lift: Callable[[World], float]
) -> None:
    """`lift` is how far above its fuel it burns."""
    life = 0.7

    def path(world: World, ages: Array, scatter: Array) -> tuple[Array, Array]:
        left = 1 - ages / life
        spread = 0.24 * scatter * (1, 1, 0) * left[:, None]
        return at + spread + columns(0, 0, lift(world) + height * ages / life), 0.17 * left**0.7

    geoms = particles(scene, name, 22, (1, 0.5, 0, 0.8), life, path)

    def glow(world: World) -> None:
        rise = (world.data.geom_xpos[geoms, 2] - at[2] - lift(world)) / height
        world.model.geom_rgba[geoms, 1] = 0.85 - 0.75 * rise

    scene.drawings.append(glow)


def limb(name: str, at: Vector, to: Vector, radius: float, rgba: Vector, *children: str) -> str:
    """A bone on a hinge, which a pose sets."""
    bone = visual_geom("capsule", radius, rgba, fromto=(0, 0, 0, *to))
    hinge = element("joint", name=name, axis=(0, 1, 0))
    return element("body", hinge, bone, *children, name=name, pos=at, gravcomp=1)


def animate(
    scene: Scene, at: Vector, speed: float, gait: Callable[[float], dict[str, float]], *parts: str
) -> None:
    """A figure that travels along x. Its fault twists one joint and pulls it from its socket.

    It then limps on at a third of its pace, which makes up for faults that add motion.
    """
    travel = element("joint", name="figure", type="slide", axis=(1, 0, 0))
    scene.parts.append(element("body", travel, *parts, pos=at, gravcomp=1))
    victim = scene.random.choice([name for name in gait(0) if not name.endswith("far")])
    sockets: dict[str, Array] = {}

    def pose(world: World) -> None:
        time = world.time - world.broken("biomechanics", 2, 2, over=3)
        world.data.joint("figure").qpos = speed * time
        for name, angle in gait(time).items():
            world.data.joint(name).qpos = angle
        socket = sockets.setdefault(victim, world.model.body(victim).pos.copy())
        twist = world.broken("biomechanics", 0.6 * math.pi, 3 * math.pi, over=1.2)
        world.data.joint(victim).qpos -= twist
        gap = world.broken("biomechanics", 0.3, 0.8)
        world.model.body(victim).pos = socket + gap * np.array((0.9, -0.3, 0.3))

    scene.poses.append(pose)
    scene.laws.append("biomechanics")


def columns(*values: float | Array) -> Array:
    return np.column_stack(np.broadcast_arrays(*values))
