"""Finds a reference plan: a best-first search over short routines that each change one fact."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import count

from mfmeval.household.goals import Atom, Condition, Count, Formula, is_true
from mfmeval.household.world import PLACEMENTS, Fault, Scene, State, Step, StepError, type_of

MAX_TRIALS = 1500
MAX_WORK = 2_000_000
"""Routines tried times the goal's size, so that a large goal is given up on as quickly."""

_PLACE = {relation: action for action, relation in PLACEMENTS.items()}
_PLACE |= {"nextto": "place_onLeft", "touching": "place_onLeft"}
_APPLIANCE = {"cooked": "heatSource", "frozen": "coldSource", "soaked": "waterSource"}
_FIRST = ("sliced", "dusty", "stained", "soaked", "cooked", "frozen")
_LAST = ("open", "toggled_on", "holding")


class NoPlanError(Exception):
    """Says which conditions the closest attempt left unmet, and why."""


def find_plan(scene: Scene, goal: Sequence[Condition]) -> list[Step]:
    """A plan that reaches the goal, though not always a shortest one."""
    whole = Count(len(goal), len(goal), tuple(condition.formula for condition in goal))
    closest = _Plan(scene, scene.start, ())
    _, least = _costs(whole, closest.state)
    obstacles: dict[Atom, str] = {}
    order, seen = count(), {_key(closest.state)}
    queue = [(least, next(order), _successors(closest, whole, obstacles))]
    for _ in range(min(MAX_TRIALS, MAX_WORK // (1 + len(list(_atoms(whole)))))):
        if not queue or least == 0:
            break
        if (plan := next(queue[0][2], None)) is None:
            heapq.heappop(queue)
        elif (key := _key(plan.state)) not in seen:
            seen.add(key)
            _, cost = _costs(whole, plan.state)
            heapq.heappush(queue, (cost, next(order), _successors(plan, whole, obstacles)))
            if cost < least:
                closest, least = plan, cost
    if least == 0:
        return list(closest.steps)
    unmet = [condition for condition in goal if not condition.holds(closest.state)]
    reasons = (obstacles.get(atom) for each in unmet for atom in _atoms(each.formula))
    reason = next(filter(None, reasons), "each way of meeting it undid another condition")
    raise NoPlanError(f"{unmet[0].text[:200]} stays unmet: {reason}")


def _key(state: State) -> object:
    return state.held, frozenset(state.holders.items()), state.links, state.facts


def _atoms(formula: Formula) -> Iterator[Atom]:
    if isinstance(formula, Atom):
        yield formula
    else:
        for part in formula.parts:
            yield from _atoms(part)


def _costs(formula: Formula, state: State) -> tuple[int, int]:
    """Roughly how much must change to make a formula false, and to make it true."""
    if isinstance(formula, Atom):
        cost = 1 if formula.predicate in _LAST else 10  # opening a door must not look like a loss
        return (cost, 0) if state.holds(*formula) else (0, cost)
    costs = [_costs(part, state) for part in formula.parts]
    falses, trues = sorted(c[0] for c in costs), sorted(c[1] for c in costs)
    size, never = len(costs), 1000
    to_true = sum(trues[: formula.low]) + sum(falses[: size - formula.high])
    too_few = sum(falses[: size - formula.low + 1]) if formula.low else never
    too_many = sum(trues[: formula.high + 1]) if formula.high < size else never
    return (0, never) if formula.low > size else (min(too_few, too_many), to_true)


def _subgoals(formula: Formula, wanted: bool, state: State) -> Iterator[tuple[Atom, bool]]:
    """The facts whose change would move a formula towards the wanted value."""
    if is_true(formula, state) == wanted:
        return
    if isinstance(formula, Atom):
        yield formula, wanted
        return
    if wanted:
        directions = [sum(is_true(part, state) for part in formula.parts) < formula.low]
    else:
        directions = [False] * (formula.low > 0) + [True] * (formula.high < len(formula.parts))
    for direction in directions:
        for part in formula.parts:
            yield from _subgoals(part, direction, state)


def _successors(plan: "_Plan", goal: Formula, obstacles: dict[Atom, str]) -> Iterator["_Plan"]:
    def urgency(subgoal: tuple[Atom, bool]) -> tuple[int, bool]:
        predicate, name, _ = subgoal[0]
        late = _LAST.index(predicate) + 1 if predicate in _LAST else 0
        return -1 if predicate in _FIRST else late, name != plan.state.held

    subgoals = sorted(dict.fromkeys(_subgoals(goal, True, plan.state)), key=urgency)
    for atom, wanted in subgoals:
        alike = [a.first for a, w in subgoals if (a.predicate, w) == (atom.predicate, wanted)]
        try:
            yield from plan.achieve(atom, wanted, alike)
        except StepError as error:
            obstacles.setdefault(atom, error.reason)


@dataclass(frozen=True, slots=True)
class _Plan:
    """The steps so far. Each is executed as it is added, so the plan is always valid."""

    scene: Scene
    state: State
    steps: tuple[Step, ...]

    def do(self, action: str, *args: str) -> "_Plan":
        step = Step(action, args)
        return _Plan(self.scene, self.scene.after(self.state, step), (*self.steps, step))

    def reach(self, name: str) -> "_Plan":
        plan = self
        if plan.state.place_of(name) != plan.state.at:
            plan = plan.do("navigate_to", name)
        while shut := self.scene.shut_around(plan.state, name):
            plan = plan.do("open", shut)
        return plan

    def surfaces(self) -> list[str]:
        """Where to set something down, the nearest first."""
        places = [name for name, place in self.state.places.items() if name == place]
        return sorted(places, key=lambda name: (name != self.state.at, type_of(name) == "floor"))

    def empty_hand(self) -> "_Plan":
        if not self.state.held:
            return self
        return self.move(self.state.held, "ontop", self.surfaces()[0]) if self.surfaces() else self

    def take(self, name: str) -> "_Plan":
        return self if self.state.held == name else self.empty_hand().reach(name).do("grasp", name)

    def move(self, name: str, relation: str, target: str) -> "_Plan":
        plan = self.take(name).reach(target)
        if relation == "inside" and self.scene.is_shut(plan.state, target):
            plan = plan.do("open", target)
        return plan.do(_PLACE[relation], name, target)

    def having(self, kind: str) -> list[str]:
        names = [name for name, kinds in self.scene.properties.items() if kind in kinds]
        return sorted(names, key=lambda name: name != self.state.held)

    def treat(self, names: Sequence[str], appliance: str) -> "_Plan":
        """Put objects in an appliance or under a tap, and let that work."""
        kinds = self.scene.properties[appliance]
        relation = "inside" if "container" in kinds else "ontop"
        plan = self
        for name in names:
            if not plan.state.holds(relation, name, appliance):
                plan = plan.move(name, relation, appliance)
        plan = plan.reach(appliance)
        if ("open", appliance) in plan.state.facts:
            plan = plan.do("close", appliance)
        if "toggleable" in kinds and ("toggled_on", appliance) not in plan.state.facts:
            plan = plan.do("toggle", appliance)
        return plan if "waterSource" in kinds else plan.do("wait", "60")

    def achieve(self, atom: Atom, wanted: bool, alike: Sequence[str]) -> Iterator["_Plan"]:
        """Ways to make one fact true or false. The objects in `alike` need the same change."""
        predicate, name, other = atom
        if predicate == "at":
            raise StepError(Fault.AFFORDANCE, f"{name} has to stay where it is")
        if other and wanted:
            if predicate in ("nextto", "touching"):
                with suppress(StepError):
                    yield self.move(other, predicate, name)
            yield self.move(name, predicate, other)
        elif other:
            yield from (self.move(name, "ontop", to) for to in self.surfaces() if to != other)
        elif predicate == "holding":
            yield self.take(name) if wanted else self.empty_hand()
        elif predicate == "open":
            yield self.reach(name).do("open" if wanted else "close", name)
        elif predicate == "toggled_on":
            yield self.reach(name).do("toggle", name)
        elif predicate == "sliced" and wanted:
            yield self.reach(name).do("slice", name)
        elif predicate in ("dusty", "stained") and not wanted:
            yield from self._apply("wipe", "cleaningTool", "washer", name, alike)
        elif predicate in _APPLIANCE and wanted:
            source = _APPLIANCE[predicate]
            action = "water" if predicate == "soaked" else ""
            yield from self._apply(action, source, source, name, alike)
        else:
            raise StepError(Fault.AFFORDANCE, f"no action changes whether {name} is {predicate}")

    def _apply(
        self, action: str, tool: str, appliance: str, name: str, alike: Sequence[str]
    ) -> Iterator["_Plan"]:
        """Change an object with a tool in the hand, or else in an appliance with those alike."""
        portable = self.having("grabbable")
        tools = [each for each in self.having(tool) if action and each in portable and each != name]
        appliances = [each for each in self.having(appliance) if each not in tools]
        if not tools and not (appliances and name in portable):
            raise StepError(Fault.AFFORDANCE, f"the scene has no {tool}")
        yield from (self.take(each).reach(name).do(action, each, name) for each in tools)
        for load in ([each for each in alike if each in portable], [name]):
            for each in appliances:
                with suppress(StepError) if load != [name] else nullcontext():
                    yield self.treat(load, each)
