"""The scene families. Each has its own arrangement and motion, and belongs to one split."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mfmeval.physics.generate import effects
from mfmeval.physics.generate.effects import Basin, columns, immerse, limb
from mfmeval.physics.generate.scene import Scene, element, visual_geom
from mfmeval.physics.generate.world import GRAVITY, Array, World

WOOD = (0.55, 0.35, 0.16, 1)
IRON = (0.2, 0.2, 0.22, 1)


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    split: str
    caption: str
    """True of both clips of a pair."""
    build: Callable[[Scene], None]


FAMILIES: list[Family] = []


def family(split: str, caption: str) -> Callable[[Callable[[Scene], None]], None]:
    return lambda build: FAMILIES.append(Family(build.__name__, split, caption, build))


@family("train", "A ball and a box are thrown through the air.")
def toss(scene: Scene) -> None:
    uniform = scene.random.uniform
    scene.ball(uniform(-2.6, -2), 0, uniform(0.1, 0.5), uniform(1.2, 1.9), uniform(5.5, 6.6))
    velocity = (-uniform(0.8, 1.6), 0, uniform(5.5, 6.8))
    spin = (0, uniform(-3, 3), uniform(-1, 1))
    scene.prop("box", (0.3, 0.2, 0.22), (uniform(1.6, 2.4), 0.9, 0.5), velocity, spin)


@family("train", "A ball rolls down a ramp towards a box.")
def ramp(scene: Scene) -> None:
    uniform = scene.random.uniform
    slope = uniform(0.3, 0.45)
    centre = (-1.6, 0, 1.2 * math.sin(slope) - 0.04)
    scene.fixed("box", (1.2, 0.45, 0.04), centre, euler=(0, math.degrees(slope), 0))
    top = 2 * math.sin(slope)
    start, leg = -1.6 - 0.8 * math.cos(slope), top / 2 - 0.05
    scene.fixed("box", (0.05, 0.4, leg), (start, 0, leg))
    scene.ball(start, 0, top + 0.04, uniform(0, 0.5), density=900)
    scene.crate(uniform(0.3, 1.2), uniform(-0.1, 0.1), density=uniform(150, 400), friction=0.3)


@family("train", "A ball is thrown at a wall.")
def wall(scene: Scene) -> None:
    uniform = scene.random.uniform
    x, height = uniform(0.7, 1.5), uniform(1.1, 1.4)
    scene.fixed("box", (0.08, 0.5, height), (x, 0, height))
    scene.ball(-2.6, 0, uniform(0.2, 0.9), uniform(3, 4), uniform(4.5, 5.8))


@family("train", "A person walks across the floor.")
def walker(scene: Scene) -> None:
    speed, phase = scene.random.uniform(1, 1.3), scene.random.uniform(0, 6)
    shirt, trousers = scene.colour(), scene.colour()
    skin = (*(scene.random.uniform(0.5, 1) * np.array((0.95, 0.72, 0.58))), 1)
    torso = visual_geom("capsule", 0.2, shirt, fromto=(0, 0, 0.12, 0, 0, 0.6))
    skull = visual_geom("sphere", 0.17, skin, pos=(0.02, 0, 0.22))
    parts = [torso, limb("head", (0, 0, 0.76), (0, 0, 0.1), 0.06, skin, skull)]
    for side, y in (("near", -1), ("far", 1)):
        shin = limb(f"knee-{side}", (0, 0, -0.52), (0, 0, -0.5), 0.075, trousers)
        parts.append(limb(f"hip-{side}", (0, 0.11 * y, 0), (0, 0, -0.52), 0.095, trousers, shin))
        forearm = limb(f"elbow-{side}", (0, 0, -0.36), (0, 0, -0.34), 0.055, skin)
        parts.append(limb(f"arm-{side}", (0, 0.27 * y, 0.62), (0, 0, -0.36), 0.07, shirt, forearm))

    def gait(time: float) -> dict[str, float]:
        angles = {"head": 0.05}
        for side, lag in (("near", 0), ("far", math.pi)):
            turn = 4 * speed * time + phase + lag
            angles[f"hip-{side}"] = -0.38 * math.sin(turn) - 0.08
            angles[f"knee-{side}"] = 0.1 + 0.8 * max(math.cos(turn + 0.4), 0)
            angles[f"arm-{side}"] = 0.4 * math.sin(turn)
            angles[f"elbow-{side}"] = -0.4
        return angles

    effects.animate(scene, (-1.5 * speed, 0, 1.04), speed, gait, *parts)


@family("train", "A wooden block is dropped into a tank of water.")
def tank(scene: Scene) -> None:
    uniform = scene.random.uniform
    x, depth, drop = uniform(-0.4, 0.4), uniform(1.1, 1.4), uniform(0.4, 0.9)
    side = scene.random.choice((-1, 1))
    splash = math.sqrt(2 * drop / GRAVITY)

    def surface(world: World, xs: Array) -> Array:
        since = np.maximum(world.time - splash - np.abs(xs - x) / 2, 0)
        heap = np.exp(-(((xs - 0.9 * side) / 0.35) ** 2)) - 0.2
        waves: Array = 0.12 * np.exp(-1.2 * since) * np.sin(10 * since)
        return waves + world.broken("fluid-dynamics", 0.6, 1.2, over=0.7) * heap

    water = Basin(0, 1.5, depth, surface)
    effects.basin(scene, water, rim=depth + 0.3)
    block = element("geom", type="box", size=(0.34, 0.25, 0.22), rgba=WOOD)
    scene.free("floater", (x, -0.1, depth + drop + 0.22), block)
    immerse(scene, "floater", water, 0.22, lambda world: 2 - world.broken("buoyancy", 1.3, 1.9))
    scene.laws += ["buoyancy", "fluid-dynamics"]


@family("train", "A load comes down on an open parachute.")
def parachute(scene: Scene) -> None:
    uniform = scene.random.uniform
    descent, wind = uniform(0.45, 0.6), uniform(-0.5, 0.5)
    load = element("geom", type="box", size=(0.17,) * 3, rgba=scene.colour())
    canopy = visual_geom("ellipsoid", (0.7, 0.7, 0.2), scene.colour(), pos=(0, 0, 0.9), mass=0)
    cords = [
        visual_geom("capsule", 0.012, IRON, fromto=(0, 0, 0.17, x, y, 0.88), mass=0)
        for x, y in ((0.66, 0), (-0.66, 0), (0, 0.66), (0, -0.66))
    ]
    start = (uniform(-1, 1), 0, uniform(2.1, 2.3))
    scene.free("load", start, load, canopy, *cords, velocity=(wind, 0, -descent, 0, 0, 0))

    def drag(world: World) -> None:
        air = (wind + 0.25 * math.sin(2.5 * world.time), 0, 0) - world.data.joint("load").qvel[:3]
        grip = 1 - world.broken("aerodynamics", 0.85, 1, over=0.05)
        world.accelerate("load", grip * GRAVITY / descent * air)

    scene.forces.append(drag)
    scene.laws.append("aerodynamics")


@family("train", "Two piles of logs lie apart, and there are two fires.")
def campfire(scene: Scene) -> None:
    uniform = scene.random.uniform
    places = [(uniform(-1.8, -0.9), uniform(-0.2, 0.6)), (uniform(0.9, 1.8), uniform(-0.2, 0.6))]
    for x, y in places:
        for turn in (0, 60, 120):
            scene.fixed(
                "capsule", (0.08, 0.42), (x, y, 0.08 + turn / 1500), euler=(90, turn, 0), rgba=WOOD
            )

    def lift(world: World) -> float:
        return world.broken("thermodynamics", 0.9, 1.5)

    effects.fire(scene, "steady", (*places[0], 0.25), uniform(0.9, 1.4), lambda world: 0)
    effects.fire(scene, "flame", (*places[1], 0.25), uniform(0.9, 1.4), lift)
    scene.laws.append("thermodynamics")


@family("test", "A ball and a box move along a high table towards its edge.")
def table(scene: Scene) -> None:
    uniform = scene.random.uniform
    height, edge = uniform(1.5, 2), uniform(-0.9, -0.3)
    wood = (*scene.muted(0.35, 0.9), 1)
    scene.fixed("box", (1.1, 0.8, 0.05), (edge - 1.1, 0.2, height - 0.05), rgba=wood)
    leg = height / 2 - 0.05
    for x in (edge - 2.1, edge - 0.1):
        for y in (-0.5, 0.9):
            scene.fixed("box", (0.05, 0.05, leg), (x, y, leg), rgba=wood)
    scene.ball(edge - uniform(1, 1.7), -0.25, height, uniform(1.3, 1.7))
    scene.crate(edge - uniform(1, 1.5), 0.6, height, uniform(2.1, 2.5), friction=0.1)


@family("test", "A heavy ball rolls towards a row of skittles.")
def skittles(scene: Scene) -> None:
    uniform = scene.random.uniform
    scene.ball(-2.7, 0, 0, uniform(2, 2.8), density=1200, bounce=0.3)
    x = uniform(-0.3, 0.4)
    for dx, y in ((0, uniform(-0.12, 0.12)), (0.7, -0.3), (1, 0.35)):
        height = uniform(0.36, 0.46)
        scene.prop("cylinder", (0.14, height), (x + dx, y, height))


@family("test", "A ball bounces down a flight of steps.")
def stairs(scene: Scene) -> None:
    uniform = scene.random.uniform
    rise, tread, stone = uniform(0.25, 0.35), uniform(0.7, 0.85), (*scene.muted(0.35, 0.9), 1)
    for step in range(4):
        height = (4 - step) * rise / 2
        scene.fixed("box", (tread / 2, 0.6, height), (-2.4 + step * tread, 0, height), rgba=stone)
    top = 4 * rise + uniform(0.3, 0.7)
    scene.ball(-2.5, 0, top, uniform(1, 1.4), uniform(2, 3), bounce=uniform(0.65, 0.8))
    scene.crate(uniform(0.9, 1.5), 0)


@family("test", "A dog trots across the floor.")
def dog(scene: Scene) -> None:
    speed, phase = scene.random.uniform(0.9, 1.2), scene.random.uniform(0, 6)
    coat = (*(scene.random.uniform(0.4, 1) * np.array((0.85, 0.55, 0.25))), 1)
    skull = visual_geom("sphere", 0.18, coat, pos=(0.25, 0, 0.33))
    snout = visual_geom("capsule", 0.085, coat, fromto=(0.3, 0, 0.3, 0.52, 0, 0.26))
    ears = visual_geom("ellipsoid", (0.06, 0.2, 0.13), IRON, pos=(0.18, 0, 0.38))
    trunk = visual_geom("capsule", 0.23, coat, fromto=(-0.45, 0, 0, 0.45, 0, 0))
    head = limb("head", (0.5, 0, 0.05), (0.2, 0, 0.28), 0.12, coat, skull, snout, ears)
    tail = visual_geom("capsule", 0.045, coat, fromto=(-0.6, 0, 0.1, -0.95, 0, 0.4))
    parts = [trunk, head, tail]
    legs = {"fore-near": (1, -1), "fore-far": (1, 1), "hind-near": (-1, -1), "hind-far": (-1, 1)}
    for name, (x, y) in legs.items():
        parts.append(limb(name, (0.45 * x, 0.17 * y, -0.08), (0, 0, -0.66), 0.075, coat))

    def gait(time: float) -> dict[str, float]:
        swing = math.sin(6 * speed * time + phase)
        strides = {name: 0.35 * x * y * swing for name, (x, y) in legs.items()}
        return {"head": 0.06 * swing, **strides}

    effects.animate(scene, (-1.5 * speed, 0, 0.8), speed, gait, *parts)


@family("test", "A pipe pours water into a trough that has a stone in it.")
def fountain(scene: Scene) -> None:
    uniform = scene.random.uniform
    depth, height, speed = uniform(0.9, 1.1), uniform(2.2, 2.6), uniform(1.8, 2.4)
    life = math.sqrt(2 * (height - depth) / GRAVITY)
    lands = -1.6 + speed * life

    def surface(world: World, xs: Array) -> Array:
        away = np.abs(xs - lands)
        return np.asarray(0.04 * np.exp(-away) * np.sin(9 * away - 11 * world.time))

    def jet(world: World, ages: Array, scatter: Array) -> tuple[Array, Array]:
        curl = world.broken("fluid-dynamics", 1, 1.7) * (ages / life) ** 4
        fall = GRAVITY * ages**2 / 2 - curl * (height - depth)
        arc = columns(-1.6 + speed * ages, 0, height - fall)
        return arc + 0.06 * scatter * ages[:, None], 0.06 + 0.03 * ages

    water = Basin(0, 1.6, depth, surface)
    effects.basin(scene, water, rim=depth + 0.2)
    scene.fixed("cylinder", (0.09, height / 2), (-2.1, 0, height / 2), rgba=IRON)
    scene.fixed("capsule", (0.09, 0.22), (-1.87, 0, height), euler=(0, 90, 0), rgba=IRON)
    effects.particles(scene, "drop", 36, (0.15, 0.42, 0.8, 0.8), life, jet)
    stone = element("geom", type="ellipsoid", size=(0.36, 0.26, 0.22), rgba=(0.3, 0.29, 0.28, 1))
    scene.free("floater", (uniform(0.4, 1.1), -0.1, 0.22), stone)
    immerse(scene, "floater", water, 0.22, lambda world: 0.4 + world.broken("buoyancy", 0.9, 2.4))
    scene.laws += ["buoyancy", "fluid-dynamics"]


@family("test", "Two flags and the smoke of a chimney are out in a steady wind.")
def flags(scene: Scene) -> None:
    uniform = scene.random.uniform
    chimney, wind = uniform(1.2, 1.7), uniform(1.1, 1.6)
    scene.fixed("box", (0.2, 0.2, chimney / 2), (-2.2, 0.8, chimney / 2))

    def smoke(world: World, ages: Array, scatter: Array) -> tuple[Array, Array]:
        drift = columns(-2.2 + wind * ages**1.3, 0.8, chimney + 0.9 * ages**0.7)
        radii = (0.1 + 0.12 * ages) * np.minimum(5 * (1.5 - ages), 1)
        return drift + 0.12 * scatter * ages[:, None], radii

    effects.particles(scene, "smoke", 16, (0.3, 0.3, 0.3, 0.4), 1.5, smoke)
    names = scene.random.sample(("steady", "flag"), 2)
    for name, x in zip(names, (uniform(-0.6, -0.2), uniform(1.2, 1.6)), strict=True):
        height, cloth, strips = uniform(1.7, 2.4), scene.colour(), ""
        scene.fixed("cylinder", (0.03, height / 2), (x, 0, height / 2), rgba=IRON)
        for i in reversed(range(6)):
            strip = visual_geom("box", (0.085, 0.01, 0.28), cloth, pos=(0.08, 0, 0))
            hinge = element("joint", name=f"{name}{i}", axis=(0, 0, 1))
            at = (0.16, 0, 0) if i else (x, 0, height - 0.3)
            strips = element("body", hinge, strip, strips, name=f"{name}{i}", pos=at, gravcomp=1)
        scene.parts.append(strips)

    def flutter(world: World) -> None:
        for name, lag in (("steady", 0), ("flag", 2)):
            for i in range(6):
                wave = math.sin(7 * wind * world.time - 1.2 * i + lag)
                world.data.joint(f"{name}{i}").qpos = (0.15 + 0.07 * i) * wave
        against_wind = world.broken("aerodynamics", 0.8 * math.pi, math.pi, over=0.6)
        world.data.joint("flag0").qpos -= against_wind

    scene.poses.append(flutter)
    scene.laws.append("aerodynamics")


@family("test", "A block of ice stands on a hot plate over a fire.")
def stove(scene: Scene) -> None:
    uniform = scene.random.uniform
    x, height, side, rate = uniform(-1, 1), uniform(0.8, 1), uniform(0.36, 0.44), uniform(0.2, 0.26)
    scene.fixed("cylinder", (0.95, 0.04), (x, 0, height - 0.04), rgba=IRON)
    leg = height / 2 - 0.04
    for dx in (-0.85, 0.85):
        scene.fixed("cylinder", (0.04, leg), (x + dx, 0, leg), rgba=IRON)
    effects.fire(scene, "flame", (x, -0.1, 0.12), height - 0.2, lambda world: 0)
    ice = scene.sprites("ice", 1, "box", (0.68, 0.8, 0.88, 0.92))
    puddle = scene.sprites("puddle", 1, "cylinder", (0.2, 0.42, 0.7, 0.9))

    def melt(world: World) -> None:
        frozen = world.broken("thermodynamics", 7.5 * rate, 11 * rate, over=3)
        left = 1 - rate * world.time + frozen
        size = side * np.array((left**0.5, left**0.5, left))
        world.model.geom_size[ice], world.data.geom_xpos[ice] = size, (x, 0, height + size[2])
        world.model.geom_size[puddle] = (max(0.5 + 0.55 * (1 - left), 0.01), 0.01, 0)
        world.data.geom_xpos[puddle] = (x, 0, height + 0.01)

    scene.drawings.append(melt)
    scene.laws.append("thermodynamics")


def populate(scene: Scene) -> None:
    """Add bystanders, so that no family's faults are all on its main actor."""
    uniform = scene.random.uniform
    lanes = scene.random.sample((-1.3, 1.8), 2)
    scene.crate(uniform(-2, 2), lanes[0])
    if scene.random.random() < 0.6:
        side = scene.random.choice((-1, 1))
        scene.ball(2.2 * side, lanes[1], 0, -side * uniform(0.9, 1.6))
