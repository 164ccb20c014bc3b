"""The cases of one generated task: eight aspects, and four ways to ask for a plan.

No answer can be told from the text: the options are alike before the right one is drawn, and its
position is drawn so that each comes up equally often.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import combinations, pairwise, permutations, product
from random import Random
from typing import Any, TypeVar

from mfmeval.core.case import Answer, Case, Media, letter
from mfmeval.household.drawing import drawings
from mfmeval.household.pictures import paint_close_up, paint_line_up, paint_room
from mfmeval.household.room import location
from mfmeval.household.rules import LEGEND
from mfmeval.household.tasks import CLEAR_GAP, NOUNS, Task, spoken
from mfmeval.household.things import catalogue
from mfmeval.household.world import PLACEMENTS, State, Step, StepError

T = TypeVar("T")
Painter = Callable[[], bytes]
"""Paints a PNG when it is called."""

_PROPERTIES = {
    "breakable": "would shatter if dropped on a hard floor",
    "cleaningTool": "are tools for wiping, scrubbing or sweeping",
    "cookable": "are food that can be cooked",
    "grabbable": "are light enough to pick up and carry",
    "openable": "have a door to open",
    "sliceable": "are food that a knife slices easily",
    "slicingTool": "can slice an apple",
    "toggleable": "are made to be switched on and off",
    "waterSource": "supply water",
}
_UNCLEAR_ALONE = ("floor", "counter")
_WHERE = {"inside": "inside the {}", "ontop": "on top of the {}", "under": "under the {}"}
_STEP_RULES = (
    "The robot holds one object at a time. It reaches only what is at the place where it stands, "
    "and nothing behind a closed door. It cannot navigate to where it already is."
)


@dataclass
class CaseBuilder:
    task: Task
    name: str
    """The task's id, which is also its cases' group."""
    tags: dict[str, str]
    random: Random
    balanced_draw: Callable[[str, int], int]
    """The next number below a size in a named series, which gives each number equally often."""
    save: Callable[[Painter], Media]

    def cases(self) -> Iterator[Case]:
        yield self.close_up()
        yield from self.line_up()
        yield from (self.where(), self.how_far(), self.temporal(), self.relevant())
        yield from (self.operation(), self.sequence(), self.goal())
        yield from self.plans()

    def case(
        self, label: str, kind: str, text: str, answer: Answer, *pictures: Painter, **more: Any
    ) -> Case:
        """`label` starts with the aspect."""
        media = [self.save(picture) for picture in pictures]
        if len(media) > 1:
            media = [Media(each.path, label=f"Picture {n}:") for n, each in enumerate(media, 1)]
        tags = {"aspect": label.partition("-")[0], **self.tags, **more.pop("tags", {})}
        return Case(
            id=f"{self.name}/{label}",
            kind=kind,
            question=text,
            answer=answer,
            media=tuple(media),
            tags=tags,
            group=self.name,
            **more,
        )

    def choice_case(
        self, label: str, text: str, choices: tuple[str, ...], right: int, *pictures: Painter
    ) -> Case:
        return self.case(label, "single_choice", text, letter(right), *pictures, choices=choices)

    def pick(self, series: str, options: Sequence[T]) -> T:
        return options[self.balanced_draw(series, len(options))]

    def view(self, state: State, marks: Sequence[str] = ()) -> Painter:
        return cache(partial(paint_room, self.task.room, state, marks))

    @cached_property
    def opening(self) -> Painter:
        return self.view(self.task.room.scene.start)

    @cached_property
    def solution(self) -> tuple[list[Step], list[State]]:
        return self.task.solution()

    @cached_property
    def states(self) -> list[State]:
        """The solution's states, with the robot at each place in turn."""
        places = (*self.task.room.furniture, "floor")
        return [state._replace(at=place) for state in self.solution[1] for place in places]

    @cached_property
    def moments(self) -> list[Painter]:
        """The start, a moment with the task partly done, and the end."""
        goal, states = self.task.goal(), self.solution[1]
        done = [{c for c in goal if c.holds(state)} for state in states]
        partly = [
            s for s, met in zip(states, done, strict=True) if met - done[0] and met < done[-1]
        ]
        return [self.opening, self.view(self.random.choice(partly[-4:])), self.view(states[-1])]

    def close_up(self) -> Case:
        names = self.random.sample(list(self.task.room.slots), 4)
        text = "What is the object in the red box?"
        if self.balanced_draw("type format", 2):
            picture = partial(paint_close_up, self.task.room, names[0])
            return self.case("type-boxed", "open", text, _accepted(names[0]), picture)
        right, choices = self.balanced_draw("type", 4), tuple(map(spoken, names))
        picture = partial(paint_close_up, self.task.room, names[right])
        return self.choice_case("type-boxed", text, choices, right, picture)

    def line_up(self) -> Iterator[Case]:
        """Three objects, the room's own where they fit, of which any subset has a property."""
        wanted = self.pick("property", list(_PROPERTIES))
        truths = self.pick("property answer", list(product((True, False), repeat=3)))
        pool = [n for n, thing in catalogue().items() if wanted not in thing.debatable]
        pool = [name for name in pool if name not in _UNCLEAR_ALONE]
        self.random.shuffle(pool)
        names: list[str] = []
        for truth in truths:
            fitting = (name for name in pool if (wanted in catalogue()[name].properties) == truth)
            own = self.task.room.slots
            names.append(min(fitting, key=lambda name: (name in names, name not in own)))
        picture, asked = cache(partial(paint_line_up, names)), self.balanced_draw("type mark", 3)
        text = f"What is object {asked + 1}?"
        yield self.case("type-marked", "open", text, _accepted(names[asked]), picture)
        text = f"Which of the numbered objects {_PROPERTIES[wanted]}?"
        yield self.case(
            "property", "multi_choice", text, _letters(truths), picture, choices=_marks(3)
        )

    def where(self) -> Case:
        room = self.task.room
        names = self.random.sample(list(room.slots), len(room.slots))
        places = {place: name for name in names if (place := location(room.scene.start, name))}
        options, right = self.random.sample(sorted(places), 4), self.balanced_draw("where", 4)
        text = f"Where is the {spoken(places[options[right]])}?"
        choices = tuple(map(_place_words, options))
        return self.choice_case("spatial-where", text, choices, right, self.opening)

    def how_far(self) -> Case:
        room = self.task.room
        at = {name: spot.centre for name, spot in room.spots(room.scene.start).items()}
        anchor = self.random.choice(room.furniture[::2])
        by_distance = [
            trio
            for trio in permutations(room.slots, 3)
            if _rises([abs(at[name] - at[anchor]) for name in trio])
            and _rises([abs((at[name] - at[anchor]).real) for name in trio])
        ]
        by_side = [t for t in permutations(room.slots, 3) if _rises([at[name].real for name in t])]
        text = "Put these objects in order from left to right, as the picture shows them."
        if by_distance and self.balanced_draw("order format", 3):
            text = (
                f"Put these objects in order of distance from the {spoken(anchor)}, nearest first."
            )
            by_side = by_distance
        order, choices = self.shuffled("order", list(map(spoken, self.random.choice(by_side))))
        return self.case(
            "spatial-order", "sorting", text, order, self.opening, choices=tuple(choices)
        )

    def shuffled(self, series: str, ordered: Sequence[T]) -> tuple[list[int], list[T]]:
        """The positions that sort some shuffled things, and the things as shuffled."""
        order = list(self.pick(series, list(permutations(range(1, len(ordered) + 1)))))
        return order, [ordered[order.index(position)] for position in sorted(order)]

    def temporal(self) -> Case:
        told = f"{LEGEND}\nThe robot's task: {self.task.wording()}\n"
        if self.balanced_draw("temporal format", 2):
            order, pictures = self.shuffled("temporal", self.moments)
            text = "The pictures show three moments of it. Put them in order, the earliest first."
            return self.case("temporal", "sorting", told + text, order, *pictures)
        first = self.random.randrange(2)
        order, pictures = self.shuffled("earlier", self.moments[first : first + 2])
        text = "The pictures show two moments of it. Is picture 1 the earlier one?"
        return self.case("temporal", "yes_no", told + text, _yes(order[0] == 1), *pictures)

    def relevant(self) -> Case:
        task, right = self.task, self.balanced_draw("relevant", 4)
        marks = list(task.others)
        marks.insert(right, self.random.choice([*task.items, *task.props, *task.props]))
        wording = task.wording(f"every {NOUNS[task.category]}", implied=True, one=True)
        text = f"The robot's task: {wording}\nWhich numbered object does the task involve?"
        picture = self.view(task.room.scene.start, marks)
        return self.choice_case("relevant", text, _marks(4), right, picture)

    def operation(self) -> Case:
        """Any of the three actions could have been taken; the second picture shows which was."""
        states = [self.candidate_steps[0], *self.random.sample(self.states, len(self.states))]
        state, moves = next((s, m) for s in states if len(m := _visible_moves(self.task, s)) >= 3)
        choices = tuple(self.random.sample(sorted(moves), 3))
        right = self.balanced_draw("operation", 3)
        text = f"{LEGEND}\nWhich one action takes the robot from picture 1 to picture 2?"
        pictures = self.view(state), self.view(self.random.choice(moves[choices[right]]))
        return self.choice_case("operation", text, choices, right, *pictures)

    @cached_property
    def candidate_steps(self) -> tuple[State, list[Step]]:
        """A state and three steps, chosen so that their text alone says little of which can run."""
        states = self.states
        steps = [step for step in dict.fromkeys(self.solution[0]) if step.action != "wait"]
        can = [{step for step in steps if _after(self.task, state, step)} for state in states]
        trios = [
            trio
            for trio in combinations(steps, 3)
            if sum(step.action == "navigate_to" for step in trio) <= 1
        ]
        self.random.shuffle(trios)
        trio = max(
            trios, key=lambda trio: len({frozenset(each.intersection(trio)) for each in can})
        )
        subsets = [[step for step in trio if step in each] for each in can]
        distinct = [each for index, each in enumerate(subsets) if each not in subsets[:index]]
        wanted = self.random.choice(distinct)
        fitting = [state for state, each in zip(states, subsets, strict=True) if each == wanted]
        return self.random.choice(fitting), self.random.sample(trio, 3)

    def sequence(self) -> Case:
        state, steps = self.candidate_steps
        text = (
            f"{LEGEND}\n{_STEP_RULES}\nIts task: {self.task.wording()}\n"
            "Which of these steps can it carry out right now, with no other step first?"
        )
        answer = _letters([_after(self.task, state, step) is not None for step in steps])
        choices, picture = tuple(map(str, steps)), self.view(state)
        return self.case("sequence", "multi_choice", text, answer, picture, choices=choices)

    def goal(self) -> Case:
        done = bool(self.balanced_draw("goal", 2))
        text = f"{LEGEND}\nThe robot's task: {self.task.wording()}\nIs the whole task done?"
        return self.case("goal", "yes_no", text, _yes(done), self.moments[1 + done])

    def plans(self) -> Iterator[Case]:
        task, noun = self.task, NOUNS[self.task.category]
        spots, side = task.room.spots(task.room.scene.start), self.pick("side", (min, max))
        outermost = side(task.items, key=lambda name: spots[name].centre.real)
        by_side = f"the {'leftmost' if side is min else 'rightmost'} {noun}"
        alone = " Leave the other objects as they are."
        every, one = task.wording(f"every {noun}", one=True), task.wording(by_side, one=True)
        context = {
            "scene": task.document,
            "room": task.room.document(),
            "knowledge": task.recipe.how,
        }
        for focus, text, goal in (
            ("GD", task.wording(), task.goal_text(task.items)),
            ("OU", every + alone, task.goal_text(task.items, only=True)),
            ("STP", one + alone, task.goal_text([outermost], only=True)),
            ("TU", task.wording(implied=True), task.goal_text(task.items)),
        ):
            yield self.case(
                f"planning-{focus.lower()}",
                "plan",
                f"You control the robot in the picture. Its task: {text}",
                None,
                self.opening,
                tags={"planning": f"{focus}-ER"},
                context=context,
                reference={"goal": goal},
            )


def _after(task: Task, state: State, step: Step) -> State | None:
    try:
        return task.room.scene.after(state, step)
    except StepError:
        return None


def _visible_moves(task: Task, state: State) -> dict[str, list[State]]:
    """For each action that can now change the picture in plain view, the states it can give."""
    names = [*task.room.furniture, *task.room.slots]
    steps = [Step(a, (n,)) for a in ("grasp", "open", "close", "slice", "toggle") for n in names]
    steps += [Step("navigate_to", (name,)) for name in task.room.furniture]
    if held := state.held:
        steps += [Step("wipe", (held, name)) for name in (*names, "floor")]
        steps += [Step("water", (held, name)) for name in task.items]
        steps += [
            Step(action, (held, name))
            for action, relation in PLACEMENTS.items()
            for name in names
            if relation in drawings()[name].rows
        ]
    moves: dict[str, list[State]] = {}
    for step in steps:
        if (after := _after(task, state, step)) and after != state:
            moves.setdefault(step.action, []).append(after)
    return moves


def _rises(values: Sequence[float]) -> bool:
    return all(later - earlier >= CLEAR_GAP for earlier, later in pairwise(values))


def _place_words(place: tuple[str, str]) -> str:
    if place[1] == "floor":
        return "on the open floor, in the foreground"
    return _WHERE[place[0]].format(spoken(place[1]))


def _accepted(name: str) -> list[str]:
    return [spoken(name), *catalogue()[name].synonyms]


def _marks(count: int) -> tuple[str, ...]:
    return tuple(f"object {number}" for number in range(1, count + 1))


def _letters(truths: Sequence[bool]) -> list[str]:
    return [letter(index) for index, truth in enumerate(truths) if truth]


def _yes(truth: bool) -> str:
    return "yes" if truth else "no"
