"""Each fault, and its absence, measured on the simulator's state.

A measure says at which frames a take breaks one law. It never reads the take's list of faults.
"""

from functools import cache
from itertools import pairwise

import mujoco
import numpy as np
import pytest

from mfmeval.physics.generate.families import FAMILIES
from mfmeval.physics.generate.pairs import SEVERITIES, draw_pairs
from mfmeval.physics.generate.world import FPS, FRAMES, GRAVITY, simulate
from mfmeval.physics.taxonomy import load_taxonomy

CATEGORIES = load_taxonomy().ids
NUMBERS = range(len(CATEGORIES) * len(SEVERITIES))
NEVER = np.zeros(FRAMES, bool)


@cache
def pair(number):
    return next(draw_pairs(7, number))


def step(values):
    return np.diff(values, axis=0, prepend=values[:1])


def earlier(values, frames=1):
    return values[np.maximum(np.arange(FRAMES) - frames, 0)]


def lasted(holds, frames):
    return np.convolve(holds, np.ones(frames))[:FRAMES] == frames


def length(vectors):
    return np.linalg.norm(vectors, axis=-1)


def geoms(take, name):
    names = [take.model.geom(i).name for i in range(take.model.ngeom)]
    return [i for i, own in enumerate(names) if own.rstrip("0123456789") == name]


def bodies(take):
    return {take.model.body(i).name: i for i in range(take.model.nbody)}


class Prop:
    def __init__(self, take, name):
        self.take, self.body, self.skin = take, take.body(name), take.geom(name)
        self.position = take.position[:, self.body]
        self.velocity, self.spin = np.split(take.velocity[:, self.body], 2, axis=1)
        self.acceleration = step(self.velocity) * FPS
        touching = take.touching[:, self.body]
        self.airborne = ~touching.any(axis=1) & (np.arange(FRAMES) > 0)
        self.left_alone = (touching <= earlier(touching) & earlier(touching, 2)).all(axis=1)
        self.rested = earlier(lasted(length(take.velocity[:, self.body]) < 0.06, 3))


def floats(prop):
    aloft = prop.airborne & (prop.position[:, 2] > 0.5)
    return lasted(aloft & (np.abs(prop.acceleration[:, 2]) < 0.7 * GRAVITY), 4)


def gathers_speed_upwards(prop):
    rising = prop.airborne & (prop.velocity[:, 2] > 0) & (prop.acceleration[:, 2] > 0.3)
    return lasted(rising, 3)


def waits_then_falls(prop):
    waits = lasted(prop.airborne & (np.abs(prop.velocity[:, 2]) < 0.01), 3)
    return waits & (waits.any() and prop.velocity[waits.argmax() :, 2].min() < -0.5)


def is_inside_a_solid(prop):
    take, model = prop.take, prop.take.model
    solids = [
        geom
        for geom in range(model.ngeom)
        if model.geom_contype[geom] and model.geom_bodyid[geom] != prop.body
    ]
    data, depths = mujoco.MjData(model), []
    for frame in range(FRAMES):
        data.geom_xpos, data.geom_xmat = take.geom_position[frame], take.geom_rotation[frame]
        depths.append(
            min(mujoco.mj_geomDistance(model, data, prop.skin, g, 0, None) for g in solids)
        )
    return np.array(depths) < -0.09


def starts_to_spin(prop):
    return prop.rested & prop.left_alone & (length(prop.spin) > 1.5)


def is_unseen(prop):
    return prop.take.geom_colour[:, prop.skin, 3] == 0


def sets_off(prop):
    return prop.rested & prop.left_alone & (length(prop.velocity[:, :2]) > 0.3)


def swerves(prop):
    now, before = prop.velocity[:, :2], earlier(prop.velocity[:, :2])
    turned = (now * before).sum(axis=1) < 0.5 * length(now) * length(before)
    return turned & prop.left_alone & (np.minimum(length(now), length(before)) > 0.5)


def jumps(prop):
    reach = np.maximum(np.abs(prop.velocity), np.abs(earlier(prop.velocity)))[:, 0] / FPS
    slack = np.abs(step(prop.position)[:, 0] - earlier(prop.velocity)[:, 0] / FPS)
    return slack > np.maximum(2 * reach, 0.3).clip(max=0.45)


def is_deformed(prop):
    size = prop.take.geom_size[:, prop.skin]
    return length(size - size[0]) > 0.03


def has_lost_its_shadow(prop):
    return length(prop.take.shadow_shift[:, prop.skin]) > 0.1


def of_any_prop(measure):
    def measure_all(take):
        props = [name for name in bodies(take) if name.startswith("prop")]
        return np.any([measure(Prop(take, name)) for name in props], axis=0)

    return measure_all


def gains_energy(take):
    props = [body for name, body in bodies(take).items() if name.startswith("prop")]
    mass, inertia = take.model.body_mass[props], take.model.body_inertia[props]
    linear, angular = np.split(take.velocity[:, props], 2, axis=2)
    moving = (mass[:, None] * linear**2 + inertia * angular**2).sum(axis=2) / 2
    energy = (moving + mass * GRAVITY * take.position[:, props, 2]).sum(axis=1)
    settled = np.where(take.overlap < 0.005, energy, np.inf)  # else a bounce holds some of it
    return energy - earlier(np.minimum.accumulate(settled)) > 0.8 * mass.min()


def leaves_its_socket(take):
    if "head" not in bodies(take):
        return NEVER
    limbs = np.flatnonzero(take.model.body_parentid > 0)
    reach = length(take.position[:, limbs] - take.position[:, take.model.body_parentid[limbs]])
    return (np.abs(reach - reach[0]) > 0.02).any(axis=1)


def floats_wrongly(take):
    """The wood has sunk well under the water, or the stone has left the bottom."""
    if "floater" not in bodies(take):
        return NEVER
    height = take.position[:, take.body("floater"), 2]
    if geoms(take, "drop"):
        return height > 0.35
    level = take.geom_position[:, geoms(take, "surface"), 2].mean(axis=1)
    return (height < level - 0.35) & (np.arange(FRAMES) > 24)


def flows_wrongly(take):
    """A jet that is no parabola, or water that stands in a heap."""
    if drops := geoms(take, "drop"):
        paths = take.geom_position[:, drops]
        misses = [np.polyfit(path[:, 0], path[:, 2], 2, full=True)[1][0] for path in paths]
        bends = [np.polyfit(path[:, 0], path[:, 2], 2)[0] for path in paths]
        return (np.array(misses) > 0.2) | (np.array(bends) > -0.4)
    if surface := geoms(take, "surface"):
        return np.ptp(take.geom_position[:, surface, 2], axis=1) > 0.27
    return NEVER


def ignores_the_air(take):
    """A parachute that does not brake, or a flag that points into the wind."""
    named = bodies(take)
    if "load" in named:
        return take.velocity[:, named["load"], 2] < -1
    if "flag0" in named:
        return take.position[:, named["flag5"], 0] < take.position[:, named["flag0"], 0]
    return NEVER


def ignores_heat(take):
    """Ice that grows over a fire, or a fire that burns far above its fuel."""
    if ice := geoms(take, "ice"):
        return step(take.geom_size[:, ice[0]].prod(axis=1)) > 0
    if flame := geoms(take, "flame"):
        return take.geom_position[:, flame, 2].min(axis=1) > 0.6
    return NEVER


MEASURES = {
    "weightlessness": of_any_prop(floats),
    "anti-gravity": of_any_prop(gathers_speed_upwards),
    "delayed-gravity": of_any_prop(waits_then_falls),
    "clipping-through": of_any_prop(is_inside_a_solid),
    "spontaneous-spinning": of_any_prop(starts_to_spin),
    "appearance-disappearance": of_any_prop(is_unseen),
    "spontaneous-motion": of_any_prop(sets_off),
    "direction-change": of_any_prop(swerves),
    "instant-transition": of_any_prop(jumps),
    "force-acceleration": gains_energy,
    "biomechanics": leaves_its_socket,
    "buoyancy": floats_wrongly,
    "fluid-dynamics": flows_wrongly,
    "aerodynamics": ignores_the_air,
    "thermodynamics": ignores_heat,
    "optics": of_any_prop(has_lost_its_shadow),
    "structure-material": of_any_prop(is_deformed),
}


@pytest.mark.parametrize("number", NUMBERS)
def test_a_correct_take_breaks_none_of_the_laws(number):
    correct = pair(number).takes[0]
    assert [category for category in CATEGORIES if MEASURES[category](correct).any()] == []


@pytest.mark.parametrize("number", NUMBERS)
def test_a_faulty_take_breaks_each_labelled_law_after_its_onset(number):
    faulty = pair(number).takes[-1]
    assert faulty.faults[0].category == CATEGORIES[number % len(CATEGORIES)]
    for fault in faulty.faults:
        assert MEASURES[fault.category](faulty)[fault.onset + 1 :].any(), fault


@pytest.mark.parametrize("number", NUMBERS)
def test_the_takes_part_in_the_frame_after_the_onset(number):
    takes = pair(number).takes
    for without, take in pairwise(takes):
        drawn = ("geom_position", "geom_rotation", "geom_size", "geom_colour", "shadow_shift")
        differs = [getattr(without, name) != getattr(take, name) for name in drawn]
        frames = np.any([change.any(axis=(1, 2)) for change in differs], axis=0)
        assert frames.argmax() == take.faults[-1].onset + 1


def test_the_pairs_cover_every_category_severity_and_family():
    pairs = [pair(number) for number in NUMBERS]
    mixes = {(one.takes[1].faults[0].category, one.severity) for one in pairs}
    assert mixes == {(category, severity) for category in CATEGORIES for severity in SEVERITIES}
    assert {one.family.name for one in pairs} == {family.name for family in FAMILIES}
    assert {len(one.takes[-1].faults) for one in pairs} == {1, 2}


def test_a_take_can_be_run_again():
    one = pair(6)
    again = simulate(one.scene, one.takes[-1].faults)
    assert np.array_equal(again.geom_position, one.takes[-1].geom_position)
