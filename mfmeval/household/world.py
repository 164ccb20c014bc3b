"""The symbolic household: its objects, its state, and what each of the 14 actions does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

PROPERTIES = (
    # Table 4 of the MFE-ETP paper:
    *("breakable", "cleaningTool", "cookable", "grabbable", "openable", "sliceable"),
    *("slicingTool", "toggleable", "waterSource"),
    # Ours:
    *("container", "heatSource", "coldSource", "washer"),
)
STATES = ("open", "toggled_on", "sliced", "dusty", "stained", "soaked", "cooked", "frozen")
RELATIONS = ("inside", "ontop", "under", "onleft", "onright", "nextto", "touching")

PLACEMENTS = {
    "place_onTop": "ontop",
    "place_under": "under",
    "place_inside": "inside",
    "place_onLeft": "onleft",
    "place_onRight": "onright",
}
ACTIONS = {
    **dict.fromkeys(("navigate_to", "grasp"), 1),
    **dict.fromkeys(PLACEMENTS, 2),
    **dict.fromkeys(("open", "close", "slice", "toggle", "wait"), 1),
    **dict.fromkeys(("wipe", "water"), 2),
}
"""Each action's number of arguments."""

_NEEDS = {
    "grasp": ("grabbable", "cannot be picked up"),
    "open": ("openable", "cannot be opened"),
    "close": ("openable", "cannot be closed"),
    "slice": ("sliceable", "cannot be sliced"),
    "toggle": ("toggleable", "has no switch"),
    "wipe": ("cleaningTool", "is not a cleaning tool"),
}
_APPLIANCES = frozenset({"heatSource", "coldSource", "washer"})


class Fault(StrEnum):
    UNKNOWN_ACTION = "unknown_action"
    WRONG_ARGUMENTS = "wrong_arguments"
    UNKNOWN_OBJECT = "unknown_object"
    AFFORDANCE = "affordance"
    NOT_IN_REACH = "not_in_reach"
    HAND_FULL = "hand_full"
    HAND_EMPTY = "hand_empty"
    WRONG_ORDER = "wrong_order"
    MISSING_STEP = "missing_step"
    REDUNDANT_STEP = "redundant_step"
    CONDITIONAL_BRANCH = "conditional_branch"


class StepError(Exception):
    """A step cannot be carried out."""

    def __init__(self, fault: Fault, reason: str) -> None:
        self.fault, self.reason = fault, reason


class Step(NamedTuple):
    action: str
    args: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.action}({', '.join(self.args)})"


class State(NamedTuple):
    """One moment. It is never changed in place."""

    at: str | None
    """The place where the robot stands; None is away from everything."""
    held: str | None
    holders: Mapping[str, tuple[str, str]]
    """For each object that rests somewhere: "inside" or "ontop", and what holds it."""
    places: Mapping[str, str]
    """The place of each object that does not simply share its holder's."""
    links: frozenset[tuple[str, str, str]]
    """Relations that carry no weight, such as ("under", "shoe", "table")."""
    facts: frozenset[tuple[str, str]]
    """Such as ("open", "fridge")."""

    def supports(self, name: str) -> Iterator[tuple[str, str]]:
        """What holds an object, what holds that, and so on."""
        while (holder := self.holders.get(name)) is not None:
            yield holder
            name = holder[1]

    def place_of(self, name: str) -> str | None:
        while name != self.held:
            if name in self.places:
                return self.places[name]
            name = self.holders[name][1]
        return self.at

    def holds(self, predicate: str, first: str, second: str = "") -> bool:
        """Whether a state or a relation is true."""
        match predicate:
            case "inside":
                return ("inside", second) in self.supports(first)
            case "ontop":
                return self.holders.get(first) == ("ontop", second)
            case "under":
                return ("under", first, second) in self.links
            case "onleft":
                return not self.links.isdisjoint(
                    (("onleft", first, second), ("onright", second, first))
                )
            case "onright":
                return self.holds("onleft", second, first)
            case "nextto":
                return any(
                    relation != "under" and (a, b) in ((first, second), (second, first))
                    for relation, a, b in self.links
                )
            case "touching":
                return (
                    self.holds("nextto", first, second)
                    or self.holds("ontop", first, second)
                    or self.holds("ontop", second, first)
                )
            case "at":
                return self.place_of(first) == second
            case "holding":
                return self.held == first
        return (predicate, first) in self.facts


def type_of(name: str) -> str:
    """`apple` for `apple.2`."""
    head, _, number = name.rpartition(".")
    return head if head and number.isdigit() else name


@dataclass(frozen=True, slots=True)
class Scene:
    """What never changes, and the state at the start."""

    properties: Mapping[str, frozenset[str]]
    """For every object, in the order written."""
    start: State
    spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The objects that each way of writing a name may mean."""
    debatable: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Properties that nothing tells a model an object lacks. A step that needs one runs."""

    def may_be(self, name: str, kind: str) -> bool:
        return kind in self.properties[name] or kind in self.debatable.get(name, ())

    def is_shut(self, state: State, name: str) -> bool:
        return "openable" in self.properties[name] and ("open", name) not in state.facts

    def shut_around(self, state: State, name: str) -> str | None:
        """The outermost closed thing that an object is inside."""
        shut = None
        for relation, holder in state.supports(name):
            if relation == "inside" and self.is_shut(state, holder):
                shut = holder
        return shut

    def after(self, state: State, step: Step) -> State:
        """The state after a well-formed step on known objects. Raises `StepError`."""
        action, first = step.action, step.args[0]
        if action == "wait":
            return self._wait(state) if float(first) > 0 else state
        if action == "navigate_to":
            if (place := state.place_of(first)) == state.at:
                raise StepError(Fault.REDUNDANT_STEP, f"the robot is already at {first}")
            return state._replace(at=place)
        if action in _NEEDS and not self.may_be(first, _NEEDS[action][0]):
            raise StepError(Fault.AFFORDANCE, f"{first} {_NEEDS[action][1]}")
        if action == "grasp":
            return self._grasp(state, first)
        if len(step.args) == 1:
            self._need_reach(state, first)
            return self._switch(state, action, first)
        return self._use(state, action, first, step.args[1])

    def _need_reach(self, state: State, name: str) -> None:
        if (place := state.place_of(name)) != state.at:
            robot = f"is at {state.at}" if state.at else "has not gone anywhere yet"
            where = "" if place == name else f" (at {place})"
            raise StepError(Fault.NOT_IN_REACH, f"{name}{where} is out of reach: the robot {robot}")
        if shut := self.shut_around(state, name):
            raise StepError(Fault.MISSING_STEP, f"{name} is inside {shut}, which is closed")

    def _grasp(self, state: State, name: str) -> State:
        if state.held == name:
            raise StepError(Fault.REDUNDANT_STEP, f"the robot already holds {name}")
        if state.held:
            raise StepError(Fault.HAND_FULL, f"the robot still holds {state.held}")
        self._need_reach(state, name)
        holders, places = dict(state.holders), dict(state.places)
        holders.pop(name, None)
        places.pop(name, None)
        links = frozenset(link for link in state.links if name not in link[1:])
        return State(state.at, name, holders, places, links, state.facts)

    def _switch(self, state: State, action: str, name: str) -> State:
        fact = ({"slice": "sliced", "toggle": "toggled_on"}.get(action, "open"), name)
        if fact[0] == "open" and "openable" not in self.properties[name]:
            return state  # whatever lid it was taken to have is in nothing's way
        if action != "toggle" and (fact in state.facts) != (action == "close"):
            already = "closed" if action == "close" else fact[0]
            raise StepError(Fault.REDUNDANT_STEP, f"{name} is already {already}")
        return self._soak(state._replace(facts=state.facts ^ {fact}))

    def _use(self, state: State, action: str, held: str, target: str) -> State:
        """An action with the held object on another."""
        if held == target:
            raise StepError(Fault.WRONG_ARGUMENTS, f"{action} needs two different objects")
        if state.held != held:
            if state.held:
                raise StepError(Fault.HAND_FULL, f"the robot holds {state.held}, not {held}")
            raise StepError(Fault.HAND_EMPTY, f"the robot has not picked up {held}")
        self._need_reach(state, target)
        if action == "wipe":
            return state._replace(facts=state.facts - {("dusty", target), ("stained", target)})
        if action != "water":
            return self._place(state, PLACEMENTS[action], held, target)
        if "waterSource" not in self.properties[held] and ("soaked", held) not in state.facts:
            raise StepError(Fault.AFFORDANCE, f"{held} holds no water")
        return state._replace(facts=state.facts | {("soaked", target)})

    def _place(self, state: State, relation: str, held: str, target: str) -> State:
        if any(holder == held for _, holder in state.supports(target)):
            raise StepError(Fault.AFFORDANCE, f"{target} is being carried with {held}")
        if relation == "inside" and not self.may_be(target, "container"):
            raise StepError(Fault.AFFORDANCE, f"nothing fits inside {target}")
        if relation == "inside" and self.is_shut(state, target):
            raise StepError(Fault.MISSING_STEP, f"{target} is closed")
        if relation != "ontop" and type_of(target) == "floor":
            raise StepError(Fault.AFFORDANCE, "things can only be put on top of a floor")
        return self._soak(put(state._replace(held=None), relation, held, target))

    def _soak(self, state: State) -> State:
        """A source of water that has no switch, such as a teapot, is always full."""
        wet = {
            ("soaked", name)
            for source, kinds in self.properties.items()
            if "waterSource" in kinds
            if "toggleable" not in kinds or ("toggled_on", source) in state.facts
            for name in state.holders
            if state.holds("inside", name, source)
        }
        return state._replace(facts=state.facts | wet) if wet else state

    def _wait(self, state: State) -> State:
        facts = set(state.facts)
        for name in state.holders:
            for relation, holder in state.supports(name):
                kinds = self.properties[holder]
                if kinds.isdisjoint(_APPLIANCES) or not self._is_working(state, holder, relation):
                    continue
                if "heatSource" in kinds and "cookable" in self.properties[name]:
                    facts.add(("cooked", name))
                if "coldSource" in kinds:
                    facts.add(("frozen", name))
                if "washer" in kinds:
                    facts -= {("dusty", name), ("stained", name)}
        return state._replace(facts=frozenset(facts))

    def _is_working(self, state: State, appliance: str, relation: str) -> bool:
        """Whether an appliance now acts on what it holds in this relation."""
        kinds = self.properties[appliance]
        if "toggleable" in kinds and ("toggled_on", appliance) not in state.facts:
            return False
        return "openable" not in kinds or (relation == "inside" and self.is_shut(state, appliance))


def put(state: State, relation: str, name: str, target: str) -> State:
    """Set down an object that rests nowhere. Beside or under a thing, it shares its holder."""
    if relation in ("inside", "ontop"):
        return state._replace(holders={**state.holders, name: (relation, target)})
    holders, places = dict(state.holders), dict(state.places)
    if target in holders:
        holders[name] = holders[target]
    if target in places:
        places[name] = places[target]
    links = state.links | {(relation, name, target)}
    return state._replace(holders=holders, places=places, links=links)
