"""Draws a home at random: three rooms, full of objects that look alike."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any

from mfmeval.household.drawing import drawings
from mfmeval.household.room import COLUMNS, DOTS, FLOOR_ROW, Room, Spot, location
from mfmeval.household.scenes import read_scene
from mfmeval.household.tasks import has_door, one_of
from mfmeval.household.things import catalogue
from mfmeval.household.world import State, type_of

_ROOMS = (
    ("fridge", "counter", "stove"),
    ("table", "sofa", "shelf"),
    ("bed", "cabinet", "dishwasher|washing_machine"),
)
_LOOK_ALIKES = (
    ("apple", "pear|strawberry"),
    ("carrot", "eggplant|broccoli"),
    ("cup", "bowl|glass"),
    ("bottle", "jar|can"),
    ("sock", "shirt|trousers"),
)
_LANDMARKS = ("teddy_bear", "toy_car", "ball", "cactus", "flower", "book", "candle", "scissors")
_APPLIANCES = ("stove", "dishwasher", "washing_machine")
"""They start empty, so that running one changes nothing else."""
_FILLED, _LANDMARKS_SHOWN = 0.9, 4


@dataclass(frozen=True)
class Home:
    document: dict[str, Any]
    """The scene as a case stores it."""
    room: Room

    @property
    def start(self) -> State:
        return self.room.scene.start

    @cached_property
    def seen(self) -> dict[str, tuple[int, Spot]]:
        """Each object's room, counted from 0, and its spot there."""
        views = range(self.room.views)
        return {x: (n, spot) for n in views for x, spot in self.room.spots(self.start, n).items()}

    @cached_property
    def kinds(self) -> dict[str, list[str]]:
        """The small objects by type, for the types of which there are several."""
        counts = Counter(map(type_of, self.room.slots))
        return {k: [x for x in self.room.slots if type_of(x) == k] for k in counts if counts[k] > 1}

    def where(self, name: str) -> tuple[str, str]:
        found = location(self.start, name)
        assert found is not None
        return found

    def is_(self, state: str, name: str) -> bool:
        return (state, name) in self.start.facts


def draw_home(random: Random) -> Home:
    rooms = random.sample(_ROOMS, len(_ROOMS))
    furniture = [one_of(piece, random) for own in rooms for piece in random.sample(own, COLUMNS)]
    floors = [f"floor.{n + 1}" for n in range(len(rooms))]
    free = [
        (relation, piece, slot)
        for piece in furniture
        if piece not in _APPLIANCES
        for relation, rows in drawings()[piece].rows.items()
        for slot in range(sum(row[3] for row in rows))
    ] + [("ontop", floor, slot) for floor in floors for slot in range(FLOOR_ROW[3])]
    seats = random.sample(free, int(_FILLED * len(free)))
    kinds = [one_of(kind, random) for pair in random.sample(_LOOK_ALIKES, 3) for kind in pair]
    singles = [*random.sample(_LANDMARKS, _LANDMARKS_SHOWN), one_of("sponge|brush", random)]
    names = singles + _numbered(
        [kinds[n % len(kinds)] for n in range(len(seats) - len(singles))], random
    )
    init = [f"(ontop {piece} {floors[n // COLUMNS]})" for n, piece in enumerate(furniture)]
    init += [
        f"({relation} {name} {holder})"
        for name, (relation, holder, _) in zip(names, seats, strict=True)
    ]
    for name in names[len(singles) :]:
        state = "sliced" if "sliceable" in catalogue()[type_of(name)].properties else "stained"
        init += [f"({state} {name})"] * (random.random() < 0.4)
    init += [f"(open {piece})" for piece in furniture if has_door(piece) and random.random() < 0.35]
    slots = {name: seat[2] for name, seat in sorted(zip(names, seats, strict=True))}
    dots = {name: random.choice(DOTS) for name in slots if name != type_of(name)}
    document = {"objects": [*furniture, *slots, *floors], "init": " ".join(sorted(init))}
    scene = replace(read_scene(document), debatable={})
    return Home(document, Room(scene, tuple(furniture), slots, random.randrange(5), dots))


def _numbered(kinds: list[str], random: Random) -> list[str]:
    """In no order, so that a number says nothing of where its object is."""
    names = [f"{kind}.{n}" for kind, size in Counter(kinds).items() for n in range(1, size + 1)]
    return random.sample(names, len(names))
