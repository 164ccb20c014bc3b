"""The `play` strategy: the model sees a scene, acts, sees what happened, and acts again."""

import asyncio
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from mfmeval.benchmarks import language_table
from mfmeval.benchmarks.games.game import Action, Game, Outcome, Step
from mfmeval.benchmarks.games.rules import ENVIRONMENTS, PUZZLES, Rules, read_rules
from mfmeval.core.errors import InputError
from mfmeval.core.request import Image
from mfmeval.core.strategy import Ask, Attempt, Question
from mfmeval.media.encode import to_image
from mfmeval.prompting.template import load_template

T = TypeVar("T")

SIMULATORS_VERSION = 1
"""Raise it whenever an action could have another outcome, or a picture other pixels."""

_TURNS_LISTED = 100
_REFUSALS_LISTED = 10

# One thread for all games: the engines hold the interpreter lock, and renderers are not
# thread-safe. It starts with the first game.
_GAME_THREAD = ThreadPoolExecutor(1, "games")


class Play:
    """Plays a puzzle or a game: sees the scene, acts, sees what happened, and tries again.

    `env` is a Gymnasium id. An episode ends after `refusals` refused actions in a row.
    """

    def __init__(self, env: str | None = None, refusals: int = 50) -> None:
        if refusals < 1:
            raise InputError("play: refusals must be at least 1.")
        self._env, self._refusals = env, refusals
        self._template = load_template("_play")
        self._briefings = {
            game: load_template(f"_rules-{game}") for game in (*PUZZLES, *ENVIRONMENTS)
        }
        sources = (template.source for template in (self._template, *self._briefings.values()))
        self.source = "\n".join([f"simulators: {SIMULATORS_VERSION}", *sources])

    async def __call__(self, question: Question, ask: Ask) -> Attempt:
        if question.kind != "episode":
            raise InputError(f"play needs cases of the kind episode, not {question.kind}.")
        rules = read_rules(question.context)
        game = self._game(question, rules)
        try:
            return await self._play(question, rules, game, ask)
        finally:
            await _off_loop(game.close)

    def _game(self, question: Question, rules: Rules) -> Game:
        if rules.game in PUZZLES:
            return PUZZLES[rules.game](question.context["scene"])
        from mfmeval.benchmarks.games.environment import Environment

        if self._env is not None:
            return Environment(self._env, rules)
        if rules.game == "language-table":
            return Environment(rules.game, rules, language_table.simulator())
        raise InputError(
            f"{rules.game} episodes are played in a Gymnasium environment of yours. Name it "
            "with -p play,env=ID, or give recorded episodes to mfmeval score."
        )

    async def _play(self, question: Question, rules: Rules, game: Game, ask: Ask) -> Attempt:
        picture, opening = await _off_loop(game.start)
        scene = await _off_loop(lambda: to_image(picture, lossless=True))
        fixed = {
            "briefing": self._briefings[rules.game].parts(replace(question, media=()))[0],
            "puzzle": rules.game in PUZZLES,
            "scene": scene,
            "opening": opening,
        }
        turns: list[dict[str, Any]] = []
        latest: Image | None = None
        attempt: Attempt | None = None
        left, refused = rules.budget, 0
        while True:
            values = {"latest": latest, "left": left, "history": _history(turns), **fixed}
            reply = await ask(self._template.request(question, **values))
            action = question.read(reply)
            if action is not None or attempt is None or attempt.answer is None:
                attempt = Attempt(reply, action, details={"turns": turns})
            step = await _off_loop(take_turn, game, rules, action)
            turns.append(_turn(action, step))
            refused = refused + 1 if step.outcome is Outcome.REFUSED else 0
            left -= not refused
            if step.draw:
                latest = await _off_loop(lambda draw: to_image(draw(), lossless=True), step.draw)
            if step.last or not left or refused == self._refusals:
                return replace(attempt, ending=(latest,) if step.draw and latest else ())


async def _off_loop(work: Callable[..., T], *args: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_GAME_THREAD, work, *args)


def take_turn(game: Game, rules: Rules, action: Action | None) -> Step:
    if action is None:
        return Step(Outcome.UNREADABLE, "No action could be read from the reply.")
    wrong = [c for c in rules.controls if not c.allows(action[c.name])]
    if wrong:
        reasons = "; ".join(f"{control.name} must be {control.allowed}" for control in wrong)
        return Step(Outcome.REFUSED, f"Not allowed: {reasons}.")
    return game.act(action)


def _turn(action: Action | None, step: Step) -> dict[str, Any]:
    return {
        "action": "(none)" if action is None else json.dumps(action),
        "feedback": step.feedback,
        "outcome": step.outcome.value,
    } | ({} if step.reward is None else {"reward": step.reward})


def _history(turns: Sequence[dict[str, Any]]) -> list[str]:
    """The latest turns. They are numbered, so no request repeats an earlier one."""
    recent = len(turns) - _REFUSALS_LISTED
    listed = [
        (number, turn)
        for number, turn in enumerate(turns, start=1)
        if turn["outcome"] != Outcome.REFUSED or number > recent
    ][-_TURNS_LISTED:]
    return [f"{number}. {turn['action']} {turn['feedback']}" for number, turn in listed]
