"""Draws a hard task: several jobs, an order among them, and a plan that does them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from mfmeval.household.goals import read_goal
from mfmeval.household.hard import references
from mfmeval.household.hard.homes import Home
from mfmeval.household.hard.references import Reference
from mfmeval.household.planner import find_plan
from mfmeval.household.tasks import has_door, spoken, unchanged
from mfmeval.household.things import catalogue
from mfmeval.household.world import Step, type_of

JOBS = 4
STEPS = range(28, 41)

_DRAWS = 400
_SURFACES = ("table", "counter", "sofa", "bed", "shelf", "cabinet", "fridge")
_LETTERS = "ABCD"


class Job(NamedTuple):
    words: str
    goal: str
    names: tuple[str, ...]
    """The objects that it may change."""
    rest: str = ""
    """What has to hold of those that it need not change."""


@dataclass(frozen=True, slots=True)
class HardTask:
    home: Home
    wording: str
    goal: str
    order: list[list[str]]
    plan: list[Step]


def draw_task(home: Home, random: Random) -> HardTask | None:
    """None if this home has no room for one."""
    jobs: list[Job] = []
    makers = random.sample(_MAKERS, JOBS)
    for _ in range(_DRAWS):
        job = makers[len(jobs)](home, random)
        jobs += [job] if job and _in_use(home, jobs).isdisjoint(job.names) else []
        if len(jobs) == JOBS:
            task = _task(home, jobs, random.sample(range(JOBS), JOBS))
            return task if len(task.plan) in STEPS else None
    return None


def _task(home: Home, jobs: list[Job], order: list[int]) -> HardTask:
    """In `order`, the second job waits for the first, and the fourth for the third."""
    scene, room = home.room.scene, home.room
    doors = " ".join(f"(not (open {x}))" for x in room.furniture if has_door(x))
    used = _in_use(home, jobs)
    rest = unchanged(name for name in room.slots if name not in used)
    plan, state = [], scene.start
    for text in (*(jobs[n].goal for n in order), doors):
        for step in find_plan(replace(scene, start=state), read_goal(text, scene)):
            if step.action == "navigate_to":  # what is behind a door may not be in view
                step = Step(step.action, (state.place_of(step.args[0]) or "",))
            state = scene.after(state, step)
            plan.append(step)
    waits = [(order[0], order[1]), (order[2], order[3])]
    lines = [f"{letter}. {job.words}" for letter, job in zip(_LETTERS, jobs, strict=True)]
    lines += [
        f"Finish {_LETTERS[a]} before you pick up or change any object of {_LETTERS[b]}."
        for a, b in waits
    ]
    lines.append(
        "At the end, every door must be closed. The cleaning tool may be left anywhere. Leave all "
        "other objects where and as they are."
    )
    return HardTask(
        home=home,
        wording="\n".join(lines),
        goal=" ".join(
            filter(None, [*(x for job in jobs for x in (job.goal, job.rest)), doors, rest])
        ),
        order=[[f"(and {jobs[a].goal})", f"(not {unchanged(jobs[b].names)})"] for a, b in waits],
        plan=plan,
    )


def _in_use(home: Home, jobs: list[Job]) -> set[str]:
    """The jobs' objects, and the cleaning tool."""
    tools = {x for x in home.room.slots if "cleaningTool" in home.room.scene.properties[x]}
    return tools.union(*(job.names for job in jobs))


def _surface(home: Home, random: Random) -> Reference:
    ways = [*references.pieces(home), *(references.holder(home, random) for _ in range(40))]
    indirect = [x for x in ways if x and x.names[0] in _SURFACES]
    name = random.choice(_SURFACES)
    return random.choice(indirect or [Reference(f"the {spoken(name)}", (name,))])


def _onto(home: Home, what: Reference, where: Reference, *states: str) -> str | None:
    """None if an object is there already, which would leave in doubt whether to move it."""
    if any(home.where(name) == ("ontop", where.names[0]) for name in what.names):
        return None
    return " ".join(
        each.format(x) for x in what.names for each in (*states, f"(ontop {{}} {where.names[0]})")
    )


def _move(home: Home, random: Random) -> Job | None:
    what, where = references.several(home, random), _surface(home, random)
    if not (what and (goal := _onto(home, what, where))):
        return None
    return Job(f"Take {what.words}. Put these on top of {where.words}.", goal, what.names)


def _cook(home: Home, random: Random) -> Job | None:
    what, where = references.single(home, random), _surface(home, random)
    if not what or "cookable" not in catalogue()[type_of(what.names[0])].properties:
        return None
    goal = _onto(home, what, where, "(cooked {})")
    words = f"Cook {what.words}. Put it on top of {where.words}, and switch the stove off."
    return Job(words, f"{goal} (not (toggled_on stove))", what.names) if goal else None


def _clean(home: Home, random: Random) -> Job | None:
    what = references.single(home, random)
    if not what or not home.is_("stained", name := what.names[0]):
        return None
    into = random.choice([x for x in ("cabinet", "shelf", "fridge") if x != home.where(name)[1]])
    goal = f"(not (stained {name})) (inside {name} {into})"
    return Job(f"Clean {what.words}. Put it inside the {into}.", goal, what.names)


def _swap(home: Home, random: Random) -> Job | None:
    first, second = references.single(home, random), references.single(home, random)
    if not (first and second):
        return None
    names = (first.names[0], second.names[0])
    places = [home.where(name) for name in names]
    if places[0][1] == places[1][1] or any(relation == "under" for relation, _ in places):
        return None
    goal = " ".join(
        f"({how} {name} {holder})" for name, (how, holder) in zip(names, places[::-1], strict=True)
    )
    words = (
        f"Swap two objects, so that each ends on or in what the other was on or in. One is "
        f"{first.words}. The other is {second.words}."
    )
    return Job(words, goal, names)


def _store(home: Home, random: Random) -> Job | None:
    what, under = references.single(home, random), random.choice(("table", "bed"))
    if not what or home.where(what.names[0]) == ("under", under):
        return None
    return Job(
        f"Take {what.words}. Put it under the {under}.",
        f"(under {what.names[0]} {under})",
        what.names,
    )


def _fill(home: Home, random: Random) -> Job | None:
    """Any of the objects will do, so long as the count is right."""
    kind, piece = random.choice(list(home.kinds)), random.choice(_SURFACES)
    counted = references.by_parity(home, random.choice(list(references.sorts(home))), random)
    names, wanted = home.kinds[kind], len(counted.names)
    there = [name for name in names if home.where(name) == ("ontop", piece)]
    if not 1 <= wanted - len(there) <= 2 or type_of(counted.names[0]) == kind:
        return None
    many = next(sort.many for sort in references.sorts(home) if list(sort.names) == names)
    words = (
        f"Bring {many} to the top of the {piece}, until it has exactly as many of them on top as "
        f"there are {counted.many} in all the rooms. Any {many} will do."
    )
    rest = " ".join(f"(or (unchanged {x}) (ontop {x} {piece}))" for x in names)
    return Job(
        words, f"(forn ({wanted}) (?x - {kind}) (ontop ?x {piece}))", tuple(names), f"(and {rest})"
    )


_MAKERS: tuple[Callable[[Home, Random], Job | None], ...] = (
    _move,
    _cook,
    _clean,
    _swap,
    _store,
    _fill,
)
