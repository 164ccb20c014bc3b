"""Ways to point at objects and places by counting and by position. Each has one clear meaning."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from random import Random
from typing import NamedTuple

from mfmeval.household.hard.homes import Home
from mfmeval.household.tasks import CLEAR_GAP, spoken
from mfmeval.household.things import catalogue
from mfmeval.household.world import type_of

_ORDINALS = ("", "second ", "third ")
_SIDE_GAP = 45
"""Pixels between two objects, for one to be clearly left of the other."""
_PLURALS = {"strawberry": "strawberries", "glass": "glasses", "trousers": "pairs of trousers"}
_PLURALS |= {"broccoli": "heads of broccoli"}
_SINGULARS = {"trousers": "pair of trousers", "broccoli": "head of broccoli"}


class Reference(NamedTuple):
    words: str
    names: tuple[str, ...]


class Sort(NamedTuple):
    """The objects of a type that are in one state, or in any."""

    one: str
    many: str
    names: tuple[str, ...]


def sorts(home: Home) -> Iterator[Sort]:
    for kind, names in home.kinds.items():
        one, many = _SINGULARS.get(kind, spoken(kind)), _PLURALS.get(kind, f"{spoken(kind)}s")
        is_food = "sliceable" in catalogue()[kind].properties
        state, words = (
            ("sliced", ("whole", "sliced")) if is_food else ("stained", ("clean", "dirty"))
        )
        yield Sort(one, many, tuple(names))
        for holds, word in enumerate(words):
            if own := tuple(name for name in names if home.is_(state, name) == holds):
                yield Sort(f"{word} {one}", f"{word} {many}", own)


def rooms(home: Home) -> Iterator[tuple[str, int]]:
    """Each way to name a room by what it holds, with the room's place."""
    for sort in sorts(home):
        counts = Counter(home.seen[name][0] for name in sort.names)
        sizes = [counts[view] for view in range(home.room.views)]
        for word, size in (("most", max(sizes)), ("fewest", min(sizes))):
            if sizes.count(size) == 1 and size:
                yield f"the room with the {word} {sort.many}", sizes.index(size)


def pieces(home: Home) -> Iterator[Reference]:
    """Furniture, by what it holds."""
    for sort in sorts(home):
        holders = (home.where(name)[1] for name in sort.names)
        counts = Counter(x for x in holders if x in home.room.furniture).most_common(2)
        if len(counts) > 1 and counts[0][1] > counts[1][1]:
            words = f"the piece of furniture that has the most {sort.many} on, in or under it"
            yield Reference(words, (counts[0][0],))


def holder(home: Home, random: Random) -> Reference | None:
    """A piece of furniture, by the dots of an object there."""
    if (anchor := _by_dots(home, random)) is None:
        return None
    words = f"the piece of furniture that {anchor.words} is on, in or under"
    return Reference(words, (home.where(anchor.names[0])[1],))


def by_parity(home: Home, sort: Sort, random: Random) -> Sort:
    parity = random.randrange(2)
    words = f"with an {('even', 'odd')[parity]} number of dots"
    names = tuple(name for name in sort.names if home.room.dots[name] % 2 == parity)
    return Sort(f"{sort.one} {words}", f"{sort.many} {words}", names)


def single(home: Home, random: Random) -> Reference | None:
    """One object: a step from another, which its dots or its place in a room pick out."""
    anchor = (_by_dots if random.random() < 0.85 else _by_place)(home, random)
    return anchor and random.choice((_beside, _beside, _nearest))(home, anchor, random)


def _by_dots(home: Home, random: Random) -> Reference | None:
    sort = random.choice(list(sorts(home)))
    name, dots = random.choice(sort.names), home.room.dots
    gaps = {abs(dots[other] - dots[name]) for other in sort.names if other != name}
    if 0 in gaps or 1 not in gaps:
        return None
    return Reference(f"the {sort.one} with {dots[name]} dots", (name,))


def _by_place(home: Home, random: Random) -> Reference | None:
    (room, view), sort = random.choice(list(rooms(home))), random.choice(list(sorts(home)))
    row = sorted((home.seen[x][1].centre.real, x) for x in sort.names if home.seen[x][0] == view)
    if len(row) < 2 or any(b - a < _SIDE_GAP for (a, _), (b, _) in pairwise(row)):
        return None
    side, place = random.choice(("left", "right")), random.randrange(min(len(row), len(_ORDINALS)))
    name = row[place if side == "left" else -1 - place][1]
    which = f"{_ORDINALS[place]}{sort.one} from the {side}" if place else f"{side}most {sort.one}"
    return Reference(f"the {which} in {room}", (name,))


def several(home: Home, random: Random) -> Reference | None:
    """Two or three objects of a sort, by their dots, or their room and where they rest."""
    (room, view), sort = random.choice(list(rooms(home))), random.choice(list(sorts(home)))
    here = [name for name in sort.names if home.seen[name][0] == view]
    words, names = f"every {sort.one} in {room}", here
    if random.random() < 0.8:
        sort = by_parity(home, sort, random)
        words, names = f"every {sort.one}, in any room", list(sort.names)
    elif random.random() < 0.5:
        words = f"every {sort.one} that is not on top of a piece of furniture, and is in {room}"
        tops = {("ontop", piece) for piece in home.room.furniture}
        names = [name for name in here if home.where(name) not in tops]
    return Reference(words, tuple(names)) if 2 <= len(names) <= 3 else None


def _beside(home: Home, anchor: Reference, random: Random) -> Reference | None:
    (view, spot), side = home.seen[anchor.names[0]], random.choice((-1, 1))
    level = (
        (side * (other.centre.real - spot.centre.real), name)
        for name, (own, other) in home.seen.items()
        if name in home.room.slots and own == view and home.where(name) == home.where(spot.name)
        if abs(other.box[3] - spot.box[3]) < _SIDE_GAP / 2
    )
    if (found := min((pair for pair in level if pair[0] > 0), default=None)) is None:
        return None
    words = f"the next object to the {'right' if side > 0 else 'left'} of {anchor.words}"
    return Reference(words, (found[1],))


def _nearest(home: Home, anchor: Reference, random: Random) -> Reference | None:
    (view, spot), sort = home.seen[anchor.names[0]], random.choice(list(sorts(home)))
    if type_of(sort.names[0]) == type_of(spot.name):
        return None
    here = (name for name in sort.names if home.seen[name][0] == view)
    near = sorted((abs(home.seen[name][1].centre - spot.centre), name) for name in here)
    if len(near) < 2 or near[1][0] - near[0][0] < CLEAR_GAP:
        return None
    return Reference(f"the {sort.one} nearest to {anchor.words}", (near[0][1],))
