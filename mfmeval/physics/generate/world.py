"""Runs a scene in MuJoCo, with or without faults, and records its state at every frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import mujoco
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from mfmeval.physics.generate.scene import Scene

Array: TypeAlias = NDArray[Any]

FPS = 16
FRAMES = 48
SHOWN = (0, 7, 13, 20, 27, 34, 40, 47)
"""The frames that a model gets by default."""
GRAVITY = 9.81
TICKS = 5
"""How often in a frame the forces and faults are applied."""
STEPS = 8
"""Integration steps in a tick."""
TICK = 1 / FPS / TICKS


@dataclass(frozen=True, slots=True)
class Fault:
    """It acts from just after frame `onset` until frame `end`."""

    category: str
    onset: int
    end: int
    severity: float
    """From 0, subtle, to 1, blatant."""
    prop: str | None = None
    """What it acts on. None is a law that one of the scene's own effects follows."""
    inject: "Callable[[World, Fault], None] | None" = None

    def between(self, subtle: float, blatant: float) -> float:
        return subtle + (blatant - subtle) * self.severity


class World:
    """A running simulation, as effects and faults see it."""

    def __init__(self, scene: "Scene", faults: Sequence[Fault]) -> None:
        self.model = mujoco.MjModel.from_xml_string(scene.xml())
        self.data = mujoco.MjData(self.model)
        self.faults = faults
        self.tick = 0
        self.highest = np.zeros(self.model.nbody)
        """The greatest height that each body has had in a frame."""
        self.shadow_shift = np.zeros((self.model.ngeom, 3))
        for name, velocity in scene.velocities.items():
            self.data.joint(name).qvel = velocity

    @property
    def time(self) -> float:
        return self.tick * TICK

    def age(self, fault: Fault) -> float:
        return (self.tick - fault.onset * TICKS) * TICK

    def broken(self, law: str, subtle: float, blatant: float, over: float = 0.4) -> float:
        """How far a law is broken now: 0, then rising for `over` seconds to its full size."""
        for fault in self.faults:
            if fault.category == law and self.age(fault) > 0:
                return fault.between(subtle, blatant) * min(self.age(fault) / over, 1)
        return 0.0

    def accelerate(self, body: str, acceleration: Sequence[float] | Array) -> None:
        force = self.model.body(body).mass * np.asarray(acceleration)
        self.data.body(body).xfrc_applied[:3] += force


@dataclass(frozen=True, slots=True)
class Take:
    """One recorded simulation of a scene. Arrays are indexed by frame, then by body or geom."""

    model: Any
    faults: tuple[Fault, ...]
    position: Array
    velocity: Array
    """Of free bodies: three linear values, then three angular ones."""
    touching: Array
    """For each body and each other one, whether they touched since the frame before."""
    overlap: Array
    """The deepest contact, in metres."""
    geom_position: Array
    geom_rotation: Array
    geom_size: Array
    geom_colour: Array
    shadow_shift: Array
    """How far a geom's shadow is cast from where the geom is."""

    def body(self, name: str) -> int:
        return int(self.model.body(name).id)

    def geom(self, name: str) -> int:
        return int(self.model.geom(name).id)


def simulate(scene: "Scene", faults: Sequence[Fault] = ()) -> Take:
    world = World(scene, faults)
    frames = [_record(world, scene, np.zeros((world.model.nbody,) * 2, bool))]
    for _ in range(FRAMES - 1):
        world.highest = np.maximum(world.highest, frames[-1]["position"][:, 2])
        frames.append(_record(world, scene, _advance(world, scene)))
    columns = {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}
    return Take(world.model, tuple(faults), **columns)


def _advance(world: World, scene: "Scene") -> Array:
    """Step to the next frame, and say which bodies touched on the way."""
    model, data = world.model, world.data
    touching = np.zeros((model.nbody, model.nbody), bool)
    for _ in range(TICKS):
        data.xfrc_applied[:] = 0
        for force in scene.forces:
            force(world)
        for fault in world.faults:
            if fault.inject and fault.onset * TICKS <= world.tick < fault.end * TICKS:
                fault.inject(world, fault)
        mujoco.mj_step(model, data, STEPS)
        world.tick += 1
        first, second = model.geom_bodyid[data.contact.geom].T
        touching[first, second] = touching[second, first] = True
    return touching


def _velocities(world: World) -> Array:
    model = world.model
    free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE
    velocity = np.zeros((model.nbody, 6))
    velocity[model.jnt_bodyid[free]] = world.data.qvel[model.jnt_dofadr[free, None] + np.arange(6)]
    return velocity


def _record(world: World, scene: "Scene", touching: Array) -> dict[str, Array]:
    model, data = world.model, world.data
    for pose in scene.poses:
        pose(world)
    mujoco.mj_kinematics(model, data)
    for drawing in scene.drawings:
        drawing(world)
    state = {
        "position": data.xpos,
        "velocity": _velocities(world),
        "touching": touching,
        "overlap": -data.contact.dist.min(initial=0),
        "geom_position": data.geom_xpos,
        "geom_rotation": data.geom_xmat,
        "geom_size": model.geom_size,
        "geom_colour": model.geom_rgba,
        "shadow_shift": world.shadow_shift,
    }
    return {name: np.array(values) for name, values in state.items()}
