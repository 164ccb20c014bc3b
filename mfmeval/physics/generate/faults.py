"""The faults: when each can start in a running scene, and what it then does to a prop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import mujoco
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mfmeval.physics.generate.scene import FLOOR_ONLY, Scene
from mfmeval.physics.generate.world import (
    FRAMES,
    GRAVITY,
    SHOWN,
    TICK,
    TICKS,
    Array,
    Fault,
    Take,
    World,
)

EARLIEST, LATEST = 7, 26
"""The frames at which a fault may start: a clip shows correct motion first, and the fault after."""
_ROOM = 1.0


# Cues: for each frame of a take, whether a fault could start on a body just after it.


def _throughout(holds: Array, before: int, after: int) -> Array:
    padded = np.pad(holds, (before, after))
    return np.asarray(sliding_window_view(padded, before + after + 1).all(axis=1))


def _jolt(take: Take, body: int) -> Array:
    """How much contacts changed the velocity since the frame before, beyond bearing the weight."""
    change = np.diff(take.velocity[:, body, :3], axis=0, prepend=take.velocity[:1, body, :3])
    return np.asarray(np.linalg.norm(change, axis=1) * take.touching[:, body].any(axis=1))


def _alone(take: Take, body: int) -> Array:
    """No moving prop comes so near that it may have struck this one between two shown frames."""
    others = np.arange(take.position.shape[1]) != body
    moving = np.linalg.norm(take.velocity[:, :, :3], axis=2) > 0.1
    gaps = np.linalg.norm(take.position - take.position[:, [body]], axis=2)
    return _throughout(~(moving & (gaps < _ROOM))[:, others].any(axis=1), 7, 7)


def _anywhere(take: Take, body: int) -> Array:
    return np.ones(FRAMES, bool)


def _aloft(take: Take, body: int) -> Array:
    """High in the air, and neither rising nor falling fast."""
    free = _throughout(take.touching[:, body].sum(axis=1) == 0, 0, 3)
    high, slow = take.position[:, body, 2] > 1, np.abs(take.velocity[:, body, 2]) < 2
    return np.asarray(free & high & slow)


def _resting(take: Take, body: int) -> Array:
    is_still = np.abs(take.velocity[:, body]).max(axis=1) < 0.03
    return np.asarray(_throughout(is_still, 6, 12) & _alone(take, body))


def _shape(take: Take, body: int) -> int:
    return int(take.model.geom_type[take.model.body_geomadr[body]])


def _resting_box(take: Take, body: int) -> Array:
    return np.asarray(_resting(take, body) & (_shape(take, body) == mujoco.mjtGeom.mjGEOM_BOX))


def _coasting(take: Take, body: int) -> Array:
    """Rolling on the floor, for long enough to be seen in three frames."""
    fast = (np.abs(take.velocity[:, body, 0]) > 0.7) & (take.position[:, body, 2] < 0.35)
    return np.asarray(_throughout(fast & (_jolt(take, body) < 0.3), 13, 7) & _alone(take, body))


def _just_struck(take: Take, body: int) -> Array:
    """Sped up or turned back by a contact that has just begun."""
    lately = take.touching[:, body] & ~np.roll(take.touching[:, body], 2, axis=0)
    return np.asarray((_jolt(take, body) > 1) & lately.any(axis=1))


def _about_to_hit(take: Take, body: int) -> Array:
    """A moving ball, a frame before it first hits anything but the floor or what it set off on."""
    others = take.touching[:, body, 1:]
    hits = (others & ~others[:4].any(axis=0)).any(axis=1)
    first = hits & (hits.cumsum() == 1)
    fast = np.linalg.norm(take.velocity[:, body, :3], axis=1) > 1
    is_ball = _shape(take, body) == mujoco.mjtGeom.mjGEOM_SPHERE
    return np.asarray(np.roll(first, -1) & fast & is_ball)


def _could_clip(take: Take, body: int) -> Array:
    return np.asarray(_about_to_hit(take, body) | _resting_box(take, body))


# Injections: called at every tick for as long as the fault lasts.


def _velocity(world: World, fault: Fault) -> Array:
    return np.asarray(world.data.joint(fault.prop).qvel)


def _rotation(world: World, fault: Fault) -> Array:
    """Its last row is the upright, in the prop's own axes."""
    return np.asarray(world.data.body(fault.prop).xmat.reshape(3, 3))


def _inwards(world: World, fault: Fault) -> float:
    return -math.copysign(1, world.data.joint(fault.prop).qpos[0])


def _is_first(world: World, fault: Fault) -> bool:
    return world.tick == fault.onset * TICKS


def _lift(world: World, fault: Fault, acceleration: float) -> None:
    world.accelerate(str(fault.prop), (0, 0, acceleration))


def _let_slide(world: World, fault: Fault) -> None:
    """Friction would tip over a prop that is made to move."""
    world.model.geom(f"{fault.prop}/hull").condim = 1


def _drift(world: World, fault: Fault) -> None:
    _velocity(world, fault)[:3] *= 1 - fault.between(2.5, 8) * TICK
    _lift(world, fault, GRAVITY * fault.between(0.92, 1))


def _rise(world: World, fault: Fault) -> None:
    _lift(world, fault, GRAVITY + fault.between(0.7, 1.8))
    velocity = _velocity(world, fault)
    velocity[:2] *= 1 - 3 * TICK
    velocity[2] = np.clip(velocity[2], 0, fault.between(0.7, 1.3))


def _hang(world: World, fault: Fault) -> None:
    _velocity(world, fault)[:] = 0
    _lift(world, fault, GRAVITY)


def _pass_through(world: World, fault: Fault) -> None:
    """A box sinks into the floor, and a ball meets nothing but the floor."""
    hull, body = world.model.geom(f"{fault.prop}/hull"), world.model.body(fault.prop).id
    if hull.type == mujoco.mjtGeom.mjGEOM_BOX:
        upright, skin = _rotation(world, fault)[2], world.model.geom(fault.prop)
        depth = fault.between(1.1, 1.6) * min((world.age(fault) + TICK) / 0.8, 1)
        skin.pos, skin.sameframe = -depth * upright * (np.abs(upright) @ hull.size), 0
    else:
        hull.contype = world.model.body_contype[body] = 0
        hull.conaffinity = world.model.body_conaffinity[body] = FLOOR_ONLY


def _spin(world: World, fault: Fault) -> None:
    _velocity(world, fault)[3:] = fault.between(2, 5) * _rotation(world, fault)[2]
    _let_slide(world, fault)


def _vanish(world: World, fault: Fault) -> None:
    returns = world.tick == fault.end * TICKS - 1
    world.model.geom(fault.prop).rgba[3] = returns


def _set_off(world: World, fault: Fault) -> None:
    velocity = _velocity(world, fault)
    heading = _inwards(world, fault) if _is_first(world, fault) else math.copysign(1, velocity[0])
    velocity[0] = heading * fault.between(0.6, 1.4)
    _let_slide(world, fault)


def _swerve(world: World, fault: Fault) -> None:
    if _is_first(world, fault):
        angle = fault.between(0.75, 1) * math.pi
        cos, sin = math.cos(angle), math.sin(angle)
        turn = np.array(((cos, -sin, 0), (sin, cos, 0), (0, 0, 1)))
        pose = _rotation(world, fault)
        velocity = _velocity(world, fault)
        velocity[:3], velocity[3:] = turn @ velocity[:3], pose.T @ turn @ pose @ velocity[3:]


def _teleport(world: World, fault: Fault) -> None:
    if _is_first(world, fault):
        world.data.joint(fault.prop).qpos[0] += _inwards(world, fault) * fault.between(1.1, 2.2)


def _overreact(world: World, fault: Fault) -> None:
    """The blow throws it well above the highest that it has been."""
    if _is_first(world, fault):
        rise = world.highest[world.model.body(fault.prop).id] + fault.between(1, 1.6)
        rise -= world.data.joint(fault.prop).qpos[2]
        _velocity(world, fault)[2] = math.sqrt(2 * GRAVITY * rise)


def _wobble(world: World, fault: Fault) -> None:
    stretch = math.exp(fault.between(0.4, 0.8) * math.sin(3.7 * (world.age(fault) + TICK)))
    skin, rest = world.model.geom(fault.prop), world.model.geom(f"{fault.prop}/hull").size
    skin.size = rest * (1 / stretch, 1, stretch)
    upright = _rotation(world, fault)[2]
    skin.pos = upright * (np.abs(upright) @ (skin.size - rest))  # its foot stays on the ground
    skin.sameframe = 0


def _shed_shadow(world: World, fault: Fault) -> None:
    lag = fault.between(0.7, 1) * TICK * _velocity(world, fault)[:2]
    world.shadow_shift[world.model.geom(fault.prop).id, :2] -= lag


# Evidence: whether the frames that are shown catch what makes a fault impossible.


def _shown(fault: Fault) -> list[int]:
    return [frame for frame in SHOWN if frame > fault.onset]


def _falls_in_the_end(take: Take, fault: Fault) -> bool:
    return fault.end <= SHOWN[-2]


def _caught_inside(take: Take, fault: Fault) -> bool:
    model, data, skin = take.model, mujoco.MjData(take.model), take.geom(str(fault.prop))
    others = (model.geom_contype > 0) & (model.geom_bodyid != model.geom_bodyid[skin])
    for frame in _shown(fault)[:-2]:
        data.geom_xpos, data.geom_xmat = take.geom_position[frame], take.geom_rotation[frame]
        gaps = (mujoco.mj_geomDistance(model, data, skin, x, 0, None) for x in others.nonzero()[0])
        if min(gaps) < -0.2:
            return True
    return False


def _caught_high(take: Take, fault: Fault) -> bool:
    heights = take.position[:, take.body(str(fault.prop)), 2]
    return bool(heights[_shown(fault)].max() > heights[: fault.onset].max() + 0.85)


def _leaves_its_shadow(take: Take, fault: Fault) -> bool:
    return bool(np.linalg.norm(take.shadow_shift[SHOWN[-2], take.geom(str(fault.prop))]) > 0.9)


def _goes_on_freely(take: Take, fault: Fault) -> bool:
    """Nothing stops it, or might have turned it, before two more frames are shown."""
    body, after = take.body(str(fault.prop)), slice(fault.onset + 3, _shown(fault)[1])
    return bool(_alone(take, body)[fault.onset] and _jolt(take, body)[after].max() < 0.3)


@dataclass(frozen=True, slots=True)
class Recipe:
    cue: Callable[[Take, int], Array]
    inject: Callable[[World, Fault], None]
    frames: tuple[int, int] = (FRAMES, FRAMES)
    """How long it lasts when subtle and when blatant."""
    evidence: Callable[[Take, Fault], bool] = lambda take, fault: True


RECIPES = {
    "weightlessness": Recipe(_aloft, _drift),
    "anti-gravity": Recipe(_aloft, _rise),
    "delayed-gravity": Recipe(_aloft, _hang, (20, 26), _falls_in_the_end),
    "clipping-through": Recipe(_could_clip, _pass_through, evidence=_caught_inside),
    "spontaneous-spinning": Recipe(_resting_box, _spin),
    "appearance-disappearance": Recipe(_anywhere, _vanish, (15, FRAMES - EARLIEST)),
    "spontaneous-motion": Recipe(_resting, _set_off, evidence=_goes_on_freely),
    "direction-change": Recipe(_coasting, _swerve, (1, 1), _goes_on_freely),
    "instant-transition": Recipe(_resting, _teleport, (1, 1), _goes_on_freely),
    "force-acceleration": Recipe(_just_struck, _overreact, (1, 1), _caught_high),
    "optics": Recipe(_coasting, _shed_shadow, evidence=_leaves_its_shadow),
    "structure-material": Recipe(_resting_box, _wobble),
}
"""The faults of props. The other categories are laws of a scene's own effects."""


def is_evident(take: Take, fault: Fault) -> bool:
    return fault.category not in RECIPES or RECIPES[fault.category].evidence(take, fault)


def choose_fault(
    category: str, severity: float, scene: Scene, take: Take, random: Random
) -> Fault | None:
    """A further fault for a take, on a prop that has none yet, if there is a moment for it."""
    earliest = max((fault.onset for fault in take.faults), default=EARLIEST)
    if category in scene.laws:
        onset = random.randint(earliest, max(earliest, LATEST - 4))
        return Fault(category, onset, FRAMES, severity)
    recipe = RECIPES.get(category)
    if recipe is None:
        return None
    moments = {}
    for prop in scene.props:
        if all(fault.prop != prop for fault in take.faults):
            body = take.body(prop)
            in_view = (np.abs(take.position[:, body, 0]) < 2.6) & (take.position[:, body, 1] < 1.2)
            frames = np.flatnonzero(recipe.cue(take, body) & in_view).tolist()
            if frames := [frame for frame in frames if earliest <= frame <= LATEST]:
                moments[prop] = frames
    if not moments:
        return None
    prop = random.choice(list(moments))
    onset = random.choice(moments[prop])
    length = round(np.interp(severity, (0, 1), recipe.frames))
    return Fault(category, onset, min(onset + length, FRAMES), severity, prop, recipe.inject)
