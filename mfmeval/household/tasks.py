"""Draws a household task at random: a furnished room, what to do in it, and a way to do it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from random import Random
from typing import Any

from mfmeval.household.drawing import drawings
from mfmeval.household.goals import Condition, read_goal
from mfmeval.household.planner import find_plan
from mfmeval.household.room import FLOOR_ROW, Room, location
from mfmeval.household.scenes import read_scene
from mfmeval.household.things import catalogue, read_yaml
from mfmeval.household.world import State, Step

CLEAR_GAP = 110
"""Pixels by which two positions must differ for a question to rest on it."""
NOUNS = {
    "fruit": "piece of fruit",
    "vegetable": "vegetable",
    "meal": "item of food",
    "sweet": "sweet treat",
    "dish": "piece of tableware",
    "recyclable": "food or drink container",
    "clothing": "item of clothing",
    "toy": "toy",
    "stationery": "item that belongs in a school bag",
    "toiletry": "bathroom item",
    "plant": "plant",
    "decoration": "ornament",
    "device": "electrical device",
}

_OTHERS = 3
_MAX_DRAWS = 2000
_ITEM_GAP = 60
# An object that people might count in the items' category is never among the others.
_ALIKE = (
    {"fruit", "vegetable", "meal", "sweet", "recyclable"},
    {"dish", "recyclable", "decoration"},
    {"plant", "decoration", "device", "toy"},
    {"stationery", "toiletry", "toy"},
    {"stationery", "fruit", "recyclable", "sweet"},
    {"plant", "vegetable", "fruit"},
    {"toiletry", "clothing", "decoration"},
)
_BUSY = ("stove", "bin", "dishwasher", "washing_machine")
_TARGET = re.compile(r"\((inside|ontop|under) X (\w+)\)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    """An entry of tasks.yaml, which explains the fields."""

    items: str
    furniture: Sequence[str]
    each: str
    say: str
    imply: str
    how: str
    most: int = 2
    props: Mapping[str, str] | None = None
    start: str = "any"
    state: str = ""
    init: str = ""
    also: str = ""


@cache
def recipes() -> Mapping[str, Recipe]:
    entries = read_yaml(Path(__file__).with_suffix(".yaml"))
    return {name: Recipe(**entry) for name, entry in entries.items()}


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    recipe: Recipe
    document: Mapping[str, Any]
    """The scene as a case stores it."""
    room: Room
    category: str
    items: tuple[str, ...]
    props: tuple[str, ...]
    others: tuple[str, ...]
    """Objects that have nothing to do with the task."""

    def goal_text(self, items: Sequence[str], *, only: bool = False) -> str:
        """The goal for some items. With `only`, the other objects have to stay as they are."""
        conditions = [*(self.recipe.each.replace("X", item) for item in items), self.recipe.also]
        spared = [name for name in (*self.items, *self.others) if only and name not in items]
        conditions += [unchanged(spared)] if spared else []
        return " ".join(filter(None, conditions))

    def goal(self) -> tuple[Condition, ...]:
        return read_goal(self.goal_text(self.items), self.room.scene)

    def solution(self) -> tuple[list[Step], list[State]]:
        """A plan for the whole task, and the states that it passes through."""
        scene = self.room.scene
        plan = find_plan(scene, self.goal())
        return plan, list(accumulate(plan, scene.after, initial=scene.start))

    def wording(self, items: str = "", *, implied: bool = False, one: bool = False) -> str:
        """The task in words. `items` replaces their names."""
        names = [f"the {spoken(item)}" for item in self.items]
        items = items or f"{', '.join(names[:-1])} and {names[-1]}"
        template = self.recipe.imply if implied else self.recipe.say
        return template.format(items=items, them="it" if one else "them")


def unchanged(names: Iterable[str]) -> str:
    """One condition of a goal."""
    return f"(and {' '.join(f'(unchanged {name})' for name in names)})"


def spoken(name: str) -> str:
    return name.replace("_", " ")


def one_of(alternatives: str, random: Random) -> str:
    return random.choice(alternatives.split("|"))


def draw_task(recipe: Recipe, random: Random) -> Task:
    for _ in range(_MAX_DRAWS):
        if _is_clear(task := _furnish(recipe, random)):
            return task
    raise AssertionError(f"no room fits the recipe {recipe.say!r}")


def _is_clear(task: Task) -> bool:
    """Whether things lie far enough apart, and in enough places, for every spatial question."""
    start = task.room.scene.start
    spots = task.room.spots(start)
    xs = sorted(spots[name].centre.real for name in task.room.slots)
    items = sorted(spots[name].centre.real for name in task.items)
    return (
        len({location(start, name) for name in task.room.slots}) >= 4
        and any(xs[0] + CLEAR_GAP <= x <= xs[-1] - CLEAR_GAP for x in xs)
        and all(right - left >= _ITEM_GAP for left, right in pairwise(items))
    )


def _furnish(recipe: Recipe, random: Random) -> Task:
    furniture = [one_of(piece, random) for piece in random.sample(list(recipe.furniture), 3)]
    category = one_of(recipe.items, random)
    members = [name for name, thing in catalogue().items() if thing.category == category]
    items = random.sample(members, random.randint(2, recipe.most))
    props = {one_of(name, random): where for name, where in (recipe.props or {}).items()}
    others = random.sample(_unrelated(category, props), _OTHERS)
    free = _free_slots(furniture, recipe)
    wanted = props | dict.fromkeys(items, recipe.start) | dict.fromkeys(others, "any")
    slots, init = {}, [f"(ontop {piece} floor)" for piece in furniture]
    for name in sorted(wanted, key=lambda name: wanted[name] == "any"):
        rows = [row for row in free if free[row] and _suits(name, row, wanted[name])]
        relation, holder = row = random.choice(rows)
        slots[name] = free[row].pop(random.randrange(len(free[row])))
        init.append(f"({relation} {name} {holder})")
    init += [f"({recipe.state} {item})" for item in items if recipe.state]
    init += [f"(open {piece})" for piece in furniture if has_door(piece) and random.random() < 0.3]
    names = sorted(slots)  # their order must not tell which are the items
    document = {
        "objects": [*furniture, *names, "floor"],
        "init": " ".join([*init, recipe.init]).strip(),
    }
    room = Room(
        replace(read_scene(document), debatable={}),  # no question rests on those
        tuple(furniture),
        dict(sorted(slots.items())),
        random.randrange(5),
    )
    return Task(
        recipe=recipe,
        document=document,
        room=room,
        category=category,
        items=tuple(items),
        props=tuple(props),
        others=tuple(others),
    )


def has_door(name: str) -> bool:
    return "openable" in catalogue()[name].properties


def _unrelated(category: str, props: Mapping[str, str]) -> list[str]:
    """Small objects that cannot be taken for an item, a tool or a place to put things."""
    barred = {category, *(catalogue()[prop].category for prop in props)}
    barred |= {other for group in _ALIKE if category in group for other in group}
    useful = {"cleaningTool", "slicingTool", "waterSource"}
    return [
        name
        for name, thing in catalogue().items()
        if thing.category in NOUNS.keys() - barred
        and "grabbable" in thing.properties
        and useful.isdisjoint(thing.properties | thing.debatable)
    ]


def _free_slots(furniture: list[str], recipe: Recipe) -> dict[tuple[str, str], list[int]]:
    """The places in which an object may start: not where the task would put one."""
    taken = _TARGET.findall(recipe.each)
    rows = {
        (relation, piece): list(range(sum(row[3] for row in own)))
        for piece in furniture
        for relation, own in drawings()[piece].rows.items()
        if (relation, piece) not in taken and piece not in _BUSY
    }
    return rows | {("ontop", "floor"): list(range(FLOOR_ROW[3]))}


def _suits(name: str, row: tuple[str, str], wanted: str) -> bool:
    if wanted != "any":
        return " ".join(row) in wanted.split("|")
    is_food = catalogue()[name].category in _ALIKE[0]
    return is_food or row != ("inside", "fridge")
