"""The cases of one home: a plan, a count, a reference, and a history with a wrong step."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from typing import Any, NamedTuple

from mfmeval.core.case import Answer, Case, Media, letter
from mfmeval.household.hard import references
from mfmeval.household.hard.homes import Home, draw_home
from mfmeval.household.hard.jobs import HardTask, draw_task
from mfmeval.household.pictures import paint_room
from mfmeval.household.plan_parser import numbered
from mfmeval.household.questions import Painter
from mfmeval.household.rules import HOME_LEGEND
from mfmeval.household.world import Step, type_of

OPTIONS = 4

_OPENING = (
    "You control the robot in the pictures. It has four jobs. Every description is of the rooms as "
    "they are at the start."
)
_STEP_RULES = (
    "The robot holds one object at a time. It reaches only what is at the place where it stands: a "
    "piece of furniture with everything on, in or under it, or one room's open floor."
)


class _History(NamedTuple):
    steps: list[Step]
    fetches: list[int]
    """The steps that go to where an object is, before it is picked up."""
    wrong: int
    right_place: str
    other_places: list[str]


def hard_task(random: Random) -> HardTask:
    while True:
        home = draw_home(random)
        has_places = len(set(map(home.start.place_of, _in_reach(home)))) >= 2 * OPTIONS
        if has_places and (task := draw_task(home, random)):
            return task


def _in_reach(home: Home) -> list[str]:
    """The objects that are behind no closed door."""
    return [name for name in home.room.slots if not home.room.scene.shut_around(home.start, name)]


@dataclass
class HardCases:
    task: HardTask
    name: str
    random: Random
    balanced_draw: Callable[[str, int], int]
    save: Callable[[Painter], Media]

    def cases(self) -> Iterator[Case]:
        yield from (self.counting(), self.reference(), self.wrong_step(), self.correction())
        yield self.case(
            "planning",
            "plan",
            f"{_OPENING}\n{self.task.wording}",
            list(map(str, self.task.plan)),
            context={"scene": self.home.document, "room": self.home.room.document()},
            reference={"goal": self.task.goal, "order": self.task.order},
        )

    @property
    def home(self) -> Home:
        return self.task.home

    @cached_property
    def pictures(self) -> tuple[Media, ...]:
        room = self.home.room
        saved = (
            self.save(partial(paint_room, room, self.home.start, view=n)) for n in range(room.views)
        )
        return tuple(Media(one.path, label=f"Room {n}:") for n, one in enumerate(saved, 1))

    def case(self, aspect: str, kind: str, text: str, answer: Answer, **more: Any) -> Case:
        return Case(
            id=f"{self.name}/{aspect}",
            kind=kind,
            question=text,
            answer=answer,
            media=self.pictures,
            tags={"aspect": aspect},
            group=self.name,
            **more,
        )

    def choice_case(self, aspect: str, text: str, choices: Sequence[str], right: int) -> Case:
        text = f"{HOME_LEGEND}\n{text}"
        return self.case(aspect, "single_choice", text, letter(right), choices=tuple(choices))

    def among(self, aspect: str, text: str, right: str, others: Sequence[str]) -> Case:
        """A choice case whose right option is in each place equally often."""
        place, choices = self.balanced_draw(aspect, OPTIONS), list(others[: OPTIONS - 1])
        choices.insert(place, right)
        return self.choice_case(aspect, text, choices, place)

    def counting(self) -> Case:
        """The count is drawn first, so that no wording makes one likelier than another.

        Only counts that could have been drawn are options, or the others could be ruled out unseen.
        """
        home, questions = self.home, defaultdict(list)
        for sort in references.sorts(home):
            state, _, things = sort.many.partition(" ")
            for room, view in references.rooms(home):
                if state in ("whole", "clean") and things not in room:  # the others are mostly few
                    count = sum(home.seen[x][0] == view for x in sort.names)
                    questions[count].append(f"How many {sort.many} are there in {room}?")
        counts = sorted(questions)[:OPTIONS]
        place = self.balanced_draw(f"counting among {len(counts)}", len(counts))
        text = self.random.choice(questions[counts[place]])
        return self.choice_case("counting", text, list(map(str, counts)), place)

    def reference(self) -> Case:
        """The options are of one type, and differ in their numbers alone."""
        while True:
            found = references.single(self.home, self.random)
            if found and (alike := self.home.kinds.get(type_of(found.names[0]))):
                others = self.random.sample([x for x in alike if x not in found.names], OPTIONS - 1)
                return self.among("reference", f"Which is {found.words}?", found.names[0], others)

    def wrong_step(self) -> Case:
        history = self.history(self.balanced_draw("wrong-step", OPTIONS))
        text = (
            f"{self.told(history)}\nExactly one step is wrong. Had it gone to another place, every "
            "step could have been carried out. Which is it?"
        )
        choices = [f"step {n + 1}" for n in history.fetches]
        return self.choice_case("wrong-step", text, choices, history.fetches.index(history.wrong))

    def correction(self) -> Case:
        history = self.history(self.random.randrange(OPTIONS))
        text = (
            f"{self.told(history)}\nExactly one step is wrong, and goes to the wrong place. What "
            "should it have been, so that every step could have been carried out?"
        )
        right, *others = (f"navigate_to({x})" for x in (history.right_place, *history.other_places))
        return self.among("correction", text, right, others)

    def told(self, history: _History) -> str:
        steps = numbered(history.steps)
        return f"{_STEP_RULES}\nStarting as in the pictures, the robot tried these steps:\n{steps}"

    def history(self, wrong: int) -> _History:
        """Four objects are fetched, each from a place of its own. Only the pictures show which
        step goes to the wrong one, since that is a place where a further object lies."""
        home, start = self.home, self.home.start
        in_reach = self.random.sample(_in_reach(home), len(_in_reach(home)))
        by_place = list({start.place_of(name) or "": name for name in in_reach}.items())
        self.random.shuffle(by_place)
        fetched, spare = by_place[:OPTIONS], [place for place, _ in by_place[OPTIONS:]]
        unused = [x for x in home.room.furniture if x not in dict(by_place[: 2 * OPTIONS])]
        steps, fetches = list[Step](), list[int]()
        for number, (place, name) in enumerate(fetched):
            fetches.append(len(steps))
            steps += [
                Step("navigate_to", (spare[0] if number == wrong else place,)),
                Step("grasp", (name,)),
            ]
            target = self.random.choice(unused)
            steps += [Step("navigate_to", (target,)), Step("place_onTop", (name, target))]
        return _History(steps, fetches, fetches[wrong], fetched[wrong][0], spare[1:])
