"""The `closed-loop` strategy: one action a turn, each followed by feedback and a new view."""

import asyncio
import re
from dataclasses import replace
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.core.request import Image, Reply
from mfmeval.core.strategy import Ask, Attempt, Question
from mfmeval.household.checker import reader
from mfmeval.household.execution import MAX_STEPS, parse_step
from mfmeval.household.pictures import PICTURES_VERSION, paint_room
from mfmeval.household.plan_parser import numbered
from mfmeval.household.room import read_room
from mfmeval.household.rules import rules
from mfmeval.household.scenes import scene_of
from mfmeval.household.world import Fault, StepError
from mfmeval.household.worlds import world_key, world_of
from mfmeval.prompting.strategy import TemplateStrategy
from mfmeval.prompting.template import load_template
from mfmeval.scoring.extract import plain

_DONE = re.compile(r"(?:\w{1,12}: ?)?(?:(?:the )?task (?:is )?)?(?:done|finished)\b", re.IGNORECASE)
_UNSEEN = "Refused: that is not the whole name of an object that has been in view."
_MAX_UNREADABLE = 3
"""Turns in a row with no readable action, after which the episode ends."""


class ClosedLoop:
    """Plans one action a turn, with the world's feedback and a new view, for at most `steps`."""

    def __init__(self, steps: int = 40) -> None:
        if not 1 <= steps <= MAX_STEPS:
            raise InputError(f"closed-loop: steps must be from 1 to {MAX_STEPS:,}.")
        self._steps, self._template = steps, load_template("_closed-loop")
        self._direct = TemplateStrategy(load_template("direct"))
        self.source = f"pictures: {PICTURES_VERSION}\n{self._template.source}{self._direct.source}"

    async def __call__(self, question: Question, ask: Ask) -> Attempt:
        if question.kind != "plan":
            return await self._direct(question, ask)
        if not world_key(question.context):
            raise InputError("closed-loop needs a world to act in, and this plan has no scene.")
        episode, turns, taken = _Episode(question), list[dict[str, Any]](), list[str]()
        template = load_template("_closed-loop-home") if episode.hides else self._template
        most, unreadable = self._steps * episode.rooms, 0
        start = await asyncio.to_thread(episode.view) if episode.hides else ()
        while len(turns) < most and unreadable < _MAX_UNREADABLE:
            values = {"rules": rules(question.context, hiding=True), "left": most - len(turns)}
            view = await asyncio.to_thread(episode.view)
            shown = {"turns": turns, "view": view, "start": start if taken else ()}
            reply = await ask(template.request(question, **shown, **values))
            steps = _steps(question, reply)
            if _is_done(reply, steps, taken):
                break
            # A model that restates its whole plan means the first step not yet taken.
            resumes = len(steps) > max(1, len(taken)) and steps[: len(taken)] == taken
            action = steps[len(taken) if resumes else 0] if steps else None
            was_taken, feedback = episode.act(action)
            taken += [action] if action and was_taken else []
            turns.append({"action": action or "(none)", "feedback": feedback})
            unreadable = 0 if action else unreadable + 1
        details = {"turns": turns, "refused": len(turns) - len(taken)}
        if all(turn["action"] == "(none)" for turn in turns):
            return Attempt(reply, None, details=details)
        view = await asyncio.to_thread(episode.view) if len(turns) == most else ()
        ending = () if isinstance(view, str) else view
        plan = replace(reply, text=numbered(taken), stop="end")
        return Attempt(plan, taken, details=details, ending=ending)


class _Episode:
    """A world's state. In a home of several rooms, closed doors hide what is behind them."""

    def __init__(self, question: Question) -> None:
        context, self._world = question.context, world_of(question.context)
        is_drawn = "scene" in context and "room" in context
        self._room = read_room(context["room"], scene_of(context)) if is_drawn else None
        self._state, self.rooms = self._world.start, self._room.views if self._room else 1
        self.hides = self.rooms > 1
        self._unseen = set(filter(self._is_shut_away, self._world.names)) if self.hides else set()

    def view(self) -> tuple[Image, ...] | str:
        if (room := self._room) is None:
            return self._world.describe(self._state)
        pictures = (
            paint_room(room, self._state, view=n, opaque=self.hides) for n in range(self.rooms)
        )
        return tuple(Image(picture, "image/png") for picture in pictures)

    def act(self, action: str | None) -> tuple[bool, str]:
        """Whether the action was carried out, and the feedback on it."""
        if action is None:
            return False, "Refused: no action could be read from the reply."
        try:
            step = parse_step(action, self._world)
            if self._unseen.intersection(step.args):
                return False, _UNSEEN
            self._state = self._world.after(self._state, step)
        except StepError as error:
            would_tell = self.hides and error.fault is Fault.UNKNOWN_OBJECT
            return False, _UNSEEN if would_tell else f"Refused: {error.reason}."
        found = sorted(name for name in self._unseen if not self._is_shut_away(name))
        self._unseen.difference_update(found)
        return True, "Carried out." + f" It holds {', '.join(found)}." * bool(found)

    def _is_shut_away(self, name: str) -> bool:
        return bool(self._room and self._room.scene.shut_around(self._state, name))


def _steps(question: Question, reply: Reply) -> list[str]:
    """Also of a reply that was cut off: one action a turn needs no more than its start."""
    if reply.stop == "length":
        return reader(question.context)(reply.said)
    return (question.read(reply) or []) if reply.stop == "end" else []


def _is_done(reply: Reply, steps: list[str], taken: list[str]) -> bool:
    if steps:
        return steps[0].lower() == "done()" or (len(steps) > 1 and steps == taken)
    lines = plain(reply.said).strip().splitlines() or [""]
    return any(_DONE.match(line.strip(' "')) for line in (lines[0], lines[-1]))
