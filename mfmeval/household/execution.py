"""Runs a plan in a world and names its first fault; with no world, checks what needs none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mfmeval.household.goals import Order
from mfmeval.household.scenes import spelling
from mfmeval.household.world import ACTIONS, PLACEMENTS, Fault, Step, StepError
from mfmeval.household.worlds import Goal, World

MAX_STEPS = 1000
LOOKAHEAD = 12
"""How far a step may be from its right position and still be called out of order."""

_CALL = re.compile(r"([^\s()]+)\((.*)\)", re.DOTALL)
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(?:s|secs?|seconds?)?", re.IGNORECASE)
_OUT_OF_ORDER = (Fault.NOT_IN_REACH, Fault.HAND_FULL, Fault.HAND_EMPTY, Fault.MISSING_STEP)


@dataclass(frozen=True, slots=True)
class Failure:
    step: int | None
    """Its 0-based position; None when every step ran and the goal is not met."""
    type: Fault
    reason: str


@dataclass(frozen=True, slots=True)
class Outcome:
    failure: Failure | None
    met: tuple[bool, ...]
    """For each goal condition, where the plan ended or stood before its failing step."""


def parse_step(text: str, world: World | None = None) -> Step:
    """A step as the plan reader writes it, with a world's own names. Raises `StepError`."""
    call = _CALL.fullmatch(text)
    if call is None:
        raise StepError(Fault.CONDITIONAL_BRANCH, "a plan is a fixed list, with no branch or loop")
    action, args = call[1], tuple(arg.strip() for arg in call[2].split(",") if call[2].strip())
    if action not in (actions := world.actions if world else ACTIONS):
        raise StepError(Fault.UNKNOWN_ACTION, f"{action} is not one of the {len(actions)} actions")
    if len(args) != actions[action] or not all(args):
        wanted = ("no argument", "one argument", "two arguments")[actions[action]]
        raise StepError(Fault.WRONG_ARGUMENTS, f"{action} takes {wanted}")
    if action == "wait":
        if not (duration := _DURATION.fullmatch(args[0])):
            raise StepError(Fault.WRONG_ARGUMENTS, "wait takes a number of seconds")
        return Step(action, (duration[1],))
    return Step(action, tuple(map(world.find, args)) if world else args)


def execute(
    world: World,
    goal: Sequence[Goal],
    plan: Sequence[str],
    *,
    order: Sequence[Order] = (),
    skip_redundant: bool = False,
) -> Outcome:
    state, failure = _run(world, world.start, plan, skip_redundant, order)
    if failure and failure.type in _OUT_OF_ORDER and not skip_redundant:
        failure = _misplaced(world, state, plan, failure) or failure
    met = tuple(condition.holds(state) for condition in goal)
    if failure is None and not all(met):
        unmet = [text[:200] for condition in goal for text in condition.unmet(state)]
        more = f" and {len(unmet) - 3} more" if len(unmet) > 3 else ""
        reason = f"the plan ends without {', '.join(unmet[:3])}{more}"
        failure = Failure(None, Fault.MISSING_STEP, reason)
    return Outcome(failure, met)


def _too_long(plan: Sequence[str]) -> Failure | None:
    reason = f"a plan may have at most {MAX_STEPS:,} steps"
    return Failure(MAX_STEPS, Fault.REDUNDANT_STEP, reason) if len(plan) > MAX_STEPS else None


def _run(
    world: World,
    state: Any,
    plan: Sequence[str],
    skip_redundant: bool = False,
    order: Sequence[Order] = (),
) -> tuple[Any, Failure | None]:
    for index, text in enumerate(plan[:MAX_STEPS]):
        try:
            after = world.after(state, parse_step(text, world))
            order = [own for own in order if not own.first.holds(state)]
            if early := next((own for own in order if own.then.holds(after)), None):
                unmet = ", ".join(text[:200] for text in early.first.unmet(state)[:3])
                raise StepError(Fault.WRONG_ORDER, f"this has to wait for {unmet}")
            state = after
        except StepError as error:
            if not (skip_redundant and error.fault is Fault.REDUNDANT_STEP):
                return state, Failure(index, error.fault, error.reason)
    return state, _too_long(plan)


def _misplaced(world: World, state: Any, plan: Sequence[str], failure: Failure) -> Failure | None:
    """The failure as one of order, if moving one step makes the whole plan run."""
    index = failure.step or 0
    failing, *rest = plan[index:]
    for offset, later in enumerate(rest[:LOOKAHEAD]):
        between, after = rest[:offset], rest[offset + 1 :]
        for order in ([later, failing, *between, *after], [*between, later, failing, *after]):
            if _run(world, state, order)[1] is None:
                reason = f"{failure.reason}; step {index + offset + 2}, {later}, must come first"
                return Failure(index, Fault.WRONG_ORDER, reason)
    return None


def check_without_scene(plan: Sequence[str]) -> Failure | None:
    """The first step that is wrong in every scene where the robot starts empty-handed."""
    if not plan:
        return Failure(None, Fault.MISSING_STEP, "the plan has no step")
    known = _KnownState()
    for index, text in enumerate(plan[:MAX_STEPS]):
        try:
            known.follow(parse_step(text))
        except StepError as error:
            return Failure(index, error.fault, error.reason)
    return _too_long(plan)


class _KnownState:
    """What a plan's own steps establish: what is held, and what it has opened or closed."""

    def __init__(self) -> None:
        self.held: str | None = None
        self.doors: dict[str, str] = {}

    def follow(self, step: Step) -> None:
        action, first, last = step.action, step.args[0], step.args[-1]
        if action == "grasp":
            if self.held:
                raise StepError(Fault.HAND_FULL, f"the robot still holds {self.held}")
            self.held = first
        elif action in ("open", "close"):
            if self.doors.get(spelling(first)) == action:
                already = "open" if action == "open" else "closed"
                raise StepError(Fault.REDUNDANT_STEP, f"{first} is already {already}")
            self.doors[spelling(first)] = action
        elif len(step.args) == 2:
            if not self.held:
                raise StepError(Fault.HAND_EMPTY, f"the robot has not picked up {first}")
            if _differ(self.held, first):
                raise StepError(Fault.HAND_FULL, f"the robot holds {self.held}, not {first}")
            if action == "place_inside" and self.doors.get(spelling(last)) == "close":
                raise StepError(Fault.MISSING_STEP, f"{last} is closed")
            if action in PLACEMENTS:
                self.held = None


def _differ(first: str, second: str) -> bool:
    """Whether two names are surely of two objects. `apple` may be `sliced_apple.1`."""
    words = [re.findall(r"[^\W\d_]+", name.lower()) for name in (first, second)]
    numbers = [re.findall(r"[0-9]+", name) for name in (first, second)]
    if all(numbers) and words[0] == words[1]:
        return numbers[0] != numbers[1]
    return not any(a in b or b in a for a in words[0] for b in words[1]) and any(words)
