"""The worlds that a plan can be run in: the household's own, and VirtualHome."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

from mfmeval.household.goals import Condition, read_goal
from mfmeval.household.planner import find_plan
from mfmeval.household.scenes import as_text, describe, find_object, scene_of
from mfmeval.household.virtualhome.home import read_home
from mfmeval.household.virtualhome.world import HomeWorld
from mfmeval.household.world import ACTIONS, Scene, State, Step


class Goal(Protocol):
    """One condition."""

    def holds(self, state: Any, /) -> bool: ...

    def unmet(self, state: Any, /) -> list[str]: ...


class World(Protocol):
    @property
    def actions(self) -> Mapping[str, int]:
        """Each action's number of arguments."""

    @property
    def names(self) -> Collection[str]: ...

    @property
    def start(self) -> Any: ...

    def find(self, written: str) -> str:
        """The object that a plan means. Raises `StepError`."""

    def after(self, state: Any, step: Step) -> Any:
        """Raises `StepError`."""

    def describe(self, state: Any) -> str: ...

    def goal(self, reference: Mapping[str, Any]) -> Sequence[Goal]: ...

    def plan(self, goal: Any) -> Sequence[Step]:
        """Raises `NoPlanError`."""


@dataclass(frozen=True, slots=True)
class SceneWorld:
    scene: Scene

    @property
    def actions(self) -> Mapping[str, int]:
        return ACTIONS

    @property
    def names(self) -> Collection[str]:
        return self.scene.properties

    @property
    def start(self) -> State:
        return self.scene.start

    def find(self, written: str) -> str:
        return find_object(self.scene, written)

    def after(self, state: State, step: Step) -> State:
        return self.scene.after(state, step)

    def describe(self, state: State) -> str:
        return describe(self.scene, state)

    def goal(self, reference: Mapping[str, Any]) -> Sequence[Condition]:
        return read_goal(as_text(reference["goal"]), self.scene)

    def plan(self, goal: Sequence[Condition]) -> Sequence[Step]:
        return find_plan(self.scene, goal)


def world_key(context: Mapping[str, Any]) -> str | None:
    """The field of a case's context that holds its world, if it has one."""
    return next((key for key in ("scene", "virtualhome") if key in context), None)


def world_of(context: Mapping[str, Any]) -> World:
    if "scene" in context:
        return SceneWorld(scene_of(context))
    return HomeWorld(read_home(context["virtualhome"]))


def task_of(
    context: Mapping[str, Any], reference: Mapping[str, Any]
) -> tuple[World, Sequence[Goal]]:
    """Read once for all the plans that are run in it."""
    key = world_key(context) or ""
    return _task(json.dumps([{key: context[key]}, dict(reference)]))


@lru_cache(maxsize=4096)
def _task(text: str) -> tuple[World, Sequence[Goal]]:
    context, reference = json.loads(text)
    return (world := world_of(context)), world.goal(reference)
