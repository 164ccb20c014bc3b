"""Draws the pair with a given number: its scene, simulated again with each added fault."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from mfmeval.core.hashing import derive_seed
from mfmeval.physics.generate.families import FAMILIES, Family, populate
from mfmeval.physics.generate.faults import RECIPES, choose_fault, is_evident
from mfmeval.physics.generate.scene import Scene
from mfmeval.physics.generate.world import Take, simulate
from mfmeval.physics.taxonomy import load_taxonomy

SPLITS = ("train", "test")
SEVERITIES = {"blatant": 1.0, "clear": 0.5, "subtle": 0.0}

_TWO_FAULTS_EVERY = 7
_ATTEMPTS = 5000
_MAX_OVERLAP = 0.08


@dataclass(frozen=True, slots=True)
class Pair:
    family: Family
    severity: str
    scene: Scene
    takes: tuple[Take, ...]
    """The correct one first. Each of the others has one fault more than the one before."""


def draw_pairs(seed: int, number: int) -> Iterator[Pair]:
    """Candidates for a pair, to be tried until the faults of one can be seen.

    Split, category, severity and the number of faults go round in cycles whose lengths have no
    common factor, so every mix of them comes up equally often.
    """
    categories = load_taxonomy().ids
    category = categories[number % len(categories)]
    severity = list(SEVERITIES)[number % len(SEVERITIES)]
    families = [family for family in FAMILIES if family.split == SPLITS[number % len(SPLITS)]]
    for attempt in range(_ATTEMPTS):
        random = Random(derive_seed("physics", seed, number, attempt))
        family, scene = random.choice(families), Scene(random)
        family.build(scene)
        populate(scene)
        if category not in RECIPES and category not in scene.laws:
            continue
        wanted = [category]
        if number % _TWO_FAULTS_EVERY == _TWO_FAULTS_EVERY - 1:
            wanted.append(random.choice([c for c in RECIPES if c != category]))
        if takes := _takes(scene, wanted, SEVERITIES[severity]):
            yield Pair(family, severity, scene, takes)


def _takes(scene: Scene, categories: list[str], severity: float) -> tuple[Take, ...] | None:
    takes = [simulate(scene)]
    for category in categories:
        fault = choose_fault(category, severity, scene, takes[-1], scene.random)
        if fault is None:
            return None
        takes.append(simulate(scene, (*takes[-1].faults, fault)))
        if not all(is_evident(takes[-1], own) for own in takes[-1].faults):
            return None
    # Things pressed deep into each other would be a failure that no label names.
    return tuple(takes) if all(take.overlap.max() < _MAX_OVERLAP for take in takes) else None
